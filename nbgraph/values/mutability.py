"""Which objects can change."""

from collections.abc import Mapping
from functools import lru_cache
from itertools import compress
from typing import Any

from nbgraph.library import libraries

ATOMS = frozenset({int, float, complex, bool, str, bytes, type(None)})
UNCHANGING = (
    *("datetime", "decimal", "fractions", "pathlib", "re", "uuid", "zoneinfo", "typing"),
    *("nbgraph", "pickle", "types"),
)
UNCHANGING_BUILTINS = {"tuple", "frozenset", "range", "slice", "code", "method", "builtin_function_or_method"}


def can_change(cls: Any) -> bool:
    """Whether it matters that two values hold the very same object of this class."""
    return type(cls).__hash__ is None or _can_change(cls)


@lru_cache(2048)
def _can_change(cls: Any) -> bool:
    home = str(cls.__module__)
    if cls in ATOMS or (home == "builtins" and cls.__name__ in UNCHANGING_BUILTINS):
        return False
    if home == "__main__" or cls.__name__ == "SimpleNamespace":
        return True
    unchanging = {*UNCHANGING, *(name for library in libraries.all for name in library.unchanging)}
    if any(f":{base.__name__}" in unchanging for base in cls.__mro__):
        return False
    return not any(home == name or home.startswith(name + ".") for name in unchanging)


def changeable(numbered: Mapping[int, Any]) -> dict[int, Any]:
    """Of these objects. There may be millions, and only their few classes are looked at in Python."""
    classes = list(map(type, numbered.values()))
    try:
        keeps = {cls: can_change(cls) for cls in set(classes)}.__getitem__
    except TypeError:
        return {number: obj for number, obj in numbered.items() if can_change(type(obj))}  # A class is unhashable.
    return dict(compress(numbered.items(), map(keeps, classes)))

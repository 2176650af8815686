"""Taking a part of a value, where that surely runs none of the user's code and looks at nothing else."""

import types
from collections import namedtuple
from typing import Any, NamedTuple

from nbgraph.library import libraries
from nbgraph.syntax.paths import AccessKind

PLAIN_LOOKUPS: tuple[Any, ...] = (
    object.__getattribute__,
    types.SimpleNamespace.__getattribute__,
    tuple.__getattribute__,
)
FIELDS = (types.MemberDescriptorType, type(namedtuple("Row", "field").field))  # type: ignore[attr-defined]
_NOTHING: Any = object()


class Part(NamedTuple):
    value: Any


class Copies(NamedTuple):
    """Parts that are made anew each time that they are taken, as a frame's columns are."""

    by_key: dict[Any, Any]


def part_of(whole: Any, kind: AccessKind, name: str, keys: list[Any]) -> Part | Copies | None:
    """None if the access may use all of it."""
    cls = type(whole)
    if (take := libraries.of(str(cls.__module__)).parts_of) and (found := take(whole, kind, name, keys)) is not None:
        return Copies(found)
    if kind == "attribute":
        return None if (value := _plain_attribute(whole, name)) is _NOTHING else Part(value)
    if kind == "len":
        return Part(len(whole)) if cls in (list, tuple, dict, set) else None
    if cls is dict and keys and not isinstance(keys[0], list):
        if kind == "method" and name == "get" and len(keys) < 3:
            return Part(whole[keys[0]]) if keys[0] in whole else Copies({keys[0]: None, None: False})
        return Part(whole[keys[0]]) if kind == "item" and keys[0] in whole else None
    if cls in (list, tuple) and kind == "item" and type(keys[0]) is int and -len(whole) <= keys[0] < len(whole):
        return Part(whole[keys[0]])
    return None


def _plain_attribute(whole: Any, name: str) -> Any:
    """One that is stored as it is, on the object or on its class."""
    is_class, cls = type(whole) is type, type(whole)
    if (is_class and whole.__module__ != "__main__") or not (is_class or cls.__getattribute__ in PLAIN_LOOKUPS):
        return _NOTHING
    homes = map(vars, (whole if is_class else cls).__mro__)
    inherited = next((home[name] for home in homes if name in home), _NOTHING)
    if isinstance(inherited, FIELDS) and not is_class:
        return getattr(whole, name, _NOTHING) if not hasattr(cls, "__getattr__") else _NOTHING
    if hasattr(type(inherited), "__get__") or name.startswith("__"):
        return _NOTHING
    own = {} if is_class or not cls.__dictoffset__ else object.__getattribute__(whole, "__dict__")
    return own.get(name, inherited if cls.__module__ == "__main__" or is_class else _NOTHING)

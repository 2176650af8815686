"""What fits in a table's cell: the numbers and short texts that a value is, or holds."""

import datetime
import decimal
import enum
import numbers
import os
from collections.abc import Iterator, Mapping
from types import ModuleType
from typing import Any

Scalar = None | bool | int | float | str
LONGEST, MOST_ITEMS, DEEPEST = 80, 48, 3
AS_TEXT = (datetime.date, datetime.time, datetime.timedelta, decimal.Decimal, enum.Enum, range, complex)


class NoScalar(Exception):
    pass


def scalar(value: Any) -> Scalar:
    """Raises `NoScalar`."""
    if value is None or type(value) is bool:
        return value
    if isinstance(value, AS_TEXT):
        text = str(value)
    elif isinstance(value, str | os.PathLike):
        text = str(os.fspath(value))
    elif isinstance(value, numbers.Real):
        return int(value) if isinstance(value, numbers.Integral) else float(value)
    elif isinstance(value, list | tuple | set | frozenset) and len(value) <= MOST_ITEMS:
        items = [repr(scalar(each)) for each in value]
        brackets = "[]" if isinstance(value, list) else "()" if isinstance(value, tuple) else "{}"
        text = ", ".join(sorted(items) if brackets == "{}" else items).join(brackets)
    elif hasattr(type(value), "item") and getattr(value, "shape", None) == () and not isinstance(value, type):
        return scalar(value.item())
    else:
        raise NoScalar
    if len(text) > LONGEST:
        raise NoScalar
    return text


def label_of(whole: str, key: object) -> str:
    return f'{whole}["{key}"]' if isinstance(key, str) else f"{whole}[{key!r}]"


def attributes_of(value: Any) -> dict[str, Any]:
    """Those that are public, and stored on the object."""
    if type(value) is ModuleType or (callable(value) and not hasattr(type(value), "__dataclass_fields__")):
        return {}
    names = [*getattr(value, "__dict__", ()), *getattr(type(value), "__slots__", ()), *getattr(value, "_fields", ())]
    return {name: getattr(value, name) for name in names if str(name)[:1] != "_" and hasattr(value, name)}


def scalars_in(label: str, value: Any, depth: int = 0) -> Iterator[tuple[str, Scalar]]:
    """Each under the expression that gives it."""
    if not hasattr(value, "_fields"):
        try:
            yield label, scalar(value)
            return
        except NoScalar:
            pass
    if isinstance(value, Mapping):
        items = {label_of(label, key): each for key, each in value.items()} if len(value) <= MOST_ITEMS else {}
    else:
        items = {f"{label}.{name}": each for name, each in attributes_of(value).items()}
    for inner, each in items.items() if depth < DEEPEST and len(items) <= MOST_ITEMS else ():
        yield from scalars_in(inner, each, depth + 1)

"""Values as JSON that says what they hold, and nothing of how Python, a library or nbgraph keeps them.

Operation keys and approvals are made from this text. Any change to it, and any new type that gets one, would make
effects happen again: docs/formats.md writes it down, and golden tests pin it.
"""

import ast
import collections
import copyreg
import datetime
import decimal
import enum
import fractions
import functools
import hashlib
import inspect
import json
import pathlib
import re
import types
import uuid
from collections.abc import Callable, Iterable
from typing import Any

from nbgraph.library import libraries
from nbgraph.syntax.encoding import definition_of, encode_tree, names_in
from nbgraph.values.walk import qualified_names

SCALARS = frozenset({type(None), bool, int, float, str})
AS_TEXT = (decimal.Decimal, fractions.Fraction, uuid.UUID, complex)
PLAIN_BASES = {"builtins", "abc", "typing", "collections", "types"}
"""Packages whose classes keep nothing of their own among an instance's attributes."""

LibraryEncoder = Callable[[Any, "Encoder"], Any]


class NoEncoding(Exception):
    """The value holds something that has no written form, such as a model or a connection."""


@functools.lru_cache(1024)
def _encoder_for(cls: type) -> LibraryEncoder | None:
    return next(filter(None, map(libraries.encoders.get, qualified_names(cls))), None)


def _package(cls: type) -> str:
    return str(cls.__module__).partition(".")[0]


def as_text(encoded: Any) -> str:
    return json.dumps(encoded, sort_keys=True, separators=(",", ":"))


def checksum(data: Any) -> str:
    return hashlib.sha256(data.encode("utf-8", "surrogatepass") if isinstance(data, str) else data).hexdigest()[:32]


class Encoder:
    def __init__(self, is_local: Callable[[str], object] = lambda module: False) -> None:
        self.names: set[str] = set()
        """Those that stand in the code that has been encoded."""
        self._is_local = is_local
        self._open: list[int] = []

    def text(self, value: Any) -> str:
        try:
            return as_text(self.encode(value))
        except (RecursionError, ValueError) as error:
            raise NoEncoding from error

    def encode(self, value: Any) -> Any:
        """JSON's own scalars stand for themselves. All else is a list that starts with its kind."""
        if type(value) in SCALARS:
            return value
        if id(value) in self._open:
            return ["cycle", self._open[::-1].index(id(value))]
        self._open.append(id(value))
        try:
            return self._encode(value)
        finally:
            self._open.pop()

    def each(self, values: Iterable[Any]) -> list[Any]:
        items = list(values)
        return items if set(map(type, items)) <= SCALARS else [self.encode(item) for item in items]

    def _unordered(self, values: Iterable[Any]) -> list[Any]:
        return sorted(self.each(values), key=as_text)

    def _items(self, mapping: Any) -> list[Any]:
        """In no order either: a dict that was made from a set has another in each kernel."""
        return sorted((self.each(item) for item in mapping.items()), key=lambda item: as_text(item[0]))

    def _encode(self, value: Any) -> Any:
        cls: Any = type(value)
        if isinstance(value, ast.Module):
            return self._source(value)
        if isinstance(value, enum.Enum):
            return ["member", cls.__name__, value.name, self.encode(value.value)]
        if library := _encoder_for(cls):
            return library(value, self)
        if isinstance(value, type):
            return self._class(value) if value.__module__ == "__main__" else ["named", value.__name__]
        if cls.__module__ == "__main__" or self._is_local(cls.__module__) or cls is types.SimpleNamespace:
            return self._instance(value)
        if isinstance(value, types.ModuleType):
            return ["named", value.__name__]
        return self._data(value) or self._callable(value)

    def _data(self, value: Any) -> list[Any] | None:
        if isinstance(value, dict | types.MappingProxyType):
            return ["dict", self._items(value)]
        if isinstance(value, list | tuple | collections.deque):
            return ["list", self.each(value)]
        if isinstance(value, set | frozenset):
            return ["set", self._unordered(value)]
        if isinstance(value, bytes | bytearray):
            return ["bytes", checksum(value)]
        if isinstance(value, range | slice):
            return ["range", self.each([value.start, value.stop, value.step])]
        if isinstance(value, datetime.date | datetime.time):
            return ["time", value.isoformat()]
        if isinstance(value, datetime.timedelta):
            return ["duration", value.days, value.seconds, value.microseconds]
        if isinstance(value, pathlib.PurePath):
            return ["path", value.as_posix()]
        if isinstance(value, re.Pattern):
            return ["pattern", self.encode(value.pattern), value.flags]
        if isinstance(value, AS_TEXT):
            return [type(value).__name__, str(value)]
        return next((["scalar", base(value)] for base in (str, int, float) if isinstance(value, base)), None)

    def _callable(self, value: Any) -> Any:
        if isinstance(value, functools.partial):
            return ["partial", self.each([value.func, value.args, value.keywords])]
        if _is_of_notebook(value):
            return self._function(value)
        if not inspect.isroutine(value):
            raise NoEncoding
        if wrapped := getattr(value, "__wrapped__", None):
            # What a library wraps is its own business, unless it is the notebook's.
            if _is_of_notebook(inner := inspect.unwrap(wrapped)):
                return self._function(inner)
        owner = getattr(value, "__self__", None)
        if owner is None or isinstance(owner, types.ModuleType):
            return ["named", getattr(value, "__name__", "")]
        return ["method", value.__name__, self.encode(owner)]

    def _source(self, tree: ast.AST) -> Any:
        self.names |= names_in(tree)
        return encode_tree(tree)

    def _function(self, function: types.FunctionType) -> Any:
        if (definition := definition_of(function.__code__)) is None:
            raise NoEncoding
        cells = zip(function.__code__.co_freevars, function.__closure__ or (), strict=True)
        closure = {name: cell.cell_contents for name, cell in cells if name != "__class__"}
        held = self.each([function.__defaults__, function.__kwdefaults__, closure])
        return ["function", self._source(definition), held]

    def _class(self, cls: type) -> Any:
        """What the user wrote in it. What Python and libraries add differs from version to version."""
        own = {}
        generated = ("_is_", "_field", *(start for each in libraries.behind(cls) for start in each.generated_members))
        for name, member in vars(cls).items():
            member = getattr(member, "fget", None) or getattr(member, "__func__", None) or member
            if _is_of_notebook(member) and definition_of(member.__code__):
                own[name] = self._function(member)
            elif not (name.endswith("_") or name.startswith(generated) or callable(member)):
                try:
                    own[name] = self.encode(member)
                except NoEncoding:
                    continue
        if issubclass(cls, enum.Enum):
            own |= {name: self.encode(member) for name, member in cls.__members__.items()}
        bases = [self.encode(base) for base in cls.__bases__ if base.__module__ == "__main__"]
        return ["class", cls.__name__, bases, own]

    def _instance(self, value: Any) -> Any:
        cls = type(value)
        foreign = (base for base in cls.__mro__ if _package(base) not in {*PLAIN_BASES, "__main__"})
        if not all(self._is_local(base.__module__) or libraries.of(base.__module__).own_attributes for base in foreign):
            raise NoEncoding
        slots = (name for name in copyreg._slotnames(cls) if not name.startswith("__"))  # type: ignore[attr-defined]
        attributes = {name: getattr(value, name) for name in slots if hasattr(value, name)}
        for name, held in getattr(value, "__dict__", {}).items():
            if not isinstance(getattr(cls, name, None), functools.cached_property):
                attributes[name] = held
        for library in libraries.behind(cls):
            attributes |= library.own_attributes(value) if library.own_attributes else {}
        return ["object", self.encode(cls), self._items(attributes), self._data(value)]


def _is_of_notebook(value: Any) -> bool:
    return isinstance(value, types.FunctionType) and value.__globals__.get("__name__") == "__main__"

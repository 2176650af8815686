"""The constructors that stored pickles call for Python's own objects."""

import abc
import enum
import functools
import importlib
import linecache
import marshal
import threading
import types
from contextvars import ContextVar
from importlib.util import MAGIC_NUMBER
from typing import Any, NoReturn

from nbgraph.process import process
from nbgraph.values.constructors import constructor

namespace: ContextVar[dict[str, Any]] = ContextVar("namespace")
"""The globals that restored notebook functions get."""


class ModuleGlobals(dict[str, dict[str, Any]]):
    """For each local module, the changeable objects that importing it made."""


module_globals = process.one(ModuleGlobals)


class CannotRestore(Exception):
    """A constructor's refusal, as opposed to its failure."""


@constructor("python_Spent")
class Spent:
    """Stands in for something that was closed before it was stored."""

    closed = True
    _stands_in = False

    def __init__(self, text: str, facts: dict[str, Any]) -> None:
        self.__dict__.update(facts, _text=text)

    def __repr__(self) -> str:
        return str(self._text)

    def __getattr__(self, name: str) -> NoReturn:
        if name.startswith("_"):
            raise AttributeError(name)
        if self._stands_in:
            raise ValueError(f"{self._text} was not stored with its node. `%graph run NODE --force` makes it again.")
        raise ValueError(f"I/O operation on closed {self._text}")

    def close(self) -> None:
        pass


@constructor("python_unrestorable")
def unrestorable(*_: object) -> NoReturn:
    raise CannotRestore("this value can only be recomputed")


@constructor("python_module")
def module(name: str) -> types.ModuleType:
    return importlib.import_module(name)


@constructor("python_module_attribute")
def module_attribute(name: str, attribute: str) -> Any:
    return getattr(module(name), attribute)


@constructor("python_module_global")
def module_global(name: str, attribute: str) -> Any:
    module(name)
    return module_globals[name][attribute]


@constructor("python_notebook_class")
def notebook_class(name: str) -> Any:
    return namespace.get()[name]


@constructor("python_sentinel")
def sentinel(cls: Any, name: str, text: str) -> Any:
    made = cls(name, repr=text)
    made.__module__ = "__main__"
    return made


@constructor("python_match")
def match(pattern: Any, method: str, *arguments: Any) -> Any:
    return getattr(pattern, method)(*arguments)


@constructor("python_code")
def code(marshalled: bytes, source: str, magic_number: bytes) -> types.CodeType:
    if magic_number != MAGIC_NUMBER:
        raise CannotRestore("another version of Python compiled it")
    loaded: types.CodeType = marshal.loads(marshalled)
    if source:
        entry = (len(source), None, source.splitlines(keepends=True), loaded.co_filename)
        linecache.cache.setdefault(loaded.co_filename, entry)
    return loaded


@constructor("python_function")
def function(body: types.CodeType, home: str | dict[str, Any] | None, closure: Any) -> types.FunctionType:
    scope = namespace.get() if home is None else vars(module(home)) if isinstance(home, str) else home
    return types.FunctionType(body, scope, closure=closure)


@constructor("python_cell")
def cell() -> types.CellType:
    return types.CellType()


@constructor("python_set_attributes")
def set_attributes(target: Any, attributes: dict[str, Any]) -> None:
    for name, value in attributes.items():
        (type if isinstance(target, type) else object).__setattr__(target, name, value)


@constructor("python_bare_class")
def bare_class(meta: type, name: str, bases: tuple[type, ...], essentials: dict[str, Any]) -> type:
    """A class with no attributes yet, made without the notebook's hooks: what they did is stored too."""
    ancestors = {each for base in bases for each in base.__mro__ if each.__module__ == "__main__"}
    hooks = {each: vars(each)["__init_subclass__"] for each in ancestors if "__init_subclass__" in vars(each)}
    for each in hooks:
        type.__delattr__(each, "__init_subclass__")
    try:
        maker = abc.ABCMeta if issubclass(meta, abc.ABCMeta) else type
        return maker.__new__(meta, name, bases, dict(essentials))
    finally:
        for each, hook in hooks.items():
            type.__setattr__(each, "__init_subclass__", hook)


@constructor("python_instance")
def instance(cls: type, base: Any) -> Any:
    return base.__new__(cls)


@constructor("python_set_instance")
def set_instance(target: Any, state: tuple[Any, Any, dict[str, Any]]) -> None:
    items, attributes, slots = state
    if items is not None:
        dict.update(target, items) if isinstance(items, dict) else list.extend(target, items)
    set_attributes(target, slots if attributes is None else {"__dict__": attributes, **slots})


@constructor("python_record")
def record(cls: Any, *items: Any) -> Any:
    return tuple.__new__(cls, items)


@constructor("python_set_dict")
def set_dict(target: Any, attributes: dict[str, Any]) -> None:
    object.__setattr__(target, "__dict__", attributes)


@constructor("python_set_slots")
def set_slots(target: Any, state: tuple[Any, ...]) -> None:
    """`state` is their names, and then each one's value."""
    for name, value in zip(state[0], state[1:], strict=True):
        object.__setattr__(target, name, value)


@constructor("python_exception")
def exception(cls: type, native: Any, arguments: tuple[Any, ...]) -> Any:
    made = native.__new__(cls, *arguments)
    native.__init__(made, *arguments)
    return made


@constructor("python_member")
def member(cls: type[enum.Enum], base: Any, arguments: tuple[Any, ...], name: str) -> Any:
    made = base.__new__(cls, *arguments)
    made._name_ = name
    return made


@constructor("python_memoised")
def memoised(wrapped: Any, parameters: dict[str, Any], _remembered: int = 0) -> Any:
    return functools.lru_cache(**parameters)(wrapped)


@constructor("python_lock")
def lock(reentrant: bool) -> Any:
    return threading.RLock() if reentrant else threading.Lock()


@constructor("python_view_of")
def view_of(mapping: Any, kind: str) -> Any:
    return types.MappingProxyType(mapping) if kind == "proxy" else getattr(mapping, kind)()


@constructor("python_call")
def call(maker: Any, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
    return maker(*arguments, **keywords)


@constructor("python_exhausted")
def exhausted() -> Any:
    return (number for number in range(0))

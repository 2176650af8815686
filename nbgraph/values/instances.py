"""Objects of the user's own classes, and exceptions: stored as they are, without asking their hooks.

A `__getstate__` may leave things out, and a `__new__` or `__setitem__` may count its calls.
"""

import copyreg
import types
from collections.abc import Callable
from functools import lru_cache
from operator import attrgetter
from typing import Any

from nbgraph.values import rebuild

Reducer = Callable[[Any], Any]
"""None is for an object that it cannot reduce."""
IMMUTABLE_TYPE, HEAP_TYPE = 1 << 8, 1 << 9
NATIVE = (types.BuiltinFunctionType, types.WrapperDescriptorType)
TRANSPARENT = {"builtins.object", "abc.ABC", "typing.Generic", "typing.Protocol", "builtins.dict", "builtins.list"}


@lru_cache(1024)
def _libraries_behind(cls: type) -> frozenset[str]:
    return frozenset(base.__module__ for base in cls.__mro__ if f"{base.__module__}.{base.__name__}" not in TRANSPARENT)


def is_the_users(cls: type, is_local: Callable[[str], str]) -> bool:
    """False if a library's class is among its bases, and so has a say."""
    homes = _libraries_behind(cls)
    return bool(homes) and all(home == "__main__" or is_local(home) for home in homes)


def shortcut_for(cls: Any) -> Reducer | None:
    """As `as_it_is`, several times faster, for a class whose objects have only a `__dict__` or only slots."""
    names, arguments = tuple(copyreg._slotnames(cls)), (cls, object)  # type: ignore[attr-defined]
    has_hooks = cls.__getattribute__ is not object.__getattribute__ or hasattr(cls, "__getattr__")
    if has_hooks or issubclass(cls, dict | list) or bool(names) == bool(cls.__dictoffset__):
        return None
    make, set_dict, set_slots = rebuild.instance, rebuild.set_dict, rebuild.set_slots
    if not names:
        return lambda obj: (make, arguments, obj.__dict__, None, None, set_dict)
    values_of = attrgetter(*names, "__class__")  # With one more, so that it always gives a tuple.

    def by_slots(obj: Any) -> Any:
        try:
            return make, arguments, (names, *values_of(obj)[:-1]), None, None, set_slots
        except AttributeError:
            return None

    return by_slots


def is_a_record(cls: type) -> bool:
    return cls.__bases__ == (tuple,) and not cls.__dictoffset__


def reduce_record(record: Any) -> Any:
    return rebuild.record, (type(record), *tuple.__iter__(record))


def reduce_by_attributes(obj: Any, is_understood: Callable[[str], bool]) -> Any:
    """None unless it is plain Python. A handle is not, nor is what holds a native object that is not understood."""
    own = (base for base in type(obj).__mro__ if f"{base.__module__}.{base.__name__}" not in TRANSPARENT)
    if not all(map(is_written_in_python, own)) or hasattr(type(obj), "close") or hasattr(type(obj), "__exit__"):
        return None
    held = map(type, vars(obj).values() if type(obj).__dictoffset__ else ())
    is_plain = all(is_written_in_python(each) or is_understood(str(each.__module__)) for each in held)
    return as_it_is(obj) if is_plain else None


def is_written_in_python(cls: type) -> bool:
    """A binding's class is made at run time too, but has a `__new__` or an `__init__` that is native."""
    is_native = any(type(vars(cls).get(name)) in NATIVE for name in ("__new__", "__init__"))
    return bool(cls.__flags__ & HEAP_TYPE and not cls.__flags__ & IMMUTABLE_TYPE) and not is_native


def as_it_is(obj: Any) -> Any:
    cls: Any = type(obj)
    base: Any = dict if issubclass(cls, dict) else list if issubclass(cls, list) else object
    items = None if base is object else dict(dict.items(obj)) if base is dict else list.copy(obj)
    slots = {}
    for name in copyreg._slotnames(cls):  # type: ignore[attr-defined]
        try:
            slots[name] = object.__getattribute__(obj, name)
        except AttributeError:
            continue
    attributes = object.__getattribute__(obj, "__dict__") if cls.__dictoffset__ else None
    return rebuild.instance, (cls, base), (items, attributes, slots), None, None, rebuild.set_instance


def reduce_exception(error: BaseException) -> Any:
    """`pickle` would call its `__init__` with its `args`, which is seldom how it was made."""
    native: Any = next(base for base in type(error).__mro__ if base.__module__ == "builtins")
    _, arguments, *state = native.__reduce__(error)
    chain = {name: getattr(error, name) for name in ("__cause__", "__context__", "__suppress_context__", "args")}
    attributes = {**(state[0] if state else {}), **chain}
    return rebuild.exception, (type(error), native, arguments), attributes, None, None, rebuild.set_attributes

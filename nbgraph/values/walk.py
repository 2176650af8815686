"""One look at a value: how each object in it is reduced, and what turns up on the way."""

import copyreg
import inspect
import pickle
import sys
import types
from collections.abc import Callable, Collection, Iterable
from functools import lru_cache
from operator import methodcaller
from typing import Any, Protocol

from nbgraph.fallbacks import fall_back
from nbgraph.library import libraries
from nbgraph.process import process
from nbgraph.syntax.references import References, references_of
from nbgraph.values import instances, rebuild
from nbgraph.values.connections import Watch, is_connection, watch_of_driver
from nbgraph.values.digests import digest_bytes
from nbgraph.values.mutability import can_change

MANY = 50
Handler = Callable[[Any, "Walk"], Any]
"""Gives an object's reduction; `NotImplemented` to pickle it by name; or None to leave it to `pickle`."""


class Handlers(dict[str, Handler]):
    """Those for Python's own classes. A library's are in its file."""


class Constants(dict[str, tuple[int, dict[int, str]]]):
    """By module: how many globals it had, and the name of each by its identity."""


_handlers, _constants = process.one(Handlers), process.one(Constants)


def handles(*names: str) -> Callable[[Handler], Handler]:
    """Register a handler for classes and their subclasses, each named as `package.Class`."""

    def register(handler: Handler) -> Handler:
        _handlers.update(dict.fromkeys(names, handler))
        return handler

    return register


def qualified_names(cls: type) -> list[str]:
    """Of the class and its bases, as `package.Class`."""
    return [f"{str(base.__module__).partition('.')[0]}.{base.__name__}" for base in cls.__mro__]


@lru_cache(2048)
def _handler_for(cls: type) -> Handler | None:
    return next(
        filter(None, (_handlers.get(name) or libraries.reducers.get(name) for name in qualified_names(cls))), None
    )


class Survey:
    """What all walks share while nothing changes, so that no memory is hashed twice."""

    def __init__(
        self,
        namespace: dict[str, Any],
        is_local: Callable[[str], str] = lambda _: "",
        is_understood: Callable[[str], bool] = lambda _: True,
    ) -> None:
        self.namespace = namespace
        self.is_local, self.is_understood = is_local, is_understood
        self.aggregates: dict[int, str] = {}
        """The aggregates that a version has taken in, by identity, each with a digest of how it stood."""
        self.hashes: dict[tuple[int, int], tuple[str, object]] = {}
        self.first_passes: dict[int, tuple[Any, Walk, Any]] = {}
        """By identity, each large value that has been gone through as it now stands, with that walk and pass."""
        self.named_classes: dict[int, str] = {}
        """Notebook classes to store as their names, by identity, for a value that must outlive their code."""

    def digest(self, buffer: memoryview) -> str:
        if (place := place_of(buffer)) is None:
            return digest_bytes(buffer)
        if place not in self.hashes:
            # The buffer is kept, so that its address is not given to another.
            self.hashes[place] = digest_bytes(buffer), buffer
        return self.hashes[place][0]


def place_of(buffer: Any) -> tuple[int, int] | None:
    """Its address and length, if a library is at hand that can tell."""
    return next((library.address_of(buffer) for library in libraries.having("address_of")), None)


class ModuleGlobal:
    """Pickles as a reference to a module's own object. Changes to that are the module's."""

    def __init__(self, home: str, name: str) -> None:
        self.home, self.name = home, name

    @classmethod
    def of(cls, value: Any, survey: Survey) -> "ModuleGlobal | None":
        if id(value) in exports:
            return cls(*exports[id(value)][1:])
        homes = (each for each in list(rebuild.module_globals.items()) if survey.is_local(each[0]))
        return next((cls(home, name) for home, own in homes for name, obj in own.items() if obj is value), None)


class Exports(dict[int, tuple[Any, str, str]]):
    """By identity: each changeable global that a cell has taken from a library, with its module and its name."""

    def note(self, values: Iterable[Any], is_near: Callable[[str], bool], names: Collection[str]) -> None:
        """`names` are the attributes that may have led to these values."""
        if wanted := {id(each) for each in values}:
            for home, module in [each for each in sys.modules.items() if is_near(each[0])]:
                scope = getattr(module, "__dict__", {})
                self.update({id(scope[n]): (scope[n], home, n) for n in scope.keys() & names if id(scope[n]) in wanted})


exports = process.one(Exports)


class TooBig(Exception):
    """A walk that was meant to be quick would not be."""


class Memory(Protocol):
    """The objects in one value that lie over raw memory, and so may overlap others. A library's handler attaches it."""

    @property
    def may_overlap(self) -> bool:
        """Whether there are several."""

    def link(self, sharing: Any) -> None:
        """Tell the value's `Sharing` which of them are views."""

    def holders_of_views(self, walks: "list[Walk]") -> "list[Walk]":
        """Of the values that one cell wrote, those that lie in the memory of another."""


class Walk:
    """An *aggregate*, such as a figure, is a graph of so many objects that only one of its holders goes through it."""

    def __init__(self, survey: Survey, limit: float = float("inf"), due: float = float("inf")) -> None:
        self.survey = survey
        self.due = due
        """On `time.perf_counter`, when a long pickle is given up."""
        self.limit, self.array_limit = limit, 16 * limit
        """In bytes: of pickle, and of memory that is only hashed."""
        self.canonical = False
        """Set while digesting, when what does not matter to a reader must be left out."""
        self.named: set[int] = set()
        self.modules: set[str] = set()
        self.references: list[References] = []
        self.memory: Memory | None = None
        self.roots: set[int] = set()
        """The memory behind its arrays, by the identity of its owner."""
        self.hides_roots = False
        """Whether it may share memory with a value that has other roots."""
        self.opaque: list[Any] = []
        self.watches: list[Watch | None] = []
        """For each time that it gave up."""
        self.refusing: list[Any] = []
        """Objects that refuse to be pickled, and that it has gone through all the same."""
        self.files: list[Any] = []
        """Those that it holds open, and that their writer would start afresh."""
        self.wraps = False
        """Whether it holds a library's wrapper around a notebook function, which may have compiled that."""
        self.widgets: list[Any] = []
        self.aggregates: set[int] = set()
        self.borrowed_aggregates: set[int] = set()
        """Those that it holds parts of and did not go into, since another value has."""
        self.borrowed_parts: set[int] = set()
        self.may_borrow, self.borrows_all = True, False
        self.is_watch = False
        """Set when the walk only looks for a change, and nothing is stored."""
        self.differs_from_watch = False
        self.held: list[Any] = []
        """What its opaque parts hold where the garbage collector cannot see."""
        self._shortcuts: dict[type, instances.Reducer] = {}
        """For classes whose objects need no looking into. What these give has no parts of its own to be remembered."""
        self._counts: dict[type, int] = {}
        self.outside = False
        self.lazy = False
        self.hides_reads: set[str] = set()
        """The modules of its plans and memos, which use files without being seen to open them."""
        self._reduced: dict[int, tuple[Any, Any]] = {}
        self._as_stored: dict[int, tuple[Any, Any]] = {}
        self._varies = False

    def reduce(self, obj: Any) -> Any:
        """Remembered, so that every pass over the value meets the same temporary objects."""
        if (shortcut := self._shortcuts.get(type(obj))) and (reduction := shortcut(obj)) is not None:
            return reduction
        known = self._reduced.get(id(obj)) or self._as_stored.get(-1 if self.canonical else id(obj))
        if known:
            reduction = known[1]
        else:
            self._varies = False
            reduction = self._reduce(obj)
            if reduction is None:
                return NotImplemented
            if reduction is NotImplemented:
                self.named.add(id(obj))
            elif 3 < len(reduction) < 6 and any(items is not None for items in reduction[3:]):
                reduction = (*reduction[:3], *(None if each is None else list(each) for each in reduction[3:]))
            if not (self._varies and self.canonical):
                (self._as_stored if self._varies else self._reduced)[id(obj)] = obj, reduction
        if reduction is NotImplemented or len(reduction) < 4 or len(reduction) > 5:
            return reduction
        return (*reduction[:3], *(None if items is None else iter(items) for items in reduction[3:]))

    @property
    def is_of_plain_data(self) -> bool:
        return not (self.opaque or self.widgets or self.aggregates or self.borrowed_aggregates or self.refusing)

    def lift_limits(self) -> None:
        """Once the first pass has kept within them."""
        self.limit = self.array_limit = self.due = float("inf")

    def reduced_objects(self) -> list[Any]:
        """All that it has met, but for builtin containers and objects that took a shortcut."""
        return [obj for obj, _ in (*self._reduced.values(), *self._as_stored.values())]

    @property
    def is_at_start(self) -> bool:
        """Whether the object in hand is the first that it meets."""
        return not self._reduced and not self._as_stored

    def digesting(self) -> bool:
        """For handlers whose answer differs between storing and digesting."""
        self._varies = True
        return self.canonical

    def watching(self) -> bool:
        """For handlers that store something whose changes do not count."""
        self.differs_from_watch = True
        return self.is_watch

    def leave_to_pickle(self, obj: Any) -> None:
        """For a class with many small objects in an aggregate, none of which needs looking into."""
        if self.aggregates and not (self.may_borrow and self.survey.aggregates):
            self._shortcuts[type(obj)] = lambda _: NotImplemented

    def borrows(self, part: Any, aggregate: Any) -> bool:
        """Whether another value has taken in this aggregate, so that a link will stand for the part."""
        if id(aggregate) in self.aggregates:
            return False
        if self.borrows_all or (self.may_borrow and id(aggregate) in self.survey.aggregates):
            self.borrowed_aggregates.add(id(aggregate))
            self.borrowed_parts.add(id(part))
            self.modules.add(type(aggregate).__module__)
            return True
        self.aggregates.add(id(aggregate))
        return False

    def give_up(self, obj: Any, outside: bool = False, watch: Watch | None = None) -> Any:
        self.opaque.append(obj)
        self.watches.append(watch)
        self.outside |= outside
        return rebuild.unrestorable, (watch.mark,) if watch else ()

    def standard(self, obj: Any, by_attributes: Any = None) -> Any:
        """What `pickle` would do. `by_attributes` is a reduction to digest it by, if it refuses."""
        custom = copyreg.dispatch_table.get(type(obj))
        try:
            return custom(obj) if custom else obj.__reduce_ex__(5)
        except (RecursionError, TooBig):
            raise
        except Exception as error:
            fall_back(f"a {type(obj).__name__} does not pickle", error, is_ours=False)
        if (reduction := by_attributes or instances.reduce_by_attributes(obj, self.survey.is_understood)) is None:
            return self.give_up(obj, is_connection(obj))
        self.refusing.append(obj)
        return reduction

    def _handle(self, handler: Handler, obj: Any) -> Any:
        try:
            return handler(obj, self)
        except (RecursionError, TooBig):
            raise
        except Exception as error:
            # A handler may trip over the stand-in for something that it was refused.
            fall_back(f"storing a {type(obj).__name__}", error, is_ours=not self.opaque)
            return self.give_up(obj)

    def _reduce(self, obj: Any) -> Any:
        cls: Any = type(obj)
        home = str(cls.__module__)
        self.modules.add(home)
        if cls is ModuleGlobal:
            self.modules.add(obj.home)
            maker = rebuild.module_global if self.survey.is_local(obj.home) else rebuild.module_attribute
            return maker, (obj.home, obj.name)
        if handler := _handler_for(cls):
            return self._handle(handler, obj)
        for keeper in () if self.survey.is_local(home) else (home, home.partition(".")[0]):
            if name := constant_name(obj, keeper):
                self.named.add(id(obj))
                return rebuild.module_attribute, (keeper, name)
        if is_connection(obj):
            return self.give_up(obj, True, watch_of_driver(obj))
        if hasattr(cls, "__del__") and (self.survey.is_local(home) or not _is_made_to_pickle(cls)):
            return self.give_up(obj)
        if callable(obj) and not self.survey.is_understood(home) and (wrapper := self._as_wrapper(obj)):
            return wrapper
        if isinstance(obj, BaseException) and (home == "__main__" or cls.__reduce__ is BaseException.__reduce__):
            return instances.reduce_exception(obj)
        if instances.is_the_users(cls, self.survey.is_local):
            if shortcut := self._shortcuts.get(cls) or instances.shortcut_for(cls):
                self._shortcuts[cls] = shortcut
            return (shortcut and shortcut(obj)) or instances.as_it_is(obj)
        if instances.is_a_record(cls) and (home == "__main__" or self.survey.is_local(home)):
            self._shortcuts[cls] = instances.reduce_record
            return instances.reduce_record(obj)
        reduction = self.standard(obj)
        if not isinstance(reduction, str):
            self._count(cls, home)
            if reduction[0] is getattr and isinstance(reduction[1][0], type):
                self.references.append(
                    References(mentions=frozenset({f".{reduction[1][1]}"}))
                )  # As for `datetime.now`.
            return reduction
        home = pickle.whichmodule(obj, reduction)  # type: ignore[attr-defined]
        self.modules.add(home)
        self.references.append(References(mentions=frozenset({f"{home}.{reduction}"})))
        return self.give_up(obj) if home == "__main__" else NotImplemented

    def _count(self, cls: type, home: str) -> None:
        """Dates and NumPy's scalars come by the million, and cannot change."""
        self._counts[cls] = count = self._counts.get(cls, 0) + 1
        if count == MANY and home != "builtins" and not (self.opaque or self.refusing or cls in copyreg.dispatch_table):
            scopes = (vars(sys.modules[each]) for each in (home, home.partition(".")[0]) if each in sys.modules)
            has_constants = home != "__main__" and any(
                type(each) is cls for own in scopes for each in list(own.values())
            )
            if not (has_constants or can_change(cls)):
                self._shortcuts[cls] = methodcaller("__reduce_ex__", 5)

    def _as_wrapper(self, obj: Any) -> Any:
        """A library may pickle one in its own way: with a random name, and with the globals of the moment."""
        function = inspect.unwrap(obj) if "__wrapped__" in getattr(obj, "__dict__", ()) else None
        if type(function) is not types.FunctionType or function.__globals__ is not self.survey.namespace:
            return None
        self.wraps = self.lazy = True  # Its options are known only by the cell that made it.
        self.hides_reads.add(type(obj).__module__)
        self.references.append(references_of(function.__code__))
        meaning = type(obj), function.__code__, function.__defaults__, function.__closure__
        return (rebuild.unrestorable, meaning) if self.digesting() | self.watching() else None


def constant_name(obj: Any, home: str | None = None) -> str | None:
    """The name of an object that its library keeps as a global: a copy would be another thing."""
    home = home or str(type(obj).__module__)
    if home in ("builtins", "__main__") or (module := sys.modules.get(home)) is None:
        return None
    scope = vars(module)
    if _constants.get(home, (-1,))[0] != len(scope):
        _constants[home] = len(scope), {id(value): name for name, value in list(scope.items())}
    name = _constants[home][1].get(id(obj))
    return name if name and scope.get(name) is obj else None


def home_of(value: Any) -> str:
    """The module that a module, a class or a function is, or that any other object's class is from."""
    if isinstance(value, types.ModuleType):
        return str(getattr(value, "__name__", ""))
    is_named = isinstance(value, type | types.FunctionType | types.BuiltinFunctionType)
    return str((value if is_named else type(value)).__module__ or "")


def _is_made_to_pickle(cls: type) -> bool:
    """As a model is that frees native memory when it goes. The user's own hooks are never asked."""
    hooks = (getattr(cls, name, None) for name in ("__getstate__", "__setstate__"))
    reduces = [cls.__reduce__] if not hasattr(cls, "close") else [None]
    return any(
        all(isinstance(hook, types.FunctionType) and hook.__module__ != "__main__" for hook in way)
        for way in (hooks, reduces)
    )

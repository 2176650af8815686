"""The data that a local module holds, which `cfg.RATE = 2` and its own functions can change."""

import abc
import functools
import importlib
import inspect
import pickle
import re
from types import FunctionType, ModuleType
from typing import Any

from xxhash import xxh3_128

from nbgraph.fallbacks import fall_back
from nbgraph.library import libraries
from nbgraph.resources.key import Versioned
from nbgraph.resources.modules import LocalModules
from nbgraph.values import rebuild
from nbgraph.values.mutability import can_change
from nbgraph.values.walk import constant_name

LARGEST = 2**20
NOT_DATA = re.compile(r"__|_abc_|_is_|_field")
"""Among a class's attributes."""
MEMOISED: Any = type(functools.cache(len))
DEFINITIONS = (type, ModuleType, MEMOISED)


class _Sink:
    """Keeps a small pickle, and only the digest of a large one."""

    def __init__(self) -> None:
        self._hash, self._chunks, self._size = xxh3_128(), bytearray(), 0

    def write(self, data: Any) -> None:
        self._hash.update(data)
        self._size += memoryview(data).nbytes
        if self._size <= LARGEST:
            self._chunks += memoryview(data)

    def result(self) -> bytes | str:
        return bytes(self._chunks) if self._size <= LARGEST else self._hash.hexdigest()


class ModuleData(Versioned):
    """A module's value holds, pickled, each global and each attribute of a definition that has changed since import."""

    prefix, description = "module", "data in the module {}"
    is_set_by_import = False
    put_last = True  # Finding a module may take the directory and the search path.

    def __init__(self, world: Any) -> None:
        super().__init__(world)
        self._modules: LocalModules = world.modules
        self._initial: dict[str, dict[str, bytes]] = {}
        self._large: dict[str, dict[str, str]] = {}
        self._known: dict[str, dict[str, bytes | None]] = {}
        self.unfollowed: dict[str, set[str]] = {}
        """By module, the globals that do not pickle."""

    def imported(self, name: str) -> None:
        self._initial[name], self._large[name] = self._look(name)
        self._known.pop(name, None)
        # A name that is imported from it must stay the module's own object.
        scope = self._data(name)
        own = (*self._initial[name], *self._large[name])
        rebuild.module_globals[name] = {key: scope[key] for key in own if can_change(scope[key].__class__)}

    def _data(self, name: str) -> dict[str, Any]:
        scope = vars(self._modules.loaded[name].module).copy()
        for owner, cls in [each for each in scope.items() if type(each[1]) in (type, abc.ABCMeta, FunctionType)]:
            members = vars(cls).items() if cls.__module__ == name else ()
            scope |= {
                f"{owner}.{key}": each
                for key, each in members
                if not (NOT_DATA.match(key) or hasattr(type(each), "__get__"))
            }
        return {
            key: each
            for key, each in scope.items()
            if not (key[:2] == "__" or isinstance(each, DEFINITIONS) or inspect.isroutine(each))
        }

    def _look(self, name: str) -> tuple[dict[str, bytes], dict[str, str]]:
        small, large, self.unfollowed[name] = {}, {}, set()
        for attribute, value in self._data(name).items():
            if callable(value):  # A model or a client, which is not worth a pickle after each cell.
                if can_change(type(value)) and not constant_name(value, getattr(value, "__module__", None)):
                    self.unfollowed[name].add(attribute.partition(".")[0])
                continue
            try:
                pickle.Pickler(sink := _Sink(), 5).dump(value)
            except Exception as error:
                fall_back(f"{name}.{attribute} does not pickle, and is not followed", error, is_ours=False)
                self.unfollowed[name].add(attribute.partition(".")[0])
                continue
            if isinstance(found := sink.result(), bytes):
                small[attribute] = found
            else:
                large[attribute] = found
        return small, large

    def look_again(self, name: str) -> bool:
        """After code has used the module. True if data that is too large to put back has changed."""
        (now, large), initial = self._look(name), self._initial[name]
        scope = self._data(name).keys() | vars(self._modules.loaded[name].module).keys()
        self._known[name] = {key: data for key, data in now.items() if data != initial.get(key)}
        self._known[name] |= {key: None for key in initial if key not in scope}
        was, self._large[name] = self._large[name], large
        return large != was

    def has_memo(self, name: str) -> bool:
        values = list(vars(self._modules.loaded[name].module).values())
        return any(isinstance(v, MEMOISED) and v.__module__ == name and v.cache_info().currsize for v in values)

    def altered(self) -> dict[str, Any]:
        return {name: data for name, data in self._known.items() if data and name in self._modules.loaded}

    def get(self, name: str) -> Any:
        return self._known.get(name, {})

    def put(self, name: str, value: dict[str, bytes | None]) -> None:
        module = importlib.import_module(name)
        initial, originals = self._initial[name], rebuild.module_globals[name]
        for key, data in ({key: initial.get(key) for key in self.get(name)} | value).items():
            owner, _, attribute = key.rpartition(".")
            holder = getattr(module, owner) if owner else module
            if data is not None:
                setattr(holder, attribute, _refill(originals.get(key), pickle.loads(data)))
            elif attribute in vars(holder):
                delattr(holder, attribute)
        # Equal data need not pickle to the same bytes after a round trip.
        now = self._look(name)[0]
        initial.update({key: now[key] for key in self.get(name) if key not in value and key in now})
        self._known[name] = {key: now.get(key) for key in value}

    def reset(self, name: str) -> None:
        self.put(name, {})


def _refill(old: Any, new: Any) -> Any:
    """In place where that can be done, for whoever has imported it by name."""
    if type(old) is not type(new):
        return new
    if isinstance(old, list | dict | set):
        old.clear()
        old.extend(new) if isinstance(old, list) else old.update(new)
    elif any(library.refill and library.refill(old, new) for library in libraries.behind(type(old))):
        return old
    elif hasattr(old, "__dict__"):
        old.__dict__.clear()
        old.__dict__.update(new.__dict__)
    else:
        return new
    return old

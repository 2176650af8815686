"""The data that a local module holds, which `cfg.RATE = 2` and its own functions can change."""

import functools
import importlib
import pickle
from types import ModuleType
from typing import Any

from nbgraph.resources.modules import LocalModules

LARGEST = 2**20
MEMOISED: Any = type(functools.cache(len))


class _Bounded(list[bytes]):
    def write(self, data: Any) -> None:
        if sum(map(len, self)) + memoryview(data).nbytes > LARGEST:
            raise OverflowError
        self.append(bytes(data))


class ModuleData:
    """A module's value holds, pickled, each global that differs from when it was imported."""

    def __init__(self, modules: LocalModules) -> None:
        self._modules = modules
        self._initial: dict[str, dict[str, bytes]] = {}
        self._known: dict[str, dict[str, bytes | None]] = {}
        self._beyond: dict[int, object] = {}
        self._overflowing: set[str] = set()
        self.suspects: set[str] = set()
        """The modules that code may have changed since they were last looked at."""

    def imported(self, name: str) -> None:
        self._initial[name] = self._pickles(name)
        self._known.pop(name, None)

    def _pickles(self, name: str) -> dict[str, bytes]:
        found = {}
        for attribute, value in list(vars(self._modules.loaded[name].module).items()):
            is_data = not (attribute.startswith("__") or callable(value) or isinstance(value, ModuleType))
            if is_data and id(value) not in self._beyond:
                try:
                    pickler = pickle.Pickler(chunks := _Bounded(), 5)
                    pickler.dump(value)
                    found[attribute] = b"".join(chunks)
                except Exception as error:
                    self._overflowing.update([name] if isinstance(error, OverflowError) else [])
                    self._beyond[id(value)] = value
        return found

    def hides_state(self, name: str) -> bool:
        """Whether it holds a memo, or data too large to follow."""
        for value in list(vars(self._modules.loaded[name].module).values()):
            if isinstance(value, MEMOISED) and value.cache_info().currsize and value.__module__ == name:
                return True
        return name in self._overflowing

    def altered(self) -> dict[str, Any]:
        while self.suspects:
            if (name := self.suspects.pop()) in self._modules.loaded:
                now, initial = self._pickles(name), self._initial.get(name, {})
                scope = vars(self._modules.loaded[name].module)
                self._known[name] = {key: data for key, data in now.items() if data != initial.get(key)}
                self._known[name] |= {key: None for key in initial if key not in scope}
        return {name: data for name, data in self._known.items() if data and name in self._modules.loaded}

    def get(self, name: str) -> Any:
        return self._known.get(name, {})

    def put(self, name: str, value: dict[str, bytes | None]) -> None:
        scope = vars(importlib.import_module(name))
        initial = self._initial.setdefault(name, {})
        for key, data in ({key: initial.get(key) for key in self.get(name)} | value).items():
            if data is None:
                scope.pop(key, None)
                continue
            old: Any = scope.get(key)
            new = pickle.loads(data)
            if type(old) is type(new) and type(old) in (list, dict, set):
                # In place, for whoever imported it by name.
                old.clear()
                (old.extend if type(old) is list else old.update)(new)
            else:
                scope[key] = new
        now = self._pickles(name)
        initial.update({key: now[key] for key in self.get(name) if key not in value and key in now})
        self._known[name] = {key: now.get(key) for key in value}

    def reset(self, name: str) -> None:
        self.put(name, {})

    def describe(self, name: str) -> str:
        return f"data in the module {name}"

"""Replacing attributes in a way that can be undone, now or when a library is first imported."""

import functools
import sys
from collections.abc import Callable
from types import ModuleType
from typing import Any

from nbgraph.resources.observation import Observation, current
from nbgraph.resources.places import HIDDEN

Spy = Callable[[Observation, tuple[Any, ...], dict[str, Any]], None]
_NOTHING = object()


def hidden(function: Any) -> Any:
    function.__code__ = function.__code__.replace(co_filename=HIDDEN)
    return function


class Patches:
    def __init__(self) -> None:
        self._undo: list[Callable[[], object]] = []
        self._waiting: dict[str, list[Callable[[ModuleType], object]]] = {}

    def replace(self, owner: Any, name: str, value: Any) -> None:
        previous = vars(owner).get(name, _NOTHING)
        setattr(owner, name, value)

        def undo() -> None:
            # Whatever has wrapped ours since must keep working.
            if vars(owner).get(name) is value:
                delattr(owner, name) if previous is _NOTHING else setattr(owner, name, previous)

        self._undo.append(undo)

    def wrap(self, owner: Any, name: str, wrapper: Any) -> None:
        functools.update_wrapper(hidden(wrapper), getattr(owner, name))
        if isinstance(owner, ModuleType):
            # So that it pickles by the name that it now has.
            wrapper.__module__, wrapper.__qualname__ = owner.__name__, name
        self.replace(owner, name, wrapper)

    def spy(self, owner: Any, name: str, spy: Spy) -> None:
        """Show `spy` each call that a cell makes, before it happens."""
        original = getattr(owner, name)

        def wrapper(*args: Any, **kwargs: Any) -> Any:
            if observation := current():
                spy(observation, args, kwargs)
            return original(*args, **kwargs)

        self.wrap(owner, name, wrapper)

    def on_undo(self, undo: Callable[[], object]) -> None:
        self._undo.append(undo)

    def when_imported(self, name: str, then: Callable[[ModuleType], object]) -> None:
        if module := sys.modules.get(name):
            then(module)
        else:
            self._waiting.setdefault(name, []).append(then)

    def imported(self, name: str, module: ModuleType) -> None:
        for then in self._waiting.pop(name, ()):
            then(module)

    def undo(self) -> None:
        self._waiting.clear()
        while self._undo:
            self._undo.pop()()

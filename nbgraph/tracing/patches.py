"""Replacing attributes in a way that can be undone. Every patch that nbgraph makes goes through here."""

import functools
from collections.abc import Callable
from types import ModuleType
from typing import Any

from nbgraph.resources.installation import HIDDEN
from nbgraph.tracing.context import current
from nbgraph.tracing.observation import Observation

Spy = Callable[[Observation, tuple[Any, ...], dict[str, Any]], None]
_NOTHING = object()


def hidden(function: Any) -> Any:
    """Keep a wrapper's frame out of tracebacks and warnings."""
    function.__code__ = function.__code__.replace(co_filename=HIDDEN)
    return function


class Patches:
    def __init__(self) -> None:
        self._replaced: list[tuple[Any, str, Any, Any]] = []
        self._on_undo: list[Callable[[], object]] = []

    def replace(self, owner: Any, name: str, value: Any) -> None:
        previous = vars(owner).get(name, _NOTHING)
        setattr(owner, name, value)
        self._replaced.append((owner, name, value, previous))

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
        self._on_undo.append(undo)

    def undo(self) -> None:
        while self._on_undo:
            self._on_undo.pop()()
        while self._replaced:
            owner, name, value, previous = self._replaced.pop()
            # Whatever has wrapped ours since must keep working.
            if vars(owner).get(name) is value:
                delattr(owner, name) if previous is _NOTHING else setattr(owner, name, previous)

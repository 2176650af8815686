"""The dict that cells run in, and what was put there."""

import builtins
from collections.abc import Iterable, Mapping
from itertools import compress, islice
from operator import is_not
from typing import Any

from nbgraph.syntax.names import is_tracked
from nbgraph.values.version import MISSING


class Namespace:
    def __init__(self, values: dict[str, Any], hidden: Mapping[str, Any] | None = None) -> None:
        self.values = values
        self.hidden = {} if hidden is None else hidden
        """The shell's own names."""
        self.known: dict[str, Any] = {}
        """Each tracked name as we last saw or left it."""
        self.dirty: set[str] = set()
        """The names that may not hold their last writer's version."""

    @classmethod
    def private(cls) -> "Namespace":
        """For a worker or a subgraph, which has no shell of its own."""
        return cls({"__name__": "__main__", "__builtins__": builtins, "__doc__": None})

    def put(self, name: str, value: Any) -> None:
        """`MISSING` takes the name away."""
        if self.values.get(name, MISSING) is value:
            if value is not MISSING:
                self.known[name] = value
            return
        self.dirty.add(name)
        if value is not MISSING:
            self.values[name] = self.known[name] = value
        elif self.known.pop(name, MISSING) is not MISSING or name not in self.hidden:
            del self.values[name]
            if name in self.hidden and name in ("get_ipython", "exit", "quit", "open"):
                self.values[name] = self.hidden[name]

    def is_foreign(self, name: str) -> bool:
        """Whether something other than a cell has bound this name."""
        value = self.values.get(name, MISSING)
        return not (value is MISSING or value is self.known.get(name, MISSING) or self._is_the_shells(name, value))

    def take_changes(self, names: Iterable[str] | None = None) -> dict[str, Any]:
        """What was bound or deleted (`MISSING`) since we last looked, among these names or all."""
        values, known = self.values, self.known
        if names is None:
            now = map(values.get, known, [MISSING] * len(known))
            names = [*compress(known, map(is_not, now, known.values())), *(values.keys() - known.keys())]
        changes = {}
        for name in names:
            value = values.get(name, MISSING)
            if value is not known.get(name, MISSING) and is_tracked(name) and not self._is_the_shells(name, value):
                changes[name] = value
                self.dirty.add(name)
                if value is MISSING:
                    del known[name]
                else:
                    known[name] = value
        return changes

    def newest(self, count: int) -> Iterable[str]:
        return islice(reversed(self.values), max(count, 0))

    def _is_the_shells(self, name: str, value: Any) -> bool:
        return name in self.hidden and self.hidden[name] is value and name not in self.known

"""The global random generators. One that nobody has seeded has no value, and links no nodes."""

import importlib
import os
from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, ClassVar

from nbgraph.library import libraries
from nbgraph.resources.key import Key, Kind, Versioned
from nbgraph.values.digests import ABSENT


class Generator:
    """One library's, through the functions that it had before they were watched. The library's file subclasses it."""

    modules: ClassVar[tuple[str, ...]]
    """Each that has those functions."""
    functions: ClassVar[tuple[str, str, str]]
    """Their names: to seed it, to get its state, and to set that."""

    def __init__(self, module: Any) -> None:
        self.module = module
        self.seed, self.get_native, self.put_native = (getattr(module, name) for name in self.functions)
        self.is_seeded = False
        self.handed_out: deque[Any] = deque(maxlen=8)
        """Unseeded states that code has saved. Going back to one is not seeding."""

    def get(self) -> Any:
        """A state that compares with `==`."""
        return self.get_native()

    def put(self, state: Any) -> None:
        self.put_native(state)

    def mark(self) -> Any:
        """What differs after any draw. It is asked for around every cell."""
        return self.get()

    def draws_since(self, mark: Any) -> int:
        """How many steps it has taken, if it can tell and `advance` can repeat them."""
        return 0

    def advance(self, steps: int) -> None:
        raise NotImplementedError


class RandomState(Versioned):
    """Its name is a library's."""

    prefix, description = "random", "the global generator of {}"
    is_by_chance = feeds_plain_cells = True

    def __init__(self, world: Any) -> None:
        super().__init__(world)
        self.marks: dict[str, Any] = {}
        """Each imported generator's when it was last looked at. It is replaced, and never changed."""
        self.import_draws: dict[str, dict[str, int]] = {}
        """By the module that was asked for, the steps that each generator took as it loaded."""
        self._generators: dict[str, Generator] = {}

    def add(self, name: str, generator: Generator) -> None:
        self.marks = {**self.marks, name: generator.mark()}
        self._generators[name] = generator

    @contextmanager
    def importing(self, module: str) -> Iterator[None]:
        before = {name: (each, each.mark()) for name, each in self._generators.items()}
        yield
        steps = {name: each.draws_since(mark) for name, (each, mark) in before.items() if each.mark() != mark}
        if drawn := {name: count for name, count in steps.items() if count}:
            self.import_draws[module] = drawn

    def draw_as_on_import(self, modules: Iterable[str]) -> None:
        """They are loaded now, but in a clean run this import would load them."""
        for module in modules:
            for name, steps in self.import_draws.get(module, {}).items():
                self._generators[name].advance(steps)

    def drawn_since(self, marks: dict[str, Any]) -> list[Key]:
        last, self.marks = self.marks, {name: each.mark() for name, each in self._generators.items()}
        return [self.key(name) for name, now in self.marks.items() if now != marks.get(name, last[name])]

    def altered(self) -> dict[str, Any]:
        return {name: each.get() for name, each in self._generators.items() if each.is_seeded}

    def get(self, name: str) -> Any:
        return generator.get() if (generator := self._generators[name]).is_seeded else None

    def put(self, name: str, value: Any) -> None:
        importlib.import_module(libraries.of(name).generator.modules[0])
        generator = self._generators[name]
        generator.seed(int.from_bytes(os.urandom(4))) if value is None else generator.put(value)
        generator.is_seeded = value is not None
        self.marks = {**self.marks, name: generator.mark()}

    def reset(self, name: str) -> None:
        self.put(name, None)

    def digest_of_value(self, value: Any, usual: str) -> str:
        return ABSENT if value is None else usual


class Entropy(Kind):
    """Read by code that makes a generator of its own with no seed. Like an unseeded global one, it never changes."""

    prefix, description = "entropy", "a generator with no seed"
    is_by_chance = True


def has_drawn_unseeded(reads: Mapping[Key, str]) -> bool:
    return any(key.kind in (RandomState, Entropy) and not digest for key, digest in reads.items())


def is_seeded(state: dict[Key, Any]) -> bool:
    """By the versions that a cell sees."""
    return any(key.kind is RandomState and version.digest for key, version in state.items())

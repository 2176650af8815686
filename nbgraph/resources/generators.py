"""The global random generators. One that nobody has seeded has no value, and links no nodes."""

import ctypes
import importlib
import os
import random
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from types import ModuleType
from typing import Any, NamedTuple

from nbgraph.resources.observation import current
from nbgraph.resources.patches import Patches


class Names(NamedTuple):
    modules: tuple[str, ...]
    seed: str
    get: str
    put: str


GENERATORS = {
    "random": Names(("random",), "seed", "getstate", "setstate"),
    "numpy": Names(("numpy.random",), "seed", "get_state", "set_state"),
    "torch": Names(("torch", "torch.random"), "manual_seed", "get_rng_state", "set_rng_state"),
}


class Generator:
    """One library's generator, through the functions that it had before they were watched."""

    def __init__(self, name: str, module: ModuleType) -> None:
        self.name, names = name, GENERATORS[name]
        self.seed, self._get, self._put = (getattr(module, each) for each in names[1:])
        self.is_seeded = False
        self.handed_out: deque[Any] = deque(maxlen=8)
        """Unseeded states that code has saved. Going back to one is not seeding."""
        self.mark: Callable[[], Any] = self.get
        """What differs after any draw."""
        if name in MARKS:
            self.mark = MARKS[name](module)

    def get(self) -> Any:
        state = self._get()
        if self.name == "numpy":
            return state[0], state[1].tobytes(), *state[2:]
        return state.numpy().tobytes() if self.name == "torch" else state

    def put(self, state: Any) -> None:
        if self.name == "numpy":
            state = state[0], sys.modules["numpy"].frombuffer(state[1], "u4"), *state[2:]
        elif self.name == "torch":
            state = sys.modules["torch"].frombuffer(bytearray(state), dtype=sys.modules["torch"].uint8)
        self._put(state)


def _numpy_mark(module: Any) -> Callable[[], Any]:
    """`get_state` copies word by word, and takes longer than all else that is done for a small node."""

    def mark() -> Any:
        bits = module.get_bit_generator()
        if type(bits) is not module.MT19937:
            return bits.state
        return ctypes.string_at(bits.ctypes.state_address, 625 * 4)

    return mark


def _python_mark(module: Any) -> Callable[[], Any]:
    """The generator's memory as it is, rather than as a tuple of 625 integers."""
    start, end = object.__basicsize__, module.Random.__base__.__basicsize__
    return partial(ctypes.string_at, id(module._inst) + start, end - start)


MARKS = {"numpy": _numpy_mark, "random": _python_mark}


class Generators:
    def __init__(self, patches: Patches) -> None:
        self.states: dict[str, Any] = {}
        """Each imported generator's mark when it was last looked at."""
        self._generators: dict[str, Generator] = {}
        self.import_draws: dict[str, int] = {}
        """How many 32-bit words a library took from `random` as it loaded, by the module that was asked for."""
        self._patches = patches
        for name, names in GENERATORS.items():
            patches.when_imported(names.modules[0], partial(self._watch, name))

    def _watch(self, name: str, module: ModuleType) -> None:
        self._generators[name] = generator = Generator(name, module)
        self.states = {**self.states, name: generator.mark()}
        names = GENERATORS[name]
        for owner in map(sys.modules.__getitem__, names.modules):
            self._watch_setter(generator, owner, names.seed, is_seed=True)
            self._watch_setter(generator, owner, names.put, is_seed=False)
            self._patches.spy(owner, names.get, partial(self._saved, generator))

    @staticmethod
    def _saved(generator: Generator, seen: Any, *_: object) -> None:
        seen.read_state(f"random:{generator.name}")
        if not generator.is_seeded:
            generator.handed_out.append(generator.mark())

    def _watch_setter(self, generator: Generator, module: ModuleType, function: str, is_seed: bool) -> None:
        original, key = getattr(module, function), f"random:{generator.name}"

        def setter(*args: Any, **kwargs: Any) -> Any:
            if seen := current():
                drew = generator.mark() != self.states[generator.name]
                (seen.read_state if drew else seen.assign_state)(key)
            result = original(*args, **kwargs)
            given = any(value is not None for value in (*args[:1], *kwargs.values()))
            generator.is_seeded = given and (is_seed or generator.mark() not in generator.handed_out)
            return result

        self._patches.wrap(module, function, setter)

    @contextmanager
    def importing(self, module: str) -> Iterator[None]:
        get = self._generators["random"].get
        before = get()
        yield
        if (after := get()) != before:
            words, twin = (after[1][-1] - before[1][-1]) % 624, random.Random()
            twin.setstate(before)
            twin.getrandbits(32 * words)
            if twin.getstate() == after:
                self.import_draws[module] = words

    def draw_as_on_import(self, modules: Iterable[str]) -> None:
        """They are loaded now, but in a clean run this import would load them."""
        random.getrandbits(32 * sum(self.import_draws.get(module, 0) for module in modules))

    def drawn_since(self, states: dict[str, Any]) -> list[str]:
        last, self.states = self.states, {name: each.mark() for name, each in self._generators.items()}
        return [f"random:{name}" for name, now in self.states.items() if now != states.get(name, last[name])]

    def altered(self) -> dict[str, Any]:
        return {name: each.get() for name, each in self._generators.items() if each.is_seeded}

    def get(self, name: str) -> Any:
        return generator.get() if (generator := self._generators[name]).is_seeded else None

    def put(self, name: str, value: Any) -> None:
        importlib.import_module(GENERATORS[name].modules[0])
        generator = self._generators[name]
        generator.seed(int.from_bytes(os.urandom(4))) if value is None else generator.put(value)
        generator.is_seeded = value is not None
        self.states = {**self.states, name: generator.mark()}

    def reset(self, name: str) -> None:
        self.put(name, None)

    def describe(self, name: str) -> str:
        return f"the global generator of {name}"

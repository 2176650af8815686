"""The global random generators. One that nobody has seeded has no value, and links no nodes."""

import importlib
import os
import sys
from collections.abc import Callable
from types import ModuleType
from typing import Any, NamedTuple

from nbgraph.resources.observation import current
from nbgraph.resources.patches import Patches


class Generator(NamedTuple):
    module: str
    seeders: tuple[str, ...]
    get: Callable[[Any], Any]
    put: Callable[[Any, Any], object]


def _numpy_state(random: Any) -> tuple[Any, ...]:
    name, keys, *rest = random.get_state()
    return name, keys.tobytes(), *rest


def _put_numpy(random: Any, state: tuple[Any, ...]) -> None:
    random.set_state((state[0], sys.modules["numpy"].frombuffer(state[1], "u4"), *state[2:]))


GENERATORS = {
    "random": Generator("random", ("seed",), lambda random: random.getstate(), lambda r, s: r.setstate(s)),
    "numpy": Generator("numpy.random", ("seed",), _numpy_state, _put_numpy),
    "torch": Generator(
        "torch",
        ("manual_seed",),
        lambda torch: torch.get_rng_state().numpy().tobytes(),
        lambda torch, state: torch.set_rng_state(torch.frombuffer(bytearray(state), dtype=torch.uint8)),
    ),
}


class Generators:
    def __init__(self, patches: Patches) -> None:
        self.states: dict[str, Any] = {}
        """Each imported generator's state when it was last looked at."""
        self._modules: dict[str, ModuleType] = {}
        self._seeded: set[str] = set()
        self._patches = patches
        for name, generator in GENERATORS.items():
            patches.when_imported(generator.module, lambda module, name=name: self._watch(name, module))  # type: ignore[misc]

    def _watch(self, name: str, module: ModuleType) -> None:
        self._modules[name] = module
        self.states[name] = GENERATORS[name].get(module)
        for seeder in GENERATORS[name].seeders:
            self._watch_seeder(name, module, seeder)

    def _watch_seeder(self, name: str, module: ModuleType, seeder: str) -> None:
        original = getattr(module, seeder)

        def seed(*args: Any, **kwargs: Any) -> Any:
            given = any(value is not None for value in (*args[:1], *kwargs.values()))
            if seen := current():
                drew = GENERATORS[name].get(module) != self.states[name]
                (seen.read_state if drew else seen.assign_state)(f"random:{name}")
            result = original(*args, **kwargs)
            (self._seeded.add if given else self._seeded.discard)(name)
            return result

        self._patches.wrap(module, seeder, seed)

    def drawn_since(self, states: dict[str, Any]) -> list[str]:
        last, self.states = self.states, {name: GENERATORS[name].get(m) for name, m in self._modules.items()}
        return [f"random:{name}" for name, now in self.states.items() if now != states.get(name, last[name])]

    def altered(self) -> dict[str, Any]:
        return {name: self.get(name) for name in self._seeded}

    def get(self, name: str) -> Any:
        return GENERATORS[name].get(self._modules[name]) if name in self._seeded else None

    def put(self, name: str, value: Any) -> None:
        generator = GENERATORS[name]
        module = importlib.import_module(generator.module)
        if value is None:
            getattr(module, generator.seeders[0])(int.from_bytes(os.urandom(4)))
            self._seeded.discard(name)
        else:
            generator.put(module, value)
            self._seeded.add(name)
        self.states = {**self.states, name: generator.get(module)}

    def reset(self, name: str) -> None:
        self.put(name, None)

    def describe(self, name: str) -> str:
        return f"the global generator of {name}"

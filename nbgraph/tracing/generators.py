"""Seeing a cell seed, save or set a global random generator. Draws show afterwards, in its mark."""

import builtins
import sys
from collections.abc import Iterable
from types import ModuleType
from typing import Any

from nbgraph.library import Library
from nbgraph.resources.generators import Generator, RandomState
from nbgraph.resources.key import Key
from nbgraph.resources.world import World
from nbgraph.tracing.context import current
from nbgraph.tracing.observation import Observation
from nbgraph.tracing.patches import Patches


def watch(patches: Patches, world: World, library: Library, module: ModuleType) -> None:
    generator: Generator = library.generator(module)
    key, (seed, get, put) = RandomState.key(library.name), generator.functions
    world[RandomState].add(library.name, generator)

    def saved(seen: Observation, *_: object) -> None:
        seen.read_state(key)
        if not generator.is_seeded:
            generator.handed_out.append(generator.mark())

    for owner in map(sys.modules.__getitem__, generator.modules):
        patches.wrap(owner, seed, _setter(generator, key, getattr(owner, seed), is_seed=True))
        patches.wrap(owner, put, _setter(generator, key, getattr(owner, put), is_seed=False))
        patches.spy(owner, get, saved)


def _setter(generator: Generator, key: Key, original: Any, is_seed: bool) -> Any:
    def setter(*args: Any, **kwargs: Any) -> Any:
        if seen := current():
            has_drawn = generator.mark() != seen.world[RandomState].marks[key.name]
            (seen.read_state if has_drawn else seen.assign_state)(key)
        result = original(*args, **kwargs)
        is_given = any(value is not None for value in (*args[:1], *kwargs.values()))
        generator.is_seeded = is_given and (is_seed or generator.mark() not in generator.handed_out)
        return result

    return setter


def draw_on_import(modules: Iterable[str], world: World, patches: Patches) -> None:
    """These are loaded now, but in a clean run this cell's `import` would load them, and they would draw."""
    waiting, original = set(modules), builtins.__import__

    def import_module(name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0) -> Any:
        if waiting and globals and globals.get("__name__") == "__main__":
            due = waiting & {name, *(f"{name}.{each}" for each in fromlist or ())}
            waiting.difference_update(due)
            world[RandomState].draw_as_on_import(sorted(due))
        return original(name, globals, locals, fromlist, level)

    patches.wrap(builtins, "__import__", import_module)

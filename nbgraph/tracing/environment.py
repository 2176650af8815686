"""Seeing which environment variables a cell reads and sets."""

import os
from typing import Any

from nbgraph.resources.environment import Environment, EnvironmentNames, is_of_the_session
from nbgraph.resources.understanding import is_understood
from nbgraph.resources.world import World
from nbgraph.tracing import credentials
from nbgraph.tracing.context import asked_by_user, calling_module
from nbgraph.tracing.observation import Observation
from nbgraph.tracing.patches import Patches


def install(patches: Patches, world: World) -> None:
    for name, value in world[Environment].base().items():
        credentials.in_variable(name, value, is_in_hand=False)
    patches.spy(os._Environ, "__getitem__", _read)
    patches.spy(os._Environ, "__iter__", _list)
    patches.spy(os._Environ, "__setitem__", _assign)
    patches.spy(os._Environ, "__delitem__", _assign)


def _read(seen: Observation, args: tuple[Any, ...], _: object) -> None:
    if isinstance(args[1], str | bytes) and (key := Environment.key(os.fsdecode(args[1]))) not in seen.state:
        credentials.in_variable(key.name, seen.world.get(key), is_in_hand=True)
        if not is_of_the_session(key.name) or asked_by_user():
            seen.read_state(key)


def _list(seen: Observation, *_: object) -> None:
    if asked_by_user() or not is_understood(calling_module()):
        seen.state.add(EnvironmentNames.key())


def _assign(seen: Observation, args: tuple[Any, ...], _: object) -> None:
    if args[0] is os.environ and all(isinstance(arg, str) for arg in args[1:]):
        credentials.in_variable(args[1], args[2] if args[2:] else None, is_in_hand=True)
        seen.exported.add(args[1])
        if asked_by_user():
            seen.assign_state(Environment.key(args[1]))

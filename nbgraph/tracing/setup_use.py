"""What a cell does to the hidden state of libraries, as changes that the cells below depend on."""

import ast
import types
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

from nbgraph.fallbacks import fall_back
from nbgraph.resources.key import Key
from nbgraph.resources.module_data import ModuleData
from nbgraph.resources.setups import Change, Changes, Setup
from nbgraph.resources.understanding import first_unfollowed, is_understood, package_of
from nbgraph.resources.world import World
from nbgraph.syntax.actions import Actions
from nbgraph.syntax.code import Code
from nbgraph.syntax.references import References, join
from nbgraph.tracing.job import Job
from nbgraph.tracing.setup_calls import (
    REGISTERS,
    Found,
    Place,
    Slot,
    may_assign_to,
    places_behind,
    places_on_import,
    setups_in,
)
from nbgraph.values.digests import digest_of
from nbgraph.values.mutability import can_change
from nbgraph.values.version import MISSING, Version
from nbgraph.values.walk import exports

DEFINITIONS = (types.ModuleType, type, types.FunctionType)


class Causes(NamedTuple):
    cell: str
    """A digest of the cell's code and inputs."""
    outside: str
    """One of the files and environment variables that it read."""


def setups_of(code: Code, namespace: dict[str, Any], world: World) -> list[tuple[Found, Place]]:
    modules = world.modules
    own = Place(Actions(code.tree.body), namespace)
    plain = {each.name for each in own.actions.found if each.kind == "call" and not own.is_handed_data(each)}
    behind = places_behind(code.references, namespace, modules)
    places = [own, *(each._replace(has_plain_arguments=each.actions.name in plain) for each in behind)]
    places += places_on_import(code.imports, modules)
    return [(found, place) for place in places for found in setups_in(place, modules)]


class SetupUse:
    """Of one run of a cell."""

    def __init__(self, job: Job, world: World, namespace: dict[str, Any]) -> None:
        self._job, self._world, self._namespace = job, world, namespace
        self._places: list[Place] = []
        self._found: list[tuple[Found, Code]] = []
        code = job.code
        may_assign = code.shape.changes or code.shape.defines
        places = self._own_places() if may_assign else []
        if job.references is not code.references or (
            world.modules.loaded and job.modules & world.modules.loaded.keys()
        ):
            places += places_behind(job.references, namespace, world.modules)
        if places:
            self._places = [place for place in places if any(map(may_assign_to, place.actions.found))]
            self.note_defaults()

    def _own_places(self) -> list[Place]:
        """The names that the cell imports are not bound yet when its functions' defaults are wanted."""
        top = Actions(self._job.code.tree.body)
        found = list(top.with_definitions())
        for each in found:
            each.imported = top.imported | each.imported
        return [Place(each, self._namespace) for each in found]

    def note_defaults(self) -> None:
        """What the cell may assign to, as it is before that. Called again after each import."""
        setups = self._world[Setup]
        for place in self._places:
            for found in setups_in(place, self._world.modules):
                name, resets = found.names[0], setups.resets[found.package]
                if found.slot and name not in resets and name not in setups.in_force[found.package]:
                    with suppress(Exception):  # The library may not let it be read.
                        resets[name] = partial(_put, found.slot, found.slot.get())

    def __bool__(self) -> bool:
        return bool(self._found)

    def find(self, modules: set[str], bound: Mapping[str, Any]) -> None:
        """Once the cell has run. `modules` are those that it used."""
        job = self._job
        if is_unfollowed := first_unfollowed(modules, job.references):
            _note_exports(job, bound, modules)
        may_set = self._places or is_unfollowed or not self._world.modules.loaded.keys().isdisjoint(modules)
        if may_set and setups_of(job.code, self._namespace, self._world):
            codes = (Code.of([statement]) for statement in job.code.tree.body)
            self._found = [(each, code) for code in codes for each, _ in setups_of(code, self._namespace, self._world)]

    @property
    def handed(self) -> set[str]:
        """The variables that its calls have given to libraries."""
        calls = (
            found.action
            for found, _ in self._found
            if REGISTERS.match(found.action.name) or "onfig" in found.action.name
        )
        return {name for action in calls for name in _given_in(action.statement).references.reads}

    def changes(
        self, written: Mapping[str, Version], state: Collection[Key], causes: Callable[[], Causes]
    ) -> dict[str, Changes]:
        """By package. `state` is what it was seen to set."""
        changes = defaultdict[str, Changes](dict)
        for found, code in self._found:
            if not self._is_a_resource(found, state):
                changes[found.package].update(dict.fromkeys(found.names, self._change(found, code, written, causes())))
        return changes

    def _is_a_resource(self, found: Found, state: Collection[Key]) -> bool:
        if any(name.partition(".")[0] == found.package for name in self._world[ModuleData].altered()):
            return True
        is_patch = found.slot and isinstance(found.slot.holder, type | types.ModuleType)
        is_seen = any(getattr(key.kind, "module", "") == found.package for key in state)
        return is_seen and found.action.kind == "assignment" and not is_patch

    def _change(self, found: Found, code: Code, written: Mapping[str, Version], causes: Causes) -> Change:
        reached, own = dict(self._versions_behind(code.references, written)), self._job.code
        versions = {name: each for name, each in reached.items() if each}
        # A value that the cell has made itself may have been another when the statement ran.
        made = (name for name in reached if name in written or (name in own.binds and name not in own.imported_names))
        is_own = not all(name in written and _is_definition(written[name]) for name in made)
        sources = self._world.modules.sources_behind([*code.imports, *self._modules_of(versions)])
        given = causes.cell if is_own else sorted((name, each.digest) for name, each in versions.items())
        change = Change(digest_of(code.digest, given, sources, causes.outside), held=self._held(found, versions))
        if found.slot and (reset := self._world[Setup].resets[found.package].get(found.names[0])):
            with suppress(Exception):
                is_added = reset.args[1] is MISSING and not found.action.name.startswith("_")  # type: ignore[attr-defined]
                is_added &= isinstance(found.slot.key, str)
                put = partial(_put, found.slot, found.slot.get())
                return change._replace(put=put, only_through=found.action.name * is_added)
        return change

    def _versions_behind(
        self, references: References, written: Mapping[str, Version]
    ) -> Iterator[tuple[str, Version | None]]:
        pending, met = list(references.reads), set(references.reads)
        while pending:
            name = pending.pop()
            yield name, (version := written.get(name) or self._job.inputs.get(name))
            if version:
                pending += (more := version.saved.references.reads - met)
                met |= more

    @staticmethod
    def _modules_of(versions: Mapping[str, Version]) -> list[str]:
        return [module for version in versions.values() for module in version.saved.modules]

    @staticmethod
    def _held(found: Found, versions: Mapping[str, Version]) -> References:
        """The globals of the functions that the statement hands over, and the data that the library may change."""
        code = _given_in(found.action.statement)
        handed = [versions[name] for name in code.references.reads if name in versions]
        data = frozenset(each.name for each in handed if each.is_held)
        return join([References(code.indirect_reads | data), *(each.saved.references for each in handed)])


def _given_in(statement: ast.stmt) -> Code:
    if isinstance(statement, ast.Expr) and isinstance(call := statement.value, ast.Call):
        return Code.of([ast.Expr(each) for each in (*call.args, *(keyword.value for keyword in call.keywords))])
    return Code.of([ast.Expr(statement.value) if isinstance(statement, ast.Assign) else statement])


def _note_exports(job: Job, bound: Mapping[str, Any], modules: Iterable[str]) -> None:
    """A change to a list that a library exports is a change to the library."""
    if packages := {package_of(each) for each in modules if not is_understood(each)}:
        names = {each.rpartition(".")[2] for each in (*job.references.mentions, *job.code.imports) if "." in each}

        def is_near(module: str) -> bool:
            return package_of(module) in packages or (module.rpartition(".")[2] in names and not is_understood(module))

        data = (each for each in bound.values() if can_change(type(each)) and not isinstance(each, DEFINITIONS))
        exports.note(data, is_near, names)


def _is_definition(version: Version) -> bool:
    return version.saved.type in ("module", "function", "type") or bool(version.saved.frozen and version.saved.modules)


def _put(slot: Slot, value: Any) -> None:
    try:
        slot.put(value)
    except Exception as error:
        fall_back(f"putting back {slot.key}", error, is_ours=False)

"""What a cell does to the hidden state of libraries, as changes that the cells below depend on."""

import ast
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

from nbgraph.fallbacks import fall_back
from nbgraph.resources.module_data import ModuleData
from nbgraph.resources.setups import Change, Changes, Setup
from nbgraph.resources.understanding import first_unfollowed
from nbgraph.resources.world import World
from nbgraph.syntax.actions import Actions
from nbgraph.syntax.code import Code
from nbgraph.syntax.references import References, join
from nbgraph.tracing.job import Job
from nbgraph.tracing.setup_calls import Found, Place, Slot, places_behind, places_on_import, setups_in
from nbgraph.values.digests import digest_of
from nbgraph.values.version import MISSING, Version


class Causes(NamedTuple):
    cell: str
    """A digest of the cell's code and inputs."""
    outside: str
    """One of the files and environment variables that it read."""


def setups_of(code: Code, namespace: dict[str, Any], world: World) -> list[tuple[Found, Place]]:
    modules = world.modules
    own = Place(Actions(code.tree.body), namespace)
    places = [own, *places_behind(code.references, namespace, modules), *places_on_import(code.imports, modules)]
    return [(found, place) for place in places for found in setups_in(place, modules)]


class SetupUse:
    """Of one run of a cell."""

    def __init__(self, job: Job, world: World, namespace: dict[str, Any]) -> None:
        self._job, self._world, self._namespace = job, world, namespace
        self._places: list[Place] = []
        code = job.code
        may_assign = code.shape.assigns_into or code.shape.defines
        places = self._own_places() if may_assign else []
        if job.references is not code.references or (
            world.modules.loaded and job.modules & world.modules.loaded.keys()
        ):
            places += places_behind(job.references, namespace, world.modules)
        if places:
            self._places = [place for place in places if any(each.kind == "assignment" for each in place.actions.found)]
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

    def changes(
        self, modules: set[str], written: Mapping[str, Version], causes: Callable[[], Causes]
    ) -> dict[str, Changes]:
        """By package. `modules` are those that it used."""
        job, changes = self._job, defaultdict[str, Changes](dict)
        may_set = (
            self._places or self._world.modules.loaded.keys() & modules or first_unfollowed(modules, job.references)
        )
        if not (may_set and setups_of(job.code, self._namespace, self._world)):
            return changes
        for statement in job.code.tree.body:
            code = Code.of([statement])
            for found, _ in setups_of(code, self._namespace, self._world):
                if not self._is_data_of_a_module(found):
                    change = self._change(found, code, written, causes())
                    changes[found.package].update(dict.fromkeys(found.names, change))
        return changes

    def _is_data_of_a_module(self, found: Found) -> bool:
        """That is a resource of its own."""
        return any(name.partition(".")[0] == found.package for name in self._world[ModuleData].altered())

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
        """Of the functions that the statement hands over."""
        statement = found.action.statement
        code = Code.of([ast.Expr(statement.value) if isinstance(statement, ast.Assign) else statement])
        handed = (versions[name].saved.references for name in code.references.reads if name in versions)
        return join([References(code.indirect_reads), *handed])


def _is_definition(version: Version) -> bool:
    return version.saved.type in ("module", "function", "type") or bool(version.saved.frozen and version.saved.modules)


def _put(slot: Slot, value: Any) -> None:
    try:
        slot.put(value)
    except Exception as error:
        fall_back(f"putting back {slot.key}", error, is_ours=False)

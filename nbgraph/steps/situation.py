"""All that a step's result can depend on, as it stands just before the step: its key, and a scope for its reads."""

import time
import types
from functools import cached_property
from typing import Any

from nbgraph.library import libraries
from nbgraph.reasons import Reason, Why
from nbgraph.resources.generators import RandomState
from nbgraph.resources.interpreter import HashSeed
from nbgraph.resources.key import Key
from nbgraph.resources.module_data import ModuleData
from nbgraph.resources.scope import Scope
from nbgraph.resources.setups import Setup
from nbgraph.resources.understanding import package_of
from nbgraph.steps.lines_above import Above
from nbgraph.steps.operands import NotKept, Operands
from nbgraph.syntax.references import EVERYTHING
from nbgraph.syntax.sites import Site
from nbgraph.tracing.named_files import NamedFiles
from nbgraph.tracing.orders import makes_order, sets_among
from nbgraph.tracing.recorder import Recorder
from nbgraph.tracing.resource_use import NO_FILES, Start
from nbgraph.values.digests import digest_of
from nbgraph.values.in_place import overlaps_among
from nbgraph.values.saved import Saved
from nbgraph.values.snapshot import Deadline
from nbgraph.values.version import Version

INERT = (int, float, bool, type(None), types.ModuleType)


def _is_inert(value: Any) -> bool:
    """Such an operand is the same afterwards, and needs no look until the step has turned out to be slow."""
    return type(value.__self__ if type(value) is types.BuiltinFunctionType else value) in INERT


def midway() -> set[str]:
    return {library.name for library in libraries.having("is_midway") if library.is_midway()}


def note_draws(recorder: Recorder) -> None:
    generators = recorder.workspace.world[RandomState]
    for key in generators.drawn_since(generators.marks):
        recorder.seen.read_state(key)


class Situation:
    def __init__(
        self, site: Site, count: int, recorder: Recorder, above: Above, deadline: Deadline | None, is_likely: bool
    ) -> None:
        """The `count`th time that the site is reached. Operands are digested until the deadline. Raises `NotKept`."""
        self.site, self._count, self._recorder, self._above = site, count, recorder, above
        self._values, self._world = recorder.workspace.namespace.values, recorder.workspace.world
        self.midway, self._own_set_ups = midway(), above.set_ups(site, count)
        self._operands: Operands | None = None
        self._files: list[str] | None = None
        given = [self._values.get(name) for name in site.names or ()]
        if is_likely or site.names is None or site.contexts or not all(map(_is_inert, given)):
            operands = self._gather(deadline)
            modules = {*operands.modules, *operands.references.imports}
            named = NamedFiles(operands.references, modules)
            if operands.put_off or any(walk.hides_reads for walk in operands.walks):
                self._files = above.files()
        else:
            modules, named = {each.__name__ for each in given if type(each) is types.ModuleType}, NO_FILES
        self.start = Start(self._state(modules), time.time_ns(), self._world[RandomState].marks, named)

    def _gather(self, deadline: Deadline | None) -> Operands:
        site, code = self.site, self.site.code
        if code.binds_anything or EVERYTHING in code.references.mentions:
            raise NotKept(Reason(Why.SEES_EVERYTHING))
        self._operands = operands = Operands(self._values, self._recorder.workspace.survey())
        if site.contexts:
            operands.add_names(site.context_names)
            operands.digest(deadline)
            if operands.reads_a_clock:
                raise NotKept(Reason(Why.TIMED))
        operands.add_code(site.uses, code.references)
        operands.digest(deadline)
        if (setups := self._world[Setup]).holds_functions:
            state, packages = self._recorder.job.state, set(map(package_of, operands.modules))
            # What has not been looked into may be any library's.
            packages |= {key.name for key in state} if operands.put_off else set()
            for held in setups.held_by(state, packages, operands.references.mentions):
                operands.add_code(None, held)
            operands.digest(deadline)
        return operands

    @cached_property
    def lineage(self) -> str:
        names = self._operands.bindings if self._operands else ()
        return self._above.digest(
            self.site, self._count, self._above.files() if self._files is None else self._files, names
        )

    def _state(self, modules: set[str]) -> dict[Key, Any]:
        world = self._world
        for name in world.modules.behind(modules) & world.modules.loaded.keys() if world.modules.loaded else ():
            if world[ModuleData].look_again(name):
                self._recorder.seen.whole.configured.add(name.partition(".")[0])
                self._own_set_ups[name.partition(".")[0]] = self._above.digest(
                    self.site, self._count, self._above.files()
                )
        note_draws(self._recorder)
        return world.snapshot()

    @property
    def lacks_digests(self) -> bool:
        return self._operands is None or bool(self._operands.put_off)

    @property
    def known_operands(self) -> Operands | None:
        return self._operands

    def operands(self) -> Operands:
        """Raises `NotKept`."""
        if self._operands is None:
            operands = self._gather(None)
            if not operands.bindings.keys() <= set(self.site.names or ()):
                raise NotKept(Reason(Why.SEES_EVERYTHING))
            return operands
        return self._operands

    @cached_property
    def identity(self) -> tuple[str, list[Any]]:
        """Equal for steps that do the same if their reads match. With the objects among its operands."""
        operands, job = self.operands(), self._recorder.job
        objects, sharing = operands.objects()
        hidden: list[object] = []
        if modules := {name for walk in operands.walks for name in walk.hides_reads}:
            holders = (each for each in job.inputs.values() if each and not modules.isdisjoint(each.saved.modules))
            hidden = [sorted(each.digest for each in holders), self._files]
        sets = [name for name, value in operands.bindings.items() if type(value) in (set, frozenset)]
        sets += sets_among(job.inputs) if job.hash_seed else []
        if (job.hash_seed or sets) and makes_order(self.site.code, operands.references, sets, self._values):
            hidden.append(HashSeed.OWN)
        declared = job.options.reads, job.options.writes, job.stepping and job.stepping.salt
        parts = operands.digests(), sharing, overlaps_among(objects), hidden
        return digest_of(self.site.digest, declared, parts), objects

    @cached_property
    def scope(self) -> Scope:
        world, survey = self._world, self._recorder.workspace.survey()
        state = {key: world.version_of(key, value, survey) for key, value in self.start.state.items()}
        state |= {key: version for key, version in self._recorder.job.state.items() if key.kind is Setup}
        for package, digest in self._own_set_ups.items():
            inherited = state.get(key := Setup.key(package))
            state[key] = Version(key.text, Saved(digest_of(inherited and inherited.digest, digest)), (), None)
        return Scope(world, state)

    def unclean_digest(self, key: Key) -> str | None:
        """If the kernel has a set-up that a clean run would not have here: a digest that is good in it alone."""
        setups, inherited = self._world[Setup], self._recorder.job.state.get(key)
        differences = setups.differences(key.name, inherited.digest if inherited else "")
        if not differences or self._above.names_set(self.site, key.name).issuperset(differences):
            return None
        return digest_of(self.scope.digest(key), setups.digest_in_force(key.name))

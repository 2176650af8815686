"""From a step that has run and was slow, to a result that can stand for it."""

import ast
import pickle
import time
import types
from collections.abc import Mapping
from typing import Any

from nbgraph.library import libraries
from nbgraph.reasons import Reason, Why
from nbgraph.resources.key import Key
from nbgraph.resources.setups import Setup
from nbgraph.resources.variables import LinesAbove, Variable, keyed
from nbgraph.steps import payload
from nbgraph.steps.inner_setups import own_setups
from nbgraph.steps.operands import NotKept, Operands
from nbgraph.steps.patience import deadline_for
from nbgraph.steps.restoring import packages_behind
from nbgraph.steps.situation import Situation, midway
from nbgraph.syntax.code import Code
from nbgraph.syntax.sites import Site
from nbgraph.tracing.folders import with_fixed_paths
from nbgraph.tracing.job import Job
from nbgraph.tracing.observation import Observation
from nbgraph.tracing.recorder import Recorder
from nbgraph.tracing.resource_use import ResourceUse
from nbgraph.tracing.trace import Output, Result, Trace, writes_of
from nbgraph.tracing.widget_use import WIDGET_VIEW
from nbgraph.values.digests import ABSENT
from nbgraph.values.version import MISSING


class Keeper:
    """Each method raises `NotKept` if the step will have to run again."""

    def __init__(self, site: Site, situation: Situation, recorder: Recorder, seen: Observation) -> None:
        self._site, self._situation, self._recorder, self._seen = site, situation, recorder, seen
        self._values, self._survey = recorder.workspace.namespace.values, recorder.workspace.survey()

    def result(self, value: Any, assigned: Mapping[str, Any], outputs: list[Output], seconds: float) -> Result:
        """`assigned` are the names that it surely bound, whatever they held before."""
        site, situation, seen = self._site, self._situation, self._seen
        if reason := seen.volatile or seen.harm or self._recorder.job.unclean:
            raise NotKept(reason)
        if seen.inner:
            raise NotKept(Reason(Why.RUNS_NOTEBOOK))
        if (operands := situation.operands()).put_off:
            operands.digest_late(deadline_for(seconds))
        objects = situation.identity[1]
        use, outputs = self._resources(operands), _as_stored(outputs)
        use.take_libraries((), bool(outputs))
        self._check(use)
        names = (*site.code.binds, *operands.references.stores)
        now = {name: self._values.get(name, MISSING) for name in names if name in operands.bindings}
        bound = {name: each for name, each in now.items() if each is not operands.bindings[name]} | dict(assigned)
        given = payload.Payload(value, bound, payload.changes_to(operands, objects, self._survey))
        if value is None and not (bound.keys() - site.targets or given.changes or outputs or use.writes):
            raise NotKept(Reason(Why.GIVES_NOTHING))
        next_survey = self._recorder.survey if self._ends_the_cell() else None
        versions = payload.sealed(given, operands, objects, self._survey, self._left_by_with(), seconds, next_survey)
        self._survey.hashes.clear()
        use.take_libraries(versions.values(), bool(outputs))
        written = keyed(versions) | use.writes
        unclean = {key: situation.unclean_digest(key) for key in use.reads if key.kind is Setup}
        trace = Trace(
            use.reads | self._other_reads(operands) | {key: digest for key, digest in unclean.items() if digest},
            writes_of(written),
            pickle.dumps(outputs, 5) if outputs else b"",
            made=time.time(),
            imports=site.code.imports,
            warned=any("Warning" in each.get("text", "") for each in outputs),
            secret=seen.secret,
        )
        return with_fixed_paths(Result(trace, written, outputs), use)

    def _ends_the_cell(self) -> bool:
        """Whether its value is only given a name, and no code runs after that."""
        own, last = self._site.above[-1], self._recorder.job.code.tree.body[-1]
        if not (isinstance(own, ast.Assign) and own is self._site.identity[0] and isinstance(last, ast.Assign)):
            return False
        is_last = (own.lineno, own.col_offset) == (last.lineno, last.col_offset)
        return is_last and all(type(target) is ast.Name for target in own.targets)

    def _left_by_with(self) -> set[str]:
        """The names that may get a stand-in, since the rest of the cell has no use for them."""
        if not (names := set(self._site.code.with_names)):
            return names
        last = self._site.nodes[-1].end_lineno
        below = [each for each in self._recorder.job.code.tree.body if each.lineno > last]
        return names - Code.of(below).references.reads

    def _resources(self, operands: Operands) -> ResourceUse:
        job, scope, seen = self._recorder.job, self._situation.scope, self._seen
        own = Job(job.name, self._site.code, job.options, {}, operands.references, scope, scope.state())
        use = ResourceUse(own, scope.world, self._survey, seen)
        use.start, use.modules = self._situation.start, use.modules | operands.modules
        use.take_files()
        use.take_state()
        self._recorder.seen.configured.update(seen.configured)
        return use

    def _check(self, use: ResourceUse) -> None:
        seen, situation, workspace = self._seen, self._situation, self._recorder.workspace
        if seen.harm and seen.harm.why in (Why.APPENDS, Why.DELETES):
            raise NotKept(Reason(Why.EDITS_FILE, seen.harm.subject))
        if reason := seen.volatile or seen.harm:
            raise NotKept(reason)
        for package in sorted(own_setups(self._site, workspace, use.writes) | seen.configured):
            raise NotKept(Reason(Why.SETS_UP, package))
        for package in (situation.midway | midway()) & packages_behind(use.reads):
            raise NotKept(Reason(Why.MIDWAY, package))
        for key, version in use.writes.items():
            if key.kind.is_state and (version.saved.stream is None or not workspace.owns_state):
                raise NotKept(Reason(Why.SETS_UP, key))

    def _other_reads(self, operands: Operands) -> dict[Key, str]:
        names = self._seen.names & self._values.keys()
        for name in sorted(names - operands.snapshots.keys() - set(self._site.code.binds)):
            if not isinstance(self._values[name], types.ModuleType):
                raise NotKept(Reason(Why.LATE_NAME, name))
        # The key has their digests. These are for the run around it, which may not know that it reads them.
        reads = {Variable.key(name): ABSENT for name in names}
        return reads | ({LinesAbove.key(): self._situation.lineage} if operands.digested_late else {})


def _as_stored(outputs: list[Output]) -> list[Output]:
    for library in libraries.having("rewrite_output"):
        outputs = [*map(library.rewrite_output, outputs)]
    if any(WIDGET_VIEW in each.get("data", ()) for each in outputs):
        raise NotKept(Reason(Why.SHOWS_WIDGET))
    return outputs

"""Finding a stored step that can stand for a run, and doing to the kernel all that the run would have."""

import time
from collections.abc import Iterable

from nbgraph.fallbacks import fall_back
from nbgraph.reasons import Reason
from nbgraph.resources.files import File
from nbgraph.resources.generators import has_drawn_unseeded
from nbgraph.resources.key import Checked, Key
from nbgraph.resources.setups import Setup
from nbgraph.resources.variables import LinesAbove, Variable
from nbgraph.steps import payload
from nbgraph.steps.inner_setups import repeat_setups
from nbgraph.steps.payload import Payload
from nbgraph.steps.situation import Situation
from nbgraph.store.shelf import Found, Shelf
from nbgraph.tracing import file_use
from nbgraph.tracing.imports import import_again
from nbgraph.tracing.observation import Observation
from nbgraph.tracing.recorder import Recorder
from nbgraph.tracing.trace import Output, Trace
from nbgraph.values.digests import ABSENT
from nbgraph.values.version import Lost


class HalfRestored(BaseException):
    """A stored change could not be made, and others have been. The attempt has to start over."""


def packages_behind(reads: Iterable[Key]) -> set[str]:
    return {getattr(key.kind, "module", "") or key.name for key in reads if not key.kind.is_variable}


class Restorer:
    def __init__(self, situation: Situation, key: str, recorder: Recorder, shelf: Shelf) -> None:
        self._situation, self._key, self._recorder, self._shelf = situation, key, recorder, shelf
        self._workspace = recorder.workspace
        self.changes: list[Reason] = []
        """Since the latest trace that had the same operands."""

    def restore(self) -> tuple[Trace, Payload, list[Output]] | None:
        for found in self._shelf.find_step(self._key, self._situation.site.digest):
            if self._may_stand(trace := found.trace) and self._matches(found) and self._shelf.fetch(found):
                if given := self._apply(trace):
                    self._shelf.cache.note_use(self._key)
                    return trace, *given
        return None

    def _may_stand(self, trace: Trace) -> bool:
        job = self._recorder.job
        assert job.stepping
        if job.stepping.redraws and has_drawn_unseeded(trace.reads):
            return False
        if job.options.keep is not None and time.time() - trace.made > job.options.keep:
            return False
        if not job.stepping.allows_stand_ins and any(saved.opaque for saved in trace.writes.values()):
            return False
        sets_state = any(key.kind.is_state for key in trace.writes)
        is_allowed = self._workspace.owns_state or not sets_state
        return is_allowed and self._situation.midway.isdisjoint(packages_behind(trace.reads))

    def _matches(self, found: Found) -> bool:
        scope, trace, reads = self._situation.scope, found.trace, found.trace.reads
        for key in scope.state():
            if key.kind.is_always_read(key.name):
                reads.setdefault(key, ABSENT)
        digests = {key: self._situation.lineage if key.kind is LinesAbove else scope.digest(key) for key in reads}
        self._shelf.remove_salt(found, digests)
        for key in [key for key, now in digests.items() if key.kind is Setup and now != reads[key]]:
            if unclean := self._situation.unclean_digest(key):
                self._shelf.remove_salt(found, {key: unclean})
                digests[key] = unclean
        changed = [key for key, now in digests.items() if now != reads[key]]
        changes = [
            key.kind.change(key, reads[key], digests[key])
            for key in changed
            if not key.kind.excuses(key, digests[key], trace, scope)
        ]
        self.changes = self.changes or ([] if found.entry else changes)
        self._shelf.refuse(found, changes)
        written = ((key, saved) for key, saved in trace.writes.items() if key.kind.is_on_disk)
        return not changes and all(scope.world.digest(key) == saved.digest for key, saved in written)

    def _apply(self, trace: Trace) -> tuple[Payload, list[Output]] | None:
        workspace, objects = self._workspace, self._situation.identity[1]
        try:
            import_again(trace.imports)
            (given, state), outputs = payload.loaded(trace, objects, workspace), self._shelf.outputs_of(trace)
        except (Lost, OSError, ImportError):
            return None
        if not given.can_apply(objects, workspace.namespace.values):
            return None
        try:
            given.apply(objects, workspace.namespace.values)
            for key in sorted(state, key=lambda key: getattr(key.kind, "put_last", False)):
                workspace.world.put(key, state[key])
        except Exception as error:
            self._shelf.cache.discard(self._key)
            fall_back("restoring a step", error, is_ours=False)
            raise HalfRestored from error
        _replay(trace, self._recorder.seen)
        repeat_setups(self._situation.site, workspace, self._recorder.seen)
        return given, outputs


def promote(shelf: Shelf, key: str, trace: Trace) -> None:
    """The step is now known not to change the operands that were digested late. The lines above no longer matter."""
    if trace.reads.pop(LinesAbove.key(), None):
        shelf.cache.put(key, trace._replace(made=time.time(), folder=shelf.folder), {})


def _replay(trace: Trace, seen: Observation) -> None:
    """The run around a restored step has read and written what the step did."""
    for key, digest in trace.reads.items():
        if key.kind is Variable:
            seen.names.add(key.name)
        elif key.kind is File:
            file_use.read(seen, key.name)
        elif key.kind.is_on_disk:
            file_use.look(seen, key)
        elif issubclass(key.kind, Checked):
            seen.inherited[key] = digest
        elif key.kind is not LinesAbove and not key.kind.is_always_read(key.name):
            seen.read_state(key)
    for key in trace.writes:
        if key.kind.is_on_disk:
            file_use.write(seen, key.name)
        elif key.kind.is_state:
            seen.assign_state(key)
    seen.absolute.update(trace.fixed or ())
    if trace.fixed is None:
        seen.knows_folder.add("user")

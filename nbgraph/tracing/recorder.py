"""Recording one run of a cell, whoever runs it: put its inputs in place, watch it, and see afterwards what it did."""

import pickle
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from typing import Any

from nbgraph.reasons import Reason, Why
from nbgraph.resources.generators import has_drawn_unseeded
from nbgraph.resources.interpreter import HashSeed
from nbgraph.resources.key import Key
from nbgraph.resources.variables import Holdings, Variable, VariableNames, keyed
from nbgraph.syntax.names import LAST_VALUE, OF_THE_SHELL, is_tracked
from nbgraph.syntax.references import EVERYTHING
from nbgraph.tracing import context, file_use, output, subclasses, widget_use
from nbgraph.tracing.folders import with_fixed_paths
from nbgraph.tracing.generators import draw_on_import
from nbgraph.tracing.imports import resolve_lazy
from nbgraph.tracing.job import Job
from nbgraph.tracing.observation import REACHES_OUTSIDE
from nbgraph.tracing.output import Recording
from nbgraph.tracing.patches import Patches
from nbgraph.tracing.resource_use import ResourceUse
from nbgraph.tracing.setup_use import SetupUse
from nbgraph.tracing.trace import SLOW, Output, Result, SlowLine, Trace, writes_of
from nbgraph.tracing.trust import find_unfollowed, uses_package
from nbgraph.tracing.variable_use import VariableUse
from nbgraph.tracing.workspace import Workspace
from nbgraph.values import changes
from nbgraph.values.digests import token
from nbgraph.values.rebuild import Spent
from nbgraph.values.version import MISSING, Lost, Version, with_dependents

MOST_TO_MOVE = 1000
"""A node with more reads is not kept a second time for other folders. Its steps are good there all the same."""
OnSurprise = Callable[[list[Version]], None]
"""Hears of inputs that something other than a cell has changed."""


class Recorder:
    def __init__(self, job: Job, workspace: Workspace, recording: Recording | None) -> None:
        """Without a recording, output goes where it would."""
        self.job, self.workspace, self.recording = job, workspace, recording
        self.survey = workspace.survey()
        self.resources = ResourceUse(job, workspace.world, self.survey)
        self.seen = self.resources.seen
        self.seen.recording, self.seen.operation_key = recording, job.operation_key
        self.seconds = 0.0
        self.lines: tuple[SlowLine, ...] = ()
        self._binds = [*job.code.binds, *job.references.stores]
        self._set_aside: dict[str, Any] = {}
        self.shown: Any = MISSING
        self._for_this_run: Patches | None = None

    def put_in_place(self, on_surprise: OnSurprise, state: dict[Key, Any] | None = None) -> None:
        """Raises `Lost` if an input cannot be restored. A `state` is taken to be in place already."""
        job, workspace = self.job, self.workspace
        self._installed = self._install_state() if state is None else state
        given = [*filter(None, job.inputs.values())]
        if surprises := changes.make_ready(given, workspace.read_blob, self.survey):
            on_surprise(surprises)
        for version in () if job.is_plain else given:
            if type(version.value) is Spent and version.value._stands_in:
                raise Lost(version)
        self.variables = VariableUse(job.inputs, job.scope, self.survey, is_irreplaceable=bool(job.operation_key))
        self.survey.hashes.clear()
        for version in self._worth_a_copy(given):
            if not version.is_expendable:
                version.pin()
        for name, each in job.inputs.items():
            # A plain cell sees whatever the namespace holds under a name that no cell writes.
            if (each or not job.is_plain) and name != LAST_VALUE:
                workspace.namespace.put(name, each.value if each else MISSING)
        self._clear_what_it_binds()

    def _install_state(self) -> dict[Key, Any]:
        if not self.workspace.owns_state:
            return self.workspace.world.known
        if not self.job.is_plain:
            return self.workspace.install(self.job.state)
        with suppress(Lost):  # Nothing may keep a plain cell from running.
            return self.workspace.install(self.job.state)
        return self.workspace.world.known

    def _worth_a_copy(self, inputs: list[Version]) -> Iterable[Version]:
        if self.job.is_plain:
            return [version for version in inputs if version.is_quick]
        changeable = [version for version in inputs if not version.saved.frozen]
        return changeable and with_dependents(changes.owners(changeable))

    def _clear_what_it_binds(self) -> None:
        """With these out of the way, whichever is there afterwards was assigned, even to the same object."""
        job, namespace = self.job, self.workspace.namespace
        names = job.code.binds if job.is_plain else list(namespace.known) if job.code.binds_anything else self._binds
        for name in names:
            if name not in job.inputs and is_tracked(name) and (name in namespace.known or not job.is_plain):
                self._set_aside |= {name: namespace.known[name]} if job.is_plain else {}
                namespace.put(name, MISSING)

    def _stage(self) -> None:
        """What has to be otherwise for just as long as it runs."""
        job, values = self.job, self.workspace.namespace.values
        self._for_this_run = patches = Patches()
        if subclasses.ASKED in job.references.mentions and not job.is_plain:
            subclasses.hide_others(self.variables.inputs, patches)
        if last := job.inputs.get(LAST_VALUE):
            was, values[LAST_VALUE] = values.get(LAST_VALUE, ""), last.value
            patches.on_undo(lambda: LAST_VALUE in job.code.binds or values.update({LAST_VALUE: was}))
        if job.drawing_imports:
            draw_on_import(job.drawing_imports, self.workspace.world, patches)

    def start(self) -> None:
        job = self.job
        if job.drawing_imports or LAST_VALUE in job.inputs or subclasses.ASKED in job.references.mentions:
            self._stage()
        self._size = len(self.workspace.namespace.values)
        if self.recording:
            output.begin(self.recording, self.workspace.shell(False))
        self.setups = SetupUse(self.job, self.workspace.world, self.workspace.namespace.values)
        self.seen.after_import = self.setups.note_defaults
        self.resources.begin(self._installed)
        for version in self.variables.inputs:
            for file in () if version.lasting else version.files:
                file_use.use(self.seen, file.name, "u")
        self._began = time.perf_counter()

    def stop(self) -> None:
        if self.job.code.imported_names:
            resolve_lazy(self.job.code.imported_names, self.workspace.namespace.values)
        self.seconds = time.perf_counter() - self._began - self.seen.importing
        self.resources.end()
        if self._for_this_run:
            self._for_this_run.undo()
        self.has_left_threads = context.note_strays(self.seen)
        if self.recording:
            output.end(self.recording)

    def take_bound(self, succeeded: bool) -> dict[str, Any]:
        """The names that it bound or deleted (`MISSING`)."""
        job, namespace = self.job, self.workspace.namespace
        if job.is_plain or job.code.binds_anything or EVERYTHING in job.references.mentions:
            bound = namespace.take_changes()
        else:
            # A name that nobody foresaw is new, and so among the last.
            newest = namespace.newest(len(namespace.values) - self._size + len(self._binds))
            bound = namespace.take_changes([*self._binds, *newest])
        for name in self._set_aside.keys() - bound.keys():
            namespace.put(name, self._set_aside[name])
        self._set_aside = {}
        for name in job.code.surely_binds if succeeded and not job.is_plain else ():
            if name not in bound and is_tracked(name):
                bound[name] = namespace.values.get(name, MISSING)
        last = namespace.values.get(LAST_VALUE, MISSING) if LAST_VALUE in job.code.binds else self.shown
        if job.keeps_last_value and last is not MISSING:
            bound[LAST_VALUE] = last
        return bound

    def take_reads(self, bound: dict[str, Any]) -> None:
        self.resources.take_files()
        self.resources.take_state()
        for name in self.seen.names - self.job.inputs.keys() - bound.keys():
            self._read_late(name)

    def _read_late(self, name: str) -> None:
        """A name that the code only came up with as it ran. It may have found the wrong version."""
        version, found = self.job.scope.variable(name), self.workspace.namespace.known.get(name, MISSING)
        is_right = found is (version.value if version else MISSING) and (version is None or version.is_live)
        self.variables.reads[Variable.key(name)] = (version.digest if version else "") if is_right else token()

    def discard(self) -> dict[Key, str]:
        """Nothing that it did counts. Gives what it read."""
        self.variables.undo()
        self.workspace.outdate(self.variables.released)
        self.resources.take_libraries((), False)
        self._judge_opaque({})
        return self.variables.reads | self.resources.reads

    def seal(self, bound: dict[str, Any], is_partial: bool = False) -> dict[str, Version]:
        job, variables = self.job, self.variables
        variables.is_irreplaceable |= is_partial
        lineage = partial(variables.lineage, job.code, self.resources.reads)
        self.setups.find(self.resources.behind, bound)
        if self.setups:
            variables.hand_over(self.setups.handed)
        try:
            # What a `with` has left is stood in for only where that saves time.
            closed = job.code.with_names if self.seconds > SLOW or self.lines or job.operation_key else ()
            takes_over = job.scope.sees_every_name and self.workspace.owns_state and not is_partial
            return variables.write(bound, self.workspace.read_blob, lineage, job.options.out, takes_over, closed=closed)
        finally:
            self.workspace.outdate(variables.released)

    def result(self, written: dict[str, Version]) -> Result:
        job, resources, variables, seen = self.job, self.resources, self.variables, self.seen
        outputs = self.outputs
        resources.take_setups(self.setups, written)
        resources.take_libraries(written.values(), bool(outputs))
        self._judge_opaque(written)
        variables.assume_hidden_code(written, job.code)
        if job.options.keep is not None:
            variables.read_by_origin(written, only_outside=True)
        outputs = widget_use.take(resources, outputs, bool(self.recording and self.recording.was_bypassed))
        if any(map(OF_THE_SHELL.fullmatch, job.code.references.reads)) and self._uses_history():
            seen.cannot_be_checked(Why.HISTORY)
        versions = keyed(written) | resources.writes
        trace = Trace(
            variables.reads | resources.reads | self._reads_of_names(),
            writes_of(versions),
            pickle.dumps(outputs, 5) if outputs else b"",
            self.seconds,
            time.time(),
            job.code.imports,
            seen.volatile,
            seen.harm,
            resources.once,
            warned=bool(job.code.magics or (outputs and any("Warning" in each.get("text", "") for each in outputs))),
            inner=seen.inner,
            secret=seen.secret,
            notes=tuple(seen.notes),
            unfollowed=self._why_unfollowed(written),
            unclean=job.unclean or (self._why_unclean(written) if resources.stuck else None),
        )
        if self.lines:
            trace = trace._replace(lines=self.lines, seconds=self.seconds + sum(line.saved for line in self.lines))
        result = Result(trace, versions, outputs)
        # A slow result may rest on a quick draw, or consist of quick branches and expressions.
        may_move = (
            trace.seconds > SLOW or job.options.is_composite or job.options.out or has_drawn_unseeded(trace.reads)
        )
        return with_fixed_paths(result, resources) if may_move and len(trace.reads) < MOST_TO_MOVE else result

    def _uses_history(self) -> bool:
        names = {name for name in self.job.code.references.reads if OF_THE_SHELL.fullmatch(name) and name[-2:] != "__"}
        writer: Any = getattr(self.job.inputs.get(LAST_VALUE), "writer", None)
        is_assigned = LAST_VALUE in getattr(getattr(writer, "code", None), "binds", ())
        return bool(names - {LAST_VALUE} if is_assigned else names)

    def _why_unclean(self, written: dict[str, Version]) -> Reason | None:
        used = (each for each in self.resources.stuck if uses_package(each, self.job, written, self.workspace.world))
        return next((Reason(Why.STUCK_SETTINGS, package) for package in used), None)

    def _why_unfollowed(self, written: dict[str, Version]) -> Reason | None:
        if context.has_strays():
            return Reason(Why.LEAVES_THREAD)
        seconds = self.seconds + sum(line.saved for line in self.lines) if self.lines else self.seconds
        return find_unfollowed(self.job, written, self.resources.behind, self.workspace.world, self.lines, seconds)

    @property
    def seconds_outside_steps(self) -> float:
        return self.seconds - sum(each.seconds - each.saved for each in self.lines)

    @property
    def outputs(self) -> list[Output]:
        return self.recording.outputs() if self.recording else []

    def _reads_of_names(self) -> dict[Key, str]:
        """Which inputs hold which, and, for code that can look up any name, which names there are."""
        job = self.job
        holders = [each for each in self.variables.inputs if each.links]
        if not (holders or job.hash_seed or EVERYTHING in job.references.mentions):
            return {}
        keys = [Holdings.key(each.name) for each in holders if any(link.name in job.inputs for link in each.links)]
        if EVERYTHING in job.references.mentions:
            keys.append(VariableNames.key())
        reads = {key: job.scope.digest(key) for key in keys}
        return reads | {HashSeed.key(): job.hash_seed} if job.hash_seed else reads

    def _judge_opaque(self, written: dict[str, Version]) -> None:
        seen = self.seen
        has_reached_outside = seen.harm is not None and seen.harm.why in REACHES_OUTSIDE
        for version in written.values():
            saved = version.saved
            if saved.opaque and saved.stream is None and (saved.outside or has_reached_outside):
                origin = saved.origin if saved.outside else self.variables.lineage(self.job.code, {})
                version.saved, version.lasting = saved._replace(outside=True, origin=origin), True
                self.resources.forget_held_files()
        for version in self.variables.inputs:
            if version.saved.opaque:
                seen.cannot_be_checked(Why.OPAQUE, version.name, version.saved.opaque)
            only_reads = version.watches and version not in self.variables.changed
            if version.saved.outside and (not only_reads or any(watch.is_remote for watch in version.watches)):
                seen.may_do_harm(Why.OUTSIDE_VALUE, version.name)

"""One run of one statement that may be slow: it is restored, or it is watched and then perhaps stored."""

import itertools
import sys
import time
from collections import Counter
from collections.abc import Callable
from typing import Any

from nbgraph.fallbacks import fall_back
from nbgraph.reasons import Reason, Why
from nbgraph.steps.keeping import Keeper
from nbgraph.steps.ledger import Ledger, as_changes, merged
from nbgraph.steps.lines_above import Above
from nbgraph.steps.operands import NotKept
from nbgraph.steps.patience import Patience, deadline_for, looks_slow
from nbgraph.steps.restoring import Restorer
from nbgraph.steps.situation import Situation, note_draws
from nbgraph.store.shelf import Shelf
from nbgraph.syntax.sites import Site
from nbgraph.tracing.context import thread
from nbgraph.tracing.observation import Observation
from nbgraph.tracing.output import Transcript
from nbgraph.tracing.recorder import Recorder
from nbgraph.tracing.resource_use import use_declared_files
from nbgraph.tracing.trace import SLOW, Output, SlowLine
from nbgraph.values.version import MISSING


class Body:
    """What the steps of one attempt share."""

    def __init__(self, recorder: Recorder, shelf: Shelf, count_interrupts: Callable[[], int]) -> None:
        assert recorder.job.stepping and recorder.recording
        self.recorder, self.shelf, self.count_interrupts = recorder, shelf, count_interrupts
        self.stepping, self.recording = recorder.job.stepping, recorder.recording
        self.ledger, self.above = Ledger(shelf, self.stepping), Above(recorder)
        self.streams = sys.stdout, sys.stderr
        self.counts: Counter[Site] = Counter()
        self.patience = Patience()
        self.overhead = self.saved = 0.0
        self.has_stopwatch = False
        """Whether a notebook function has just read a clock, and may again once a step has ended."""

    def obstacle(self) -> Reason | None:
        seen = self.recorder.seen
        if thread.recording is not self.recording or (sys.stdout, sys.stderr) != self.streams:
            return Reason(Why.REDIRECTED)
        if seen.neighbours or (seen.threads and any(each.is_alive() for each in seen.threads)):
            return Reason(Why.BESIDE_THREAD)
        return None

    def key_for(self, situation: Situation) -> str:
        """Equal steps at two places are two steps, so it is the first of their keys that is not yet spoken for."""
        keys = (self.shelf.key_anywhere("step", situation.identity[0], copy) for copy in itertools.count())
        return next(key for key in keys if key not in self.ledger.taken)


class Step:
    """Its methods are called while no observation is being made."""

    value: Any = None
    has_ended = False

    def __init__(self, site: Site, body: Body) -> None:
        self.site, self._body, self._recorder = site, body, body.recorder
        self._values = body.recorder.workspace.namespace.values
        self._situation: Situation | None = None
        self._changes: tuple[Reason, ...] = ()
        self._set_aside: dict[str, Any] = {}
        self._cleared: list[str] = []
        self._refusal = body.obstacle() or (Reason(Why.TIMED) if body.has_stopwatch else None)

    def restore(self) -> list[Output] | None:
        """Gives the outputs that are still to be shown, or None if it has to run. Raises `Held`."""
        body, site = self._body, self.site
        body.counts[site] += 1
        if self._refusal:
            return None
        if before := body.ledger.seconds_before(site):
            deadline = deadline_for(before * 2)
        else:
            deadline = body.patience.deadline(site, body.counts[site] == 1 and looks_slow(site, self._values))
        try:
            self._situation = Situation(site, body.counts[site], self._recorder, body.above, deadline, bool(before))
        except NotKept as refusal:
            self._refusal = refusal.args[0]
        if not before:
            body.patience.spend()
            return None
        return self._look_up(self._situation) if self._situation and not self._situation.lacks_digests else None

    def _look_up(self, situation: Situation) -> list[Output] | None:
        body, site, parts = self._body, self.site, situation.operands().digests()
        restorer = Restorer(situation, body.key_for(situation), self._recorder, body.shelf)
        if not (found := body.stepping.restores and restorer.restore()):
            self._changes = tuple(restorer.changes) or as_changes(body.ledger.changed_parts(site, parts))
            body.ledger.hold_if_long(site, parts)
            return None
        trace, given, outputs = found
        if site.kind == "value":
            restorer.promote(trace)
        shift = site.line - next(line.line for line in trace.lines if line.site == site.digest)
        lines = (each._replace(line=each.line + shift, saved=each.seconds, restored=each.times) for each in trace.lines)
        body.ledger.add(site, lines, parts)
        self.value, body.saved = given.value, body.saved + trace.seconds
        body.patience.renew()
        return outputs

    def begin(self) -> None:
        body, recorder = self._body, self._recorder
        operands = self._situation and self._situation.known_operands
        if self.site.kind != "value" and operands:
            # With these out of the way, whichever is there afterwards was assigned, even to the same object.
            self._cleared = [name for name in self.site.code.binds if name not in operands.bindings]
            self._set_aside = {name: self._values[name] for name in self._cleared if name in self._values}
            # What has not been looked into may hold a function that reads them.
            for name in () if operands.put_off else self._set_aside:
                del self._values[name]
        recorder.seen.begin_step()
        recorder.workspace.world.arm()
        use_declared_files(recorder.seen, recorder.job.options)
        self._outer, body.recording.of_step = body.recording.of_step, Transcript()
        self._before = len(body.ledger.lines), body.count_interrupts(), body.has_stopwatch

    def start_clock(self) -> None:
        self._began = time.perf_counter() - self._body.overhead

    def end(self, now: float) -> None:
        body, recording = self._body, self._body.recording
        seconds = now - body.overhead - self._began - self._recorder.seen.importing
        if seconds > SLOW:
            note_draws(self._recorder)
        seen, transcript, recording.of_step = self._recorder.seen.end_step(), recording.of_step, self._outer
        assert transcript
        outputs = transcript.events()
        for output in outputs if self._outer else ():
            self._outer.add(output)  # type: ignore[union-attr]
        assigned = {name: self._values[name] for name in self._cleared if name in self._values}
        operands = self._situation and self._situation.known_operands
        if operands and operands.put_off:
            assigned = {name: each for name, each in assigned.items() if each is not self._set_aside.get(name, MISSING)}
        else:
            self._values.update({name: value for name, value in self._set_aside.items() if name not in assigned})
        starts_stopwatch = self.site.kind == "value" and seconds < SLOW / 20 and operands and operands.reads_a_clock
        body.has_stopwatch = self._before[2] or bool(starts_stopwatch)
        if self.site.loops:
            inner = sum(each.seconds - each.saved for each in body.ledger.lines[self._before[0] :] if not each.not_kept)
            (body.patience.were_quick.add if seconds - inner < SLOW / 5 else body.patience.were_quick.discard)(
                self.site
            )
        if seconds > SLOW and self.has_ended:
            self._account_for(seconds, seen, assigned, outputs)

    def _account_for(self, seconds: float, seen: Observation, assigned: dict[str, Any], outputs: list[Output]) -> None:
        """Only the time that no stored step inside it has taken counts as its own."""
        ledger, site, first = self._body.ledger, self.site, self._before[0]
        inner = ledger.lines[first:]
        kept = [each for each in inner if not each.not_kept]
        line = SlowLine(site.digest, site.line, site.label, times=1, changes=self._changes)
        if (own := seconds - sum(each.seconds - each.saved for each in kept)) <= SLOW:
            return
        self._body.patience.renew()
        try:
            line, parts = self._store(line._replace(seconds=own), kept, seen, assigned, outputs)
        except NotKept as refusal:
            if (own := own - sum(each.seconds for each in inner if each.not_kept)) > SLOW:
                ledger.lines.append(line._replace(seconds=own, not_kept=refusal.args[0]))
        else:
            ledger.lines[first:] = kept
            ledger.add(site, [line], parts)

    def _store(
        self, line: SlowLine, inner: list[SlowLine], seen: Observation, assigned: dict[str, Any], outputs: list[Output]
    ) -> tuple[SlowLine, dict[str, str]]:
        body, situation = self._body, self._situation
        if body.count_interrupts() != self._before[1]:
            raise NotKept(Reason(Why.WENT_ON))
        refusal = self._refusal or body.obstacle() or (Reason(Why.REDIRECTED) if body.recording.was_bypassed else None)
        if refusal or situation is None:
            raise NotKept(refusal)
        try:
            result = Keeper(self.site, situation, self._recorder, seen).result(
                self.value, assigned, outputs, line.seconds
            )
        except NotKept:
            raise
        except Exception as error:
            fall_back(f"keeping line {line.line}", error, is_ours=False)  # An operand may no longer pickle.
            raise NotKept(Reason(Why.GIVES_OPAQUE, type(self.value).__name__)) from None
        line = line._replace(keys=(key := body.key_for(situation),))
        lines = merged(each._replace(saved=0, restored=0) for each in (*inner, line))
        result = result._replace(trace=result.trace._replace(seconds=sum(each.seconds for each in lines), lines=lines))
        if unstored := body.shelf.put("", key, result, self._recorder.job.code.source):
            raise NotKept(Reason(Why.NOT_STORED, unstored))
        return line, situation.operands().digests()

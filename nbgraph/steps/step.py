"""One run of one statement that may be slow: it is restored, or it is watched and then perhaps stored."""

import time
from contextlib import suppress
from typing import Any, NamedTuple

from nbgraph.fallbacks import fall_back
from nbgraph.reasons import Reason, Why
from nbgraph.resources.generators import Entropy, has_drawn_unseeded
from nbgraph.steps.body import Body
from nbgraph.steps.keeping import Keeper
from nbgraph.steps.ledger import Draw, as_changes, merged
from nbgraph.steps.operands import NotKept
from nbgraph.steps.patience import deadline_for, looks_slow
from nbgraph.steps.restoring import Restorer, promote
from nbgraph.steps.situation import Situation, note_draws
from nbgraph.syntax.sites import Site, bare_call, quick_calls
from nbgraph.tracing.observation import Observation
from nbgraph.tracing.output import Transcript
from nbgraph.tracing.resource_use import use_declared_files
from nbgraph.tracing.trace import SLOW, Output, SlowLine
from nbgraph.values.digests import ABSENT
from nbgraph.values.version import MISSING

A_DRAW_IS_WORTH = 5
"""Seconds of work, when it comes to how much is stored for it."""


class Ran(NamedTuple):
    seen: Observation
    assigned: dict[str, Any]
    outputs: list[Output]


class Step:
    """Its methods are called while no observation is being made."""

    value: Any = None
    has_ended = False
    _replaces: str | None = None
    """The key of a stored step that was refused on purpose. It must go even if this run is not stored."""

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
        if self._situation and not self._situation.lacks_digests:
            return self._look_up(self._situation)
        body.ledger.hold_if_long(site, {})
        return None

    def _look_up(self, situation: Situation) -> list[Output] | None:
        body, site, parts = self._body, self.site, situation.operands().digests()
        restorer = Restorer(situation, key := body.key_for(situation), self._recorder, body.shelf)
        if not (found := body.stepping.restores and restorer.restore()):
            self._changes = tuple(restorer.changes) or as_changes(body.ledger.changed_parts(site, parts))
            body.ledger.hold_if_long(site, parts)
            self._replaces = key if body.stepping.redraws or not body.stepping.restores else None
            return None
        trace, given, outputs = found
        if site.kind == "value":
            promote(body.shelf, key, trace)  # It has met its operands as it left them.
        shift = site.line - next(line.line for line in trace.lines if line.site == site.digest)
        lines = (each._replace(line=each.line + shift, saved=each.seconds, restored=each.times) for each in trace.lines)
        body.ledger.add(site, lines, parts)
        self.value, body.saved = given.value, body.saved + trace.seconds
        body.patience.note(site, trace.seconds)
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
        self._outer, self._transcript = body.recording.of_step, Transcript()
        body.recording.of_step = self._transcript
        self._first_line, self._interrupts = len(body.ledger.lines), body.count_interrupts()
        self._had_stopwatch = body.has_stopwatch

    def start_clock(self) -> None:
        self._began = time.perf_counter() - self._body.overhead

    def end(self, now: float) -> None:
        body, site = self._body, self.site
        seconds = now - body.overhead - self._began - self._recorder.seen.importing
        note_draws(self._recorder)
        for reports in self._recorder.seen.reports:
            reports.collect(self._recorder.seen)
        run = Ran(self._recorder.seen.end_step(), self._take_assigned(), self._take_outputs())
        inner = body.ledger.lines[self._first_line :]
        # Only the time that no stored step inside it has taken counts as its own.
        own = seconds - sum(each.seconds - each.saved for each in inner if not each.not_kept)
        body.patience.note(site, own)
        operands = self._situation and self._situation.known_operands
        starts_stopwatch = site.kind == "value" and seconds < SLOW / 20 and operands and operands.reads_a_clock
        body.has_stopwatch = self._had_stopwatch or bool(starts_stopwatch)
        if not self.has_ended:
            return
        if seconds < SLOW / 100 and self._situation and not operands and (call := bare_call(site.identity[0])):
            quick_calls.add(call)
        if self._replaces:
            body.shelf.cache.discard(self._replaces)
        if own > SLOW:
            self._keep_slow(self._line(own), inner, run)
        elif site.kind != "turn" and not inner:
            self._keep_if_drawn(own, run)

    def _keep_if_drawn(self, seconds: float, run: Ran) -> None:
        body, has_drawn = self._body, self._has_drawn(run.seen)
        # What a library names or seeds by chance is another value in each kernel too.
        is_by_chance = run.seen.has_entropy and self.value is not None and body.may_run_again
        if is_by_chance or (has_drawn and body.may_feed_slow_work(self.site)):
            if not has_drawn:
                run.seen.read_state(Entropy.key())
            with suppress(NotKept):
                body.ledger.add_draw(
                    Draw(self.site, *self._store(self._line(seconds), [], run, A_DRAW_IS_WORTH), has_drawn)
                )

    def _line(self, seconds: float) -> SlowLine:
        return SlowLine(self.site.digest, self.site.line, self.site.label, seconds, times=1, changes=self._changes)

    def _take_assigned(self) -> dict[str, Any]:
        assigned = {name: self._values[name] for name in self._cleared if name in self._values}
        if (operands := self._situation and self._situation.known_operands) and operands.put_off:
            return {name: each for name, each in assigned.items() if each is not self._set_aside.get(name, MISSING)}
        self._values.update({name: value for name, value in self._set_aside.items() if name not in assigned})
        return assigned

    def _take_outputs(self) -> list[Output]:
        outputs, self._body.recording.of_step = self._transcript.events(), self._outer
        if outer := self._outer:
            for output in outputs:
                outer.add(output)
        return outputs

    def _has_drawn(self, seen: Observation) -> bool:
        """With no seed. Drawing again would give the slow steps below it other operands at every edit."""
        seeded = self._situation.start.state if self._situation else {}
        return bool(seen.state) and has_drawn_unseeded(dict.fromkeys(seen.state - seeded.keys(), ABSENT))

    def _keep_slow(self, line: SlowLine, inner: list[SlowLine], run: Ran) -> None:
        ledger, kept = self._body.ledger, [each for each in inner if not each.not_kept]
        try:
            line, parts = self._store(line, kept, run, line.seconds)
        except NotKept as refusal:
            if (own := line.seconds - sum(each.seconds for each in inner if each.not_kept)) > SLOW:
                ledger.lines.append(line._replace(seconds=own, not_kept=refusal.args[0]))
        else:
            ledger.lines[self._first_line :] = kept
            ledger.add(self.site, [line], parts)

    def _store(self, line: SlowLine, inner: list[SlowLine], run: Ran, worth: float) -> tuple[SlowLine, dict[str, str]]:
        body, situation = self._body, self._situation
        if body.count_interrupts() != self._interrupts:
            raise NotKept(Reason(Why.WENT_ON))
        refusal = self._refusal or body.obstacle() or (Reason(Why.REDIRECTED) if body.recording.was_bypassed else None)
        if refusal or situation is None:
            raise NotKept(refusal)
        try:
            result = Keeper(self.site, situation, self._recorder, run.seen).result(
                self.value, run.assigned, run.outputs, worth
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
        if self.site.kind == "value":
            body.note_stored(key, result.trace, situation.operands())
        return line, situation.operands().digests()

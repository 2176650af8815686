"""What the steps of one attempt share."""

import asyncio
import itertools
import sys
from collections import Counter
from collections.abc import Callable
from functools import cached_property

from nbgraph.reasons import Reason, Why
from nbgraph.resources.installation import is_installed
from nbgraph.resources.understanding import first_unfollowed
from nbgraph.steps.ledger import Ledger
from nbgraph.steps.lines_above import Above
from nbgraph.steps.operands import Operands
from nbgraph.steps.patience import Patience, looks_slow
from nbgraph.steps.restoring import promote
from nbgraph.steps.situation import Situation
from nbgraph.store.shelf import Shelf, for_disk
from nbgraph.syntax.sites import Site
from nbgraph.tracing.context import thread
from nbgraph.tracing.recorder import Recorder
from nbgraph.tracing.trace import SLOW, Result, Trace
from nbgraph.values.changes import owners
from nbgraph.values.version import Version


def _has_tasks_of_the_user() -> bool:
    loop = asyncio._get_running_loop()
    others = asyncio.all_tasks(loop) - {asyncio.current_task(loop)} if loop else ()
    codes = (getattr(task.get_coro(), "cr_code", None) for task in others)
    return any(code and not is_installed(code.co_filename) for code in codes)


class Body:
    def __init__(self, recorder: Recorder, shelf: Shelf, count_interrupts: Callable[[], int]) -> None:
        assert recorder.job.stepping and recorder.recording
        self.recorder, self.shelf, self.count_interrupts = recorder, shelf, count_interrupts
        self.stepping, self.recording = recorder.job.stepping, recorder.recording
        self.ledger, self.above = Ledger(shelf, self.stepping), Above(recorder)
        self.streams = sys.stdout, sys.stderr
        self.counts: Counter[Site] = Counter()
        self.patience = Patience()
        self.overhead = self.saved = 0.0
        self.unsure: list[tuple[str, Trace, list[Version]]] = []
        """Stored steps whose only operands that were digested late are these inputs of the node."""
        self.has_stopwatch = False
        """Whether a notebook function has just read a clock, and may again once a step has ended."""

    def obstacle(self) -> Reason | None:
        seen = self.recorder.seen
        if thread.recording is not self.recording or (sys.stdout, sys.stderr) != self.streams:
            return Reason(Why.REDIRECTED)
        if seen.neighbours or (seen.threads and any(each.is_alive() for each in seen.threads)):
            return Reason(Why.BESIDE_THREAD)
        if self.recorder.job.code.awaits and _has_tasks_of_the_user():
            return Reason(Why.BESIDE_THREAD)
        return None

    def key_for(self, situation: Situation) -> str:
        """Equal steps at two places are two steps, so it is the first of their keys that is not yet spoken for."""
        keys = (self.shelf.key_anywhere(f"step {situation.identity[0]} {copy}") for copy in itertools.count())
        return next(key for key in keys if key not in self.ledger.taken)

    def note_stored(self, key: str, trace: Trace, operands: Operands) -> None:
        inputs = {id(each.value): each for each in self.recorder.job.inputs.values() if each and each.is_live}
        late = [inputs.get(id(value)) for value in operands.holders_of_late]
        if late and all(late):
            self.unsure.append((key, trace, [*filter(None, late)]))

    def vouch_for_inputs(self) -> None:
        """One that the whole attempt has left unchanged was so before the step too, whatever stands above that."""
        changed = self.recorder.variables.changed
        for key, trace, inputs in self.unsure:
            if not any(owner in changed for owner in owners(inputs)):
                promote(self.shelf, key, for_disk(Result(trace, {}, []))[0])

    @cached_property
    def may_run_again(self) -> bool:
        job, modules = self.recorder.job, self.recorder.workspace.world.modules
        return first_unfollowed(modules.behind(job.modules), job.references) is not None

    def close(self, has_ended: bool) -> None:
        if self.recorder.seconds > SLOW:
            self.ledger.keep_draws_above()
        if self.ledger.draws and self.may_run_again:
            self.ledger.keep_draws(only_from_generators=self.recorder.seconds < SLOW)
        self.ledger.close(has_ended)

    def may_feed_slow_work(self, site: Site) -> bool:
        """Whether a statement that is or looks slow may run after this one, or the node may run in each kernel."""
        if self.may_run_again:
            return True
        sites, values = self.recorder.job.code.sites.all, self.recorder.workspace.namespace.values
        last, loop = site.line + site.nodes[-1].end_lineno - site.nodes[0].lineno, site.loops[:1]
        later = (each for each in sites if each.line > last or (loop and each.loops[:1] == loop and each is not site))
        return any(looks_slow(each, values) or (self.ledger.seconds_before(each) or 0) > SLOW for each in later)

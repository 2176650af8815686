"""Whether an attempt counts, or saw the wrong things and must be made again."""

from pickle import PicklingError

from nbgraph.engine.engine import Engine
from nbgraph.engine.plan import Plan
from nbgraph.engine.steps import Step, Stop
from nbgraph.engine.tasks import Tasks
from nbgraph.notebook.cell import Cell
from nbgraph.notebook.info import CellInfo
from nbgraph.reasons import Reason, Why
from nbgraph.resources.files import File
from nbgraph.resources.key import Key
from nbgraph.resources.understanding import is_understood
from nbgraph.resources.variables import Variable
from nbgraph.scheduler import messages as m
from nbgraph.tracing.job import Outcome
from nbgraph.tracing.trace import SLOW

MOST_REDOS = 4


def is_repeatable(step: Step, outcome: Outcome) -> bool:
    return not outcome.harm or step.options.safe_to_repeat


def _is_a_needless_copy(step: Step, outcome: Outcome) -> bool:
    """Whether a worker has sent back objects that are not understood, and that take no time to make."""
    if step.place == "main" or step.options.on or not (step.is_whole and (result := outcome.result)):
        return False
    changeable = (each.saved for each in result.versions.values() if not each.saved.frozen)
    is_cheap = result.trace.unfollowed and result.trace.seconds < SLOW
    return bool(is_cheap and not all(is_understood(home) for saved in changeable for home in saved.modules))


class Redo:
    """Each `if_` method gives the event that has the step start again, or None if the attempt counts."""

    def __init__(self, engine: Engine, plan: Plan, tasks: Tasks) -> None:
        self._engine, self._notebook, self._plan, self._tasks = engine, engine.notebook, plan, tasks

    def forbid(self, step: Step, outcome: Outcome, why_again: Reason) -> None:
        """So that this request does not repeat what it did outside."""
        if not is_repeatable(step, outcome) and step.is_body:
            step.cell.record(harm=outcome.harm)
            reason = Reason(Why.UNREPEATABLE, step.cell.name, why_again, outcome.harm)
            self._plan.so_far.unrepeatable[step.name] = reason

    def if_misplaced(self, step: Step, number: int, outcome: Outcome) -> m.Event | None:
        misses_main_module = step.place == "thread" and isinstance(outcome.error, PicklingError)
        is_misplaced = outcome.prefers_main or misses_main_module or _is_a_needless_copy(step, outcome)
        prefers_main = is_misplaced and is_repeatable(step, outcome)
        if not (outcome.needs_main or prefers_main):
            return None
        step.needs_main = True
        if not is_repeatable(step, outcome):
            step.cell.record(needs_main=True)
        self._engine.world.snapshot()
        return self._again(step, number, outcome, outcome.needs_main or Reason(Why.WRONG_PLACE), [])

    def if_early(self, step: Step, number: int, outcome: Outcome) -> m.Event | None:
        """In a parallel run, it may have failed for want of a file that a node above has yet to write."""
        if not outcome.error or step.redos or self._plan.jobs == 1:
            return None
        if not any(key.kind.is_on_disk for key in outcome.reads):
            return None
        unrun = self._notebook.graph.unrun_above(step.cell)
        above = [each for each in unrun if self._tasks.scheduler.is_open(each.name)]
        if wait := self._tasks.wait_out(step.name, number, above):
            self._again(step, number, outcome, Reason(Why.RAN_EARLY), [])
        return wait

    def if_misled(self, step: Step, number: int, outcome: Outcome) -> m.Event | None:
        """What a body reads shows only once it has run, and some of that may not have been in place."""
        cell, reads = step.cell, outcome.reads
        if not (keys := self._unforeseen(step, reads)):
            return None
        scope = self._notebook.scope(cell, step.overlay)
        behind = scope.unsettled(keys)
        written = (key for key in keys if key.kind.is_variable or scope.version(key))
        if not behind and all(reads[key] == scope.digest(key) for key in written):
            return None
        if step.redos >= MOST_REDOS:
            raise Stop("blocked", Reason(Why.ENDLESS))
        if any(key.kind is File for key in keys):
            # Files follow the notebook's order, and these nodes turn out to share one.
            self._tasks.scheduler.jobs, step.needs_main = 1, True
        versions = self._notebook.versions
        versions.add_inputs(cell, [key.name for key in keys if key.kind is Variable and key not in step.overlay])
        versions.connect(cell, cell.reads.union(keys), cell.writes)
        return self._again(step, number, outcome, Reason(Why.RAN_EARLY), behind)

    def _unforeseen(self, step: Step, reads: dict[Key, str]) -> list[Key]:
        """What it read that some cell writes, and that was not surely put in place for it."""
        was_alone = self._plan.jobs == 1 and step.place == "main"
        given, writers = step.job.inputs if was_alone and step.job else (), self._notebook.graph.writers
        return [key for key in reads if not (key.kind is Variable and key.name in given) and key in writers]

    def _again(self, step: Step, number: int, outcome: Outcome, why: Reason, behind: list[Cell]) -> m.Event:
        cell = step.cell
        self.forbid(step, outcome, why)
        if files := [key for key in outcome.reads if key.kind is File]:
            # What it added to a file that a node above makes has to be undone first.
            self._notebook.versions.connect(cell, cell.reads.union(files), cell.writes)
        step.result, step.attempts, step.redos = None, step.attempts - 1, step.redos + 1
        self._notebook.statuses.set(cell, "stale")
        if step.is_whole:
            self._engine.screen.begin(CellInfo(cell))
        return self._tasks.need(step.name, number, behind)

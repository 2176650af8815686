"""Judging an attempt once it has run: whether it counts, or saw the wrong things and must be made again."""

from pickle import PicklingError

from nbgraph.errors import NBGraphError
from nbgraph.executors.job import Outcome, Result
from nbgraph.graph.vertex import is_variable
from nbgraph.runtime import log, recipes
from nbgraph.runtime.cell import Cell
from nbgraph.runtime.endings import Endings
from nbgraph.runtime.step import Step, Stop
from nbgraph.runtime.tasks import Tasks
from nbgraph.runtime.view import View
from nbgraph.scheduler import messages as m
from nbgraph.values.version import Lost

MOST_REDOS = 4


class Outcomes:
    def __init__(self, tasks: Tasks, endings: Endings) -> None:
        self._tasks, self._endings = tasks, endings
        self._session, self._ledger = tasks.session, tasks.session.ledger

    def conclude(self, step: Step, number: int, outcome: Outcome) -> m.Event:
        cell, error = step.cell, outcome.error
        if isinstance(error, Lost):
            return self._endings.trouble(step, number, error)
        may_repeat = not (step.operation_key or outcome.harm)
        misses_main_module = step.place == "thread" and isinstance(error, PicklingError)
        if (outcome.needs_main or misses_main_module) and may_repeat:
            step.needs_main = True
            self._session.world.snapshot()
            return self._again(step, number, [])
        step.result, step.error = outcome.result, error
        log.ended(self._tasks, step, "failed" if error else "computed")
        try:
            if step.on_end:
                step.on_end(step.result, error)
        except NBGraphError as instead:
            step.result, error = None, instead
        if step.result and cell in self._tasks.remaking and step.role == "node":
            step.result = _with_old_tokens(step.result, cell)
        self.save(step)
        if may_repeat and (
            again := self._redo_if_early(step, number, outcome) or self._redo_if_misled(step, number, outcome)
        ):
            return again
        if error is None:
            return self._endings.succeed(step, number)
        cell.shown_on_error, cell.harm = outcome.outputs, outcome.harm or cell.harm
        if step.role == "node":
            self._ledger.watch(outcome.reads, cell)
            self._ledger.connect(cell, outcome.reads, cell.writes)
            cell.leftovers = outcome.leftovers
        return self._endings.fail(step, number, recipes.blame(step, error))

    def save(self, step: Step) -> None:
        if step.result and step.role != "expression" and not self._tasks.plan.verifies:
            self._session.results.save(step.key, step.result, step.options)

    def _redo_if_early(self, step: Step, number: int, outcome: Outcome) -> m.Event | None:
        """In a parallel run, it may have failed for want of a file that a node above has yet to write."""
        if not outcome.error or step.redos or self._tasks.plan.jobs == 1:
            return None
        if not any(key.startswith(("file:", "exists:", "glob:", "list:")) for key in outcome.reads):
            return None
        above = [each for each in self._ledger.unrun_above(step.cell) if self._tasks.scheduler.is_open(each.name)]
        if wait := self._tasks.wait_out(step.name, number, above):
            self._again(step, number, [])
        return wait

    def _redo_if_misled(self, step: Step, number: int, outcome: Outcome) -> m.Event | None:
        """What a body reads shows only once it has run, and some of that may not have been in place."""
        cell, reads, writers = step.cell, outcome.reads, self._session.graph.writers
        was_alone = self._tasks.plan.jobs == 1 and step.place == "main"
        put_in_place = step.job.inputs if was_alone and step.job else ()
        if not (keys := [key for key in reads if key in writers and key not in put_in_place]):
            return None
        view = View(self._ledger, cell, step.overlay)
        behind = view.unsettled(keys)
        if not behind and all(reads[key] == view.digest(key) for key in keys if is_variable(key) or view.version(key)):
            return None
        if step.redos >= MOST_REDOS:
            return self._endings.trouble(step, number, Stop("blocked", "its inputs keep changing while it runs"))
        if any(key.startswith("file:") for key in keys):
            # Files follow the notebook's order, and these nodes turn out to share one.
            self._tasks.scheduler.jobs, step.needs_main = 1, True
        late = [key for key in keys if is_variable(key) and key not in step.overlay]
        cell.clues = cell.clues._replace(reads=cell.clues.reads.union(late))
        self._ledger.connect(cell, cell.reads.union(keys), cell.writes)
        return self._again(step, number, behind)

    def _again(self, step: Step, number: int, behind: list[Cell]) -> m.Event:
        step.result, step.attempts, step.redos = None, step.attempts - 1, step.redos + 1
        self._ledger.set_state(step.cell, "stale")
        if step.role == "node":
            self._session.screen.begin(step.cell)
        return self._tasks.need(step.name, number, behind)


def _with_old_tokens(result: Result, cell: Cell) -> Result:
    """An opaque value that is made again from the same inputs stands for the one that was lost."""
    for key, version in result.versions.items():
        if version.saved.opaque and (old := cell.versions.get(key)) and old.saved.opaque:
            version.saved, version.digest = version.saved._replace(digest=old.digest), old.digest
    writes = {key: version.saved for key, version in result.versions.items()}
    return result._replace(trace=result.trace._replace(writes=writes))

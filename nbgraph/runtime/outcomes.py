"""Judging an attempt once it has run: whether it counts, or saw the wrong things and must be made again."""

from collections.abc import Sequence
from pickle import PicklingError

from nbgraph.errors import NBGraphError
from nbgraph.executors.job import Outcome, Result
from nbgraph.graph.vertex import is_variable
from nbgraph.runtime import log, recipes
from nbgraph.runtime.cell import Cell
from nbgraph.runtime.endings import ENDLESS, Endings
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
        is_repeatable = not (step.effect or outcome.harm) or step.options.safe_to_repeat
        if step.effect:
            return self._conclude_effect(step, number, outcome)
        if isinstance(error, Lost):
            self._note_run(step, outcome, f"changed what `{error.version.key}` shares, and that had been lost")
            return self._endings.trouble(step, number, error)
        misses_main_module = step.place == "thread" and isinstance(error, PicklingError)
        if outcome.needs_main or ((outcome.prefers_main or misses_main_module) and is_repeatable):
            step.needs_main = True
            cell.needs_main |= not is_repeatable
            self._session.world.snapshot()
            return self._again(step, number, outcome, outcome.needs_main.removeprefix("it "))
        step.result, step.error = outcome.result, error
        log.ended(self._tasks, step, "failed" if error else "computed")
        if step.result and cell in self._tasks.remaking and step.role == "node":
            step.result = _with_old_tokens(step.result, cell)
        self.save(step)
        if (is_repeatable or not error) and (
            again := self._redo_if_early(step, number, outcome) or self._redo_if_misled(step, number, outcome)
        ):
            return again
        if error:
            return self._fail(step, number, outcome, error)
        self._note_run(step, outcome, "has run, and would have to run again")
        return self._endings.succeed(step, number)

    def _conclude_effect(self, step: Step, number: int, outcome: Outcome) -> m.Event:
        """Whatever it saw and wherever it ran, it has happened, or may have."""
        assert step.effect
        step.result, step.error = outcome.result, outcome.error
        log.ended(self._tasks, step, "failed" if outcome.error else "computed")
        try:
            step.result = step.effect.end(outcome)
        except NBGraphError as unknown:
            step.result, outcome.error = None, unknown
        if step.result:
            return self._endings.succeed(step, number)
        assert outcome.error
        if isinstance(outcome.error, Lost):
            return self._endings.trouble(step, number, outcome.error)
        return self._fail(step, number, outcome, outcome.error)

    def _fail(self, step: Step, number: int, outcome: Outcome, error: BaseException) -> m.Event:
        cell = step.cell
        cell.shown_on_error, cell.harm = outcome.outputs, outcome.harm or cell.harm
        if step.role == "node":
            self._ledger.watch(outcome.reads, cell)
            self._ledger.connect(cell, outcome.reads, cell.writes)
            cell.leftovers = outcome.leftovers
        return self._endings.fail(step, number, recipes.blame(step, error))

    def _note_run(self, step: Step, outcome: Outcome, why_again: str) -> None:
        """So that this request does not repeat what it did outside."""
        if outcome.harm and not step.options.safe_to_repeat and step.role != "expression":
            step.cell.harm = outcome.harm
            self._tasks.plan.unrepeatable[step.name] = f"it {why_again}, but it {outcome.harm}"

    def save(self, step: Step) -> None:
        """An effect's results are stored by its operations, so that the journal always has the last word."""
        if step.result and step.role != "expression" and not (self._tasks.plan.verifies or step.options.effect):
            self._session.save(step.cell, step.key, step.result, step.options)

    def _redo_if_early(self, step: Step, number: int, outcome: Outcome) -> m.Event | None:
        """In a parallel run, it may have failed for want of a file that a node above has yet to write."""
        if not outcome.error or step.redos or self._tasks.plan.jobs == 1:
            return None
        if not any(key.startswith(("file:", "exists:", "glob:", "list:")) for key in outcome.reads):
            return None
        above = [each for each in self._ledger.unrun_above(step.cell) if self._tasks.scheduler.is_open(each.name)]
        if wait := self._tasks.wait_out(step.name, number, above):
            self._again(step, number, outcome, "ran before the nodes above it")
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
            return self._endings.trouble(step, number, Stop("blocked", ENDLESS))
        if any(key.startswith("file:") for key in keys):
            # Files follow the notebook's order, and these nodes turn out to share one.
            self._tasks.scheduler.jobs, step.needs_main = 1, True
        late = [key for key in keys if is_variable(key) and key not in step.overlay]
        cell.clues = cell.clues._replace(reads=cell.clues.reads.union(late))
        self._ledger.connect(cell, cell.reads.union(keys), cell.writes)
        return self._again(step, number, outcome, "ran before all that it reads was in place", behind)

    def _again(self, step: Step, number: int, outcome: Outcome, why: str, behind: Sequence[Cell] = ()) -> m.Event:
        self._note_run(step, outcome, f"{why}, and would have to run again")
        if files := [key for key in outcome.reads if key.startswith("file:")]:
            # What it added to a file that a node above makes has to be undone first.
            self._ledger.connect(step.cell, step.cell.reads.union(files), step.cell.writes)
        step.result, step.attempts, step.redos = None, step.attempts - 1, step.redos + 1
        self._ledger.set_state(step.cell, "stale")
        if step.role == "node":
            self._session.screen.begin(step.cell)
        return self._tasks.need(step.name, number, list(behind))


def _with_old_tokens(result: Result, cell: Cell) -> Result:
    """An opaque value that is made again from the same inputs stands for the one that was lost."""
    for key, version in result.versions.items():
        if version.saved.opaque and (old := cell.versions.get(key)) and old.saved.opaque:
            version.saved, version.digest = version.saved._replace(digest=old.digest), old.digest
    writes = {key: version.saved for key, version in result.versions.items()}
    return result._replace(trace=result.trace._replace(writes=writes))

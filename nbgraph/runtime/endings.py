"""The ways in which a node's turn can end, and what each does to the notebook."""

import time
from collections import Counter

from nbgraph.errors import Cycle, UnknownOutcome
from nbgraph.executors.job import Result
from nbgraph.runtime import policy, verify
from nbgraph.runtime.cell import Cell
from nbgraph.runtime.effects.effect import excuse_own_writes, how_to_supply
from nbgraph.runtime.picture import Picture
from nbgraph.runtime.step import Step, Stop
from nbgraph.runtime.tasks import Tasks
from nbgraph.runtime.view import View
from nbgraph.scheduler import messages as m
from nbgraph.store.trace import Trace
from nbgraph.values.version import Lost

MOST_ROUNDS = 4
"""How often a node is looked at again in one run because its own result has put it in doubt."""
MOST_REMAKES = 1000
ENDLESS = "its inputs keep changing while it runs"


class Endings:
    def __init__(self, tasks: Tasks) -> None:
        self._tasks, self._plan = tasks, tasks.plan
        self._session, self._ledger = tasks.session, tasks.session.ledger
        self._rounds: Counter[Cell] = Counter()
        self._turns: Counter[Cell] = Counter()
        self._remakes: Counter[Cell] = Counter()
        self.touched: dict[Cell, None] = {}
        """The nodes that were run, restored or found unable to run."""
        self.differences: dict[str, str] = {}

    def succeed(self, step: Step, number: int) -> m.Event:
        cell, result, ledger, tasks = step.cell, step.result, self._ledger, self._tasks
        assert result
        step.job = None
        if step.role != "node":
            if step.role == "body" and cell.progress:
                cell.progress = cell.progress[0] + 1, cell.progress[1]
                ledger.changed.add(cell.name)
            return m.Succeeded(step.name, number)
        is_remake = cell in tasks.remaking
        tasks.forget(cell)
        if self._plan.verifies and not is_remake and cell.result:
            self.differences.update(verify.compare(cell, result, ledger.site))
            ledger.namespace.dirty.update(result.versions)
            self._session.confirm(cell, View(ledger, cell))
            return m.Succeeded(step.name, number)
        cell.cached = cell.cached if is_remake else step.cached
        self._take(cell, result)
        self._announce(cell, shows=not is_remake)
        if any(not parent.is_settled for parent in cell.parents):
            ledger.doubt(cell)
        if ledger.made_files and not step.cached and any(key.startswith("file:") for key in result.versions):
            excuse_own_writes(self._session, cell)
            ledger.reload_modules()
            ledger.poll()
        ledger.free_memory()
        self._turns[cell] += not is_remake
        if not cell.is_settled:
            self._rounds[cell] += 1
            return m.Needs(step.name, number)
        return m.Succeeded(step.name, number)

    def refuse_endless(self, cell: Cell) -> None:
        """Each other node may rightly put it in doubt once, as it shows what it writes."""
        if self._rounds[cell] > MOST_ROUNDS or self._turns[cell] > MOST_ROUNDS + len(self._tasks.cells):
            raise Stop("blocked", ENDLESS)

    def _take(self, cell: Cell, result: Result) -> None:
        trace = result.trace
        self._adopt(cell, result)
        self._ledger.set_state(cell, "fresh")
        cell.made_by, cell.harm, cell.is_unrun, cell.usual_seconds = cell.identity, trace.harm, False, trace.seconds
        cell.code.forget_tree()
        cell.inner = Picture.from_json(trace.inner) if trace.inner else None

    def _adopt(
        self, cell: Cell, result: Result | None, writes: frozenset[str] = frozenset(), skips: bool = False
    ) -> None:
        # While it counts as running, what this does to its own edges does not put it in doubt.
        cell.state, cell.error, cell.started = "running", None, None
        self._ledger.adopt(cell, result, writes)
        self._ledger.set_skipped(cell, skips)

    def _announce(self, cell: Cell, shows: bool = True) -> None:
        self._tasks.ended.add(cell)
        if shows and cell.is_node and not self._plan.verifies:
            self.touched[cell] = None
            self._session.screen.end(cell)

    def trouble(self, step: Step, number: int, trouble: BaseException) -> m.Event:
        """The step could not even be attempted."""
        cell, name = step.cell, step.name if step.cell.is_node else self._tasks.name_of(step.cell)
        if isinstance(trouble, Lost):
            writer, key = trouble.version.writer, trouble.version.key
            self._remakes[writer] += 1
            is_effect = writer and writer.options.effect
            if (
                writer
                and writer.is_node
                and writer is not cell
                and not is_effect
                and self._remakes[writer] < MOST_REMAKES
            ):
                self._tasks.remake(writer)
                return self._tasks.need(name, number, [writer])
            where = f"Run {writer.label} again" if writer else "Run it again with --force"
            trouble = Stop("blocked", f"`{key}` has since been changed in place, and cannot be put back. {where}")
            if is_effect:
                lost = f"it needs `{key}`, which is lost, and {writer.label} must not happen again"
                trouble = Stop("blocked", f"{lost}. Supply it: {how_to_supply(writer, [key])}")
        if not isinstance(trouble, Stop):
            cell.shown_on_error = []
            return self.fail(step, number, trouble)
        if trouble.state == "skipped":
            self.skip(cell, trouble.reason, trouble.reads)
            return m.Succeeded(name, number)
        self._ledger.set_state(cell, trouble.state, trouble.reason)
        self._announce(cell)
        return m.Halted(name, number)

    @staticmethod
    def fail(step: Step, number: int, error: BaseException) -> m.Failed:
        """One attempt. The scheduler says whether there is another."""
        step.error, step.job = error, None
        is_retryable = policy.is_retryable(error, step.options) and not isinstance(error, UnknownOutcome)
        return m.Failed(step.name, number, is_retryable)

    def skip(self, cell: Cell, reason: str, reads: dict[str, str] | None) -> None:
        """With no `reads` to go by, it is looked at afresh each time that it is in doubt."""
        self._tasks.forget(cell)
        self._adopt(
            cell, Result(Trace(reads or {}, {}, made=time.time(), note=reason), {}, []), cell.writes, skips=True
        )
        cell.made_by = "" if reads is None else cell.identity
        self._ledger.set_state(cell, "skipped", reason)
        self._announce(cell)

    def give_up(self, name: str) -> None:
        step = self._tasks.steps.get(name) or self._tasks.wholes[self._tasks.cells[name]]
        cell, error, ledger = step.cell, step.error, self._ledger
        if cell in self._tasks.failed:
            return
        self._tasks.failed[cell] = None
        summary = f"{type(error).__name__}: {error}".partition("\n")[0].removesuffix(": ")
        leftovers, cell.leftovers = cell.leftovers if step.role == "node" else None, None
        if self._plan.verifies:
            self.differences[cell.name] = f"fails with {summary}"
            self._session.confirm(cell, View(ledger, cell))
        elif cell.options.on_error == "skip" and not isinstance(error, UnknownOutcome):
            self.skip(cell, f"it failed with {summary}", None)
            cell.error = error
            ledger.excused.add(cell)
        else:
            ledger.namespace.dirty.update(cell.writes)
            self._adopt(cell, None, cell.writes.union(leftovers or ()))
            cell.error, cell.leftovers = error, leftovers
            ledger.set_state(cell, "unknown" if isinstance(error, UnknownOutcome) else "failed", summary)
            self._announce(cell)

    def block(self, cell: Cell, cause: str | None) -> None:
        if cell in self._tasks.failed:
            return
        if cause is None:
            path = [cell]
            while path[-1] not in path[:-1]:
                path.append(next((each for each in path[-1].parents if not each.is_settled), cell))
            names = [each.name for each in path[path.index(path[-1]) :]]
            self._ledger.set_state(cell, "blocked", str(Cycle(names)).removesuffix("."))
        else:
            self._session.hold_behind(cell, self._tasks.cells[cause], self._plan.named and cell in self._plan.asked)
        self._announce(cell)

    def close(self) -> None:
        """The run is over, so nothing in it is running."""
        for cell in self._tasks.wholes:
            cell.started = None
            if cell.leftovers and cell.state != "failed":
                self._ledger.connect(cell, cell.reads, cell.writes.union(cell.leftovers))
            if cell.state == "running":
                self._ledger.set_state(cell, "stale")

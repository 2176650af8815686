"""The ways in which a node's turn can end, and what each does to the notebook. It knows nothing of the scheduler."""

import time

from nbgraph.engine.effects.effect import excuse_own_writes
from nbgraph.engine.engine import Engine
from nbgraph.engine.steps import Step, Stop
from nbgraph.errors import Cycle, UnknownOutcome
from nbgraph.notebook.cell import Cell, Partial, State, Status
from nbgraph.notebook.info import CellInfo
from nbgraph.reasons import Reason, Why
from nbgraph.resources.generators import has_drawn_unseeded
from nbgraph.resources.key import Key
from nbgraph.resources.understanding import is_understood
from nbgraph.resources.variables import variables_of
from nbgraph.tracing.job import Outcome
from nbgraph.tracing.trace import Result, Trace


def summary_of(error: BaseException | None) -> str:
    return f"{type(error).__name__}: {error}".partition("\n")[0].removesuffix(": ")


def _never_unpickle(result: Result) -> None:
    """A copy of an object that is not understood may lack something. Running its writer again costs little."""
    for version in variables_of(result.versions).values():
        is_foreign = not version.saved.frozen and not all(map(is_understood, version.saved.modules))
        if version.is_live and (is_foreign or version.is_held):
            version.is_remade = True


def _is_repeatable(cell: Cell, trace: Trace) -> bool:
    """Quickly, and with the same result."""
    return cell.is_quick_to_repeat and not (cell.is_volatile or trace.unfollowed or has_drawn_unseeded(trace.reads))


class Commit:
    is_visible = True
    """Whether what runs is shown and stored."""

    def __init__(self, engine: Engine) -> None:
        self._engine, self._notebook = engine, engine.notebook
        self._statuses, self._versions = engine.notebook.statuses, engine.notebook.versions
        self.touched: dict[Cell, None] = {}
        """The nodes that were run, restored or found unable to run."""

    def succeed(self, cell: Cell, result: Result, cached: bool, is_remake: bool) -> None:
        notebook, trace = self._notebook, result.trace
        is_shown = is_remake and not cell.last_run.cached and cell.result and cell.result.outputs == result.outputs
        self._versions.commit(cell, result)
        self._statuses.set(cell, "fresh")
        cell.record(
            lines=trace.lines,
            left=None,
            cached=cached,
            was_remade=is_remake and cell not in self.touched,
            harm=trace.harm,
            error=None,
            started=None,
            seconds=trace.seconds,
            inner=trace.inner,
        )
        self._engine.results.holders.note(cell, trace.lines)
        cell.code.forget_tree()
        if (trace.unfollowed or trace.once) and not cached and cell.is_quick_to_repeat:
            _never_unpickle(result)
        if (unstored := cell.last_run.unstored) and unstored.why is Why.TOO_LARGE and _is_repeatable(cell, trace):
            for version in variables_of(result.versions).values():
                version.is_expendable = True
        for version in result.versions.values() if trace.volatile else ():
            if version.files and not cell.is_quick_to_repeat:
                # Starting the file afresh for a node below would repeat this one.
                version.saved, version.lasting = version.saved._replace(outside=True), True
        if not is_shown:
            self.announce(cell)
        elif self.is_visible:
            self.touched[cell] = None
        if any(not parent.is_settled for parent in cell.parents):
            self._statuses.doubt(cell)
        if notebook.graph.made_files and not cached and any(key.kind.is_on_disk for key in result.versions):
            excuse_own_writes(self._engine, cell)
            notebook.live.reload_modules()
            notebook.polling.poll()
        elif trace.harm and not cached:
            notebook.polling.poll()  # Another process may have written files for it.
        notebook.live.free_memory()

    def announce(self, cell: Cell) -> None:
        if cell.is_node and self.is_visible:
            self.touched[cell] = None
            self._engine.screen.end(CellInfo(cell))

    def stop(self, cell: Cell, stop: Stop) -> None:
        if stop.state == "skipped":
            return self._skip(cell, stop.reason, stop.reads)
        self._statuses.set(cell, stop.state, stop.reason, stop.cause)
        return self.announce(cell)

    def _skip(self, cell: Cell, reason: Reason, reads: dict[Key, str] | None) -> None:
        """With no `reads` to go by, it is looked at afresh each time that it is in doubt."""
        result = Result(Trace(reads or {}, {}, made=time.time(), notes=(reason,)), {}, [])
        self._versions.commit(cell, result, cell.writes, skips=True, is_final=reads is not None)
        self._statuses.set(cell, "skipped", reason)
        cell.record(error=None, started=None)
        self.announce(cell)

    def skip_with_others(self, cell: Cell, reason: Reason) -> None:
        self._skip(cell, reason, None)

    def note_failure(self, step: Step, outcome: Outcome) -> None:
        """Of one attempt. There may be another."""
        cell = step.cell
        cell.record(outputs=outcome.outputs, harm=outcome.harm or cell.last_run.harm)
        if step.is_whole:
            self._versions.depend_on(cell, outcome.reads)
            cell.record(left=outcome.kept and (outcome.kept, step.key), lines=outcome.lines)

    def fail(self, step: Step) -> None:
        """There will be no other attempt."""
        cell, error = step.cell, step.error
        if cell.options.on_error == "skip" and not isinstance(error, UnknownOutcome):
            self._skip(cell, Reason(Why.FAILED_AND_SKIPPED, summary_of(error)), None)
            cell.record(error=error, left=None)
            self._engine.excused.add(cell)
            return
        self._notebook.live.outdate(cell.writes)
        state: State = "unknown" if isinstance(error, UnknownOutcome) else "failed"
        status = Status(state, Reason(Why.QUOTED, summary_of(error)))
        if not self._keep_what_is_left(cell, status):
            self._versions.commit(cell, None, cell.writes)
            self._statuses.set(cell, *status)
        cell.record(error=error, started=None)
        self.announce(cell)

    def _keep_what_is_left(self, cell: Cell, status: Status) -> bool:
        left = cell.last_run.left
        cell.record(left=None)
        if left:
            self._versions.commit_partial(cell, left[0], Partial(cell.source.identity, left[1], status))
            self._engine.results.holders.note(cell, left[0].trace.lines)
        return bool(left)

    def block_on_cycle(self, cell: Cell) -> None:
        path = [cell]
        while path[-1] not in path[:-1]:
            path.append(next((each for each in path[-1].parents if not each.is_settled), cell))
        names = [each.name for each in path[path.index(path[-1]) :]]
        self.stop(cell, Stop("blocked", Reason(Why.QUOTED, str(Cycle(names)).removesuffix("."))))

    def abandon(self, cell: Cell) -> None:
        """The run is over, and the node's turn is not."""
        cell.record(started=None)
        if self._keep_what_is_left(cell, Status("stale", Reason(Why.INTERRUPTED))):
            cell.record(error=None)
        if cell.state == "running":
            self._statuses.set(cell, "stale")

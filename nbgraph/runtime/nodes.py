"""Bringing one node up to date: confirm it, restore it, or run it, and take in what comes of that."""

import time
from collections import Counter
from pickle import PicklingError

from nbgraph.errors import Cycle, NBGraphError, UnknownOutcome
from nbgraph.executors.job import Job, Outcome, Result
from nbgraph.graph.vertex import is_variable
from nbgraph.runtime import gates, log, policy, ports, recipes, verify
from nbgraph.runtime.cell import Cell, body_clues
from nbgraph.runtime.freshness import changes_in
from nbgraph.runtime.results import Loading, Miss
from nbgraph.runtime.rivals import rivals
from nbgraph.runtime.session import Session
from nbgraph.runtime.step import Recipe, Step, Stop
from nbgraph.runtime.steps import Steps
from nbgraph.runtime.tasks import Tasks
from nbgraph.runtime.view import View
from nbgraph.scheduler import messages as m
from nbgraph.store.trace import Trace
from nbgraph.syntax.clues import Clues
from nbgraph.values.version import Lost, Version

MOST_ROUNDS = 4
"""How often a node is run again in one go because it turned out to have seen the wrong inputs."""
MOST_REMAKES = 1000


class Nodes:
    def __init__(self, session: Session, tasks: Tasks, steps: Steps) -> None:
        self._session, self._ledger, self._tasks, self._steps = session, session.ledger, tasks, steps
        self._plan = tasks.plan
        self._loading: Loading = "none" if tasks.plan.only_looks else "last"
        self._whole: dict[Cell, Step] = {}
        self._recipes: dict[Cell, tuple[Recipe, list[Step], Step]] = {}
        self._rounds: Counter[object] = Counter()
        self.failed = tasks.failed
        self.touched: dict[Cell, None] = {}
        """The nodes that were run, restored or found unable to run."""
        self.differences: dict[str, str] = {}
        steps.conclude = self._conclude

    def want(self, targets: list[Cell]) -> list[Cell]:
        """The cells that the plan's targets call for."""
        plan = self._plan
        for cell in targets:
            if (plan.force or (plan.named and cell.is_volatile)) and cell not in plan.was_forced:
                self._tasks.forced[cell] = "it was forced" if plan.force else "it is volatile, and was asked for"
                self._ledger.doubt(cell)
            elif cell.skipped and (plan.named or cell.error):
                cell.made_by = ""
                self._ledger.doubt(cell)
        return self._tasks.with_ancestors(targets)

    async def start(self, cell: Cell, number: int) -> m.Event | None:
        name = self._tasks.name_of(cell)
        try:
            if obstacle := self._session.obstacle(cell):
                raise Stop(
                    "blocked" if obstacle is not cell.problem or cell in self._plan.asked else "stale",
                    obstacle,
                )
            if cell in self.failed:
                return m.Succeeded(name, number) if cell.skipped else m.Halted(name, number)
            if behind := [parent for parent in cell.parents if not parent.is_settled]:
                return self._tasks.need(name, number, behind)
            if not cell.is_node:
                self._session.judge_plain(cell)
                return m.Succeeded(name, number) if cell.is_settled else m.Halted(name, number)
            if cell in self._recipes:
                return self._resume(cell, number)
            return await self._start_node(cell, number)
        except (Stop, Lost, NBGraphError) as trouble:
            return self._trouble(self._whole.get(cell) or self._step_for(cell), number, trouble)

    def _step_for(self, cell: Cell) -> Step:
        step = self._whole[cell] = Step(cell.name, cell, cell.code, cell.options, "node")
        cell.attempts, cell.started, cell.progress = 0, None, None
        return step

    async def _start_node(self, cell: Cell, number: int) -> m.Event | None:
        session, tasks = self._session, self._tasks
        session.plain.adopt_foreign(cell.clues.reads)
        view = View(self._ledger, cell)
        if reason := session.skip_reason(cell):
            self._skip(cell, reason, {})
            cell.made_by = ""  # It has no trace to go by, so it is looked at afresh each time.
            return m.Succeeded(cell.name, number)
        if cell.result and self._plan.named and cell in self._plan.targets:
            session.look_into(view)
            self._ledger.namespace.dirty.update(cell.versions)
        changes = changes_in(view)
        if not changes and cell not in tasks.forced:
            session.confirm(cell, view)
            tasks.ended.add(cell)
            return m.Succeeded(cell.name, number)
        inputs, clues = view.gather(cell.clues)
        if wait := self._wait_for(cell.name, number, view, inputs, clues):
            return wait
        if cell.options.typed:
            ports.check(cell, view)
        step = self._whole.get(cell) or self._step_for(cell)
        step.key, step.started = session.results.key(cell.identity, inputs, view), time.time()
        found = Miss() if cell in tasks.forced else session.results.find(step.key, view, cell.options, self._loading)
        if isinstance(found, Result):
            step.result, step.cached, cell.why = found, True, tuple(changes)
            log.ended(tasks, step, "cached")
            return self._finish(step, number)
        if found.waits_for:
            return tasks.need(cell.name, number, found.waits_for)
        if cell not in tasks.remaking:
            is_news = cell.result is None and (found.changes or found.note)
            cell.why = tuple(found.changes or [found.note] if is_news else changes or [tasks.forced[cell]])
        if cell.options.deps and not cell.has_had_note:
            cell.note = next(filter(None, map(view.hidden_writer, inputs)), "")
            cell.has_had_note = bool(cell.note)
        if cell.options.is_composite:
            self._recipes[cell] = recipes.recipe(session, cell), [], step
            return self._resume(cell, number)
        return await self._attempt(step, number, view, inputs, clues)

    def _wait_for(
        self, name: str, number: int, view: View, inputs: dict[str, Version | None], clues: Clues
    ) -> m.Event | None:
        cell = view.cell
        if behind := view.unsettled(inputs):
            self._ledger.connect(cell, cell.reads.union(inputs.keys() - view.overlay.keys()), cell.writes)
            return self._tasks.need(name, number, behind)
        return self._tasks.wait_out(name, number, rivals(view, inputs, clues))

    async def start_step(self, step: Step, number: int) -> m.Event | None:
        session, cell = self._session, step.cell
        if cell in self.failed and (cell.skipped or step.role != "body"):
            return m.Halted(step.name, number)
        try:
            view = View(self._ledger, cell, step.overlay)
            inputs, clues = view.gather(body_clues(step.code, step.options))
            if wait := self._wait_for(step.name, number, view, inputs, clues):
                return wait
            if step.role == "body":
                step.key = session.results.key(step.code.digest + step.options.meaning + step.salt, inputs, view)
                is_cacheable = cell not in self._tasks.forced and not step.operation_key
                found = session.results.find(step.key, view, step.options, "all") if is_cacheable else Miss()
                if isinstance(found, Result):
                    step.result, step.cached, step.started = found, True, time.time()
                    log.ended(self._tasks, step, "cached")
                    self._steps.show(step, found.outputs)
                    return self._finish(step, number)
                if found.waits_for:
                    return self._tasks.need(step.name, number, found.waits_for)
            return await self._attempt(step, number, view, inputs, clues)
        except (Stop, Lost, NBGraphError) as trouble:
            return self._trouble(step, number, trouble)

    async def _attempt(
        self, step: Step, number: int, view: View, inputs: dict[str, Version | None], clues: Clues
    ) -> m.Event | None:
        cell = step.cell
        if step.role != "expression" and (
            reason := policy.hold_reason(cell, self._plan, self._session, cell in self._tasks.remaking)
        ):
            raise Stop("stale", reason)
        job = Job(step.name, step.code, step.options, inputs, clues, view.version, view.state(), step.operation_key)
        return await self._steps.attempt(step, number, job, view)

    def _resume(self, cell: Cell, number: int) -> m.Event:
        recipe, steps, whole = self._recipes.pop(cell)
        if any(step.result is None for step in steps):
            return m.Halted(cell.name, number)
        try:
            steps = next(recipe)
        except StopIteration as done:
            whole.result, whole.cached = done.value, not cell.attempts
            self._save(whole)
            return self._finish(whole, number)
        self._recipes[cell] = recipe, steps, whole
        return m.Needs(cell.name, number, [self._tasks.of_step(s, i) for i, s in enumerate(steps)], strict=False)

    def _conclude(self, step: Step, number: int, outcome: Outcome) -> m.Event:
        cell, error = step.cell, outcome.error
        if isinstance(error, Lost):
            return self._trouble(step, number, error)
        may_repeat = not step.operation_key and not (outcome.result and outcome.result.trace.harm)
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
        if step.result:
            cell.inner = outcome.inner or cell.inner
            if cell in self._tasks.remaking and step.role == "node":
                step.result = _with_old_tokens(step.result, cell)
            self._save(step)
        if may_repeat and (again := self._redo_if_misled(step, number, outcome.reads)):
            return again
        if error:
            cell.shown_on_error = outcome.outputs
            if step.role == "node":
                self._ledger.watch(outcome.reads, cell)
                self._ledger.connect(cell, outcome.reads, cell.writes)
                cell.leftovers = outcome.leftovers
            return self._failure(step, number, recipes.blame(step, error))
        return self._finish(step, number)

    def _save(self, step: Step) -> None:
        if step.result and step.role != "expression" and not self._plan.verifies:
            self._session.results.save(step.key, step.result, step.options)

    def _redo_if_misled(self, step: Step, number: int, reads: dict[str, str]) -> m.Event | None:
        """What a body reads shows only once it has run, and some of that may not have been in place."""
        cell, job = step.cell, step.job
        graph, view = self._session.graph, View(self._ledger, cell, step.overlay)
        is_serial = self._plan.jobs == 1 and step.place == "main"
        if (
            step.error
            and not is_serial
            and any(key.startswith(("file:", "exists:", "glob:", "list:")) for key in reads)
        ):
            # It may have failed for want of a file that a node above has yet to write.
            above = [each for each in self._ledger.unrun_above(cell) if self._tasks.scheduler.is_open(each.name)]
            if above and step.name not in self._rounds and (wait := self._tasks.wait_out(step.name, number, above)):
                self._rounds[step.name] += 1
                self._again(step, number, [])
                return wait
        keys = [key for key in reads if key in graph.writers and not (is_serial and job and key in job.inputs)]
        if not keys:
            return None
        behind = view.unsettled(keys)
        if not behind and all(reads[key] == view.digest(key) for key in keys if is_variable(key) or view.version(key)):
            return None
        self._rounds[step.name] += 1
        if self._rounds[step.name] > MOST_ROUNDS:
            return self._trouble(step, number, Stop("blocked", "its inputs keep changing while it runs"))
        if any(key.startswith("file:") for key in keys):
            # Files follow the notebook's order, and these nodes turn out to share one.
            self._tasks.scheduler.jobs, step.needs_main = 1, True
        late = [key for key in keys if is_variable(key) and key not in step.overlay]
        cell.clues = cell.clues._replace(reads=cell.clues.reads.union(late))
        self._ledger.connect(cell, cell.reads.union(keys), cell.writes)
        return self._again(step, number, behind)

    def _again(self, step: Step, number: int, behind: list[Cell]) -> m.Event:
        step.result, step.attempts = None, step.attempts - 1
        self._ledger.set_state(step.cell, "stale")
        if step.role == "node":
            self._session.screen.begin(step.cell)
        return self._tasks.need(step.name, number, behind)

    def _finish(self, step: Step, number: int) -> m.Event:
        cell, result, ledger, tasks = step.cell, step.result, self._ledger, self._tasks
        assert result
        step.job = None
        if step.role != "node":
            if step.role == "body" and cell.progress:
                cell.progress = cell.progress[0] + 1, cell.progress[1]
                ledger.changed.add(cell.name)
            return m.Succeeded(step.name, number)
        is_remake = cell in tasks.remaking
        del self._whole[cell]
        tasks.forced.pop(cell, None)
        tasks.remaking.discard(cell)
        if self._plan.verifies and not is_remake and cell.result:
            self.differences.update(verify.compare(cell, result))
            ledger.namespace.dirty.update(result.versions)
            self._session.confirm(cell, View(ledger, cell))
            return m.Succeeded(step.name, number)
        cell.state, cell.error, cell.started = "running", None, None
        ledger.set_skipped(cell, False)
        ledger.adopt(cell, result)
        cell.made_by, cell.harm, cell.is_unrun = cell.identity, result.trace.harm, False
        cell.code.forget_tree()
        cell.usual_seconds = result.trace.seconds
        cell.cached = cell.cached if is_remake else step.cached
        is_behind = any(not parent.is_settled for parent in cell.parents)
        ledger.set_state(cell, "fresh")
        self._end(cell, shows=not is_remake)
        if is_behind:
            ledger.doubt(cell)
        if ledger.made_files and not step.cached and any(key.startswith("file:") for key in result.versions):
            gates.excuse_own_writes(self._session, cell)
            ledger.reload_modules()
            ledger.poll()
        ledger.free_memory()
        if not cell.is_settled and self._rounds[cell] < MOST_ROUNDS:
            self._rounds[cell] += 1
            return m.Needs(step.name, number)
        return m.Succeeded(step.name, number)

    def _end(self, cell: Cell, shows: bool = True) -> None:
        self._tasks.ended.add(cell)
        if shows and cell.is_node and not self._plan.verifies:
            self.touched[cell] = None
            self._session.screen.end(cell)

    def _trouble(self, step: Step, number: int, trouble: BaseException) -> m.Event:
        cell, name = step.cell, step.name if step.cell.is_node else self._tasks.name_of(step.cell)
        if isinstance(trouble, Lost):
            writer, key = trouble.version.writer, trouble.version.key
            self._rounds["remakes", writer] += 1
            if writer and writer.is_node and writer is not cell and self._rounds["remakes", writer] < MOST_REMAKES:
                self._tasks.remake(writer)
                return self._tasks.need(name, number, [writer])
            where = f"Run {writer.label} again" if writer else "Run it again with --force"
            trouble = Stop("blocked", f"`{key}` has since been changed in place, and cannot be put back. {where}")
        if not isinstance(trouble, Stop):
            cell.shown_on_error = []
            return self._failure(step, number, trouble)
        if trouble.state == "skipped":
            self._skip(cell, trouble.reason, trouble.reads)
            return m.Succeeded(name, number)
        self._ledger.set_state(cell, trouble.state, trouble.reason)
        self._end(cell)
        return m.Halted(name, number)

    def _failure(self, step: Step, number: int, error: BaseException) -> m.Failed:
        step.error, step.job = error, None
        return m.Failed(
            step.name,
            number,
            policy.is_retryable(error, step.options) and not isinstance(error, UnknownOutcome),
        )

    def _skip(self, cell: Cell, reason: str, reads: dict[str, str]) -> None:
        ledger = self._ledger
        self._whole.pop(cell, None)
        self._tasks.forced.pop(cell, None)
        cell.state, cell.error, cell.made_by = "running", None, cell.identity
        ledger.adopt(cell, Result(Trace(reads, {}, made=time.time(), note=reason), {}, []), cell.writes)
        ledger.set_skipped(cell, True)
        ledger.set_state(cell, "skipped", reason)
        self._end(cell)

    def give_up(self, name: str) -> None:
        step = self._tasks.steps.get(name) or self._whole[self._tasks.cells[name]]
        cell, error, ledger = step.cell, step.error, self._ledger
        if cell in self.failed:
            return
        self.failed[cell] = None
        summary = f"{type(error).__name__}: {error}".partition("\n")[0].removesuffix(": ")
        if self._plan.verifies:
            self.differences[cell.name] = f"fails with {summary}"
            cell.leftovers = None
            return self._session.confirm(cell, View(ledger, cell))
        leftovers = cell.leftovers if step.role == "node" else None
        if cell.options.on_error == "skip" and not isinstance(error, UnknownOutcome):
            self._skip(cell, f"it failed with {summary}", cell.result.trace.reads if cell.result else {})
            cell.error, cell.made_by = error, ""
            ledger.excused.add(cell)
            return None
        cell.state, cell.error, cell.started = "running", error, None
        ledger.set_skipped(cell, False)
        ledger.adopt(cell, None, cell.writes.union(leftovers or ()))
        cell.leftovers = leftovers
        ledger.set_state(cell, "unknown" if isinstance(error, UnknownOutcome) else "failed", summary)
        return self._end(cell)

    def block(self, cell: Cell, cause: str | None) -> None:
        if cell in self.failed:
            return
        if cause is None:
            path = [cell]
            while path[-1] not in path[:-1]:
                path.append(next((each for each in path[-1].parents if not each.is_settled), cell))
            names = [each.name for each in path[path.index(path[-1]) :]]
            self._ledger.set_state(cell, "blocked", str(Cycle(names)).removesuffix("."))
        else:
            self._session.hold_behind(cell, self._tasks.cells[cause], self._plan.named and cell in self._plan.asked)
        self._end(cell)

    def close(self) -> None:
        """The run is over, so nothing in it is running."""
        for cell in self._whole:
            cell.started = None
            if cell.leftovers and cell.state != "failed":
                self._ledger.connect(cell, cell.reads, cell.writes.union(cell.leftovers))
            if cell.state == "running":
                self._ledger.set_state(cell, "stale")


def _with_old_tokens(result: Result, cell: Cell) -> Result:
    """An opaque value that is made again from the same inputs stands for the one that was lost."""
    for key, version in result.versions.items():
        if version.saved.opaque and (old := cell.versions.get(key)) and old.saved.opaque:
            version.saved, version.digest = version.saved._replace(digest=old.digest), old.digest
    writes = {key: version.saved for key, version in result.versions.items()}
    return result._replace(trace=result.trace._replace(writes=writes))

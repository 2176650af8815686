"""Starting on one node: confirming its result, finding one in the cache, or having it attempted."""

import time

from nbgraph.errors import NBGraphError
from nbgraph.executors.job import Job, Result
from nbgraph.runtime import log, policy, ports, recipes
from nbgraph.runtime.cell import Cell, body_clues
from nbgraph.runtime.endings import Endings
from nbgraph.runtime.freshness import MADE, SAID, Change, changes_in
from nbgraph.runtime.outcomes import Outcomes
from nbgraph.runtime.results import Loading, Miss
from nbgraph.runtime.rivals import rivals
from nbgraph.runtime.step import Recipe, Step, Stop
from nbgraph.runtime.steps import Steps
from nbgraph.runtime.tasks import Tasks
from nbgraph.runtime.view import View
from nbgraph.scheduler import messages as m
from nbgraph.syntax.clues import Clues
from nbgraph.values.version import Lost, Version


class Nodes:
    def __init__(self, tasks: Tasks, steps: Steps, outcomes: Outcomes, endings: Endings) -> None:
        self._tasks, self._steps, self._outcomes, self._endings = tasks, steps, outcomes, endings
        self._session, self._ledger, self._plan = tasks.session, tasks.session.ledger, tasks.plan
        self._recipes: dict[Cell, tuple[Recipe, list[Step], Step]] = {}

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
                is_only_edited = obstacle is cell.problem and cell not in self._plan.asked
                raise Stop("stale" if is_only_edited else "blocked", obstacle)
            if cell in self._tasks.failed:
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
            return self._endings.trouble(self._tasks.whole(cell), number, trouble)

    async def _start_node(self, cell: Cell, number: int) -> m.Event | None:
        session, tasks = self._session, self._tasks
        session.plain.adopt_foreign(cell.clues.reads)
        view = View(self._ledger, cell)
        if reason := session.skip_reason(cell):
            self._endings.skip(cell, reason, None)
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
        self._endings.refuse_endless(cell)
        step = self._tasks.whole(cell)
        step.key = session.results.key(cell.identity, inputs, view)
        if any(not change.key.startswith(MADE) for change in changes):
            tasks.remaking.discard(cell)  # It is stale in its own right.
        found = self._restore(step, number, view, "none" if self._plan.only_looks else "last")
        if not isinstance(found, Miss):
            cell.why = tuple(changes) if step.cached else cell.why
            return found
        if cell not in tasks.remaking:
            is_news = cell.result is None and (found.changes or found.note)
            said = Change(SAID, now=found.note if is_news else tasks.forced.get(cell, ""))
            cell.why = tuple((found.changes if is_news else changes) or [said])
        if cell.options.deps and not cell.has_had_note:
            cell.note = next(filter(None, map(view.hidden_writer, inputs)), "")
            cell.has_had_note = bool(cell.note)
        if cell.options.is_composite:
            self._recipes[cell] = recipes.recipe(session, cell), [], step
            return self._resume(cell, number)
        return await self._attempt(step, number, view, inputs, clues)

    def _restore(self, step: Step, number: int, view: View, loading: Loading) -> m.Event | Miss:
        if step.cell in self._tasks.forced or step.options.effect:
            return Miss()
        step.started = time.time()
        found = self._session.results.find(step.key, view, step.options, loading)
        if not isinstance(found, Result):
            return self._tasks.need(step.name, number, found.waits_for) if found.waits_for else found
        step.result, step.cached = found, True
        log.ended(self._tasks, step, "cached")
        if step.role == "body":
            self._steps.show(step, found.outputs)
        return self._endings.succeed(step, number)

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
        if cell in self._tasks.failed and (cell.skipped or step.role != "body"):
            return m.Halted(step.name, number)
        try:
            view = View(self._ledger, cell, step.overlay)
            inputs, clues = view.gather(body_clues(step.code, step.options))
            if wait := self._wait_for(step.name, number, view, inputs, clues):
                return wait
            if step.role == "body":
                step.key = session.results.key(step.code.digest + step.options.meaning + step.salt, inputs, view)
                if not isinstance(found := self._restore(step, number, view, "all"), Miss):
                    return found
            return await self._attempt(step, number, view, inputs, clues)
        except (Stop, Lost, NBGraphError) as trouble:
            return self._endings.trouble(step, number, trouble)

    async def _attempt(
        self, step: Step, number: int, view: View, inputs: dict[str, Version | None], clues: Clues
    ) -> m.Event | None:
        cell = step.cell
        if step.role != "expression" and (
            reason := policy.hold_reason(cell, self._plan, self._session, cell in self._tasks.remaking)
        ):
            raise Stop("stale", reason)
        if reason := self._plan.unrepeatable.get(step.name, ""):
            raise Stop("blocked", f"{reason}. To repeat that, run its cell, or `%graph run {cell.name}`")
        key = step.effect.operation_key if step.effect else None
        job = Job(step.name, step.code, step.options, inputs, clues, view.version, view.state(), key)
        return await self._steps.attempt(step, number, job, view)

    def _resume(self, cell: Cell, number: int) -> m.Event:
        recipe, steps, whole = self._recipes.pop(cell)
        if any(step.result is None for step in steps):
            return m.Halted(cell.name, number)
        try:
            steps = next(recipe)
        except StopIteration as done:
            whole.result, whole.cached = done.value, not cell.attempts
            self._outcomes.save(whole)
            return self._endings.succeed(whole, number)
        self._recipes[cell] = recipe, steps, whole
        return m.Needs(cell.name, number, [self._tasks.of_step(s, i) for i, s in enumerate(steps)], strict=False)

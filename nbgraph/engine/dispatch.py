"""Having a worker make one attempt at a step. It says what came of it, and draws no conclusion."""

import asyncio
import time
from collections.abc import Callable
from functools import partial

from nbgraph.engine.engine import Engine
from nbgraph.engine.log import Log
from nbgraph.engine.plan import Plan
from nbgraph.engine.steps import Step
from nbgraph.errors import NBGraphError
from nbgraph.notebook.cell import Cell
from nbgraph.reasons import Reason, Why
from nbgraph.resources.generators import RandomState
from nbgraph.scheduler import messages as m
from nbgraph.steps.ledger import Held
from nbgraph.tracing.job import Job, Outcome
from nbgraph.tracing.output import Echo
from nbgraph.tracing.trace import Output
from nbgraph.values.version import Lost
from nbgraph.workers import pool
from nbgraph.workers.attempt import timed_out
from nbgraph.workers.worker import Collect, Listener, UnderWay

Message = Callable[[], m.Event | None]
"""A call for the main thread to make. The scheduler is handed what it gives."""
Conclude = Callable[[Outcome], m.Event]


class Dispatch:
    def __init__(self, engine: Engine, plan: Plan, log: Log, post: Callable[[Message], None]) -> None:
        self._engine, self._notebook, self._plan, self._log, self._post = engine, engine.notebook, plan, log, post
        self._under_way: dict[str, tuple[Step, int, UnderWay, Conclude]] = {}

    def place(self, step: Step, job: Job, has_company: bool) -> bool:
        """Choose where it runs, and make that place ready. False if it has to wait until it is alone.

        Raises `Lost` if something has to be made again first.
        """
        if self._notebook.graph.made_files:
            self._require_files(step, job)
        wanted = step.options.on or self._plan.on or ("thread" if has_company else "main")
        step.place = "main" if wanted == "main" else self._nearest_place(step, job, wanted)
        if job.code.imports and step.is_whole:
            job.drawing_imports = self._drawing_imports(step)
        # Threads share the process's global state, so all that run at once must need the same.
        threads = [each.job for each, *_ in self._under_way.values() if each.place == "thread" and each.job]
        if step.place == "main" and not threads:
            self._prepare_main(step.cell, job)
        elif step.place == "thread" and not threads:
            self._engine.workspace.install(job.state)
        elif step.place in ("main", "thread"):
            return step.place == "thread" and all(each.state == job.state for each in threads)
        return True

    @staticmethod
    def _nearest_place(step: Step, job: Job, wanted: str) -> str:
        if step.needs_main or step.cell.last_run.needs_main or not step.is_body:
            return "main"
        if pool.lacks_setup(job, wanted):
            step.cell.record(note=Reason(Why.KEPT_ON_MAIN))
            return "main"
        return pool.possible_place(job, wanted)

    def _require_files(self, step: Step, job: Job) -> None:
        for key in step.cell.reads:
            if (
                key.kind.is_on_disk
                and (made := job.scope.version(key))
                and self._engine.world.digest(key) != made.digest
            ):
                raise Lost(made)

    def _drawing_imports(self, step: Step) -> tuple[str, ...]:
        drawing, cells = self._engine.world[RandomState].import_draws, self._notebook.graph.order
        return tuple(
            module
            for module in drawing.keys() & step.code.imports
            if next((cell for cell in cells if module in cell.code.imports), None) is step.cell
        )

    def _prepare_main(self, cell: Cell, job: Job) -> None:
        live, world = self._notebook.live, self._engine.world
        if self._notebook.graph.state_keys:
            used = {name.partition(".")[0] for name in world.modules.behind(job.modules)}
            if setup := live.undo_setups(job.scope.version, used):
                raise Lost(setup)
        if job.code.imports and any(map(world.is_local, job.code.imports)):
            self._engine.workspace.install(job.state)
            live.reload_modules(job.code.imports)
        if widget_edits := self._notebook.widget_edits:
            widget_edits.before_run(cell)
        if self._notebook.graph.made_files:
            live.close_handles_below(cell)
        for version in job.inputs.values():
            if version and (version.wraps or version.is_remade) and version.saved.references.reads:
                job.unclean = live.drop_if_compiled(version, cell, job.inputs) or job.unclean
        live.note_use(job.inputs.values())

    async def attempt(
        self, step: Step, number: int, job: Job, echo: Echo | None, report: Callable[[], None], conclude: Conclude
    ) -> m.Event | None:
        """None means that it is under way, and that `conclude` will be called later."""
        step.job, before = job, step.attempts
        listener = self._listener(step, number, echo, report)
        try:
            started = await self._engine.workers.at[step.place].start(job, listener)
        except BaseException as error:
            if step.attempts > before:
                self._stopped(step, Outcome(error=error))
            raise
        if not isinstance(started, Outcome):
            self._under_way[step.name] = step, number, started, conclude
            return None
        if isinstance(started.error, KeyboardInterrupt | asyncio.CancelledError):
            if job.keeps_partial:
                step.cell.record(left=started.kept and (started.kept, step.key), lines=started.lines)
            self._stopped(step, started)
            raise started.error
        return conclude(started)

    def _listener(self, step: Step, number: int, echo: Echo | None, report: Callable[[], None]) -> Listener:
        starting = partial(self._starting, step, report)
        if step.place == "main":
            return Listener(starting, echo)

        def later(call: Callable[..., m.Event | None], *arguments: object) -> None:
            self._post(lambda: call(*arguments) if self._under_way.get(step.name, (0, 0))[1] == number else None)

        def began() -> m.Event:
            step.started = time.time()
            return m.Began(step.name, number)

        def finished(collect: Collect) -> m.Event:
            conclude, outcome = self._under_way.pop(step.name)[-1], collect()
            if step.place != "thread" and not (
                outcome.needs_main or outcome.prefers_main or isinstance(outcome.error, Held)
            ):
                show(outcome.outputs, echo)
            return conclude(outcome)

        return Listener(starting, echo and partial(later, echo), partial(later, began), partial(later, finished))

    def _starting(self, step: Step, report: Callable[[], None]) -> None:
        if step.effect:
            step.effect.start()
        step.attempts, step.started = step.attempts + 1, time.time()
        if step.is_body:
            last = step.cell.last_run
            step.cell.record(attempts=max(last.attempts, step.attempts), started=last.started or step.started)
            self._notebook.statuses.set(step.cell, "running")
            self._log.started(step)
            report()

    def time_out(self, name: str, seconds: float) -> m.Event | None:
        if name not in self._under_way:
            return None
        step, _, attempt, conclude = self._under_way.pop(name)
        attempt.abort()
        return conclude(Outcome(error=timed_out(step.label, seconds)))

    def cancel(self, name: str) -> None:
        if name in self._under_way:
            step, _, attempt, _ = self._under_way.pop(name)
            attempt.abort()
            self._stopped(step, Outcome(error=KeyboardInterrupt()))

    def _stopped(self, step: Step, outcome: Outcome) -> None:
        cell, statuses = step.cell, self._notebook.statuses
        self._log.ended(step, "cancelled")
        self._engine.results.note_steps(cell, outcome.lines)
        cell.record(harm=outcome.harm or cell.last_run.harm)
        if cell.state != "unknown":
            statuses.set(cell, "stale", Reason(Why.INTERRUPTED))
        try:
            if step.effect:
                step.effect.end(outcome)
        except NBGraphError as unknown:
            cell.record(error=unknown)
            statuses.set(cell, "unknown", Reason(Why.QUOTED, str(unknown)))


def show(outputs: list[Output], echo: Echo | None) -> None:
    for output in outputs if echo else ():
        echo(output)  # type: ignore[misc]

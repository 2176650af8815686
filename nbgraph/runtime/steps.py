"""Making one attempt at a step, on the main thread or off it."""

import asyncio
import time
from collections.abc import Callable
from functools import partial

from nbgraph.errors import NBGraphError
from nbgraph.executors.attempt import Attempt, timed_out
from nbgraph.executors.job import Job, Outcome
from nbgraph.runtime import log
from nbgraph.runtime.outcomes import Outcomes
from nbgraph.runtime.step import Step
from nbgraph.runtime.tasks import Tasks
from nbgraph.runtime.view import View
from nbgraph.runtime.workers import Collect, Flight
from nbgraph.scheduler import messages as m
from nbgraph.store.trace import Output
from nbgraph.values.version import Lost

Post = Callable[[Callable[[], m.Event | None]], None]
"""Has the main thread make this call, and hand the scheduler what it gives."""


class Steps:
    def __init__(self, tasks: Tasks, outcomes: Outcomes, post: Post) -> None:
        self._session, self._tasks, self._post = tasks.session, tasks, post
        self._flights: dict[str, tuple[Step, int, Flight]] = {}
        self._conclude = outcomes.conclude

    async def attempt(self, step: Step, number: int, job: Job, view: View) -> m.Event | None:
        """None means that it is under way. Raises `Lost` if an input has to be made again first."""
        session, plan, scheduler = self._session, self._tasks.plan, self._tasks.scheduler
        for key in step.cell.reads if session.ledger.made_files else ():
            if key.startswith("file:") and (made := view.version(key)) and session.world.digest(key) != made.digest:
                raise Lost(made)
        if job.code.imports and step.role == "node":
            job.drawing_imports = tuple(
                module
                for module in session.world.generators.import_draws.keys() & job.code.imports
                if next((cell for cell in session.graph.order if module in cell.code.imports), None) is step.cell
            )
        default = plan.on or ("thread" if scheduler.jobs > 1 and scheduler.has_company else "main")
        step.place = session.workers.place(step, job, default)
        if step.place in ("main", "thread") and (wait := self._wait_for_threads(step, number, job)):
            return wait
        step.job = job
        if step.place != "main":
            self._launch(step, number, view)
            return None
        if session.ledger.state_keys and (configured := session.ledger.configured):
            used = {name.partition(".")[0] for name in session.world.modules.behind(job.modules)}
            if redo := session.ledger.undo_setups(view.version, configured & used):
                raise Lost(redo)
        if any(map(session.world.is_local, job.code.imports)):
            session.world.install(session.site.state_of(job.state))
            session.ledger.reload_modules(job.code.imports)
        session.site.is_written_below = lambda key: key in session.graph.writers
        attempt = Attempt(
            job,
            session.site,
            partial(self._emit, step) if self.is_live(step) else None,
            plan.named and step.cell in plan.targets,
        )
        session.ledger.note_use(job.inputs.values())
        if step.effect:
            step.effect.start()
        self._begin(step)
        timeout = scheduler.entries[step.name].task.timeout
        try:
            outcome = await attempt.run(timeout, plan.can_await)
        except BaseException as error:
            self._stopped(step, Outcome({}, [], error=error))
            raise
        if isinstance(outcome.error, KeyboardInterrupt | asyncio.CancelledError):
            step.cell.leftovers = outcome.leftovers if step.role == "node" else None
            self._stopped(step, outcome)
            raise outcome.error
        return self._conclude(step, number, outcome)

    def _wait_for_threads(self, step: Step, number: int, job: Job) -> m.Needs | None:
        """Threads share the process's global state, so all that run at once must need the same."""
        session = self._session
        threads = [other for other, *_ in self._flights.values() if other.place == "thread"]
        if step.place == "thread" and not threads:
            session.world.install(session.site.state_of(job.state))
        elif threads and (step.place == "main" or any(each.job and each.job.state != job.state for each in threads)):
            return m.Needs(step.name, number, alone=True)
        return None

    def is_live(self, step: Step) -> bool:
        """Whether its output can be shown as it comes, and still be in order."""
        is_in_order = step.role == "node" or (step.role == "body" and self._tasks.plan.jobs == 1)
        return is_in_order and step.cell not in self._tasks.remaking and not self._tasks.plan.verifies

    def _emit(self, step: Step, output: Output) -> None:
        self._session.screen.emit(step.cell, output)

    def show(self, step: Step, outputs: list[Output]) -> None:
        for output in outputs if self.is_live(step) else ():
            self._emit(step, output)

    def _begin(self, step: Step) -> None:
        cell = step.cell
        step.attempts, step.started = step.attempts + 1, time.time()
        if step.role != "expression":
            cell.attempts, cell.started = max(cell.attempts, step.attempts), cell.started or step.started
            self._session.ledger.set_state(cell, "running")
            log.started(step)
            self._tasks.report()

    def _launch(self, step: Step, number: int, view: View) -> None:
        def later(call: Callable[..., m.Event | None], *arguments: object) -> None:
            self._post(lambda: call(*arguments) if self._flights.get(step.name, (0, 0))[1] == number else None)

        def began() -> m.Event:
            step.started = time.time()
            return m.Began(step.name, number)

        def land(collect: Collect) -> m.Event:
            del self._flights[step.name]
            outcome = collect()
            if step.place != "thread" and not (outcome.needs_main or outcome.prefers_main):
                self.show(step, outcome.outputs)
            return self._conclude(step, number, outcome)

        def echo(output: Output) -> None:
            later(self.show, step, [output])

        flight = self._session.workers.launch(
            step, view, self._tasks.plan.jobs, echo, partial(later, began), partial(later, land)
        )
        self._flights[step.name] = step, number, flight
        self._begin(step)

    def time_out(self, name: str, number: int) -> m.Event | None:
        if name not in self._flights:
            return None
        step, _, flight = self._flights.pop(name)
        flight.abort()
        seconds = self._tasks.scheduler.entries[name].task.timeout or 0
        return self._conclude(step, number, Outcome({}, [], error=timed_out(name, seconds)))

    def cancel(self, name: str) -> None:
        if name in self._flights:
            step, _, flight = self._flights.pop(name)
            flight.abort()
            self._stopped(step, Outcome({}, [], error=KeyboardInterrupt()))

    def _stopped(self, step: Step, outcome: Outcome) -> None:
        log.ended(self._tasks, step, "cancelled")
        step.cell.harm = outcome.harm or step.cell.harm
        if step.cell.state != "unknown":
            self._session.ledger.set_state(step.cell, "stale", "interrupted")
        try:
            if step.effect:
                step.effect.end(outcome)
        except NBGraphError as unknown:
            step.cell.error = unknown
            self._session.ledger.set_state(step.cell, "unknown", str(unknown))

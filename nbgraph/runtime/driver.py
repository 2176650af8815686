"""Performing the scheduler's commands, and waiting for what is under way."""

import heapq
import queue
import time
from collections import deque
from collections.abc import Callable

from nbgraph.executors.interrupts import interrupts, on_interrupt
from nbgraph.graph.graph import reach
from nbgraph.runtime import ports
from nbgraph.runtime.cell import Cell
from nbgraph.runtime.endings import Endings
from nbgraph.runtime.nodes import Nodes
from nbgraph.runtime.outcomes import Outcomes
from nbgraph.runtime.policy import Plan
from nbgraph.runtime.session import Session
from nbgraph.runtime.steps import Steps
from nbgraph.runtime.tasks import Tasks
from nbgraph.scheduler import messages as m

PULSE = 0.25


class Run:
    """One request to bring nodes up to date."""

    def __init__(self, session: Session, plan: Plan) -> None:
        self.session, self.plan = session, plan
        self._ledger = session.ledger
        self._inbox: queue.SimpleQueue[Callable[[], m.Event | None]] = queue.SimpleQueue()
        self._tasks = Tasks(session, plan)
        self.endings = Endings(self._tasks)
        outcomes = Outcomes(self._tasks, self.endings)
        self._steps = Steps(self._tasks, outcomes, self._inbox.put)
        self._nodes = Nodes(self._tasks, self._steps, outcomes, self.endings)
        self._alarms: list[tuple[float, int, str]] = []

    async def perform(self) -> None:
        session, ledger, plan = self.session, self._ledger, self.plan
        session.is_running = session.drags.by_node = True
        try:
            await self._update()
            if not plan.only_looks:
                await self._remake_lost()
        except BaseException:
            self._abandon()
            raise
        finally:
            ledger.doubted = None
            session.is_running = session.drags.by_node = False
            self.endings.close()
            session.timeline = self._tasks.timeline or session.timeline
            session.erase_secrets()
            session.journal.flush(if_due=True)
            session.cache.flush(at_least=200)

    async def _update(self) -> None:
        ledger, plan = self._ledger, self.plan
        doubted: list[Cell] = []
        ledger.doubted = doubted
        wanted = self._nodes.want(plan.targets)
        for cell in wanted:
            if cell.options.typed and not (cell.is_settled or plan.keep_going):
                ports.refuse(self.session, cell)
        if not plan.is_automatic:
            plan.asked.update(wanted)
        follows_later = plan.follows and plan.named
        # Found now, since running the targets may cut edges to cells that are then still in doubt.
        has_others = follows_later and len(ledger.unsettled) > sum(not cell.is_settled for cell in wanted)
        below = list(reach(plan.targets, lambda cell: cell.children)) if has_others else []
        # The targets go first, so that a failure elsewhere cannot keep them from running.
        await self._drive(wanted, follows=plan.follows and not plan.named)
        if follows_later and ledger.unsettled and not self._tasks.scheduler.stopped:
            below += reach(plan.targets, lambda cell: cell.children)
            waiting = (cell for cell in (*below, *doubted) if not cell.is_settled)
            followers = [cell for cell in waiting if cell not in self._tasks.ended or cell.state == "stale"]
            await self._drive(self._tasks.with_ancestors(followers), follows=True)

    async def _remake_lost(self) -> None:
        """The namespace needs values that only their writers can give."""
        tried: set[Cell] = set()
        while lost := self._ledger.show_last_versions():
            writers = {version.writer for version in lost} - tried
            writers = {
                each for each in writers if each and each.is_node and each.is_settled and not each.options.effect
            }
            if not writers:
                self._ledger.namespace.dirty.clear()
                return
            tried |= writers
            self._ledger.doubted = []
            for writer in writers:
                self._tasks.remake(writer)
            self._tasks.scheduler.stopped = False
            await self._drive(sorted(writers, key=lambda cell: cell.position), follows=True)

    async def _drive(self, cells: list[Cell], follows: bool) -> None:
        scheduler, doubted = self._tasks.scheduler, self._ledger.doubted
        assert doubted is not None
        commands = deque(scheduler.handle(m.Added([self._tasks.of(cell) for cell in cells])))
        if commands:
            self._tasks.report()
        while commands or not scheduler.finished:
            interrupts.check()
            event = await self._perform(commands.popleft()) if commands else self._wait()
            events = [event] if event else []
            if follows and doubted:
                fresh = [cell for cell in doubted if not cell.is_settled and cell not in self._tasks.failed]
                doubted.clear()
                # After the event, since one that has just ended may be among them.
                events.append(m.Added([self._tasks.of(cell) for cell in self._tasks.with_ancestors(fresh)]))
            if events:
                commands += scheduler.handle(*events)
            self._tasks.report()

    async def _perform(self, command: m.Command) -> m.Event | None:
        name = command.name
        if isinstance(command, m.Start):
            if self._tasks.scheduler.stopped:
                return m.Halted(name, command.attempt)
            if step := self._tasks.steps.get(name):
                return await self._nodes.start_step(step, command.attempt)
            return await self._nodes.start(self._tasks.cells[name], command.attempt)
        if isinstance(command, m.Alarm):
            heapq.heappush(self._alarms, (time.monotonic() + command.seconds, command.attempt, name))
        elif isinstance(command, m.Abort):
            return self._steps.time_out(name, command.attempt)
        elif isinstance(command, m.GiveUp):
            self.endings.give_up(name)
        elif cell := self._tasks.cells.get(name):
            self.endings.block(cell, command.cause)
        return None

    def _wait(self) -> m.Event | None:
        pause = min(self._alarms[0][0] - time.monotonic(), PULSE) if self._alarms else PULSE
        if message := self._receive(max(pause, 0)):
            return message()
        if self._alarms and self._alarms[0][0] <= time.monotonic():
            _, attempt, name = heapq.heappop(self._alarms)
            return m.Rang(name, attempt)
        return None

    @on_interrupt("raise")
    def _receive(self, seconds: float) -> Callable[[], m.Event | None] | None:
        try:
            return self._inbox.get(timeout=seconds)
        except queue.Empty:
            return None

    def _abandon(self) -> None:
        """Keep all that has finished, stop what has not, and leave the namespace whole."""
        while not self._inbox.empty():
            self._inbox.get()()
        for command in self._tasks.scheduler.handle(m.Cancelled()):
            self._steps.cancel(command.name)
        self._ledger.show_last_versions()
        self._ledger.namespace.dirty.clear()

"""Giving the scheduler a plan's cells, performing its commands, and waiting for what is under way."""

import heapq
import queue
import time
from collections import deque

from nbgraph.engine import ports
from nbgraph.engine.commit import Commit
from nbgraph.engine.dispatch import Dispatch, Message
from nbgraph.engine.engine import Engine
from nbgraph.engine.log import Log
from nbgraph.engine.plan import Plan
from nbgraph.engine.run import Run
from nbgraph.graph.graph import position
from nbgraph.notebook.cell import Cell, writer_of
from nbgraph.reasons import Why
from nbgraph.scheduler import messages as m
from nbgraph.traversal import reach
from nbgraph.workers.interrupts import interrupts, on_interrupt

PULSE = 0.25


class Driver:
    def __init__(self, engine: Engine, plan: Plan, commit: Commit) -> None:
        self._engine, self._plan, self._commit = engine, plan, commit
        self._statuses, self._live = engine.notebook.statuses, engine.notebook.live
        self._inbox: queue.SimpleQueue[Message] = queue.SimpleQueue()
        self._alarms: list[tuple[float, int, str]] = []
        self._log = Log(engine.journal)
        self._dispatch = Dispatch(engine, plan, self._log, self._inbox.put)
        self._run = Run(engine, plan, commit, self._dispatch, self._log)
        self._tasks, self._turns, self._scheduler = self._run.tasks, self._run.turns, self._run.tasks.scheduler

    async def perform(self) -> set[Cell]:
        """Gives the cells that were asked for."""
        engine = self._engine
        self._statuses.begin_run()
        try:
            await self._update()
            if not self._plan.is_inspection:
                await self._remake_lost()
        except BaseException:
            self._abandon()
            raise
        finally:
            self._end_turns()
            self._statuses.end_run()
            engine.note_timings(self._log.timeline)
            engine.pass_on_warnings()
            engine.history.flush()
            engine.erase_secrets()
            engine.journal.flush(if_due=True)
            engine.cache.flush(at_least=200)
        return self._tasks.asked

    def _end_turns(self) -> None:
        self._run.loans.end()
        if widget_edits := self._engine.notebook.widget_edits:
            widget_edits.show_last()
        for cell in self._turns.open:
            self._commit.abandon(cell)

    async def _update(self) -> None:
        plan, unsettled, wanted = self._plan, self._statuses.unsettled, self._want()
        follows_later = plan.follows and plan.named
        # Found now, since running the targets may cut edges to cells that are then still in doubt.
        has_others = follows_later and len(unsettled) > sum(not cell.is_settled for cell in wanted)
        below = list(reach(plan.targets, lambda cell: cell.children)) if has_others else []
        # The targets go first, so that a failure elsewhere cannot keep them from running.
        await self._drive(wanted, follows=plan.follows and not plan.named)
        if follows_later and unsettled and not (self._scheduler.stopped or self._run.loans):
            below += reach(plan.targets, lambda cell: cell.children)
            waiting = (cell for cell in (*below, *self._statuses.doubted) if not cell.is_settled)
            followers = [cell for cell in waiting if cell not in self._turns.ended or cell.state == "stale"]
            await self._drive(self._tasks.with_ancestors(followers), follows=True)

    def _want(self) -> list[Cell]:
        """The cells that the plan's targets call for."""
        plan, notebook = self._plan, self._engine.notebook
        for cell in plan.targets:
            if (plan.force or (plan.named and cell.is_volatile)) and cell not in plan.so_far.tried:
                self._turns.force(cell, Why.FORCED if plan.force else Why.ASKED_VOLATILE)
            elif plan.redraws:
                self._turns.force(cell, Why.DRAWN_AGAIN)
            elif plan.named and cell.runs_when_asked and cell not in plan.so_far.tried:
                self._turns.force(cell, Why.ASKED_UNFOLLOWED)
            elif cell.skipped and (plan.named or cell.last_run.error):
                notebook.versions.reopen(cell)
        wanted = self._tasks.with_ancestors(plan.targets)
        for cell in wanted:
            if cell.options.typed and not (cell.is_settled or plan.keep_going):
                ports.refuse(notebook, cell)
        if not plan.is_automatic:
            self._tasks.asked.update(wanted)
        return wanted

    async def _remake_lost(self) -> None:
        """The namespace needs values that only their writers can give."""
        tried: set[Cell] = set()
        while lost := self._live.show_last_versions():
            writers = [each for each in set(map(writer_of, lost)) - tried if each and each.is_settled]
            self._statuses.doubted.clear()
            if not (remade := [writer for writer in writers if self._turns.remake(writer)]):
                return self._live.give_up_on_lost()
            tried.update(remade)
            self._scheduler.stopped = False
            await self._drive(sorted(remade, key=position), follows=True)
        return None

    async def _drive(self, cells: list[Cell], follows: bool) -> None:
        scheduler = self._scheduler
        commands = deque(scheduler.handle(m.Added([self._tasks.of_cell(cell) for cell in cells])))
        if commands:
            self._run.report()
        while commands or not scheduler.finished:
            interrupts.check()
            event = await self._perform(commands.popleft()) if commands else self._wait()
            events = [event] if event else []
            if follows and self._statuses.doubted:
                events.append(self._newly_doubted())  # After the event: one that has just ended may be among them.
            if events:
                commands += scheduler.handle(*events)
            self._run.report()

    def _newly_doubted(self) -> m.Added:
        doubted, failed = self._statuses.doubted, self._plan.so_far.failed
        # One that is no longer stale has had its turn since.
        cells = [cell for cell in doubted if cell.state == "stale" and cell not in failed]
        doubted.clear()
        return m.Added([self._tasks.of_cell(cell) for cell in self._tasks.with_ancestors(cells)])

    async def _perform(self, command: m.Command) -> m.Event | None:
        name = command.name
        if isinstance(command, m.Start):
            return (
                m.Halted(name, command.attempt)
                if self._scheduler.stopped
                else await self._run.start(name, command.attempt)
            )
        if isinstance(command, m.Alarm):
            heapq.heappush(self._alarms, (time.monotonic() + command.seconds, command.attempt, name))
        elif isinstance(command, m.Abort):
            return self._dispatch.time_out(name, self._tasks.timeout_of(name) or 0)
        elif isinstance(command, m.GiveUp):
            self._run.give_up(name)
        else:
            self._run.block(name, command.cause)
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
    def _receive(self, seconds: float) -> Message | None:
        try:
            return self._inbox.get(timeout=seconds)
        except queue.Empty:
            return None

    def _abandon(self) -> None:
        """Keep all that has finished, stop what has not, and leave the namespace whole."""
        while not self._inbox.empty():
            self._inbox.get()()
        for command in self._scheduler.handle(m.Cancelled()):
            self._dispatch.cancel(command.name)
        self._end_turns()
        self._live.show_last_versions()
        self._live.give_up_on_lost()

"""Kahn's algorithm as a state machine: events in, commands out."""

import heapq
import itertools
import random
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from nbgraph.scheduler import messages as m

Phase = Literal["waiting", "ready", "running", "resting", "done", "dropped"]
ENDED = ("done", "dropped")


@dataclass(slots=True)
class Entry:
    task: m.Task
    phase: Phase = "waiting"
    waits_for: dict[str, bool] = field(default_factory=dict)
    """The tasks still awaited, and whether each must succeed. Its length is the in-degree."""
    children: list[str] = field(default_factory=list)
    path: float = 0
    """Seconds from this task's start to the end of its longest chain of descendants."""
    attempt: int = 0
    failures: int = 0
    alone: bool = False


class Scheduler:
    def __init__(self, jobs: int = 1, slots: Mapping[str, int] | None = None) -> None:
        self.jobs = jobs
        self.entries: dict[str, Entry] = {}
        self.running: set[str] = set()
        self.stopped = False
        self._slots = slots or {}
        self._held: Counter[str] | None = None
        self._queue: list[tuple[float, float, str]] = []
        self._parked: list[tuple[float, float, str]] = []
        self._resting: set[str] = set()
        self._waiting = 0
        self._attempts = itertools.count(1)

    @property
    def finished(self) -> bool:
        return not self.running and (self.stopped or not (self._queue or self._resting))

    @property
    def ready(self) -> list[str]:
        """The ready queue, next first."""
        return [name for *_, name in sorted(self._queue + self._parked)]

    @property
    def has_company(self) -> bool:
        """Whether anything could overlap with the one task that has just started."""
        return len(self.running) > 1 or bool(self._queue or self._resting)

    def is_open(self, name: str) -> bool:
        return name in self.entries and self.entries[name].phase not in ENDED

    def handle(self, *events: m.Event) -> list[m.Command]:
        commands: list[m.Command] = []
        for event in events:
            if isinstance(event, m.Added):
                self._add(event.tasks, commands)
            elif isinstance(event, m.Cancelled):
                self._cancel(commands)
            elif (entry := self.entries.get(event.name)) and entry.attempt == event.attempt:
                self._answer(entry, event, commands)
        self._start(commands)
        if self._waiting and self.finished and not self.stopped:
            for name in [name for name, entry in self.entries.items() if entry.phase == "waiting"]:
                self.entries[name].phase = "dropped"
                commands.append(m.Block(name, None))
            self._waiting = 0
        return commands

    def _answer(self, entry: Entry, event: m.Event, commands: list[m.Command]) -> None:
        task = entry.task
        if entry.phase == "resting" and isinstance(event, m.Rang):
            self._resting.remove(task.name)
            self._enqueue(entry)
        elif entry.phase != "running":
            return
        elif isinstance(event, m.Began):
            if task.timeout is not None:
                commands.append(m.Alarm(task.name, entry.attempt, task.timeout))
        elif isinstance(event, m.Rang):
            commands.append(m.Abort(task.name, entry.attempt, timed_out=True))
        else:
            self._release(entry)
            if isinstance(event, m.Failed):
                self._fail(entry, event.retryable, commands)
            elif isinstance(event, m.Needs):
                entry.alone |= event.alone
                entry.phase = "waiting"
                self._waiting += 1
                self._add(event.tasks, commands)
                self._link(entry, [needed.name for needed in event.tasks], event.strict)
                self._admit(entry, commands)
            else:
                self._end(entry, "done" if isinstance(event, m.Succeeded) else "dropped", commands)

    def _add(self, tasks: Sequence[m.Task], commands: list[m.Command]) -> None:
        added = []
        for task in tasks:
            if not self.is_open(task.name):
                self.entries[task.name] = entry = Entry(task)
                added.append(entry)
        self._waiting += len(added)
        for entry in added:
            self._link(entry, entry.task.needs, strict=True)
        if self.jobs > 1:
            self._measure_paths(added)
        for entry in added:
            self._admit(entry, commands)

    def _link(self, entry: Entry, names: Sequence[str], strict: bool) -> None:
        for name in names:
            parent = self.entries.get(name)
            if parent and name not in entry.waits_for and parent.phase != "done":
                if strict or parent.phase != "dropped":
                    entry.waits_for[name] = strict
                    parent.children.append(entry.task.name)

    def _admit(self, entry: Entry, commands: list[m.Command]) -> None:
        if entry.phase != "waiting":
            return
        cause = next((name for name in entry.waits_for if self.entries[name].phase == "dropped"), None)
        if cause is not None:
            self._waiting -= 1
            commands.append(m.Block(entry.task.name, cause))
            self._end(entry, "dropped", commands)
        elif not entry.waits_for:
            self._waiting -= 1
            self._enqueue(entry)

    def _measure_paths(self, added: list[Entry]) -> None:
        unmeasured = {entry.task.name: len(entry.children) for entry in added}
        leaves = [entry for entry in added if not entry.children]
        while leaves:
            entry = leaves.pop()
            entry.path = entry.task.cost + max((self.entries[c].path for c in entry.children), default=0)
            for name in entry.waits_for:
                if name in unmeasured:
                    unmeasured[name] -= 1
                    if not unmeasured[name]:
                        leaves.append(self.entries[name])

    def _enqueue(self, entry: Entry) -> None:
        entry.phase = "ready"
        heapq.heappush(self._queue, (-entry.path, entry.task.rank, entry.task.name))

    def _start(self, commands: list[m.Command]) -> None:
        while self._queue and not self.stopped and len(self.running) < self.jobs:
            entry = self.entries[self._queue[0][2]]
            if self.running and (entry.alone or any(self.entries[name].alone for name in self.running)):
                return
            place = heapq.heappop(self._queue)
            if uses := set(entry.task.uses):
                held = self._held = self._held or Counter()
                # All slots are taken at once or not at all, so two tasks never wait for each other's.
                if any(held[use] >= max(self._slots.get(use, 1), 1) for use in uses):
                    self._parked.append(place)
                    continue
                held.update(uses)
            entry.phase, entry.attempt = "running", next(self._attempts)
            self.running.add(entry.task.name)
            commands.append(m.Start(entry.task.name, entry.attempt))

    def _release(self, entry: Entry) -> None:
        self.running.remove(entry.task.name)
        if entry.task.uses and self._held:
            self._held.subtract(set(entry.task.uses))
            while self._parked:
                heapq.heappush(self._queue, self._parked.pop())

    def _fail(self, entry: Entry, retryable: bool, commands: list[m.Command]) -> None:
        task = entry.task
        entry.failures += 1
        if retryable and entry.failures <= task.retries and not self.stopped:
            # A new number, so that the failed attempt's own timeout cannot end the rest early.
            entry.phase, entry.attempt = "resting", next(self._attempts)
            self._resting.add(task.name)
            jitter = random.Random(f"{task.name}{entry.attempt}").uniform(1, 1.25)
            pause = task.backoff * 2 ** (entry.failures - 1) * jitter
            commands.append(m.Alarm(task.name, entry.attempt, pause))
            return
        commands.append(m.GiveUp(task.name))
        self._end(entry, "done" if task.on_error == "skip" else "dropped", commands)
        if task.on_error == "stop":
            self.stopped = True
            while self._resting:
                name = self._resting.pop()
                commands.append(m.GiveUp(name))
                self._end(self.entries[name], "dropped", commands)

    def _end(self, first: Entry, phase: Phase, commands: list[m.Command]) -> None:
        first.phase = phase
        ended = [first]
        while ended:
            parent = ended.pop()
            for name in parent.children:
                child = self.entries[name]
                if child.phase != "waiting" or parent.task.name not in child.waits_for:
                    continue
                if child.waits_for.pop(parent.task.name) and parent.phase == "dropped":
                    self._waiting -= 1
                    child.phase = "dropped"
                    commands.append(m.Block(name, parent.task.name))
                    ended.append(child)
                elif not child.waits_for:
                    self._waiting -= 1
                    self._enqueue(child)

    def _cancel(self, commands: list[m.Command]) -> None:
        self.stopped = True
        for name in sorted(self.running):
            entry = self.entries[name]
            self._release(entry)
            entry.phase = "dropped"
            commands.append(m.Abort(name, entry.attempt, timed_out=False))

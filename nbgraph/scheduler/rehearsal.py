"""Stepping the scheduler on a pretend clock, for the teaching view, estimates and `--dry-run`."""

import heapq
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from nbgraph.scheduler import messages as m
from nbgraph.scheduler.machine import Scheduler


@dataclass(frozen=True)
class Moment:
    """One event and what came of it. `scheduler` is live: read it before taking the next moment."""

    clock: float
    finished: str | None
    started: list[str]
    scheduler: Scheduler


def rehearse(tasks: Sequence[m.Task], jobs: int = 1, slots: Mapping[str, int] | None = None) -> Iterator[Moment]:
    """A run in which every task succeeds after exactly its cost."""
    scheduler = Scheduler(jobs, slots)
    ends: list[tuple[float, int, str]] = []
    clock, finished = 0.0, None
    event: m.Event = m.Added(tasks)
    while True:
        starts = [command for command in scheduler.handle(event) if isinstance(command, m.Start)]
        for start in starts:
            heapq.heappush(ends, (clock + scheduler.entries[start.name].task.cost, start.attempt, start.name))
        yield Moment(clock, finished, [start.name for start in starts], scheduler)
        if not ends:
            return
        clock, attempt, finished = heapq.heappop(ends)
        event = m.Succeeded(finished, attempt)

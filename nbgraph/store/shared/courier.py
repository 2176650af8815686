"""Asking a place that may be slow or down, on threads that nobody has to wait for."""

import threading
import time
from collections import deque
from collections.abc import Callable, Mapping
from concurrent.futures import Future, wait
from typing import Any

from nbgraph.errors import SharedUnavailable
from nbgraph.store.shared.places import Place, Range
from nbgraph.tracing.context import claim_thread, diverted

PATIENCE = 1.5
"""Seconds that a kernel may lose to the place in all, beyond those that it has saved."""
PROMPT = 0.1
"""A request that takes no longer has lost nothing."""
FIRST_ROUND, LARGEST_RANGE, LARGEST_ROUND, MOST_RANGES = 2**18, 2**23, 2**26, 64
TELLING = 0.25
"""Seconds after which a transfer shows the rate, and no longer the latency."""


def in_background[T](work: Callable[..., T], *arguments: object) -> Future[T]:
    def perform() -> None:
        claim_thread()
        try:
            future.set_result(work(*arguments))
        except Exception as error:
            future.set_exception(error)

    future: Future[T] = Future()
    with diverted():
        threading.Thread(target=perform, name="nbgraph shared cache", daemon=True).start()
    return future


class Courier:
    """Each method raises `SharedUnavailable`."""

    def __init__(self, place: Place, check_interrupt: Callable[[], None]) -> None:
        self.place, self._check_interrupt = place, check_interrupt
        self._patience = PATIENCE
        self._rate = 0.0
        """Bytes a second, once that is known."""

    def wait_for[T](self, future: Future[T], seconds: float, has_moved: Callable[[], bool] = bool) -> T:
        """The seconds start again whenever it has moved."""
        deadline = time.monotonic() + seconds
        while not wait([future], min(max(deadline - time.monotonic(), 0), 0.05)).done:
            self._check_interrupt()
            if has_moved():
                deadline = time.monotonic() + seconds
            elif time.monotonic() >= deadline:
                raise SharedUnavailable("is too slow to answer")
        try:
            return future.result()
        except Exception as error:
            raise SharedUnavailable(f"cannot be used ({type(error).__name__}: {error})") from None

    def ask[T](self, work: Callable[..., T], *arguments: object, expected: float = 0) -> T:
        began, allowed = time.monotonic(), PROMPT + expected
        answer = self.wait_for(in_background(work, *arguments), allowed + self._patience)
        self._patience -= max(time.monotonic() - began - allowed, 0)
        return answer

    def note_saving(self, seconds: float) -> None:
        self._patience = min(self._patience + max(seconds, 0), PATIENCE)

    def download(self, sizes: Mapping[str, int], worth: float) -> dict[str, Any] | None:
        """By path. None once it is clear that this would take more seconds than it is worth."""
        found = {path: bytearray() for path in sizes}
        pending = deque(Range(path, 0, size) for path, size in sizes.items() if size)
        left, began, budget, rate = sum(sizes.values()), time.monotonic(), FIRST_ROUND, self._rate
        while pending:
            if self._rate and time.monotonic() - began + left / self._rate > worth:
                return None
            ranges, start = _next_round(pending, budget), time.monotonic()
            count = sum(each.end - each.start for each in ranges)
            answers = self.ask(self.place.read, ranges, expected=min(count / rate, worth) if rate else 0)
            for each, data in zip(ranges, answers, strict=True):
                found[each.path] += data
            left, took = left - count, max(time.monotonic() - start, 1e-6)
            rate = count / took
            if took < TELLING or count < FIRST_ROUND:
                budget = min(4 * budget, LARGEST_ROUND)
            if count > FIRST_ROUND and (took >= TELLING or count == LARGEST_ROUND):
                self._rate = rate
            elif took >= TELLING and left / rate > 20 * worth:
                return None
            budget = max(budget, 4 * FIRST_ROUND)
        return found


def _next_round(pending: deque[Range], budget: int) -> list[Range]:
    ranges: list[Range] = []
    while pending and budget and len(ranges) < MOST_RANGES:
        path, start, end = pending.popleft()
        cut = min(end, start + budget, start + LARGEST_RANGE)
        ranges.append(Range(path, start, cut))
        budget -= cut - start
        if cut < end:
            pending.appendleft(Range(path, cut, end))
    return ranges

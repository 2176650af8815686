"""Signals on the main thread: interrupts reach the user's code at once, and bookkeeping only when it is whole."""

import _signal
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any


class TimeUp(BaseException):
    """Raised into an attempt that has run too long. `except Exception` does not stop it."""


def on_main_thread() -> bool:
    return threading.current_thread() is threading.main_thread()


class Interrupts:
    def __init__(self) -> None:
        self.pending = False
        self.allowed = False
        self.awaiting = False
        self._previous: Any = None

    def __enter__(self) -> "Interrupts":
        if on_main_thread():
            # The public `signal.signal` spends most of its time looking for an enum member.
            self._previous = _signal.signal(signal.SIGINT, self._handle)
        return self

    def __exit__(self, *_: object) -> None:
        if self._previous is not None and _signal.getsignal(signal.SIGINT) == self._handle:
            _signal.signal(signal.SIGINT, self._previous)

    def _handle(self, number: int, frame: Any) -> None:
        if self.awaiting and callable(self._previous):
            self._previous(number, frame)
        elif self.allowed or self.pending:
            raise KeyboardInterrupt
        else:
            self.pending = True


@contextmanager
def time_limit(seconds: float) -> Iterator[None]:
    if not (on_main_thread() and hasattr(signal, "setitimer")):
        yield
        return

    def ring(*_: object) -> None:
        has_rung.append(True)
        raise TimeUp

    has_rung: list[bool] = []
    handler, began = signal.signal(signal.SIGALRM, ring), time.monotonic()
    outer = signal.getitimer(signal.ITIMER_REAL)[0]
    # It rings again and again, for code that swallows everything.
    signal.setitimer(signal.ITIMER_REAL, max(min(seconds, outer or seconds), 1e-3), 0.5)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, outer and max(outer - (time.monotonic() - began), 1e-3), 0.5)
        signal.signal(signal.SIGALRM, handler)
    if has_rung:
        raise TimeUp

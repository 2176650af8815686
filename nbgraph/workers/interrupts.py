"""Signals on the main thread: interrupts reach the user's code at once, and bookkeeping only when it is whole."""

import _signal
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import CodeType, FrameType
from typing import Any, Literal

from nbgraph import system
from nbgraph.process import process

Policy = Literal["raise", "raise if repeated", "hold"]


class Policies(dict[CodeType, Policy]):
    pass


_policies = process.one(Policies)


class TimeUp(BaseException):
    """Raised into an attempt that has run too long. `except Exception` does not stop it."""


def on_main_thread() -> bool:
    return threading.get_ident() == threading.main_thread().ident


def on_interrupt[T](policy: Policy) -> Callable[[T], T]:
    """What an interrupt does inside this function and all that it calls, down to the next one that says.

    It goes by the stack and not by a flag, so there is no moment at which one can slip through.
    """

    def register(function: Any) -> Any:
        _policies[function.__code__] = policy
        return function

    return register


@on_interrupt("raise if repeated")
def abortable[T](work: Callable[..., T], *args: Any, **kwargs: Any) -> T:
    """Long bookkeeping that a second interrupt may cut short. The caller sets right what that leaves half done."""
    return work(*args, **kwargs)


class Interrupts:
    """Inside `with`, an interrupt waits for the next `check`, or for the end of the block."""

    def __init__(self) -> None:
        self.awaiting = False
        self.delivered = 0
        """How many have reached the user's code."""
        self._pending = False
        self._replaced: list[Any] = []

    def __enter__(self) -> None:
        if on_main_thread():
            # The public `signal.signal` spends most of its time looking for an enum member.
            self._replaced.append(_signal.signal(signal.SIGINT, self._handle))

    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        if not on_main_thread():
            return
        previous, is_pending, self._pending = self._replaced.pop(), self._pending, False
        if previous is not None and _signal.getsignal(signal.SIGINT) == self._handle:
            _signal.signal(signal.SIGINT, previous)
        if is_pending and failure is None:
            raise KeyboardInterrupt

    def check(self) -> None:
        if self._pending and on_main_thread():
            self._pending = False
            raise KeyboardInterrupt

    def _handle(self, number: int, frame: FrameType | None) -> None:
        theirs = next((each for each in reversed(self._replaced) if each != self._handle), None)
        if self.awaiting and callable(theirs):
            self.delivered += 1
            theirs(number, frame)
            return
        while frame and frame.f_code not in _policies:
            frame = frame.f_back
        policy = _policies[frame.f_code] if frame else "hold"
        if policy == "raise" or (policy == "raise if repeated" and self._pending):
            self._pending, self.delivered = False, self.delivered + 1
            raise KeyboardInterrupt
        self._pending = True


interrupts = process.one(Interrupts)


@contextmanager
def time_limit(seconds: float) -> Iterator[None]:
    if not on_main_thread():
        yield
        return

    def ring() -> None:
        has_rung.append(True)
        interrupts.delivered += 1
        raise TimeUp

    has_rung: list[bool] = []
    with system.alarm(seconds, ring):
        yield
    if has_rung:
        raise TimeUp

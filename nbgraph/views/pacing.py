"""When, and on which thread, a view may do its work."""

import signal
import threading
import time
from collections.abc import Callable
from typing import Any

from IPython.core.getipython import get_ipython


def current_kernel() -> Any:
    return getattr(get_ipython(), "kernel", None)


def kernel_id() -> str:
    """Tells the views of a notebook from those of a copy, whose cells have the same ids."""
    return str(getattr(current_kernel(), "ident", ""))


def on_main_thread(action: Callable[[], object]) -> None:
    """Now, or else when the kernel is between cells: timers and subshells must not enter the engine."""
    if threading.current_thread() is threading.main_thread():
        action()
    elif loop := getattr(current_kernel(), "io_loop", None):
        loop.add_callback(_interruptibly, action)


def _interruptibly(action: Callable[[], object]) -> None:
    # ipykernel ignores interrupts except while it is handling a message.
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        action()
    except KeyboardInterrupt:
        pass
    finally:
        signal.signal(signal.SIGINT, previous)


class Paced:
    """Calls an action at once if it has rested, and otherwise once more when it has.

    Jupyter drops messages beyond 1,000 a second, and a view must not slow the run that it shows, so
    the rest is many times as long as the action took. The late call comes from a timer's thread, since
    the main one may be deep in a node by then, unless `main_thread` says that it has to wait.
    """

    SHORTEST_REST = 0.05
    REST_PER_SECOND_OF_WORK = 20

    def __init__(self, action: Callable[[], None], *, main_thread: bool = False) -> None:
        self._action = action
        self._main_thread = main_thread
        self._lock = threading.RLock()
        self._rested_at = 0.0
        self._timer: threading.Timer | None = None

    def soon(self) -> None:
        with self._lock:
            rest = self._rested_at - time.monotonic()
            # Without a kernel there are no messages to save, and no loop to come back on.
            if rest <= 0 or current_kernel() is None:
                self.now()
            elif self._timer is None:
                self._timer = threading.Timer(rest, self._ring)
                self._timer.daemon = True
                self._timer.start()

    def now(self) -> None:
        with self._lock:
            self.cancel()
            began = time.monotonic()
            self._action()
            rest = (time.monotonic() - began) * self.REST_PER_SECOND_OF_WORK
            self._rested_at = time.monotonic() + min(max(rest, self.SHORTEST_REST), 2)

    def cancel(self) -> None:
        with self._lock:
            if self._timer:
                self._timer.cancel()
            self._timer = None

    def _ring(self) -> None:
        if self._main_thread:
            on_main_thread(self._catch_up)
        else:
            self._catch_up()

    def _catch_up(self) -> None:
        with self._lock:
            if self._timer:
                self.now()

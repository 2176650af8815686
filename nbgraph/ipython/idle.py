"""Noticing a saved file while no cell runs, for the marks and the views."""

import time
from typing import Any

from nbgraph.ipython.hooks import Hooks
from nbgraph.session import Session

SHORTEST_REST = 1
REST_PER_SECOND_OF_WORK = 50


class IdleWatch:
    def __init__(self, shell: Any, session: Session, hooks: Hooks) -> None:
        self._session, self._hooks = session, hooks
        self._loop: Any = getattr(getattr(shell, "kernel", None), "io_loop", None)
        if self._loop:
            self._loop.add_callback(self._look)

    def close(self) -> None:
        self._loop = None

    def _look(self) -> None:
        if self._loop is None:
            return
        began = time.monotonic()
        try:
            if not self._hooks.info:
                self._session.poll()
        finally:
            rest = (time.monotonic() - began) * REST_PER_SECOND_OF_WORK
            self._loop.call_later(min(max(rest, SHORTEST_REST), 60), self._look)

"""Updating what a widget feeds, once it has stopped moving."""

from typing import Any

from nbgraph.ipython.hooks import Hooks
from nbgraph.ipython.magics import Magics
from nbgraph.session import Session, complete

DEBOUNCE = 0.2


class Sliders:
    def __init__(self, shell: Any, session: Session, magics: Magics, hooks: Hooks) -> None:
        self._session, self._magics, self._hooks = session, magics, hooks
        self._loop: Any = getattr(getattr(shell, "kernel", None), "io_loop", None)
        self._moves = 0
        if self._loop:
            session.subscribe_to_widgets(self._moved)

    def _moved(self) -> None:
        self._moves += 1
        self._loop.add_callback(self._loop.call_later, DEBOUNCE, self._update, self._moves)

    def _update(self, move: int) -> None:
        if move != self._moves:
            return
        if self._hooks.info or self._session.is_running:
            self._loop.call_later(DEBOUNCE, self._update, move)
        elif plan := self._session.plan_for_widgets():
            complete(self._magics.perform(plan))

"""Updating what a widget feeds, once it has stopped moving."""

from typing import Any

from nbgraph.executors.body import complete
from nbgraph.graph.graph import reach
from nbgraph.ipython.hooks import Hooks
from nbgraph.ipython.magics import Magics
from nbgraph.resources import observation
from nbgraph.runtime.policy import Plan
from nbgraph.runtime.session import Session

DEBOUNCE = 0.2


class Sliders:
    def __init__(self, shell: Any, session: Session, magics: Magics, hooks: Hooks) -> None:
        self._session, self._magics, self._hooks = session, magics, hooks
        self._loop: Any = getattr(getattr(shell, "kernel", None), "io_loop", None)
        self._moves = 0
        session.drags.on_drag = self._moved

    def _moved(self) -> None:
        # What a plain cell assigns to a widget starts nothing, like all else that it does.
        if self._loop and not (self._session.plain.running and observation.current()):
            self._moves += 1
            self._loop.add_callback(self._loop.call_later, DEBOUNCE, self._update, self._moves)

    def _update(self, move: int) -> None:
        session = self._session
        if move != self._moves:
            return
        if self._hooks.info or session.is_running:
            self._loop.call_later(DEBOUNCE, self._update, move)
            return
        session.look_outside()
        moved = [
            cell
            for cell in session.ledger.timed
            if not cell.is_settled and any(key.startswith("widget:") for key in cell.reads)
        ]
        if session.settings.mode != "auto" or not moved:
            return session.notify(at_rest=True)
        below = [cell for cell in reach(moved, lambda cell: cell.children) if cell.is_node]
        plan = Plan(below, named=False, follows=True, jobs=session.settings.jobs, is_automatic=True)
        complete(self._magics.perform(plan))

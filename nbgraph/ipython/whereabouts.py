"""Working out which cells the notebook has, and their order, from what a frontend without the extension sends.

JupyterLab sends the ids of the saved file, and those of deleted cells. VS Code sends ids of its own, so its cells are
found in the saved file by their text. Colab has no file: there, Run All shows the order. Quarto sends no ids at all.
"""

import time
from typing import Any

from nbgraph.ipython.saved_order import SavedOrder, pair, tidied
from nbgraph.session import Session
from nbgraph.syntax import control
from nbgraph.syntax.line import given_name

PAUSE = 2
"""The most seconds between two cells of one Run All."""
MOST_PASSED_OVER = 3
"""If more cells than this are left out in a row, a person is skipping about."""


def cell_id_of(request: dict[str, Any]) -> str | None:
    metadata = request.get("metadata", {})
    return metadata.get("cellId") or metadata.get("colab", {}).get("cell_id")  # type: ignore[no-any-return]


def is_frontends_own(request: dict[str, Any]) -> bool:
    """As for a list of variables, and not a cell."""
    content = request.get("content", {})
    return bool(content.get("silent") or not (content.get("store_history", True) or cell_id_of(request)))


class Whereabouts:
    def __init__(self, session: Session, saved: SavedOrder) -> None:
        self._session, self._saved = session, saved
        self._texts: dict[str, str] = {}
        """What each cell was last run with, by the frontend's id."""
        self._owners: dict[str, str] = {}
        """The frontend's id for each saved cell that has been recognised."""
        self._ran_since_save: set[str] = set()
        self._order: list[str] = []
        self._cursor: str | None = None
        """The last cell of a Run All that is under way."""
        self._ended = 0.0

    def note_end(self) -> None:
        self._ended = time.monotonic()

    def hear(self, request: dict[str, Any], text: str) -> None:
        """This is about to run."""
        cell_id, metadata = cell_id_of(request), request.get("metadata", {})
        if "deletedCells" in metadata or not request:
            self._session.delete(metadata.get("deletedCells") or ())
            if self._saved.read() and self._saved.has_ids:
                self._session.outline(self._saved.cells)
                self._session.arrange([each for each, *_ in self._saved.cells])
        elif cell_id:
            self._place(cell_id, tidied(text))
        elif control.RESETS.search(text) and not self._texts and not self._saved.cells:
            self._session.start_over()

    def _place(self, cell_id: str, text: str) -> None:
        before = self._order.copy()
        self._texts[cell_id] = text
        if is_new_save := self._saved.read():
            self._take_save(cell_id)
        self._recognise(cell_id, text)
        self._ran_since_save.add(cell_id)
        is_in_run_all = self._cursor in self._order and time.monotonic() - self._ended < PAUSE
        if control.LOADS.search(text):
            self._order[:0] = [] if cell_id in self._order else [cell_id]
            self._cursor = cell_id
        else:
            self._cursor = cell_id if is_in_run_all and self._follow_cursor(cell_id, text) else None
        if self._order != before or is_new_save:
            self._session.outline((self._owners.get(each, each), kind, text) for each, kind, text in self._saved.cells)
            self._session.arrange(self._order)
        if cell_id not in self._order and not self._saved.cells:
            self._order.append(cell_id)

    def _take_save(self, running: str) -> None:
        saved = self._saved.code()
        self._owners = {each: owner for each, owner in self._owners.items() if each in saved}
        self._owners |= {each: each for each in saved.keys() & self._texts.keys()}
        owners = set(self._owners.values())
        loose = {each: text for each, text in self._texts.items() if each not in owners}
        free = {each: text for each, text in saved.items() if each not in self._owners}
        found = pair(loose, free, by_likeness=False)
        # The running cell may be newer than the save, so mere likeness says nothing of it.
        rest = {each: text for each, text in loose.items() if each not in found and each != running}
        found |= pair(rest, {each: text for each, text in free.items() if each not in found.values()})
        self._owners |= {each: owner for owner, each in found.items()}
        self._forget([each for each in rest if each not in found])
        self._order = [self._owners.get(each, each) for each in saved]
        self._ran_since_save.clear()

    def _recognise(self, cell_id: str, text: str) -> None:
        if cell_id in self._owners.values():
            return
        saved = self._saved.code()
        if cell_id in saved:
            self._owners[cell_id] = cell_id
            return
        free = {each: text for each, text in saved.items() if each not in self._owners}
        # A cell that is cut and pasted, or written anew, has a new id, and the old one is never heard of again.
        silent = {each: saved[each] for each, owner in self._owners.items() if owner not in self._ran_since_save}
        for candidates in (free, silent):
            if each := pair({cell_id: text}, candidates, by_likeness=False).get(cell_id):
                former = self._owners.get(each, each)
                self._order = [cell_id if other == former else other for other in self._order if other != cell_id]
                self._owners[each] = cell_id
                return self._forget([former])

    def _follow_cursor(self, cell_id: str, text: str) -> bool:
        """The cell comes next in Run All, unless it turns out that this is none."""
        order = self._order
        start = order.index(self._cursor or "") + 1
        if cell_id not in order:
            if name := given_name(text):
                self._forget([each for each in order[start:] if given_name(self._texts.get(each, "")) == name])
            self._order.insert(start, cell_id)
            return True
        passed = order[start : order.index(cell_id)]
        if order.index(cell_id) < start or len(passed) > MOST_PASSED_OVER:
            return False
        if not self._saved.cells:
            self._forget(passed)
        return True

    def _forget(self, ids: list[str]) -> None:
        self._session.delete(ids)
        self._order = [each for each in self._order if each not in ids]
        for each in ids:
            self._texts.pop(each, None)

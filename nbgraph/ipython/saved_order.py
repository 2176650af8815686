"""The cells as the notebook was last saved, for frontends that do not tell us."""

import itertools
import json
import os
from collections.abc import Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from nbgraph.session import stamp_of
from nbgraph.syntax.line import given_name

SavedCell = tuple[str, str, str]
"""Its id, type and text."""


class SavedOrder:
    def __init__(self, shell: Any) -> None:
        name = shell.user_ns.get("__vsc_ipynb_file__") or os.environ.get("JPY_SESSION_NAME")
        self.path = _path_of(name) if name and hasattr(shell, "kernel") else None
        self.cells: list[SavedCell] = []
        self.has_ids = True
        """Otherwise the file has none, and the cells have ids of ours, which follow their text from save to save."""
        self._stamp: object = None
        self._new_ids = (f"saved {number}" for number in itertools.count())

    def code(self) -> dict[str, str]:
        """The text of each code cell, by id."""
        return {cell_id: text for cell_id, kind, text in self.cells if kind == "code"}

    def read(self) -> bool:
        """Whether `cells` is new."""
        if self.path is None or (stamp := stamp_of(str(self.path))) in (None, self._stamp):
            return False
        self._stamp = stamp
        try:
            saved = json.loads(self.path.read_bytes())["cells"]
            cells = [(cell.get("id"), cell["cell_type"], tidied("".join(cell["source"]))) for cell in saved]
        except (OSError, ValueError, KeyError, TypeError, AttributeError):
            return False  # It is half written, or no notebook.
        self.has_ids = all(cell_id for cell_id, *_ in cells)
        if not self.has_ids:
            same = pair({at: text for at, (_, kind, text) in enumerate(cells) if kind == "code"}, self.code())
            cells = [(same.get(at) or next(self._new_ids), kind, text) for at, (_, kind, text) in enumerate(cells)]
        self.cells = cells
        return True


def _path_of(name: str) -> Path:
    """Jupyter's name for it may be relative, or older than a move. VS Code may start elsewhere."""
    return Path(name) if os.path.isabs(name) and os.path.isfile(name) else Path(os.getcwd(), os.path.basename(name))


def tidied(text: str) -> str:
    return text.replace("\r\n", "\n").strip()


def pair(these: Mapping[Any, str], those: Mapping[str, str], *, by_likeness: bool = True) -> dict[Any, str]:
    """Which of those texts each of these is: by being equal, then by a node's name, then by being much alike."""
    found: dict[Any, str] = {}
    free = dict(those)
    for trait in (str, given_name):
        having: dict[object, list[str]] = {}
        for key, text in reversed(free.items()):
            having.setdefault(trait(text), []).append(key)
        for key, text in these.items():
            if key not in found and (mark := trait(text)) and having.get(mark):
                found[key] = having[mark].pop()
                del free[found[key]]
    for key, text in these.items() if by_likeness else ():
        if key not in found and (alike := get_close_matches(text, free.values(), 1)):
            found[key] = next(each for each in free if free[each] == alike[0])
            del free[found[key]]
    return found

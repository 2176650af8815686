"""The order of the cells as the notebook was last saved, for frontends that do not tell us."""

import json
import os
from pathlib import Path
from typing import Any

from nbgraph.session import stamp_of


class SavedOrder:
    def __init__(self, shell: Any) -> None:
        name = shell.user_ns.get("__vsc_ipynb_file__") or os.environ.get("JPY_SESSION_NAME")
        self.path = Path(os.getcwd(), os.path.basename(name)) if name and hasattr(shell, "kernel") else None
        self._stamp: object = None

    def news(self) -> list[tuple[str, str, str]] | None:
        """Each cell's id, type and text, if the file has changed since it was last read."""
        if self.path is None or (stamp := stamp_of(str(self.path))) in (None, self._stamp):
            return None
        try:
            saved = json.loads(self.path.read_bytes())["cells"]
            cells = [(cell["id"], cell["cell_type"], "".join(cell["source"])) for cell in saved]
        except (OSError, ValueError, KeyError, TypeError):
            cells = None  # It is half written, or has no ids.
        self._stamp = stamp
        return cells

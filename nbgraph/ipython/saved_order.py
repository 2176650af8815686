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

    def news(self) -> list[str] | None:
        """The cells' ids, if the file has changed since it was last read."""
        if self.path is None or (stamp := stamp_of(str(self.path))) in (None, self._stamp):
            return None
        try:
            ids = [cell["id"] for cell in json.loads(self.path.read_bytes())["cells"]]
        except (OSError, ValueError, KeyError, TypeError):
            ids = None  # It is half written, or has no ids.
        self._stamp = stamp
        return ids

"""What stands under each cell in JupyterLab, and putting that right where it is not the node's result."""

from collections.abc import Callable, Collection, Iterable
from typing import Any

from nbgraph.session import CellInfo, Output
from nbgraph.views import lines, outputs

Line = Callable[[], str]
"""A status line. It is asked each time that it is shown, so it does not outlive its truth."""


class Displays:
    def __init__(self, shell: Any, send: Callable[[dict[str, Any]], None]) -> None:
        self._shell, self._send = shell, send
        self._given: dict[str, tuple[CellInfo, list[Output]]] = {}
        """The result that each cell displays, where that is known."""
        self._cleared: set[str] = set()
        """Cells whose output the user has cleared. They stay so until they are asked for."""
        self._node_lines: dict[str, tuple[tuple[str, str, bool], str]] = {}
        """What was said of each node, after the state and reason that it had, and whether it was in the last run."""
        self._run_lines: dict[str, Line] = {}
        self.running: str | None = None
        """The id of the cell that is running."""

    def begin(self, cell_id: str | None) -> None:
        self.running = cell_id
        self._given.pop(cell_id or "", None)
        self._cleared.discard(cell_id or "")
        self._drop_lines(cell_id or "")

    def hear(self, ids: set[str], unknown: Collection[str], cleared: Collection[str]) -> None:
        """What a page says of its cells. One that was reloaded no longer knows which were cleared."""
        self._cleared -= ids.difference(unknown)
        for cell_id in unknown:
            self._given.pop(cell_id, None)
        for cell_id in cleared:
            self._given.pop(cell_id, None)
            self._cleared.add(cell_id)
            self._drop_lines(cell_id)

    def keep_only(self, ids: Collection[str]) -> None:
        self._given = {cell_id: given for cell_id, given in self._given.items() if cell_id in ids}
        for cell_id in (self._node_lines.keys() | self._run_lines.keys()).difference(ids):
            self._drop_lines(cell_id)

    def _drop_lines(self, cell_id: str) -> None:
        self._node_lines.pop(cell_id, None)
        self._run_lines.pop(cell_id, None)

    def is_current(self, cell_id: str) -> bool:
        given = self._given.get(cell_id)
        return given is not None and given[0].is_settled and given[0].outputs == given[1]

    def replace(self, cell: CellInfo, new: list[Output]) -> None:
        """With something other than a result, such as what a running node has printed so far."""
        self._given.pop(cell.id or "", None)
        self._send({"cell": cell.id, "outputs": new})

    def show(self, cell: CellInfo, *, is_in_place: bool = False) -> None:
        """The node's turn has ended. `is_in_place` if it was its own cell's run, which has shown the output."""
        cell_id = cell.id or ""
        self._given.pop(cell_id, None)
        self._cleared.discard(cell_id)
        if cell.is_settled:
            self._given[cell_id] = cell, cell.outputs
        self._send({"cell": cell_id} | ({} if is_in_place else {"outputs": outputs.of_cell(cell, self._shell)}))

    def say_of(self, cell: CellInfo, text: str, is_in_last_run: bool = True) -> None:
        self._node_lines[cell.id or ""] = (cell.state, cell.reason, is_in_last_run), text

    def say(self, line: Line) -> None:
        """Under the cell that is running, if any is."""
        if self.running:
            self._run_lines[self.running] = line

    def restore_cleared(self) -> None:
        self._cleared.clear()

    def reconcile(self, nodes: Iterable[CellInfo], queued: Collection[str], last_run: Collection[str]) -> None:
        """The notebook is at rest."""
        for cell in nodes:
            if not cell.id or cell.id == self.running or cell.id in queued:
                continue
            if cell.id in self._cleared and (cell.outputs or not cell.is_settled):
                continue
            if cell.is_settled and not self.is_current(cell.id):
                self.show(cell)
            self._review_line(cell, cell.name in last_run)

    def _review_line(self, cell: CellInfo, is_in_last_run: bool) -> None:
        (state, *rest), _ = self._node_lines.get(cell.id or "", ((None,), ""))
        if (state, *rest) == (cell.state, cell.reason, is_in_last_run):
            return
        if cell.state != "stale" or cell.hold:
            self.say_of(cell, lines.node_line(cell, True), is_in_last_run)
        elif not (state == "fresh" and is_in_last_run):  # Otherwise it still tells how the output above it was made.
            self.say_of(cell, "", is_in_last_run)

    def lines(self) -> dict[str, str]:
        said = {cell_id: text for cell_id, (_, text) in self._node_lines.copy().items() if text}
        for cell_id, line in self._run_lines.copy().items():
            if text := line():
                said[cell_id] = f"{said[cell_id]}\n{text}" if cell_id in said else text
        return said

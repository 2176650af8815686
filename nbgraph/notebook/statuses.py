"""The one owner of each cell's status."""

from typing import get_args

from nbgraph.notebook.cell import SETTLED, STUCK, Cell, State, Status, writer_of
from nbgraph.reasons import Reason, Why
from nbgraph.resources.variables import Variable
from nbgraph.values.version import Version

BARE = {state: Status(state) for state in get_args(State)}
BEHIND = {"failed": Why.BEHIND_FAILED, "waiting": Why.BEHIND_WAITING, "unknown": Why.BEHIND_UNKNOWN}


class Statuses:
    """A settled cell has only settled ancestors, so what is in doubt is always at hand without a sweep."""

    def __init__(self) -> None:
        self.unsettled: set[Cell] = set()
        self.changed: set[str] = set()
        """The names of cells that listeners have yet to hear of."""
        self.is_running = False
        self.doubted: list[Cell] = []
        """During a run, the cells that have just come into doubt."""
        self._committing: Cell | None = None
        self._has_unclean = False

    def set(self, cell: Cell, state: State, reason: Reason | None = None, cause: Cell | None = None) -> None:
        cell.status = Status(state, reason, cause) if reason or cause else BARE[state]
        (self.unsettled.discard if state in SETTLED or state == "removed" else self.unsettled.add)(cell)
        self.changed.add(cell.name)
        if state == "fresh" and (self._has_unclean or (cell.result and cell.result.trace.unclean)):
            self._has_unclean, cell.unclean = True, _why_unclean(cell)
        if cell is self._committing:
            self._committing = None

    def begin_commit(self, cell: Cell) -> None:
        """Until its status is next set, what its new result does to its own edges does not put it in doubt."""
        self._committing = cell

    def begin_run(self) -> None:
        self.is_running = True

    def end_run(self) -> None:
        self.is_running, self.doubted, self._committing = False, [], None

    def doubt(self, first: Cell) -> None:
        """Something that this cell depends on may have changed, and so for all below it."""
        pending = [first]
        while pending:
            cell = pending.pop()
            if cell.status.state not in ("stale", "running") and cell is not self._committing:
                cell.status = BARE["stale"]
                self.unsettled.add(cell)
                self.changed.add(cell.name)
                pending += cell.children
                if self.is_running:
                    self.doubted.append(cell)

    def doubt_children(self, cell: Cell) -> None:
        for child in list(cell.children):
            self.doubt(child)

    def doubt_readers(self, versions: list[Version]) -> None:
        for version in versions:
            for reader in list(writer.children) if (writer := writer_of(version)) else ():
                if Variable.key(version.name) in reader.reads:
                    self.doubt(reader)

    def hold_behind(self, cell: Cell, parent: Cell, is_needed: bool = False) -> None:
        """The cell cannot be brought up to date before this parent is."""
        cause = parent.status.cause or parent
        if cause.state in STUCK or is_needed:
            why = BEHIND.get(cause.state, Why.BEHIND)
            self.set(cell, "blocked", Reason(why, cause.label, cause.status.reason or ""), cause)
        else:
            self.set(cell, "stale", Reason(Why.BEHIND_STALE, cause.label), cause)


def _why_unclean(cell: Cell) -> Reason | None:
    if cell.result and (own := cell.result.trace.unclean):
        return Reason(Why.VOLATILE, own)
    source = next((each for each in cell.parents if each.unclean), None)
    return Reason(Why.BEHIND_STALE, source.label) if source else None

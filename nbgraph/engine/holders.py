"""Which node each stored step stands in."""

from nbgraph.notebook.cell import Cell
from nbgraph.syntax.sites import Sites
from nbgraph.tracing.trace import SlowLine
from nbgraph.traversal import reach


class Holders:
    """Equal steps at two places are two steps, so a stored one is restored in one node only."""

    def __init__(self) -> None:
        self._lines: dict[Cell, tuple[SlowLine, ...]] = {}
        self.drawn: dict[Cell, tuple[str, ...]] = {}
        """The statements that gave something by chance, and that no slow work is known to rest on."""

    def drawn_above(self, cell: Cell) -> tuple[str, ...]:
        ancestors = reach(cell.parents, lambda each: each.parents) if self.drawn else ()
        return tuple(site for each in ancestors for site in self.drawn.get(each, ()))

    def note(self, cell: Cell, lines: tuple[SlowLine, ...]) -> None:
        if kept := lines and tuple(line for line in lines if line.keys):
            self._lines[cell] = kept
        else:
            self._lines.pop(cell, None)

    def taken_from(self, cell: Cell) -> frozenset[str]:
        """The keys that other nodes hold. One lets go of a statement that is no longer in its code."""
        taken: set[str] = set()
        for other, lines in list(self._lines.items()):
            if other.state == "removed":
                del self._lines[other]
            elif other is not cell:
                if not other.has_run_this_code:
                    sites = {site.digest for site in (other.code.sites or Sites(other.code, other.code.tree.body)).all}
                    lines = tuple(line for line in lines if line.site in sites)
                taken.update(key for line in lines for key in line.keys)
        return frozenset(taken)

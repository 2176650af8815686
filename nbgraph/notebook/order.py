"""The notebook's graph, with what follows from the order of its cells."""

from bisect import bisect_left, insort
from collections.abc import Callable, Sequence

from nbgraph.graph.graph import Graph, position
from nbgraph.notebook.cell import Cell
from nbgraph.resources.key import Key
from nbgraph.tracing.trace import Result
from nbgraph.values.version import Version


class CellGraph(Graph[Cell]):
    def __init__(self, rewired: Callable[[Cell], None]) -> None:
        super().__init__(rewired)
        self.state_keys: set[Key] = set()
        """The global state that any cell has written."""
        self.always_read: frozenset[Key] = frozenset()
        """Of that, what every node depends on."""
        self.made_files: dict[Key, set[str]] = {}
        """For each file that cells have written, all the digests that they gave it."""
        self.has_partials = False
        """Whether any cell has had a partial result."""
        self._unrun: list[Cell] = []
        self._awaited: set[Cell] = set()

    def is_last_writer(self, cell: Cell, key: Key) -> bool:
        writers = self.writers.get(key)
        return not writers or writers[-1].position <= cell.position

    def last_version(self, key: Key) -> Version | None:
        """What a node has just left unfinished comes before the older results below it that are out of date."""
        found: Result | None = None
        for writer in reversed(self.writers.get(key, ())):
            if (result := writer.result) and key in result.versions:
                if found is None or (writer.partial and result.trace.made > found.trace.made):
                    found = result
                if writer.is_settled or not (self.has_partials and writer.is_node):
                    break
        return found.versions[key] if found else None

    def expect_run(self, cell: Cell) -> None:
        """The cell has code whose writes are not known yet."""
        if cell not in self._awaited:
            self._awaited.add(cell)
            insort(self._unrun, cell, key=position)

    def unrun_above(self, cell: Cell) -> list[Cell]:
        above = self._unrun[: bisect_left(self._unrun, cell.position, key=position)]
        awaited = [each for each in above if not (each.is_settled or each.state == "removed" or each.has_run_this_code)]
        if len(awaited) < len(above):
            self._awaited.difference_update(set(above).difference(awaited))
            self._unrun[: len(above)] = awaited
        return awaited

    def reorder(self, order: Sequence[Cell]) -> None:
        super().reorder(order)
        self._awaited = {cell for cell in self._unrun if cell.state != "removed"}
        self._unrun = sorted(self._awaited, key=position)

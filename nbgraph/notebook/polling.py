"""Noticing what changes outside, with no cell running."""

from collections.abc import Iterable, Mapping

from nbgraph.notebook.cell import Cell
from nbgraph.notebook.order import CellGraph
from nbgraph.notebook.statuses import Statuses
from nbgraph.resources.key import Key
from nbgraph.resources.world import World

UNKNOWN = "?"


class Polling:
    def __init__(self, graph: CellGraph, statuses: Statuses, world: World) -> None:
        self._graph, self._statuses, self._world = graph, statuses, world
        self.watched: dict[Key, str] = {}
        """Each checked resource that some cell depends on, with its digest when last polled."""
        self.timed: set[Cell] = set()
        """Cells that can go stale with no change in the graph or on disk: by the clock, or by a widget."""

    def watch(self, reads: Mapping[Key, str], cell: Cell) -> None:
        for key, digest in reads.items():
            if key.kind.is_timed:
                self.timed.add(cell)
            elif not key.kind.is_variable and key.kind.is_polled(digest):
                self.expect(key, digest)
        if cell.options.keep is not None:
            self.timed.add(cell)

    def expect(self, key: Key, digest: str) -> None:
        if self.watched.setdefault(key, digest) != digest:
            self.watched[key] = UNKNOWN

    def distrust(self, keys: Iterable[Key]) -> None:
        self.watched.update(dict.fromkeys(self.watched.keys() & keys, UNKNOWN))

    def poll(self) -> None:
        """Doubt the cells whose files, listings and modules are no longer as they were."""
        readers, writers = self._graph.readers, self._graph.writers
        for key, was in list(self.watched.items()):
            if key not in readers and key not in writers:
                del self.watched[key]
            elif (now := self._world.digest(key)) != was:
                self.watched[key] = now
                for cell in (*readers.get(key, ()), *writers.get(key, ())[-1:]):
                    if key in cell.writes or self._graph.source(cell, key) is None:
                        self._statuses.doubt(cell)

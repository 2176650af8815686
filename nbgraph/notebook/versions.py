"""Giving a cell a result, a place or an end, and all that follows from that for the edges and the other cells."""

from collections.abc import Iterable

from nbgraph.notebook.cell import Cell, Partial
from nbgraph.notebook.live import LiveValues
from nbgraph.notebook.order import CellGraph
from nbgraph.notebook.polling import Polling
from nbgraph.notebook.statuses import Statuses
from nbgraph.notebook.widget_edits import WidgetEdits
from nbgraph.resources.environment import Environment, EnvironmentNames
from nbgraph.resources.interpreter import HashSeed
from nbgraph.resources.key import Key
from nbgraph.resources.variables import Sharers, Variable
from nbgraph.syntax.references import NO_REFERENCES
from nbgraph.tracing.trace import Result
from nbgraph.values import changes
from nbgraph.values.changes import Visible
from nbgraph.values.version import Version, with_dependents

HASH_SEED, ENVIRONMENT_NAMES = HashSeed.key(), EnvironmentNames.key()


class Versions:
    def __init__(
        self, graph: CellGraph, statuses: Statuses, polling: Polling, live: LiveValues, widget_edits: WidgetEdits
    ) -> None:
        self._graph, self._statuses, self._polling = graph, statuses, polling
        self._live, self._widget_edits = live, widget_edits

    def connect(self, cell: Cell, reads: Iterable[Key], writes: Iterable[Key]) -> None:
        graph, source, was_written = self._graph, cell.source, cell.writes
        always = graph.always_read if cell.is_node else ()
        reads = frozenset([*map(Variable.key, source.references.reads), *source.merged, *reads, *always])
        if reads == cell.reads and (writes := frozenset(writes)) == was_written and cell.parents:
            return
        graph.update(cell, reads, frozenset(writes))
        if ENVIRONMENT_NAMES in graph.readers and any(key.kind is Environment for key in was_written ^ cell.writes):
            for reader in [each for each in graph.readers[ENVIRONMENT_NAMES] if each.position > cell.position]:
                self._statuses.doubt(reader)
        if dropped := was_written - cell.writes:
            self._doubt_last_writers(dropped)
            self._uncover(cell, dropped)

    def _uncover(self, cell: Cell, keys: Iterable[Key]) -> None:
        """The cell no longer hides the versions above it, and these may share what a cell below changes."""
        for key in keys:
            above = self._graph.nearest_above(cell, key) if key.kind is Variable else None
            if above and (version := above.versions.get(key)) and not version.saved.frozen:
                self._doubt_mutators(cell, [version])

    def _doubt_mutators(self, cell: Cell, versions: Iterable[Version]) -> None:
        """A change in place below the cell that did not reach some name before, may now."""
        for relative in with_dependents(changes.owners(versions)):
            for reader in self._graph.readers.get(Sharers.key(relative.name), ()):
                if reader.position > cell.position:
                    self._statuses.doubt(reader)

    def depend_on(self, cell: Cell, reads: dict[Key, str]) -> None:
        """What a node without a result has read, so that it is looked at again when that changes."""
        self._polling.watch(reads, cell)
        self.connect(cell, reads, cell.writes)

    def add_inputs(self, cell: Cell, names: Iterable[str]) -> None:
        """Variables that its code came up with as it ran."""
        references = cell.references._replace(reads=cell.references.reads.union(names))
        cell.source = cell.source._replace(references=references)

    def commit(
        self, cell: Cell, result: Result | None, writes: Iterable[Key] = (), skips: bool = False, is_final: bool = True
    ) -> None:
        """The end of a node's turn. Its status is to be set next. Unless it is final, a doubt makes it run again."""
        self._statuses.begin_commit(cell)
        self.adopt(cell, result, writes)
        if result:
            cell.made_by = cell.source.identity if is_final else ""
        if result and not skips and cell.source.is_unrun:
            cell.source = cell.source._replace(is_unrun=False)
        if cell.skipped != skips:
            cell.skipped = skips
            self._graph.rewire_readers(cell, cell.writes)

    def commit_partial(self, cell: Cell, left: Result, partial: Partial) -> None:
        """As in a plain kernel, the names that the attempt did not reach keep the values that they had."""
        earlier = {
            key: version
            for key, version in cell.versions.items()
            if key.kind is Variable and key not in left.trace.reads and (version.is_live or not version.links)
        }
        self._graph.has_partials = True
        self.commit(cell, left._replace(versions=earlier | left.versions), cell.writes, is_final=False)
        cell.partial = partial
        self._statuses.set(cell, *partial.status)

    def reopen(self, cell: Cell) -> None:
        """Have the node looked at afresh, though nothing that it read has changed."""
        cell.made_by = ""
        self._statuses.doubt(cell)

    def adopt(self, cell: Cell, result: Result | None, writes: Iterable[Key] = ()) -> None:
        """Make this the cell's result. `writes` are further keys that it is to be taken to write."""
        versions = result.versions if result else {}
        self._live.outdate((*cell.versions, *versions))
        cell.result, cell.partial = result, None
        for key, version in versions.items():
            version.writer = cell
            if key.kind is not Variable:
                self._note_resource(cell, key, version)
            elif not version.saved.frozen:
                self._note_variable(cell, version)
        if result:
            self._polling.watch(result.trace.reads, cell)
            if seed := result.trace.reads.get(HASH_SEED):
                self._live.world[HashSeed].adopt(seed)
        self.connect(cell, result.trace.reads if result else cell.reads, {*versions, *writes})
        self._statuses.doubt_children(cell)

    def _note_resource(self, cell: Cell, key: Key, version: Version) -> None:
        graph = self._graph
        if key.kind.is_on_disk:
            graph.made_files.setdefault(key, set()).add(version.digest)
            self._polling.expect(key, version.digest)
            return
        graph.state_keys.add(key)
        if key.kind.is_always_read(key.name) and key not in graph.always_read:
            graph.always_read |= {key}
            for other in graph.nodes.values():
                if other.position > cell.position:
                    self.connect(other, other.reads, other.writes)

    def _note_variable(self, cell: Cell, version: Version) -> None:
        self._live.note_use([version])
        if version.widgets:
            self._widget_edits.watch(cell, version)
        if version.links:
            self._doubt_mutators(cell, version.links)

    def reorder(self, order: list[Cell]) -> None:
        self._graph.reorder(order)
        self._live.outdate(self._graph.writers)
        self._polling.distrust(self._graph.made_files)

    def remove(self, cell: Cell) -> None:
        if not cell.is_node:
            self._live.orphan(cell, cell.versions)
        self._statuses.doubt(cell)
        self._statuses.doubt_children(cell)
        writes = cell.writes
        self._live.outdate(writes)
        cell.source, cell.result = cell.source._replace(references=NO_REFERENCES, merged=()), None
        self._graph.remove(cell)
        self._doubt_last_writers(writes)
        self._uncover(cell, writes)
        self._polling.timed.discard(cell)
        self._statuses.set(cell, "removed")

    def _doubt_last_writers(self, keys: Iterable[Key]) -> None:
        """These files are no longer written where they were, and may hold what was written there."""
        for key in self._graph.made_files.keys() & keys:
            for writer in self._graph.writers.get(key, ())[-1:]:
                self._statuses.doubt(writer)


def relinked(versions: dict[Key, Version], visible: Visible) -> dict[Key, Version] | None:
    """These versions around the objects that are visible now, or None if they are already."""
    result: dict[Key, Version] = {}
    differs = False
    for key, version in versions.items():
        links = version.links
        if links:
            found = (
                result.get(Variable.key(name)) if is_own else visible(name) for name, is_own in version.saved.links
            )
            links = tuple(new or old for new, old in zip(found, version.links, strict=True))
        if links == version.links or version.lasting:
            result[key] = version
        else:
            result[key], differs = version.copy(links), True
    return result if differs else None

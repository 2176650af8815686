"""Which cell holds which result, which cells are in doubt, and what the namespace should show."""

import contextlib
from bisect import bisect_left, insort
from collections.abc import Callable, Collection, Iterable
from typing import Any

from nbgraph.executors.job import Result
from nbgraph.executors.site import Site
from nbgraph.graph.graph import Graph, position
from nbgraph.graph.vertex import is_variable
from nbgraph.resources.world import ALWAYS_READ
from nbgraph.runtime.cell import SETTLED, Cell
from nbgraph.values import changes
from nbgraph.values.changes import Visible
from nbgraph.values.saved import Saved
from nbgraph.values.version import MISSING, Lost, Version, with_dependents

BULKY = 2**20
UNKNOWN = "?"
LEFTOVER = Saved("leftover")


class Ledger:
    """A settled cell has only settled ancestors, so what is in doubt is always at hand without a sweep."""

    def __init__(self, site: Site) -> None:
        self.site, self.world, self.namespace = site, site.world, site.namespace
        self.graph: Graph[Cell] = Graph(self.doubt)
        self.unsettled: set[Cell] = set()
        self.doubted: list[Cell] | None = None
        """While a run collects them, the cells that have just come into doubt."""
        self.changed: set[str] = set()
        """The names of cells that listeners have yet to hear of."""
        self.state_keys: set[str] = set()
        self.always_read: frozenset[str] = frozenset()
        self.made_files: dict[str, set[str]] = {}
        """For each file that nodes have written, all the digests that they gave it."""
        self.watched: dict[str, str] = {}
        """Each checked resource that some cell depends on, with its digest when last polled."""
        self.timed: set[Cell] = set()
        """Cells that can go stale with no change in the graph or on disk: by the clock, or by a widget."""
        self.excused: set[Cell] = set()
        """Nodes that have failed and counted as skipped. Like any failure, they are tried again."""
        self.orphans: dict[str, Any] = {}
        """Values that a plain cell no longer defines. They stay in the namespace, and feed no node."""
        self.on_widgets: Callable[[Version], None] = lambda version: None
        self._bulky: set[Version] = set()
        self._unrun: list[Cell] = []
        site.on_surprise = self._doubt_readers

    def _doubt_readers(self, versions: list[Version]) -> None:
        for version in versions:
            for reader in list(version.writer.children if version.writer else ()):
                if version.key in reader.reads:
                    self.doubt(reader)

    def expect_run(self, cell: Cell) -> None:
        """The cell has code whose writes are not known yet."""
        if not cell.is_awaited:
            cell.is_awaited = True
            insort(self._unrun, cell, key=position)

    def unrun_above(self, cell: Cell) -> list[Cell]:
        unrun = self._unrun
        above = unrun[: bisect_left(unrun, cell.position, key=position)]
        awaited = [
            each for each in above if not (each.is_settled or each.state == "removed" or each.made_by == each.identity)
        ]
        if len(awaited) < len(above):
            for each in set(above).difference(awaited):
                each.is_awaited = False
            unrun[: len(above)] = awaited
        return awaited

    def reorder(self, order: list[Cell]) -> None:
        self.graph.reorder(order)
        self._unrun = sorted((cell for cell in self._unrun if cell.state != "removed"), key=position)
        self.namespace.dirty.update(self.graph.writers)
        self.watched.update(dict.fromkeys(self.made_files.keys() & self.watched.keys(), UNKNOWN))

    def set_state(self, cell: Cell, state: str, reason: str = "", cause: Cell | None = None) -> None:
        cell.state, cell.reason, cell.cause = state, reason, cause
        (self.unsettled.discard if state in SETTLED else self.unsettled.add)(cell)
        self.changed.add(cell.name)

    def doubt(self, first: Cell) -> None:
        """Something that this cell depends on may have changed, and so for all below it."""
        pending = [first]
        while pending:
            cell = pending.pop()
            if cell.state not in ("stale", "running"):
                self.set_state(cell, "stale")
                pending += cell.children
                if self.doubted is not None:
                    self.doubted.append(cell)

    def doubt_children(self, cell: Cell) -> None:
        for child in list(cell.children):
            self.doubt(child)

    def connect(self, cell: Cell, reads: Iterable[str], writes: Iterable[str]) -> None:
        named = cell.clues.reads.union(self.always_read) if cell.is_node and self.always_read else cell.clues.reads
        dropped = cell.writes
        self.graph.update(cell, named.union(reads), frozenset(writes))
        if self.made_files:
            self._doubt_last_writers(dropped - cell.writes)

    def _doubt_last_writers(self, keys: Iterable[str]) -> None:
        """These files are no longer written where they were, and may hold what was written there."""
        for key in self.made_files.keys() & keys:
            for writer in self.graph.writers.get(key, ())[-1:]:
                self.doubt(writer)

    def set_skipped(self, cell: Cell, skipped: bool) -> None:
        if cell.skipped != skipped:
            cell.skipped = skipped
            self.graph.rewire_readers(cell, cell.writes)

    def adopt(self, cell: Cell, result: Result | None, writes: Iterable[str] = ()) -> None:
        """Make this the cell's result. `writes` are further keys that it is to be taken to write."""
        versions = result.versions if result else {}
        self.namespace.dirty.update(cell.versions, versions, cell.leftovers or ())
        cell.result, cell.leftovers = result, None
        for key, version in versions.items():
            version.writer = cell
            if not is_variable(key):
                self._note_resource(key, version)
            elif not version.saved.frozen:
                self._note_variable(cell, version)
        if result:
            self.watch(result.trace.reads, cell)
        self.connect(cell, result.trace.reads if result else cell.reads, {*versions, *writes})
        self.doubt_children(cell)

    def watch(self, reads: dict[str, str], cell: Cell) -> None:
        for key, digest in reads.items():
            kind, colon, _ = key.partition(":")
            if colon and kind in self.world.checked and (kind != "package" or not digest):
                self._expect(key, digest)
            elif colon and kind in ("widget", "environ"):
                self.timed.add(cell)
        if cell.options.keep is not None:
            self.timed.add(cell)

    def _expect(self, key: str, digest: str) -> None:
        if self.watched.setdefault(key, digest) != digest:
            self.watched[key] = UNKNOWN

    def _note_resource(self, key: str, version: Version) -> None:
        if key.startswith("file:"):
            self.made_files.setdefault(key, set()).add(version.digest)
            self._expect(key, version.digest)
            return
        self.state_keys.add(key)
        if key in ALWAYS_READ and key not in self.always_read:
            self.always_read |= {key}
            for other in self.graph.nodes.values():
                if other.position > version.writer.position:
                    self.connect(other, other.reads, other.writes)

    def _note_variable(self, cell: Cell, version: Version) -> None:
        self.note_use([version])
        if version.widgets:
            self.on_widgets(version)
        if version.links:
            # A mutation below that did not reach this name before, does now.
            for relative in with_dependents(changes.owners(version.links)):
                for reader in self.graph.readers.get(f"shares:{relative.key}", ()):
                    if reader.position > cell.position:
                        self.doubt(reader)

    def remove(self, cell: Cell) -> None:
        if not cell.is_node:
            self.orphan(cell, cell.versions)
        self.doubt(cell)
        self.doubt_children(cell)
        self.namespace.dirty.update(cell.writes)
        cell.clues, cell.result = cell.clues._replace(reads=frozenset()), None
        writes = cell.writes
        self.graph.remove(cell)
        self._doubt_last_writers(writes)
        self.unsettled.discard(cell)
        self.timed.discard(cell)
        self.excused.discard(cell)
        self.changed.add(cell.name)
        cell.state = "removed"

    def orphan(self, cell: Cell, names: Iterable[str]) -> None:
        for name in names:
            if is_variable(name) and self.is_last_writer(cell, name) and name in self.namespace.known:
                self.orphans[name] = self.namespace.known[name]

    def is_last_writer(self, cell: Cell, key: str) -> bool:
        writers = self.graph.writers.get(key)
        return not writers or writers[-1].position <= cell.position

    def last_version(self, key: str) -> Version | None:
        for writer in reversed(self.graph.writers.get(key, ())):
            if writer.leftovers and key in writer.leftovers:
                return Version(key, LEFTOVER, (), writer.leftovers[key])
            if writer.result and (version := writer.result.versions.get(key)):
                return version
        return None

    def poll(self) -> None:
        """Doubt the cells whose files, listings and modules are no longer as they were."""
        readers, writers = self.graph.readers, self.graph.writers
        for key, was in list(self.watched.items()):
            if key not in readers and key not in writers:
                del self.watched[key]
            elif (now := self.world.digest(key)) != was:
                self.watched[key] = now
                for cell in (*readers.get(key, ()), *writers.get(key, ())[-1:]):
                    if key in cell.writes or self.graph.source(cell, key) is None:
                        self.doubt(cell)

    def reload_modules(self, imports: Collection[str] = (), also: Collection[str] = ()) -> None:
        if self.world.modules.loaded and (edited := self.world.forget_edited_modules(imports, also)):
            self.release_where(lambda version: not edited.isdisjoint(version.saved.modules))

    def undo_setups(self, visible: Visible, packages: Iterable[str]) -> Version | None:
        """Clear each set-up that is not as `visible` has it, where that can be done. Gives one to make again."""
        setups, is_local = self.world.setups, self.world.local_packages.__contains__
        for package in packages:
            key, applied = f"setup:{package}", setups.applied.get(package, "")
            wanted = visible(key)
            if (wanted.digest if wanted else "") == applied or not (is_local(package) or package in setups.clearers):
                continue
            if not all(writer.is_node for writer in self.graph.writers.get(key, ())):
                continue
            if not (wanted and wanted.writer.result.trace.reads.get(key) == applied):
                self.reload_modules(also=[package]) if is_local(package) else setups.clear(package)
            if wanted:
                return wanted
        return None

    @property
    def configured(self) -> set[str]:
        return {key.removeprefix("setup:") for key in self.state_keys if key.startswith("setup:")}

    def release_where(self, test: Callable[[Version], bool]) -> None:
        found = [each for cell in self.graph.order for each in cell.versions.values() if each.is_live and test(each)]
        self.site.outdate(changes.release(each for each in found if is_variable(each.key)))

    def note_use(self, versions: Iterable[Version | None]) -> None:
        self._bulky.update(version for version in versions if version and version.saved.size > BULKY)

    def free_memory(self) -> None:
        """Let go of large values that a plain notebook would no longer hold, and that the store has."""
        for version in list(self._bulky):
            writer = version.writer
            if not writer or writer.versions.get(version.key) is not version or version.memory:
                self._bulky.discard(version)
            elif version.is_live and version.saved.stream is not None and not version.saved.opaque:
                is_needed = any(not child.is_settled for child in writer.children) and self.doubted is not None
                is_held = any(each.is_live for each in version.dependents or ())
                if not (is_needed or is_held or self.last_version(version.key) is version):
                    version.release()
                    self._bulky.discard(version)

    def show_last_versions(self) -> list[Version]:
        """Put the namespace and global state as the last cell leaves them. Returns what is lost."""
        namespace = self.namespace
        redo = self.undo_setups(self.last_version, self.configured) if self.state_keys else None
        lost = [redo] if redo else []
        for name in [name for name in namespace.dirty if is_variable(name)]:
            version = self.last_version(name)
            try:
                if version and version.digest:
                    self.orphans.pop(name, None)
                    namespace.put(name, version.load(self.site.blobs, namespace.values))
                else:
                    namespace.put(name, MISSING if version else self.orphans.get(name, MISSING))
            except Lost as missing:
                lost.append(missing.version)
                namespace.put(name, MISSING)
                continue
            namespace.dirty.discard(name)
        namespace.dirty = set(filter(is_variable, namespace.dirty)) if lost else set()
        state: dict[str, Any] = {}
        for key in self.state_keys:
            if version := self.last_version(key):
                try:
                    state |= self.site.state_of({key: version})
                except Lost as missing:
                    lost.append(missing.version)
        with contextlib.suppress(ImportError):
            self.world.install(state)
        if self._bulky:
            self.free_memory()
        return lost


def relinked(versions: dict[str, Version], visible: Visible) -> dict[str, Version] | None:
    """These versions around the objects that are visible now, or None if they are already."""
    result: dict[str, Version] = {}
    differs = False
    for key, version in versions.items():
        links = version.links
        if links:
            found = (result.get(name) if is_sibling else visible(name) for name, is_sibling in version.saved.links)
            links = tuple(new or old for new, old in zip(found, version.links, strict=True))
        if links == version.links or version.lasting:
            result[key] = version
        else:
            result[key], differs = version.copy(links), True
    return result if differs else None

"""Which versions are live objects, and which of them the namespace and the process's state show."""

import contextlib
from collections.abc import Callable, Collection, Iterable, Mapping
from typing import Any

from nbgraph.fallbacks import fall_back
from nbgraph.notebook.cell import Cell, writer_of
from nbgraph.notebook.order import CellGraph
from nbgraph.notebook.statuses import Statuses
from nbgraph.reasons import Reason, Why
from nbgraph.resources.key import Key
from nbgraph.resources.setups import Setup
from nbgraph.resources.variables import Variable, variables_of
from nbgraph.syntax.names import LAST_VALUE
from nbgraph.tracing.workspace import Workspace
from nbgraph.traversal import reach
from nbgraph.values import changes
from nbgraph.values.digests import digest_of
from nbgraph.values.version import BULKY, MISSING, Lost, Version


class LiveValues:
    def __init__(self, graph: CellGraph, statuses: Statuses, workspace: Workspace) -> None:
        self._graph, self._statuses, self._workspace = graph, statuses, workspace
        self._namespace, self.world = workspace.namespace, workspace.world
        self.orphans: dict[str, Any] = {}
        """Values that a plain cell no longer defines. They stay in the namespace, and feed no node."""
        self._bulky: set[Version] = set()

    @property
    def is_outdated(self) -> bool:
        return bool(self._namespace.dirty)

    def outdate(self, keys: Iterable[Key]) -> None:
        """The namespace may not hold the last version of these."""
        self._namespace.dirty.update([key.name for key in keys if key.kind is Variable])

    def orphan(self, cell: Cell, keys: Iterable[Key]) -> None:
        for key in keys:
            if key.kind is Variable and self._graph.is_last_writer(cell, key) and key.name in self._namespace.known:
                self.orphans[key.name] = self._namespace.known[key.name]

    def reload_modules(self, imports: Collection[str] = (), also: Collection[str] = ()) -> None:
        if self.world.modules.loaded and (edited := self.world.forget_edited_modules(imports, also)):
            self.release_where(lambda version: not edited.isdisjoint(version.saved.modules))

    def undo_setups(self, visible: Callable[[Key], Version | None], among: Collection[str] | None) -> Version | None:
        """Make each set-up as `visible` has it, where that can be done. Gives one that has to be made again first."""
        setups = self.world[Setup]
        for key in self._graph.state_keys:
            if key.kind is Setup and (among is None or key.name in among):
                setups.put_assignments(key.name, digest := wanted.digest if (wanted := visible(key)) else "")
                if setups.differences(key.name, digest) and (first := self._undo(key, wanted)):
                    return first
        return None

    def _undo(self, key: Key, wanted: Version | None) -> Version | None:
        setups, package, writers = self.world[Setup], key.name, self._graph.writers.get(key, ())
        is_local = package in self.world.modules.ever_loaded
        if (is_local or Setup.can_clear(package)) and all(writer.is_node for writer in writers):
            writer = writer_of(wanted)
            if not (writer and writer.result) or setups.differences(package, writer.result.trace.reads.get(key, "")):
                self.reload_modules(also=[package]) if is_local else setups.clear(package)
            return wanted
        # A call cannot be undone, but one that another has overridden can be made again.
        digest = wanted.digest if wanted else ""
        change = setups.changes(digest).get(setups.differences(package, digest)[0])
        made = (each.versions.get(key) for each in writers if each.is_settled and each.is_quick_to_repeat)
        return next((each for each in made if each and change and each.digest == change.origin), None)

    def close_handles_below(self, cell: Cell) -> None:
        """In a clean run, nothing below has opened the files that this cell writes. An open one may be locked."""
        readers = (each for key in cell.writes if key.kind.is_on_disk for each in self._graph.readers.get(key, ()))
        below = (each for each in readers if each.is_node and each.position > cell.position)
        makers = {
            name for each in below for name, version in variables_of(each.versions).items() if version.saved.opaque
        }
        writers = (each for name in makers for each in self._graph.writers[Variable.key(name)])
        held = (version for each in writers if each.position > cell.position for version in each.versions.values())
        versions = [each for each in held if each.name in makers and each.handles and not each.lasting]
        for handle in (handle for version in versions for handle in (version.value, *version.handles)):
            try:
                getattr(handle, "close", bool)()
            except Exception as error:
                fall_back("closing a handle", error, is_ours=False)
        self._workspace.outdate(changes.release(versions))

    def drop_if_compiled(self, version: Version, user: Cell, inputs: Mapping[str, Version | None]) -> Reason | None:
        """A library may have frozen the globals of a function in it. Says so, if it cannot be made again."""
        names = reach([version.name], lambda name: each.saved.references.reads if (each := inputs.get(name)) else ())
        now = digest_of(sorted((name, each.digest) for name in names if (each := inputs.get(name))))
        first, was = version.first_use or (user, now)
        if isinstance(first, Cell) and first.is_settled and first.position < user.position:
            return None
        if was != now:
            if not (version.writer and version.writer.is_node) or version.lasting:
                return Reason(Why.OLD_CODE, version.name) if version.wraps else None
            version.is_remade = True
            self._workspace.outdate(changes.release([version]))
        version.first_use = user, now
        return None

    def release_where(self, test: Callable[[Version], bool]) -> None:
        variables = (each for cell in self._graph.order for each in variables_of(cell.versions).values())
        self._workspace.outdate(changes.release([each for each in variables if each.is_live and test(each)]))

    def note_use(self, versions: Iterable[Version | None]) -> None:
        self._bulky.update([version for version in versions if version and version.saved.size > BULKY])

    def free_memory(self) -> None:
        """Let go of large values that a plain notebook would no longer hold, and that the store has."""
        # The last first, since each may be all that holds the ones above it.
        for version in sorted(self._bulky, key=lambda each: -getattr(each.writer, "position", 0)):
            writer, key = writer_of(version), Variable.key(version.name)
            if not writer or writer.versions.get(key) is not version or (version.memory and not version.is_expendable):
                self._bulky.discard(version)
            elif version.is_live and version.can_be_restored and not version.saved.opaque:
                is_needed = self._statuses.is_running and any(not child.is_settled for child in writer.children)
                is_held = any(each.is_live for each in version.dependents or ())
                if not (is_needed or is_held or self._graph.last_version(key) is version):
                    version.release()
                    self._bulky.discard(version)

    def show_last_versions(self) -> list[Version]:
        """Put the namespace and global state as the last cell leaves them. Returns what is lost."""
        setup = self.undo_setups(self._graph.last_version, None) if self._graph.state_keys else None
        lost = [setup] if setup else []
        lost += self._show_variables()
        if self._graph.state_keys or self.world.known:
            lost += self._show_state()
        if self._bulky:
            self.free_memory()
        return lost

    def give_up_on_lost(self) -> None:
        self._namespace.dirty.clear()

    def _show_variables(self) -> list[Version]:
        namespace, lost = self._namespace, {}
        for name in namespace.dirty - {LAST_VALUE}:
            version = self._graph.last_version(Variable.key(name))
            try:
                if version and version.digest:
                    self.orphans.pop(name, None)
                    namespace.put(name, self._workspace.load(version))
                else:
                    namespace.put(name, MISSING if version else self.orphans.get(name, MISSING))
            except Lost as missing:
                lost[name] = missing.version
                namespace.put(name, MISSING)
        namespace.dirty = set(lost)
        return list(lost.values())

    def _show_state(self) -> list[Version]:
        state: dict[Key, Any] = {}
        lost = []
        for key in self._graph.state_keys:
            if version := self._graph.last_version(key):
                try:
                    state |= self._workspace.state_of({key: version})
                except Lost as missing:
                    lost.append(missing.version)
        with contextlib.suppress(ImportError):
            self.world.install(state)
        return lost

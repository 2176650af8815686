"""Which versions are live objects, and which of them the namespace and the process's state show."""

import contextlib
from collections.abc import Callable, Collection, Iterable
from typing import Any

from nbgraph.notebook.cell import Cell, writer_of
from nbgraph.notebook.order import CellGraph
from nbgraph.notebook.statuses import Statuses
from nbgraph.resources.key import Key
from nbgraph.resources.setups import Setup
from nbgraph.resources.variables import Variable, variables_of
from nbgraph.tracing.workspace import Workspace
from nbgraph.values import changes
from nbgraph.values.version import MISSING, Lost, Version

BULKY = 2**20


class LiveValues:
    def __init__(self, graph: CellGraph, statuses: Statuses, workspace: Workspace) -> None:
        self._graph, self._statuses, self._workspace = graph, statuses, workspace
        self._namespace, self._world = workspace.namespace, workspace.world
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
        if self._world.modules.loaded and (edited := self._world.forget_edited_modules(imports, also)):
            self.release_where(lambda version: not edited.isdisjoint(version.saved.modules))

    def undo_setups(self, visible: Callable[[Key], Version | None], among: Collection[str] | None) -> Version | None:
        """Make each set-up as `visible` has it, where that can be done. Gives one that has to be made again first."""
        setups = self._world[Setup]
        for key in self._graph.state_keys:
            if key.kind is Setup and (among is None or key.name in among):
                setups.put_assignments(key.name, digest := wanted.digest if (wanted := visible(key)) else "")
                if setups.differences(key.name, digest) and (first := self._undo(key, wanted)):
                    return first
        return None

    def _undo(self, key: Key, wanted: Version | None) -> Version | None:
        setups, package, writers = self._world[Setup], key.name, self._graph.writers.get(key, ())
        is_local = package in self._world.modules.ever_loaded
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

    def release_where(self, test: Callable[[Version], bool]) -> None:
        variables = (each for cell in self._graph.order for each in variables_of(cell.versions).values())
        self._workspace.outdate(changes.release([each for each in variables if each.is_live and test(each)]))

    def note_use(self, versions: Iterable[Version | None]) -> None:
        self._bulky.update([version for version in versions if version and version.saved.size > BULKY])

    def free_memory(self) -> None:
        """Let go of large values that a plain notebook would no longer hold, and that the store has."""
        for version in list(self._bulky):
            writer, key = writer_of(version), Variable.key(version.name)
            if not writer or writer.versions.get(key) is not version or version.memory:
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
        if self._graph.state_keys or self._world.known:
            lost += self._show_state()
        if self._bulky:
            self.free_memory()
        return lost

    def give_up_on_lost(self) -> None:
        self._namespace.dirty.clear()

    def _show_variables(self) -> list[Version]:
        namespace, lost = self._namespace, {}
        for name in list(namespace.dirty):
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
            self._world.install(state)
        return lost

"""One notebook in one kernel."""

import os
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any

from nbgraph.errors import AmbiguousName, UnknownNode, suggestion
from nbgraph.executors.job import Result
from nbgraph.executors.namespace import Namespace
from nbgraph.executors.site import Site
from nbgraph.graph.options import Options
from nbgraph.resources import files, secrets
from nbgraph.resources.observation import diverted
from nbgraph.resources.world import World
from nbgraph.runtime.cell import STUCK, Cell
from nbgraph.runtime.drags import Drags
from nbgraph.runtime.freshness import changes_in, describe
from nbgraph.runtime.ledger import Ledger, relinked
from nbgraph.runtime.picture import Span
from nbgraph.runtime.plain import PlainCells
from nbgraph.runtime.results import Results, holds
from nbgraph.runtime.screen import Screen
from nbgraph.runtime.settings import NBGraph
from nbgraph.runtime.view import View
from nbgraph.runtime.workers import Workers
from nbgraph.store import erasure, home
from nbgraph.store.cache import Cache
from nbgraph.store.database import FAULTS
from nbgraph.store.journal import Journal, JournalUnavailable
from nbgraph.values.changes import make_ready
from nbgraph.values.digests import token
from nbgraph.values.version import Version

Listener = Callable[[Collection[str], bool], None]
ACTIVE: list["Session"] = []
"""The open sessions, innermost last."""


class Session:
    def __init__(
        self, shell: Any, namespace: Namespace, settings: NBGraph, screen: Screen, path: Path | None = None
    ) -> None:
        self.shell, self.settings, self.screen = shell, settings, screen
        self.path = path
        self.folder = os.getcwd()
        self.world = World.acquire()
        self.cache = Cache(home.cache_folder(), lambda text: self.screen.warn(text))
        self.journal = Journal(home.journal_folder(), self.folder)
        self.results = Results(self.cache, self.folder)
        self.site = Site(namespace, self.world, self.cache.blobs.get, lambda needed: shell)
        self.ledger = Ledger(self.site)
        self.graph = self.ledger.graph
        self.plain = PlainCells(self.ledger)
        self.drags = Drags(self.ledger)
        self.workers = Workers(settings, self.site, self.cache.blobs, self.folder)
        self.queued: set[str] = set()
        """The ids of cells that the user has already asked to run."""
        self.timeline: list[Span] = []
        self.refused_cycle: list[str] = []
        self.token = token()
        """Tells this kernel's entries in the journal from those of others."""
        self.unkept_outputs: dict[int | None, dict[str, Version]] = {}
        """By entry, the outputs of effects that the journal cannot hold whole."""
        self.has_lasting_ids = True
        """Whether a cell has the same id in the next kernel."""
        self._erased: set[str] = set()
        self.is_running = False
        self.listeners: list[Listener] = []
        ACTIVE.append(self)
        self._memory, files.contents.memory = files.contents.memory, self.cache

    def close(self) -> None:
        ACTIVE.remove(self)
        self.workers.close()
        self.drags.close()
        files.contents.memory = self._memory
        self.cache.close()
        self.journal.close()
        World.release()

    @property
    def notebook_name(self) -> str:
        """Only a hint: it is stale after a rename, and some front ends give none."""
        return self.path.stem if self.path else ""

    def save(self, cell: Cell, key: str, result: Result, options: Options) -> None:
        cell.unstored = self.results.save(cell, key, result, options) or cell.unstored
        self.erase_secrets()

    def erase_secrets(self) -> None:
        """Take those that have just been recognised out of what was stored before."""
        if len(self._erased) == len(secrets.in_hand):
            return
        found = [each for each in list(secrets.in_hand.values()) if each.text not in self._erased]
        self._erased.update(each.text for each in found)
        try:
            with diverted():
                for key, secret in erasure.erase_from_cache(self.cache, found, self.folder, self.results.own).items():
                    if cell := self.results.own.pop(key, None):
                        cell.unstored = holds(secret)
                if self.journal.path.exists():
                    erasure.erase_from_journal(self.journal, found, self.folder)
        except (*FAULTS, JournalUnavailable) as fault:
            if self.cache.folder.exists():
                self.screen.warn(f"earlier results could not be searched for {found[0].origin}: {fault}")

    def node(self, name: str) -> Cell:
        if (cell := self.graph.node(name)) is None:
            hint = suggestion(name, self.graph.nodes) or " A node exists once its cell has run."
            raise UnknownNode(f"There is no node `{name}`.{hint}")
        return cell

    def notify(self, at_rest: bool) -> None:
        names, self.ledger.changed = self.ledger.changed, set()
        if names or at_rest:
            for listener in list(self.listeners):
                try:
                    listener(names, at_rest)
                except Exception as error:
                    self.screen.warn(f"a view could not be updated: {error!r}")  # That must not fail a cell.

    def look_outside(self) -> None:
        """Notice all that has changed without a cell running."""
        ledger = self.ledger
        self.cache.check(self.settings.cache_limit)
        self.check_mappings()
        self.plain.settle()
        ledger.reload_modules()
        if ledger.watched:
            ledger.poll()
        for cell in list(ledger.timed):
            if cell.is_settled and self._has_changes(cell):
                ledger.doubt(cell)

    def check_mappings(self) -> None:
        if damaged := self.cache.blobs.damaged_while_mapped():
            self.ledger.release_where(lambda version: not damaged.isdisjoint(version.saved.blobs))

    def look_into(self, view: View) -> None:
        """Notice small inputs that something other than a cell has changed."""
        inputs = filter(None, map(view.version, view.cell.clues.reads))
        if watched := [each for each in inputs if each.fingerprint and each.is_quick and not each.saved.frozen]:
            self.site.on_surprise(make_ready(watched, self.site.blobs, self.site.survey()))

    def _has_changes(self, cell: Cell) -> bool:
        try:
            return bool(changes_in(View(self.ledger, cell)))
        except AmbiguousName:
            return True

    def obstacle(self, cell: Cell) -> str:
        """Why this node cannot even be looked at, if it cannot."""
        for name in self.graph.missing(cell) if cell.options.deps or cell.options.after else ():
            return f"waits for `{name}`, which is not defined yet.{suggestion(name, self.graph.nodes)}".rstrip(".")
        return cell.problem

    def skip_reason(self, cell: Cell) -> str:
        """Why the skipped cells above take this one with them, if they do."""
        if not any(parent.skipped for parent in cell.parents):
            return ""
        options, graph = cell.options, self.graph
        deps = graph.deps(cell)
        needed = [] if options.merge and not all(dep.skipped for dep in deps) else deps
        for dep in (*needed, *filter(None, map(graph.node, options.after))):
            if dep.skipped:
                return f"`{dep.name}` was skipped"
        for name in sorted(cell.clues.reads):
            if "@" not in name and (consulted := graph.consulted(cell, name)) and consulted[-1].skipped:
                return f"`{consulted[0].name}` was skipped, and nothing else gives `{name}`"
        return ""

    def confirm(self, cell: Cell, view: View) -> None:
        """Nothing that the cell's result depends on has changed."""
        result = cell.result
        assert result
        if cell.skipped:
            return self.ledger.set_state(cell, "skipped", result.trace.note)
        versions = relinked(result.versions, view.version)
        if versions or len(cell.writes) != len(result.versions):
            self.ledger.adopt(cell, result._replace(versions=versions or result.versions))
        return self.ledger.set_state(cell, "fresh")

    def judge_plain(self, cell: Cell) -> None:
        view = View(self.ledger, cell)
        if changes := changes_in(view):
            reason = f"is out of date, since {describe(changes[0], view)}. Run that cell again, or make it a node"
            self.ledger.set_state(cell, "blocked", reason)
        else:
            self.confirm(cell, view)

    def hold_behind(self, cell: Cell, parent: Cell, is_needed: bool = False) -> None:
        """The cell cannot be brought up to date before this parent is."""
        cause = parent.cause or parent
        if cause.state in STUCK or is_needed:
            verb = {"failed": "failed", "waiting": "waits for approval", "unknown": "has an unknown outcome"}
            self.ledger.set_state(cell, "blocked", f"{cause.label} {verb.get(cause.state, cause.reason)}", cause)
        else:
            self.ledger.set_state(cell, "stale", f"{cause.label} is stale", cause)

    def assess(self) -> None:
        """Clear the doubt over each cell that needs no run, and give the others their reason."""
        if self.is_running:
            return
        pending = sorted(self.ledger.unsettled, key=lambda cell: -cell.position)
        met: set[Cell] = set()
        while pending:
            cell = pending[-1]
            if cell not in met:
                met.add(cell)
                pending += [parent for parent in cell.parents if parent not in met and not parent.is_settled]
            elif pending.pop().state in ("stale", "blocked"):
                self._assess(cell)

    def _assess(self, cell: Cell) -> None:
        ledger, view = self.ledger, View(self.ledger, cell)
        behind = [parent for parent in cell.parents if not parent.is_settled]
        try:
            if obstacle := self.obstacle(cell):
                ledger.set_state(cell, "stale" if obstacle is cell.problem else "blocked", obstacle)
            elif behind and (cell.made_by == cell.identity or any(each.state in STUCK for each in behind)):
                self.hold_behind(cell, next((each for each in behind if each.state in STUCK), behind[0]))
            elif not cell.is_node:
                self.judge_plain(cell)
            elif cell.state == "blocked" and cell.cause is None:
                return
            elif changes := changes_in(view):
                if cell.cause or not cell.reason.startswith(("held", "interrupted")):
                    ledger.set_state(cell, "stale", describe(changes[0], view))
            elif not self.skip_reason(cell):
                self.confirm(cell, view)
        except AmbiguousName as error:
            ledger.set_state(cell, "stale", str(error).partition("\n")[0])

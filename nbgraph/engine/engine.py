"""What outlasts a run: the notebook, the store, the workers, and who is watching."""

import os
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any, Literal, NamedTuple

from nbgraph.engine.history import History
from nbgraph.engine.results import Results
from nbgraph.engine.screen import Screen
from nbgraph.engine.settings import NBGraph
from nbgraph.fallbacks import fall_back
from nbgraph.notebook.cell import Cell
from nbgraph.notebook.notebook import Notebook
from nbgraph.reasons import Reason, Why
from nbgraph.resources.files import File
from nbgraph.resources.secrets import secrets
from nbgraph.store import erasure, home
from nbgraph.store.cache import Cache
from nbgraph.store.database import FAULTS
from nbgraph.store.journal import Journal, JournalUnavailable
from nbgraph.store.shelf import ResultKey, Shelf
from nbgraph.syntax.options import Options
from nbgraph.tracing.context import diverted
from nbgraph.tracing.namespace import Namespace
from nbgraph.tracing.trace import Result
from nbgraph.tracing.tracer import tracer
from nbgraph.tracing.workspace import Workspace
from nbgraph.values.digests import token
from nbgraph.values.version import Version
from nbgraph.workers.interrupts import interrupts
from nbgraph.workers.pool import Workers

Listener = Callable[[Collection[str], bool], None]
Ending = Literal["computed", "cached", "failed", "cancelled"]


class Timing(NamedTuple):
    """One attempt or restore in the last run."""

    name: str
    node: str
    start: float
    end: float
    outcome: Ending
    place: str
    saved: float


class Engine:
    def __init__(
        self, shell: Any, namespace: Namespace, settings: NBGraph, screen: Screen, path: Path | None, is_terminal: bool
    ) -> None:
        self.shell, self.settings, self.screen, self.path = shell, settings, screen, path
        self.folder = os.getcwd()
        self.world = tracer.acquire()
        self.cache = cache = Cache(home.cache_folder(), screen.warn)
        self.journal = Journal(home.journal_folder(), self.folder)
        self.workspace = Workspace(namespace, self.world, cache.blobs.get, lambda needed: shell)
        self.notebook = Notebook(self.workspace, cache.blobs.damaged_while_mapped, is_terminal)
        self.shelf = shelf = Shelf(cache, self.folder, self.world)
        self.results, self.history = Results(shelf, self.notebook), History(shelf, self.notebook, path)
        on_surprise = self.notebook.statuses.doubt_readers
        self.workers = Workers(self.workspace, on_surprise, shelf, lambda: settings.dask)
        self.listeners: list[Listener] = []
        self.queued: set[str] = set()
        """The ids of cells that the user has already asked to run."""
        self.timeline: list[Timing] = []
        self.batch: object = None
        """The same for all the runs that one action brings about, as Run All does. None for a run that stands alone."""
        self._timed_batch: object = None
        self.excused: set[Cell] = set()
        """Nodes that have failed and counted as skipped. Like any failure, they are tried again."""
        self.token = token()
        """Tells this kernel's entries in the journal from those of others."""
        self.effects: dict[Cell, list[Any]] = {}
        """Each node's `Effect`s, as they were last looked up."""
        self.approvals: dict[Cell, Any] = {}
        """Each node's last `Request`."""
        self.unkept_outputs: dict[int | None, dict[str, Version]] = {}
        """By entry, the outputs of effects that the journal cannot hold whole."""
        self._erased: set[str] = set()
        self._outer_memory, self.world[File].memory = self.world[File].memory, cache

    def close(self) -> None:
        self.workers.close()
        self.notebook.widget_edits.close()
        self.world[File].memory = self._outer_memory
        self.cache.close()
        self.journal.close()
        tracer.release()

    @property
    def is_running(self) -> bool:
        return self.notebook.statuses.is_running

    @property
    def notebook_name(self) -> str:
        """Only a hint: it is stale after a rename, and some front ends give none."""
        return self.path.stem if self.path else ""

    def look_outside(self) -> None:
        self.cache.check(self.settings.cache_limit)
        self.shelf.share_at(self.settings.shared, interrupts.check)
        self.notebook.look_outside()

    def pass_on_warnings(self) -> None:
        while self.shelf.shared and self.shelf.shared.warnings:
            self.screen.warn(self.shelf.shared.warnings.pop(0))

    def note_timings(self, timings: list[Timing]) -> None:
        if timings and self.batch is not None and self.batch == self._timed_batch:
            self.timeline += timings
        elif timings:
            self.timeline, self._timed_batch = timings, self.batch

    def carry_journal(self, cell: Cell) -> None:
        """The journal follows a node that is run under a new name."""
        if former := self.notebook.editing.former_names(cell):
            self.journal.rename(former, cell.name, self.notebook_name)

    def save(self, cell: Cell, key: ResultKey, result: Result, options: Options) -> None:
        if unstored := self.results.save(cell, key, result, options):
            cell.record(unstored=unstored)
        self.erase_secrets()

    def erase_secrets(self) -> None:
        """Take those that have just been recognised out of what was stored before."""
        if len(self._erased) == len(secrets.in_hand):
            return
        found = [each for each in list(secrets.in_hand.values()) if each.text not in self._erased]
        self._erased.update(each.text for each in found)
        try:
            with diverted(), self.cache.lock:
                self.history.flush()
                for key, secret in erasure.erase_from_cache(self.cache, found, self.folder, self.results.own).items():
                    if cell := self.results.own.pop(key, None):
                        cell.record(unstored=Reason(Why.SECRET, secret.origin))
                if self.journal.path.exists():
                    erasure.erase_from_journal(self.journal, found, self.folder)
        except (*FAULTS, JournalUnavailable) as fault:
            if self.cache.folder.exists():
                self.screen.warn(f"earlier results could not be searched for {found[0].origin}: {fault}")

    def notify(self, at_rest: bool) -> None:
        statuses = self.notebook.statuses
        names, statuses.changed = statuses.changed, set()
        for listener in list(self.listeners) if names or at_rest else ():
            try:
                listener(names, at_rest)
            except Exception as error:
                self.screen.warn(f"a view could not be updated: {error!r}")  # That must not fail a cell.
                fall_back("updating a view", error)

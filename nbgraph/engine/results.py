"""Finding a node's result in the cache, and putting one there."""

import importlib
import os
import pickle
import sys
import time
from collections.abc import Mapping
from typing import Any, Literal

from nbgraph.fallbacks import fall_back
from nbgraph.notebook.cell import Cell
from nbgraph.notebook.freshness import OF_A_READ, changes_since
from nbgraph.notebook.notebook import Notebook
from nbgraph.notebook.scope import CellScope
from nbgraph.reasons import Reason, Why
from nbgraph.resources.key import Key, Versioned
from nbgraph.resources.secrets import secrets
from nbgraph.resources.widgets import WidgetTraits
from nbgraph.store import erasure
from nbgraph.store.cache import Cache
from nbgraph.syntax import strings
from nbgraph.syntax.options import Options
from nbgraph.tracing import credentials
from nbgraph.tracing.trace import EPOCH, Output, Result, Trace, versions_of, writes_of
from nbgraph.values.digests import digest_bytes, digest_of, salted
from nbgraph.values.saved import INLINE
from nbgraph.values.version import Lost, Version
from nbgraph.workers.interrupts import abortable
from nbgraph.workers.packing import unstored_text

PYTHON = f"{sys.implementation.name} {sys.version.split()[0]}"
Loading = Literal["all", "last", "none"]
"""Which values a hit loads at once: all, those that the namespace will show, or none."""


class Miss:
    def __init__(self) -> None:
        self.waits_for: list[Cell] = []
        """Cells to bring up to date first, since a trace may match once they are."""
        self.changes: list[Reason] = []
        """Since the latest trace that was tried."""
        self.refusal: Reason | None = None
        """Why one was not even tried, or could not be restored."""

    @property
    def reasons(self) -> list[Reason]:
        return self.changes or [*filter(None, [self.refusal])]


class Results:
    def __init__(self, cache: Cache, notebook: Notebook, folder: str) -> None:
        self.cache, self._folder = cache, folder
        self._graph, self._live, self._workspace = notebook.graph, notebook.live, notebook.workspace
        self._prefix = f"{EPOCH} {PYTHON} {folder}"
        self.own: dict[str, Cell] = {}
        """The keys under which this kernel has stored or restored a result, and for which cell."""
        self._since = time.time()

    def key(self, identity: str, inputs: Mapping[str, Version | None], scope: CellScope) -> str:
        """From what is known before running. Traces under one key differ in what they came to read."""
        is_kept = scope.cell.options.keep is not None
        digests = [
            (
                name,
                scope.digest(WidgetTraits.key(name)) if saved.has_widgets else "",
                saved.origin if is_kept and saved.outside else saved.digest,
            )
            for name, version in inputs.items()
            if version and (saved := version.saved).digest
        ]
        return digest_of(self._prefix, self.cache.salt, identity, sorted(digests))

    def find(self, key: str, scope: CellScope, options: Options, loading: Loading) -> Result | Miss:
        miss = Miss()
        if options.always or options.no_store:
            return miss
        for trace in self.cache.find(key):
            if refusal := self._refusal(trace, options, loading):
                miss.refusal = miss.refusal or refusal
            elif self._match(trace, scope, miss) and (result := self._restore(trace, scope, loading, miss)):
                self.cache.note_use(key)
                self.own[key] = scope.cell
                return result
            elif miss.waits_for:
                break
        return miss

    def _refusal(self, trace: Trace, options: Options, loading: Loading) -> Reason | None:
        if trace.volatile and options.keep is None:
            return Reason(Why.VOLATILE, trace.volatile)
        if trace.once and loading != "none" and (trace.once.why is not Why.ONLY_IMPORTS or trace.made < self._since):
            return Reason(Why.ONCE_A_KERNEL, trace.once)
        return None

    def _match(self, trace: Trace, scope: CellScope, miss: Miss) -> bool:
        """Whether all that a stored trace read is the same now."""
        digests = {key: scope.digest(key) for key in trace.reads}
        self._remove_salt(trace, digests)
        changes = changes_since(trace, scope, digests)
        if not (waits_for := scope.unsettled(trace.reads)):
            miss.changes = miss.changes or changes
            return not changes
        if all(each.why in OF_A_READ and scope.source(each.subject) in waits_for for each in changes):
            miss.waits_for = waits_for
        return False

    def _remove_salt(self, trace: Trace, digests: dict[Key, str]) -> None:
        """Give it the plain digest of each read that still matches."""
        salt, reads = self.cache.salt, trace.reads
        for key, now in digests.items():
            if salted(now, salt) == reads[key]:
                reads[key] = now

    def _restore(self, trace: Trace, scope: CellScope, loading: Loading, miss: Miss) -> Result | None:
        """Loads now what the namespace will need, so that a failure is a miss, before anything is shown."""
        versions = versions_of(trace, scope.variable)
        try:
            shown = self.cache.blobs.get(trace.shown) if isinstance(trace.shown, str) else trace.shown
            if loading != "none":
                self._repeat_imports(trace, scope, versions)
                self._load_needed(versions, scope.cell, loading)
            return Result(trace, versions, pickle.loads(shown) if shown else [])
        except Lost as lost:
            miss.refusal = Reason(Why.UNRESTORABLE, lost.version.name)
        except Exception as error:
            fall_back(f"restoring `{scope.cell.name}`", error, is_ours=not isinstance(error, OSError | ImportError))
            miss.refusal = Reason(Why.DAMAGED)
        return None

    def _repeat_imports(self, trace: Trace, scope: CellScope, versions: dict[Key, Version]) -> None:
        state_keys = self._graph.state_keys
        if trace.imports or (state_keys and any(key.kind.finds_modules for key in state_keys)):
            # As the node left it, since it may have added to the search path before it imported.
            own = {key: each for key, each in versions.items() if key.kind.finds_modules}
            self._workspace.install(scope.state() | own)
            if any(map(scope.world.is_local, trace.imports)):
                self._live.reload_modules(trace.imports)
            _import_again(trace.imports)

    def _load_needed(self, versions: dict[Key, Version], cell: Cell, loading: Loading) -> None:
        for key, version in versions.items():
            is_shown = key.kind.is_variable and (loading == "all" or self._graph.is_last_writer(cell, key))
            if version.digest and (is_shown or issubclass(key.kind, Versioned)):
                try:
                    abortable(self._workspace.load, version)
                except Lost as lost:
                    # An input that is lost is made again by its own writer, when the time comes.
                    if lost.version.writer is None:
                        raise

    def save(self, cell: Cell, key: str, result: Result, options: Options) -> Reason | None:
        """Why it is not stored, if it should be. A version that is not has a copy of its own, or is recomputed."""
        if options.no_store:
            return None
        trace, blobs = for_disk(result)
        if reason := self._secret_in(cell, result, blobs) or self.cache.put(key, trace, blobs):
            return reason
        self.own[key] = cell
        for version in result.versions.values():
            if version.memory and version.saved.stream is not None:
                version.memory, version.borrowed = None, False
        return None

    def _secret_in(self, cell: Cell, result: Result, blobs: dict[str, Any]) -> Reason | None:
        if result.trace.secret:
            return Reason(Why.SECRET_FILE, result.trace.secret)
        recognise_in_output(result.outputs)
        if self.cache.remembers_secrets:
            values = (each.value for each in result.versions.values())
            for text in (*strings.quoted(cell.source.text), *(each for each in values if type(each) is str)):
                if len(text) >= 8 and self.cache.is_secret(text):
                    secrets.add(text, "a secret that an earlier run recognised")
        if not secrets.known:
            return None
        assigned = map(os.fsencode, filter(None, unstored_text(result.versions).values()))
        found = secrets.find([*erasure.text_of(result.trace), *assigned, *blobs.values()], self._folder)
        return Reason(Why.SECRET, found.origin) if found else None


def with_old_tokens(result: Result, cell: Cell) -> Result:
    """An opaque value that is made again from the same inputs stands for the one that was lost."""
    for key, version in result.versions.items():
        if version.saved.opaque and (old := cell.versions.get(key)) and old.saved.opaque:
            version.saved, version.digest = version.saved._replace(digest=old.digest), old.digest
    return result._replace(trace=result.trace._replace(writes=writes_of(result.versions)))


def recognise_in_output(outputs: list[Output]) -> None:
    for output in outputs:
        text = output.get("text") or output.get("data", {}).get("text/plain", "")
        credentials.in_text(text[:INLINE] if isinstance(text, str) else "")


def for_disk(result: Result) -> tuple[Trace, dict[str, Any]]:
    """The trace, and the blobs that it needs."""
    trace = result.trace
    blobs: dict[str, Any] = {}
    for version in result.versions.values():
        if memory := version.memory:
            blobs.update({name: memory[name] for name in version.saved.blobs if name in memory})
    if len(trace.shown) >= INLINE and isinstance(trace.shown, bytes):
        blobs[name := digest_bytes(trace.shown)] = trace.shown
        trace = trace._replace(shown=name)
    return trace, blobs


def _import_again(names: tuple[str, ...]) -> None:
    """An import may do more than bind a name. Some of these are attributes, or were never reached."""
    for name in names:
        package, _, attribute = name.rpartition(".")
        if name and name not in sys.modules and not (package and hasattr(sys.modules.get(package), attribute)):
            try:
                importlib.import_module(name)
            except ImportError:
                continue
            except Exception as error:
                raise ImportError(f"{name} no longer loads") from error

"""Finding a node's result in the cache, and putting one there."""

import importlib
import pickle
import sys
import time
from collections.abc import Mapping
from typing import Any, Literal

from nbgraph.executors.job import Result
from nbgraph.executors.remote import versions_of
from nbgraph.graph.options import Options
from nbgraph.graph.vertex import is_variable
from nbgraph.resources import secrets
from nbgraph.runtime.cell import Cell
from nbgraph.runtime.freshness import Change, changes_since
from nbgraph.runtime.view import View
from nbgraph.store.cache import Cache
from nbgraph.store.trace import Trace
from nbgraph.values.digests import digest_bytes, digest_of
from nbgraph.values.saved import INLINE, Saved
from nbgraph.values.version import Lost, Version

PYTHON = f"{sys.implementation.name} {sys.version.split()[0]}"
Loading = Literal["all", "last", "none"]
"""Which values a hit loads at once: all, those that the namespace will show, or none."""


class Miss:
    def __init__(self) -> None:
        self.waits_for: list[Cell] = []
        """Cells to bring up to date first, since a trace may match once they are."""
        self.changes: list[Change] = []
        self.note = ""


class Results:
    def __init__(self, cache: Cache, folder: str) -> None:
        self.cache = cache
        self._prefix = f"{PYTHON} {folder}"
        self._since = time.time()

    def key(self, identity: str, inputs: Mapping[str, Version | None], view: View) -> str:
        """From what is known before running. Traces under one key differ in what they came to read."""
        is_kept = view.cell.options.keep is not None
        digests = [
            (
                name,
                view.digest(f"widget:{name}") if saved.has_widgets else "",
                saved.origin if is_kept and saved.outside else saved.digest,
            )
            for name, version in inputs.items()
            if version and (saved := version.saved).digest
        ]
        return digest_of(self._prefix, identity, sorted(digests))

    def find(self, key: str, view: View, options: Options, loading: Loading) -> Result | Miss:
        miss = Miss()
        if options.always or options.no_store:
            return miss
        for trace in self.cache.find(key):
            if trace.volatile and options.keep is None:
                miss.note = miss.note or f"it {trace.volatile}"
            elif trace.once and loading != "none" and (trace.once != "only imports" or trace.made < self._since):
                miss.note = miss.note or f"it {trace.once}, so it runs once in each kernel"
            elif waits_for := view.unsettled(trace.reads):
                unsure = {key for key in trace.reads if view.source(key) in waits_for}
                if all(change.key in unsure for change in changes_since(trace, view)):
                    miss.waits_for = waits_for
                    return miss
            elif changes := changes_since(trace, view):
                miss.changes = miss.changes or changes
            else:
                try:
                    result = self._restore(trace, view, loading)
                except Lost as lost:
                    miss.note = f"`{lost.version.key}` cannot be restored"
                except Exception:
                    miss.note = "its stored result is damaged"
                else:
                    self.cache.note_use(key)
                    return result
        return miss

    def _restore(self, trace: Trace, view: View, loading: Loading) -> Result:
        """Loads now what the namespace will need, so that a failure is a miss, before anything is shown."""
        ledger, site = view.ledger, view.ledger.site
        versions = versions_of(trace, view.version)
        shown = self.cache.blobs.get(trace.shown) if isinstance(trace.shown, str) else trace.shown
        if loading != "none" and (trace.imports or "path:" in ledger.state_keys):
            # As the node left it, since it may have added to the search path before it imported.
            own = {key: each for key, each in versions.items() if key in ("path:", "cwd:")}
            ledger.world.install(site.state_of(view.state() | own))
            if any(map(ledger.world.is_local, trace.imports)):
                ledger.reload_modules(trace.imports)
            _import_again(trace.imports)
        for key, version in versions.items():
            if version.digest and not key.startswith(("file:", "setup:")):
                if loading == "all" or (
                    loading == "last" and (not is_variable(key) or ledger.is_last_writer(view.cell, key))
                ):
                    self._load(version, view)
        return Result(trace, versions, pickle.loads(shown) if shown else [])

    @staticmethod
    def _load(version: Version, view: View) -> None:
        site = view.ledger.site
        try:
            version.load(site.blobs, site.namespace.values)
        except Lost as lost:
            # An input that is lost is made again by its own writer, when the time comes.
            if lost.version.writer is None:
                raise

    def save(self, key: str, result: Result, options: Options) -> None:
        """Afterwards each version is in the store, or else has a copy of its own, or is recomputed."""
        trace, blobs = for_disk(result)
        is_stored = not options.no_store and trace is not None and self.cache.put(key, trace, blobs)
        for name, version in result.versions.items():
            if version.memory and is_stored and trace and trace.writes[name].stream is not None:
                version.memory, version.borrowed = None, False


def for_disk(result: Result) -> tuple[Trace | None, dict[str, Any]]:
    """The trace without any secret, and the blobs that it needs. None if its output or a path holds one."""
    trace = result.trace
    blobs: dict[str, Any] = {}
    withheld: dict[str, Saved] = {}
    for key, version in result.versions.items():
        saved, memory = version.saved, version.memory or {}
        if secrets.known() and secrets.are_in([*memory.values(), *_inline(saved)]):
            withheld[key] = saved.without_contents()
        elif memory:
            blobs.update({name: memory[name] for name in saved.blobs if name in memory})
    if withheld:
        trace = trace._replace(writes=trace.writes | withheld)
    if secrets.known() and secrets.are_in(
        [trace.shown, trace.inner, " ".join([*trace.reads, *trace.writes, trace.harm]).encode("utf-8", "replace")]
    ):
        return None, {}
    if len(trace.shown) >= INLINE and isinstance(trace.shown, bytes):
        blobs[name := digest_bytes(trace.shown)] = trace.shown
        trace = trace._replace(shown=name)
    return trace, blobs


def _inline(saved: Saved) -> list[bytes]:
    return [saved.stream] if isinstance(saved.stream, bytes) else []


def _import_again(names: tuple[str, ...]) -> None:
    """An import may do more than bind a name. Some of these are attributes, or were never reached."""
    for name in names:
        package, _, attribute = name.rpartition(".")
        if name and name not in sys.modules and not (package and hasattr(sys.modules.get(package), attribute)):
            try:
                importlib.import_module(name)
            except ImportError:
                continue

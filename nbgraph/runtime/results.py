"""Finding a node's result in the cache, and putting one there."""

import importlib
import os
import pickle
import sys
import time
from collections.abc import Mapping
from typing import Any, Literal

from nbgraph.executors.interrupts import abortable
from nbgraph.executors.job import Result
from nbgraph.executors.remote import versions_of
from nbgraph.graph.options import Options
from nbgraph.graph.vertex import is_variable
from nbgraph.resources import credentials, secrets
from nbgraph.resources.secrets import Secret
from nbgraph.runtime.cell import Cell
from nbgraph.runtime.freshness import Change, changes_since
from nbgraph.runtime.view import View
from nbgraph.store import erasure
from nbgraph.store.cache import Cache
from nbgraph.store.trace import EPOCH, Output, Trace, is_salted
from nbgraph.syntax import strings
from nbgraph.values.digests import digest_bytes, digest_of, salted
from nbgraph.values.saved import INLINE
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
        self._folder = folder
        self._prefix = f"{EPOCH} {PYTHON} {folder}"
        self.own: dict[str, Cell] = {}
        """The keys under which this kernel has stored or restored a result, and for which cell."""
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
        return digest_of(self._prefix, self.cache.salt, identity, sorted(digests))

    def find(self, key: str, view: View, options: Options, loading: Loading) -> Result | Miss:
        miss = Miss()
        if options.always or options.no_store:
            return miss
        for trace in self.cache.find(key):
            if trace.volatile and options.keep is None:
                miss.note = miss.note or f"it {trace.volatile}"
            elif trace.once and loading != "none" and (trace.once != "only imports" or trace.made < self._since):
                miss.note = miss.note or f"it {trace.once}, so it runs once in each kernel"
            else:
                digests = {name: view.digest(name) for name in trace.reads}
                trace = self._without_salt(trace, digests)
                changes = changes_since(trace, view, digests)
                if waits_for := view.unsettled(trace.reads):
                    unsure = {name for name in trace.reads if view.source(name) in waits_for}
                    if all(change.key in unsure for change in changes):
                        miss.waits_for = waits_for
                        return miss
                elif changes:
                    miss.changes = miss.changes or changes
                elif result := self._try_to_restore(trace, view, loading, miss):
                    self.cache.note_use(key)
                    self.own[key] = view.cell
                    return result
        return miss

    def _without_salt(self, trace: Trace, digests: dict[str, str]) -> Trace:
        """With the plain digest of each read that still matches."""
        salt = self.cache.salt
        matching = {
            key: now for key, now in digests.items() if now and is_salted(key) and salted(now, salt) == trace.reads[key]
        }
        return trace._replace(reads=trace.reads | matching) if matching else trace

    def _try_to_restore(self, trace: Trace, view: View, loading: Loading, miss: Miss) -> Result | None:
        try:
            return self._restore(trace, view, loading)
        except Lost as lost:
            miss.note = f"`{lost.version.key}` cannot be restored"
        except Exception:
            miss.note = "its stored result is damaged"
        return None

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
            abortable(version.load, site.blobs, site.namespace.values)
        except Lost as lost:
            # An input that is lost is made again by its own writer, when the time comes.
            if lost.version.writer is None:
                raise

    def save(self, cell: Cell, key: str, result: Result, options: Options) -> str:
        """Why it is not stored, if it should be. A version that is not has a copy of its own, or is recomputed."""
        if options.no_store:
            return ""
        trace, blobs = for_disk(result)
        if reason := self._secret_in(cell, result, blobs) or self.cache.put(key, trace, blobs):
            return reason
        self.own[key] = cell
        for version in result.versions.values():
            if version.memory and version.saved.stream is not None:
                version.memory, version.borrowed = None, False
        return ""

    def _secret_in(self, cell: Cell, result: Result, blobs: dict[str, Any]) -> str:
        trace = result.trace
        if trace.secret:
            return f"it reads {trace.secret}, a file of secrets"
        recognise_in_output(result.outputs)
        variables = [each for key, each in result.versions.items() if key.startswith("env:") and each.value]
        if self.cache.remembers_secrets:
            values = (each.value for each in result.versions.values())
            for text in (*strings.quoted(cell.text), *(each for each in values if type(each) is str)):
                if len(text) >= 8 and self.cache.is_secret(text):
                    secrets.add(text, "a secret that an earlier run recognised")
        if not secrets.known():
            return ""
        assigned = (os.fsencode(each.value) for each in variables if each.is_live)
        found = secrets.find([*erasure.text_of(trace), *assigned, *blobs.values()], self._folder)
        return holds(found) if found else ""


def holds(secret: Secret) -> str:
    return f"it holds a secret: {secret.origin}"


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

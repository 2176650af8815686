"""Keeping secrets out of the store, and erasing those that were stored before they were recognised."""

import json
import os
import sqlite3
import time
from collections.abc import Callable, Collection, Iterable, Sequence
from typing import Any

from nbgraph.resources.environment import Environment
from nbgraph.resources.secrets import BLANK, Secret, secrets
from nbgraph.store import database, history
from nbgraph.store.cache import Cache
from nbgraph.store.journal import Entry, Journal
from nbgraph.store.records import decode, encode
from nbgraph.tracing.trace import Trace
from nbgraph.values.digests import token
from nbgraph.values.saved import Saved

OTHERS_BLOBS = 256 * 2**20
"""Of the blobs that this kernel has neither stored nor restored, this many bytes are searched, the newest first."""
Search = Callable[[Iterable[Any]], Secret | None]


def text_of_value(saved: Saved) -> list[bytes]:
    """What a record holds of it."""
    return [saved.stream if isinstance(saved.stream, bytes) else b"", _joined(saved.references.paths)]


def text_beside_values(trace: Trace) -> list[bytes]:
    paths = (key.name for key in (*trace.reads, *trace.writes) if os.sep in key.name)
    shown = trace.shown if isinstance(trace.shown, bytes) else b""
    reasons = (trace.harm, *trace.notes, *(line.not_kept for line in trace.lines))
    return [shown, trace.inner, _joined([*paths, *map(str, reasons)])]


def text_of(trace: Trace) -> list[bytes]:
    return [*text_beside_values(trace), *(text for saved in trace.writes.values() for text in text_of_value(saved))]


def _joined(texts: Iterable[str]) -> bytes:
    return "\0".join(texts).encode("utf-8", "surrogatepass")


def withheld(saved: Saved) -> Saved:
    """All that is kept of an effect's output that cannot be."""
    return Saved(token(), type=saved.type)


class Erasure:
    """One search of one file. A secret that is an ordinary word is looked for only in the notebook's own results."""

    def __init__(self, db: sqlite3.Connection, found: Sequence[Secret], folder: str) -> None:
        self._db, self._found, self._folder = db, found, folder
        self._distinctive = [each for each in found if each.is_distinctive]
        self._began = time.time()
        self.since = min((database.last_erased(db, each.text) or 0 for each in self._distinctive), default=self._began)

    def search(self, is_own: bool) -> Search:
        return lambda data: secrets.find(data, self._folder, self._found if is_own else self._distinctive)

    def finish(self, has_erased: bool) -> None:
        if has_erased:
            database.scrub(self._db)
        for each in self._distinctive:
            database.note_erased(self._db, each.text, self._began - 1)


def erase_from_cache(
    cache: Cache, found: Sequence[Secret], folder: str, own_keys: Collection[str]
) -> dict[str, Secret]:
    """Gives the keys of the traces that are gone, each with what it held."""
    erasure = Erasure(db := cache.db, found, folder)
    recent = "used >= ? or key in (select value from json_each(?))", (erasure.since, json.dumps(list(own_keys)))
    own_blobs = {name for key in own_keys for trace in cache.find(key) for name in trace.blobs}
    blobs = _blobs_with_secrets(cache, erasure, own_blobs)
    in_environment = {Environment.digest_of_text(each.text): each for each in found}

    def secret_in(trace: Trace, is_own: bool, *more: bytes) -> Secret | None:
        marks = (in_environment.get(saved.digest) for saved in trace.writes.values())
        held = next(filter(None, (*map(blobs.get, trace.blobs), *marks)), None)
        return held or erasure.search(is_own)([*text_of(trace), *more])

    erased: dict[tuple[str, str], Secret] = {}
    for key, variant, record in db.execute(f"select key, variant, record from traces where {recent[0]}", recent[1]):
        if (trace := decode(record)) and (secret := secret_in(trace, key in own_keys)):
            erased[key, variant] = secret
    db.executemany("delete from traces where key = ? and variant = ?", erased)
    own_nodes = {node.id for node in history.nodes_in(db, folder)}
    of_own = "node in (select id from nodes where folder = ?)"
    rows = history.rows_where(db, f"added >= ? or {of_own}", erasure.since, folder)
    rows = [row for row in rows if secret_in(row.trace, row.node in own_nodes, _joined([row.facts.text]))]
    history.remove(db, [row.ref for row in rows])
    cache.generation += bool(rows)
    for name in blobs:
        cache.blobs.remove(name)
    erasure.finish(bool(erased or rows))
    return {key: secret for (key, _), secret in erased.items()}


def _blobs_with_secrets(cache: Cache, erasure: Erasure, own: Collection[str]) -> dict[str, Secret]:
    budget, found = OTHERS_BLOBS, {}
    for name, status in sorted(cache.blobs.listing(), key=lambda each: -each[1].st_ctime):
        if name not in own:
            if status.st_ctime < erasure.since or status.st_size > budget or name.endswith(".part"):
                continue
            budget -= status.st_size
        try:
            if secret := erasure.search(name in own)([cache.blobs.get(name)]):
                found[name] = secret
        except OSError:
            continue  # It was damaged or pruned, and is gone either way.
    return found


def erase_from_journal(journal: Journal, found: Sequence[Secret], folder: str) -> None:
    """An operation stays done. Only the outputs and the previews of inputs that hold a secret go."""
    erasure = Erasure(db := journal.db, found, folder)
    has_erased, blobs = False, set[str]()
    for entry in journal.entries_where("time >= ? or folder = ?", erasure.since, journal.folder):
        if _erase_from_entry(entry, journal, erasure.search(entry.folder == journal.folder), blobs):
            journal.save(entry)
            has_erased = True
    db.executemany("delete from blobs where digest = ?", [(name,) for name in blobs])
    erasure.finish(has_erased)


def _erase_from_entry(entry: Entry, journal: Journal, search: Search, doomed: set[str]) -> bool:
    def is_in_blob(name: str) -> bool:
        try:
            doomed.update([name] if search([journal.blob(name)]) else [])
        except OSError:
            return False
        return name in doomed

    previews = [each for each in entry.inputs.values() if search([_joined([each.get("preview", "")])])]
    for each in previews:
        each["preview"] = BLANK
    if not (entry.record and (trace := decode(entry.record))):
        return bool(previews)
    writes = {
        name: withheld(saved) if [*filter(is_in_blob, saved.blobs)] or search(text_of_value(saved)) else saved
        for name, saved in trace.writes.items()
    }
    hides_output = is_in_blob(trace.shown) if isinstance(trace.shown, str) else search(text_beside_values(trace))
    kept = trace._replace(writes=writes, shown=b"" if hides_output else trace.shown)
    entry.record = encode(kept)
    return bool(previews) or kept != trace

"""Bringing a cache and a journal of format 1 to format 2."""

import io
import json
import pickle
import sqlite3
from typing import Any

from nbgraph.reasons import Reason, Why
from nbgraph.resources.files import File
from nbgraph.resources.key import Key
from nbgraph.resources.variables import FromDep
from nbgraph.store.database import salt_of
from nbgraph.store.records import encode, salted_reads, unpack
from nbgraph.syntax.references import NO_REFERENCES, References
from nbgraph.tracing.trace import Trace
from nbgraph.values.digests import salted
from nbgraph.values.saved import Saved

REASONS = ("volatile", "harm", "once")
TRACE = ("reads", "writes", "shown", "seconds", "made", "imports", *REASONS, "notes", "warned", "inner")
SAVED = (
    *("digest", "stream", "type", "size", "frozen", "shape", "buffers", "links", "table", "references", "modules"),
    *("opaque", "outside", "has_widgets", "origin", "borrows_aggregates"),
)
REFERENCES = ("reads", "stores", "mentions", "paths", "imports")
"""Its records were tuples of these fields."""
SEALING = 600
"""The most seconds between the end of an effect's attempt and its entry."""


def upgrade_cache(db: sqlite3.Connection) -> None:
    salt = salt_of(db)

    def upgraded(record: bytes) -> bytes:
        return encode(trace, salted_reads(trace, salt)) if (trace := _decode(record, salt)) else b""

    db.create_function("upgraded", 1, upgraded)
    db.execute("update traces set record = upgraded(record)")


def upgrade_journal(db: sqlite3.Connection) -> None:
    salt = salt_of(db)

    def with_salt(summaries: str) -> str:
        return json.dumps([[*summary[:-1], salted(summary[-1], salt)] for summary in json.loads(summaries)])

    db.create_function("with_salt", 1, with_salt)
    db.execute("update attempts set inputs = with_salt(inputs), outputs = with_salt(outputs)")
    db.execute("alter table decisions add column reads text")
    for folder, node, key, state, when, record, blobs in db.execute(
        "select folder, node, key, state, time, record, blobs from effects order by time"
    ):
        trace = _decode(record, salt)
        inputs = _logged_inputs(db, folder, when, trace) if trace else {}
        db.execute(
            "insert into operations (format, folder, node, key, state, time, inputs, record)"
            " values (1, ?, ?, ?, ?, ?, ?, ?)",
            (folder, node, salted(key, salt), state, when, json.dumps(inputs), trace and encode(trace)),
        )
        db.executemany("insert or ignore into blobs values (?, ?)", _blobs(blobs).items())
    # A kernel of the old release that is still running now fails to claim an operation, rather than repeat one.
    db.execute("drop table effects")
    db.execute("drop table footprints")


def _blobs(pickled: bytes | None) -> dict[str, bytes]:
    try:
        return dict(pickle.loads(pickled)) if pickled else {}
    except (pickle.UnpicklingError, EOFError):
        return {}  # The effect stays done, and says which outputs it lacks.


def _logged_inputs(db: sqlite3.Connection, folder: str, when: float, trace: Trace) -> dict[str, Any]:
    """An entry does not say what its inputs were, but the attempt that has the same end as its trace does."""
    found = db.execute(
        "select inputs from attempts where folder = ? and outcome = 'computed' and label like '%]'"
        " and end between ? and ? order by end desc limit 2",
        (folder, max(trace.made, when - SEALING), when),
    ).fetchall()
    if len(found) != 1:
        return {}
    return {
        name: {"type": kind, "shape": shape, "pickle": digest}
        for name, kind, shape, _, digest in json.loads(found[0][0])
    }


def _decode(record: bytes | None, salt: bytes) -> Trace | None:
    if not isinstance(stored := unpack(record), tuple):
        return None
    fields = dict(zip(TRACE, stored, strict=False))
    fields["reads"] = {_key(text): digest for text, digest in fields["reads"].items()}
    fields["writes"] = {(key := _key(text)): _saved(key, saved, salt) for text, saved in fields["writes"].items()}
    fields |= {name: Reason(Why.QUOTED, fields[name]) if fields[name] else None for name in REASONS}
    fields["notes"] = (Reason(Why.QUOTED, fields["notes"]),) if fields["notes"] else ()
    if fields["inner"]:
        fields["inner"] = json.dumps(_PictureReader(io.BytesIO(fields["inner"])).load(), default=vars).encode()
    return Trace(**fields, epoch=1)


def _key(text: str) -> Key:
    return FromDep.key(*text.split("@")) if "@" in text and ":" not in text else Key.parse(text)


def _saved(key: Key, stored: tuple[Any, ...], salt: bytes) -> Saved:
    fields = dict(zip(SAVED, stored, strict=False))
    references = dict(zip(REFERENCES, fields["references"] or (), strict=False))
    fields["references"] = References(**references) if references else NO_REFERENCES
    if fields["stream"] is None and key.kind is not File:
        fields["digest"] = salted(fields["digest"], salt)  # Its contents may have been left out as a secret.
    return Saved(**fields, is_format_1=True)


class _Record:
    pass


class _PictureReader(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        return _Record if module.startswith("nbgraph.") else super().find_class(module, name)

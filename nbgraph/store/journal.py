"""What happened, as opposed to what can be recomputed: attempts, effects and approvals."""

import contextlib
import getpass
import json
import pickle
import sqlite3
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from nbgraph.errors import NBGraphError
from nbgraph.store.database import NewerFormat, connect
from nbgraph.store.trace import Trace, decode, encode

SCHEMA = """
create table if not exists attempts (
    id integer primary key, folder text, node text, label text, attempt integer,
    start real, end real, place text, outcome text, error text, inputs text, outputs text
);
create index if not exists attempts_by_node on attempts (folder, node);
create table if not exists effects (
    folder text, node text, key text, state text, owner text, time real, record blob, blobs blob,
    primary key (folder, node, key)
);
create table if not exists decisions (
    id integer primary key, folder text, node text, subject text, verdict text, who text, time real, until real
);
create table if not exists footprints (
    folder text, node text, subject text, reads text, primary key (folder, node, subject)
);
create index if not exists decisions_by_subject on decisions (folder, subject)
"""
MOST_ATTEMPTS = 100_000
Summary = tuple[str, str, str, int, str]
"""A name with its value's type, shape, size and digest."""


class JournalUnavailable(NBGraphError):
    pass


class Attempt(NamedTuple):
    node: str
    label: str
    attempt: int
    start: float
    end: float
    place: str
    outcome: str
    error: str
    inputs: Sequence[Summary]
    outputs: Sequence[Summary]


class Effect(NamedTuple):
    node: str
    state: str
    """`started` until its outcome is known, and then `done`."""
    owner: str
    trace: Trace | None
    blobs: dict[str, bytes]


class Journal:
    """One notebook folder's entries. `names` are a node's name and its earlier ones."""

    def __init__(self, home: Path, folder: str) -> None:
        self.home = home
        self._folder = repr(folder)
        self._connection: sqlite3.Connection | None = None
        self._pending: list[Attempt] = []
        self._flushed = time.monotonic()

    @property
    def _db(self) -> sqlite3.Connection:
        if self._connection is None or not (self.home / "journal.db").exists():
            self._connection = connect(self.home / "journal.db", SCHEMA, "normal")
        return self._connection

    def log(self, attempt: Attempt) -> None:
        self._pending.append(attempt)

    def flush(self, *, if_due: bool = False) -> None:
        if not self._pending:
            return
        last = self._pending[-1]
        is_notable = last.outcome != "computed" or last.end - last.start > 0.25
        if if_due and not is_notable and time.monotonic() - self._flushed < 1:
            return
        rows = [(self._folder, *a[:-2], json.dumps(a.inputs), json.dumps(a.outputs)) for a in self._pending]
        self._pending, self._flushed = [], time.monotonic()
        with contextlib.suppress(sqlite3.Error, OSError, NewerFormat), self._db as db:
            db.execute("begin immediate")
            db.executemany("insert into attempts values (null, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", rows)
            db.execute("delete from attempts where id <= (select max(id) from attempts) - ?", [MOST_ATTEMPTS])

    def attempts(self, names: Sequence[str], limit: int = -1) -> list[Attempt]:
        """The latest `limit` of them, oldest first."""
        self.flush()
        try:
            rows = self._select("*", "attempts", names, "order by id desc limit ?", limit)
        except (sqlite3.Error, OSError, NewerFormat):
            return []
        return [Attempt._make((*row[2:-2], *map(json.loads, row[-2:]))) for row in reversed(rows)]

    def claim(self, names: Sequence[str], key: str, owner: str) -> Effect | None:
        """Record the intent to perform an operation, unless somebody already has: then give their entry."""
        with self._synced() as db:
            if not (found := self.effect(names, key)):
                row = self._folder, names[0], key, owner, time.time()
                db.execute("insert into effects values (?, ?, ?, 'started', ?, ?, null, null)", row)
            return found

    def effect(self, names: Sequence[str], key: str) -> Effect | None:
        with self._required():
            rows = self._select("node, state, owner, record, blobs", "effects", names, "and key = ?", key)
        for node, state, owner, record, blobs in rows:
            return Effect(node, state, owner, record and decode(record), pickle.loads(blobs) if blobs else {})
        return None

    def complete(self, name: str, key: str, trace: Trace | None, blobs: dict[str, bytes]) -> None:
        with self._synced() as db:
            row = self._folder, name, key, time.time(), trace and encode(trace), pickle.dumps(blobs)
            db.execute("insert or replace into effects values (?, ?, ?, 'done', '', ?, ?, ?)", row)

    def withdraw(self, name: str, key: str) -> None:
        with self._synced() as db:
            db.execute("delete from effects where (folder, node, key) = (?, ?, ?)", (self._folder, name, key))

    def rename(self, old: Sequence[str], new: str) -> None:
        """So that the entries still count once `--was` has been dropped."""
        with self._synced() as db:
            for table in ("attempts", "effects", "decisions", "footprints"):
                sql = f"update or ignore {table} set node = ? where folder = ? and node = ?"
                db.executemany(sql, [(new, self._folder, name) for name in old])

    def decide(self, name: str, subject: str, verdict: str, seconds: float | None = None) -> None:
        now = time.time()
        with self._synced() as db:
            row = self._folder, name, subject, verdict, getpass.getuser(), now, seconds and now + seconds
            db.execute("insert into decisions values (null, ?, ?, ?, ?, ?, ?, ?)", row)

    def verdict(self, names: Sequence[str], subject: str) -> tuple[str, str] | None:
        """The decision that is in force, and who made it."""
        with self._required():
            rest = "and subject = ? order by id desc limit 1"
            rows = self._select("verdict, who, until", "decisions", names, rest, subject)
        return next(((verdict, who) for verdict, who, until in rows if not until or until > time.time()), None)

    def footprint(self, names: Sequence[str], subject: str) -> dict[str, str]:
        """What the first run of this subject read, beyond what was known before it ran."""
        with self._required():
            rows = self._select("reads", "footprints", names, "and subject = ?", subject)
        return json.loads(rows[0][0]) if rows else {}

    def note_footprint(self, name: str, subject: str, reads: dict[str, str]) -> None:
        with self._synced() as db:
            row = self._folder, name, subject, json.dumps(reads)
            db.execute("insert or ignore into footprints values (?, ?, ?, ?)", row)

    def forget_read(self, key: str) -> None:
        with self._synced() as db:
            rows = db.execute("select rowid, reads from footprints where folder = ?", [self._folder]).fetchall()
            kept = [({k: v for k, v in json.loads(reads).items() if k != key}, row) for row, reads in rows]
            db.executemany("update footprints set reads = ? where rowid = ?", [(json.dumps(r), n) for r, n in kept])

    def close(self) -> None:
        self.flush()
        if self._connection:
            self._connection.close()
        self._connection = None

    def _select(self, columns: str, table: str, names: Sequence[str], rest: str, *more: object) -> list[Any]:
        sql = f"select {columns} from {table} where folder = ? and node in (select value from json_each(?)) {rest}"
        return self._db.execute(sql, (self._folder, json.dumps(list(names)), *more)).fetchall()

    @contextlib.contextmanager
    def _required(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, OSError) as fault:
            raise JournalUnavailable(
                f"The journal in {self.home} cannot be used ({fault}), and effects and approvals depend on it."
            ) from None

    @contextlib.contextmanager
    def _synced(self) -> Iterator[sqlite3.Connection]:
        self.flush()
        with self._required():
            db = self._db
            db.execute("pragma synchronous = full")
            try:
                with db:
                    db.execute("begin immediate")
                    yield db
            finally:
                db.execute("pragma synchronous = normal")

"""Traces in SQLite, beside their blobs. Damage is a miss, and a cache that cannot be written is no error."""

import contextlib
import shutil
import sqlite3
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from operator import itemgetter
from pathlib import Path
from typing import Any, NamedTuple

from nbgraph.reasons import Reason, Why
from nbgraph.resources.files import stamp_of
from nbgraph.store import format1, history
from nbgraph.store.blobs import Blobs
from nbgraph.store.database import FAULTS, Schema, connect, salt_of
from nbgraph.store.eviction import Eviction, Stored
from nbgraph.store.home import make_private
from nbgraph.store.records import decode, encode, salted_reads
from nbgraph.tracing.trace import Trace
from nbgraph.values.digests import digest_of, salted

FORMAT = 3
DATABASE = "traces.db"
TABLES = (
    """create table if not exists traces (
        key text, variant text, used real, seconds real, blobs text, record blob, primary key (key, variant)
    ) without rowid""",
    "create table if not exists stamps (path text primary key, stamp text, digest text) without rowid",
    *history.TABLES,
)
SCHEMA = Schema(FORMAT, TABLES, {1: format1.upgrade_cache, 2: lambda db: None})
"""Format 3 only adds the history's tables."""
DEFAULT_LIMIT = 10 * 10**9
MOST_VARIANTS = 64
ACCEPTED = "accepted"
"""The variant of a partial result that stands for a whole one."""
PAGE = 4096
"""SQLite's log grows by whole pages."""


class Usage(NamedTuple):
    folder: Path
    traces: int
    size: int
    limit: int
    pinned: int


FIND = f"select variant != '{ACCEPTED}', -used, record, key from traces where key"


def _decoded(rows: list[Any]) -> Iterator[Trace]:
    # Sorted here: SQLite takes longer to set up a sort than to find the rows.
    rows.sort(key=itemgetter(0, 1))
    return filter(None, map(decode, map(itemgetter(2), rows[:MOST_VARIANTS])))


class Cache:
    def __init__(self, folder: Path, warn: Callable[[str], None]) -> None:
        self.folder = folder
        self.blobs = Blobs(folder / "blobs")
        self.limit: int | None = None
        self._path = folder / DATABASE
        self._file = str(self._path)
        self._warn = warn
        self._warned = False
        self._connection: sqlite3.Connection | None = None
        self._inode: int | None = None
        self.lock = threading.RLock()
        """Over each use of the connection. Threads that run the same statement at once get each other's rows."""
        self._salt = b""
        self._secrets: set[str] = set()
        self.generation = 0
        """It goes up whenever rows of the history may have been removed."""
        self._used: list[tuple[float, str]] = []
        self._room = 0
        """Bytes that may be added before the size is measured again."""

    @property
    def db(self) -> sqlite3.Connection:
        if self._connection is None:
            db = connect(self._path, SCHEMA, "off")
            self._salt, self._secrets = salt_of(db), {digest for (digest,) in db.execute("select digest from secrets")}
            self._connection = db
            self._inode = self._path.stat().st_ino
            make_private(self.blobs.folder)
        return self._connection

    @property
    def salt(self) -> bytes:
        """Empty if the cache cannot be opened."""
        # Twice, since the first try removes a file that is damaged.
        if self._connection is None and not self._query("select 1"):
            self._query("select 1")
        return self._salt

    @property
    def remembers_secrets(self) -> bool:
        return bool(self._secrets)

    def is_secret(self, text: str) -> bool:
        """Whether an earlier kernel recognised it."""
        return salted(text, self._salt) in self._secrets

    def check(self, limit: int | None) -> None:
        """Take on a new limit, and notice if the cache was deleted since it was opened."""
        if limit != self.limit:
            self.limit, self._room = limit, 0
        if self._connection and (stamp_of(self._file) or [None])[-1] != self._inode:
            self._disconnect()

    def find(self, key: str) -> Iterator[Trace]:
        """Those stored under this key: an accepted one, and then the latest first. Their reads are salted."""
        return _decoded(self._query(f"{FIND} = ?", key))

    def find_under(self, first: str, second: str) -> tuple[Iterator[Trace], Iterator[Trace]]:
        """The same for two keys, in the time of one."""
        rows = self._query(f"{FIND} in (?, ?)", first, second)
        return _decoded([row for row in rows if row[3] == first]), _decoded([row for row in rows if row[3] == second])

    def discard(self, key: str, variant: str | None = None) -> None:
        self._query("delete from traces where key = ? and variant = coalesce(?, variant)", key, variant)

    def note_use(self, key: str) -> None:
        self._used.append((time.time(), key))

    def put(self, key: str, trace: Trace, blobs: Mapping[str, Any], variant: str = "") -> Reason | None:
        """Why the trace and its blobs are not stored, if they are not.

        It replaces the one of the same variant, which by default is the one that read the same.
        """
        with self.lock:
            return self._put(key, trace, blobs, variant)

    def _put(self, key: str, trace: Trace, blobs: Mapping[str, Any], variant: str) -> Reason | None:
        try:
            db = self.db
            record = encode(trace, reads := salted_reads(trace, self.salt_for(key, trace)))
            size = len(record) + 2 * PAGE
            if blobs:
                sizes = {name: memoryview(data).nbytes for name, data in blobs.items()}
                if not self.can_hold(sum(sizes.values())):
                    return Reason(Why.TOO_LARGE)
                size += sum(count for name, count in sizes.items() if not self.blobs.has(name))
            self.make_room(size)
            if blobs:
                make_private(self.blobs.folder)
                self.blobs.put_all(blobs)
            variant = variant or digest_of(sorted(reads.items()), *filter(None, [trace.folder]))
            row = key, variant, trace.made, trace.seconds, " ".join(trace.blobs)
            db.execute("insert or replace into traces values (?, ?, ?, ?, ?, ?)", (*row, record))
        except FAULTS as fault:
            if self._is_damage(fault):
                return self._put(key, trace, blobs, variant)
            if not self._warned:
                self._warned = True
                self._warn(f"results are not being saved to {self.folder}: {fault}")
            return Reason(Why.UNWRITABLE)
        return None

    def salt_for(self, key: str, trace: Trace) -> bytes:
        """Of a stored trace's reads. One that is not tied to a folder is not tied to this cache either."""
        return key.encode() if trace.folder else self._salt

    def can_hold(self, size: int) -> bool:
        return size <= self._limit()

    def make_room(self, size: int) -> None:
        if size > self._room:
            self.prune(spare=size)
        self._room -= size

    def read[T](self, function: Callable[..., T], *arguments: object) -> T | None:
        """Call it with the database. None if that cannot be used."""
        try:
            with self.lock:
                return function(self.db, *arguments)
        except FAULTS as fault:
            self._is_damage(fault)
            return None

    def write[T](self, function: Callable[..., T], *arguments: object) -> T | None:
        """The same in a transaction."""
        with self.lock, contextlib.suppress(*FAULTS), self.db as db:
            db.execute("begin immediate")
            return function(db, *arguments)
        return None

    def recall(self, path: str, stamp: str) -> str | None:
        rows = self._query("select digest from stamps where path = ? and stamp = ?", repr(path), stamp)
        return rows[0][0] if rows else None

    def remember(self, path: str, stamp: str, digest: str) -> None:
        self._query("insert or replace into stamps values (?, ?, ?)", repr(path), stamp, digest)

    def usage(self) -> Usage:
        counts = self._query("select (select count(*) from traces), (select count(pinned) from history)")
        traces, pinned = counts[0] if counts else (0, 0)
        size = self._database_size() + sum(found.st_size for _, found in self.blobs.listing())
        return Usage(self.folder, traces, size, self._limit(size), pinned)

    def prune(self, spare: int = 0) -> None:
        """Get under the limit with `spare` bytes left, as far as that takes nothing pinned."""
        files = dict(self.blobs.listing())
        size = self._database_size() + sum(found.st_size for found in files.values())
        limit = self._limit(size)
        if size + spare > limit or not spare:
            self.flush()
            self.trim_history()
            size = self._drop(files, size, limit * 0.9 - spare if size + spare > limit else limit)
        # Other kernels add to the same cache, so look again well before it could be full.
        self._room = max(spare, (limit - size) // 8)

    def trim_history(self) -> None:
        with contextlib.suppress(OSError):
            self.write(history.trim, max(min(self._limit() // 10, history.MOST_BYTES), history.LEAST_BYTES))
        self.generation += 1

    def _drop(self, files: Mapping[str, Any], size: int, target: float) -> int:
        if (holdings := self.read(history.holdings)) is None:
            return size
        rows = self._query("select key, variant, used, seconds, blobs, length(record) from traces")
        traces = [Stored._make((*row[:4], row[4].split(), row[5])) for row in rows]
        eviction = Eviction(traces, files, holdings, size)
        eviction.get_down_to(target)
        self._batch("delete from traces where key = ? and variant = ?", [each[:2] for each in eviction.traces])
        for name in eviction.blobs:
            self.blobs.remove(name)
        self._shrink()
        return eviction.size

    def clear(self) -> None:
        for table in ("traces", "stamps", "history", "nodes"):
            self._query(f"delete from {table}")
        self.generation += 1
        for name, _ in list(self.blobs.listing()):
            self.blobs.remove(name)
        self._shrink()

    def flush(self, at_least: int = 1) -> None:
        if len(self._used) >= at_least:
            used, self._used = self._used, []
            self._batch("update traces set used = ? where key = ?", used)

    def close(self) -> None:
        self.flush()
        self._disconnect()

    def _shrink(self) -> None:
        with self.lock, contextlib.suppress(*FAULTS):
            self.db.executescript("pragma incremental_vacuum; pragma wal_checkpoint(truncate)")

    def _database_size(self) -> int:
        return sum(stamp[1] for suffix in ("", "-wal") if (stamp := stamp_of(f"{self._path}{suffix}")))

    def _limit(self, size: int = 0) -> int:
        if self.limit is not None:
            return self.limit
        folder = next(each for each in (self.folder, *self.folder.parents) if each.exists())
        return min(DEFAULT_LIMIT, (shutil.disk_usage(folder).free + size) // 2)

    def _query(self, sql: str, *parameters: object) -> list[Any]:
        return self.read(lambda db: db.execute(sql, parameters).fetchall()) or []

    def _batch(self, sql: str, rows: list[Any]) -> None:
        self.write(sqlite3.Connection.executemany, sql, rows)

    def _is_damage(self, fault: Exception) -> bool:
        """If so, the database is gone, and the next use starts a new one."""
        if not getattr(fault, "sqlite_errorname", "").startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB")):
            return False
        self._disconnect()
        try:
            for suffix in ("-wal", "-shm"):
                Path(f"{self._path}{suffix}").unlink(missing_ok=True)
            self._path.unlink()
        except OSError:
            return False
        return True

    def _disconnect(self) -> None:
        if self._connection:
            with contextlib.suppress(sqlite3.Error):
                self._connection.close()
        self._connection, self._room = None, 0
        self.generation += 1

"""What happened, as opposed to what can be recomputed: attempts, operations and decisions."""

import contextlib
import getpass
import json
import sqlite3
import time
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any, Literal, NamedTuple

from nbgraph.errors import NBGraphError
from nbgraph.store import format1
from nbgraph.store.database import FAULTS, Schema, connect, salt_of
from nbgraph.values.digests import digest_bytes, salted
from nbgraph.values.encoding import as_text

FORMAT = 2
TABLES = (
    """create table if not exists attempts (
        id integer primary key, folder text, node text, label text, attempt integer,
        start real, end real, place text, outcome text, error text, inputs text, outputs text
    )""",
    "create index if not exists attempts_by_node on attempts (folder, node)",
    """create table if not exists operations (
        id integer primary key autoincrement, format integer, key text, outline text default '',
        folder text, notebook text default '', cell text default '', node text, owner text default '',
        code text default '', kinds text default '', context text default '', inputs text, reads text default '{}',
        state text, time real, record blob
    )""",
    "create index if not exists operations_by_key on operations (key)",
    "create index if not exists operations_by_outline on operations (outline, format)",
    "create index if not exists operations_by_code on operations (code, kinds)",
    "create table if not exists blobs (digest text primary key, data blob)",
    """create table if not exists decisions (
        id integer primary key, folder text, node text, subject text, verdict text, who text, time real, until real,
        reads text
    )""",
    "create index if not exists decisions_by_subject on decisions (folder, subject)",
)
SCHEMA = Schema(FORMAT, TABLES, {1: format1.upgrade_journal})
MOST_ATTEMPTS = 100_000
Summary = tuple[str, str, str, int, str]
"""A name with its value's type, shape, size and digest."""


class JournalUnavailable(NBGraphError):
    pass


class LoggedAttempt(NamedTuple):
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


@dataclass
class Entry:
    """One operation of an effect. Its digests are salted."""

    key: str
    outline: str
    """Under a default key, equal for the operations that may be one. Empty under `--key`."""
    folder: str
    notebook: str
    """This and the cell's id are hints, and empty where the front end does not give them."""
    cell: str
    node: str
    owner: str
    """The kernel that wrote it."""
    code: str
    kinds: str
    """A digest of which inputs it has, and which of them have an encoding."""
    context: str
    """A digest of the code above it."""
    inputs: dict[str, dict[str, Any]]
    reads: dict[str, str] = field(default_factory=dict)
    """The files, modules and settings that its body turned out to read."""
    state: Literal["started", "done"] = "started"
    time: float = 0
    record: bytes | None = None
    """A trace of its outputs."""
    format: int = FORMAT
    id: int | None = None


COLUMNS = [each.name for each in fields(Entry)]
AS_JSON = ("inputs", "reads")


class Decision(NamedTuple):
    id: int
    verdict: str
    who: str
    until: float | None
    reads: dict[str, str]


class Journal:
    """As one notebook folder uses it. `names` are a node's name and its earlier ones."""

    def __init__(self, home: Path, folder: str) -> None:
        self.home = home
        self.folder = repr(folder)
        self.path = home / "journal.db"
        self._connection: sqlite3.Connection | None = None
        self._salt = b""
        self._pending: list[LoggedAttempt] = []
        self._flushed = time.monotonic()

    @property
    def db(self) -> sqlite3.Connection:
        if self._connection is None or not self.path.exists():
            self._connection = connect(self.path, SCHEMA, "normal")
            self._salt = salt_of(self._connection)
        return self._connection

    @property
    def salt(self) -> bytes:
        with self._required():
            return salt_of(self.db)

    def log(self, attempt: LoggedAttempt) -> None:
        self._pending.append(attempt)

    def flush(self, *, if_due: bool = False) -> None:
        if not self._pending:
            return
        last = self._pending[-1]
        is_notable = last.outcome != "computed" or last.end - last.start > 0.25
        if if_due and not is_notable and time.monotonic() - self._flushed < 1:
            return
        pending, self._pending, self._flushed = self._pending, [], time.monotonic()
        with contextlib.suppress(*FAULTS), self.db as db:
            rows = [(self.folder, *a[:-2], self._as_logged(a.inputs), self._as_logged(a.outputs)) for a in pending]
            db.execute("begin immediate")
            db.executemany("insert into attempts values (null, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", rows)
            db.execute("delete from attempts where id <= (select max(id) from attempts) - ?", [MOST_ATTEMPTS])

    def _as_logged(self, summaries: Sequence[Summary]) -> str:
        return json.dumps([(*summary[:-1], salted(summary[-1], self._salt)) for summary in summaries])

    def attempts(self, names: Sequence[str], limit: int = -1) -> list[LoggedAttempt]:
        """The latest `limit` of them, oldest first."""
        self.flush()
        try:
            rows = self._select("*", "attempts", names, "order by id desc limit ?", limit)
        except FAULTS:
            return []
        return [LoggedAttempt._make((*row[2:-2], *map(json.loads, row[-2:]))) for row in reversed(rows)]

    def entries_like(self, entry: Entry) -> list[Entry]:
        """Those of any folder that may be the same operation, the latest first."""
        if not entry.outline:
            return self.entries_where("key = ?", entry.key)
        # Outlines cannot be compared if an input has gained or lost an encoding, as it may with a library's version.
        condition = "key = ?1 or outline = ?2 or (code = ?3 and kinds < ?4) or (code = ?3 and kinds > ?4)"
        found = self.entries_where(condition, entry.key, entry.outline, entry.code, entry.kinds)
        return [each for each in found if each.outline]

    def entries_of_format_1(self, names: Sequence[str]) -> list[Entry]:
        """Of any folder. One with a default key has the empty name."""
        condition = "outline = '' and format = 1 and node in (select value from json_each(?))"
        return self.entries_where(condition, json.dumps(list(names)))

    def entries_where(self, condition: str, *parameters: object) -> list[Entry]:
        with self._required():
            sql = f"select {', '.join(COLUMNS)} from operations where {condition} order by id desc"
            rows = [dict(zip(COLUMNS, row, strict=True)) for row in self.db.execute(sql, parameters)]
        return [Entry(**row | {name: json.loads(row[name]) for name in AS_JSON}) for row in rows]

    def claim(self, entry: Entry, known: Collection[int | None]) -> bool:
        """Record the intent to perform an operation. False if an entry that is not among `known` has appeared."""
        with self._synced() as db:
            same_key = (
                each for each in self.entries_where("key = ?", entry.key) if entry.outline or each.node == entry.node
            )
            if any(each.id not in known for each in same_key):
                return False
            self._write(db, entry)
        return True

    def save(self, entry: Entry, blobs: Mapping[str, Any] | None = None) -> None:
        with self._synced() as db:
            db.executemany("insert or replace into blobs values (?, ?)", (blobs or {}).items())
            self._write(db, entry)

    def _write(self, db: sqlite3.Connection, entry: Entry) -> None:
        entry.time = time.time()
        row = [as_text(getattr(entry, name)) if name in AS_JSON else getattr(entry, name) for name in COLUMNS]
        sql = f"insert or replace into operations ({', '.join(COLUMNS)}) values ({', '.join('?' * len(row))})"
        entry.id = db.execute(sql, row).lastrowid

    def withdraw(self, entry: Entry) -> None:
        with self._synced() as db:
            db.execute("delete from operations where id = ? and state = 'started'", [entry.id])
        entry.id = None

    def blob(self, digest: str) -> bytearray:
        with self._required():
            row = self.db.execute("select data from blobs where digest = ?", [digest]).fetchone()
        if row is None or digest_bytes(row[0]) != digest:
            raise OSError("a part of it is missing from the journal, or damaged")
        return bytearray(row[0])

    def rename(self, old: Sequence[str], new: str, notebook: str) -> None:
        """So that the entries still count once `--was` has been dropped."""
        rows = [(new, self.folder, name, notebook) for name in old]
        with self._synced() as db:
            for table in ("attempts", "decisions"):
                db.executemany(f"update {table} set node = ? where folder = ? and node = ?", [r[:3] for r in rows])
            db.executemany(
                "update operations set node = ?1 where folder = ?2 and node = ?3 and (notebook in ('', ?4) or ?4 = '')",
                rows,
            )

    def decide(
        self, name: str, subject: str, verdict: str, seconds: float | None = None, reads: dict[str, str] | None = None
    ) -> None:
        now = time.time()
        with self._synced() as db:
            row = self.folder, name, subject, verdict, getpass.getuser(), now, seconds and now + seconds
            db.execute("insert into decisions values (null, ?, ?, ?, ?, ?, ?, ?, ?)", (*row, json.dumps(reads or {})))

    def decisions(self, names: Sequence[str], subject: str) -> list[Decision]:
        """The latest first."""
        with self._required():
            rest = "and subject = ? order by id desc"
            rows = self._select("id, verdict, who, until, reads", "decisions", names, rest, subject)
        return [Decision._make((*row[:-1], json.loads(row[-1] or "{}"))) for row in rows]

    def note_reads(self, decision: Decision, reads: dict[str, str]) -> None:
        """Narrow a decision to what the run that it allowed turned out to read."""
        with self._synced() as db:
            db.execute("update decisions set reads = ? where id = ?", (json.dumps(reads | decision.reads), decision.id))

    def close(self) -> None:
        self.flush()
        if self._connection:
            self._connection.close()
        self._connection = None

    def _select(self, columns: str, table: str, names: Sequence[str], rest: str, *more: object) -> list[Any]:
        sql = f"select {columns} from {table} where folder = ? and node in (select value from json_each(?)) {rest}"
        return self.db.execute(sql, (self.folder, json.dumps(list(names)), *more)).fetchall()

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
            db = self.db
            db.execute("pragma synchronous = full")
            try:
                with db:
                    db.execute("begin immediate")
                    yield db
            finally:
                db.execute("pragma synchronous = normal")

"""Opening one of the store's SQLite files, in its present format."""

import sqlite3
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from nbgraph import system
from nbgraph.errors import NBGraphError
from nbgraph.store.home import make_private
from nbgraph.values.digests import salted

PATIENCE = 10


class NewerFormat(NBGraphError):
    pass


FAULTS = (sqlite3.Error, OSError, NewerFormat)


class Schema(NamedTuple):
    format: int
    """The file's `user_version`."""
    tables: Sequence[str]
    migrations: Mapping[int, Callable[[sqlite3.Connection], None]]
    """By the format that each takes a file from. It runs once the present tables exist."""


COMMON_TABLES = (
    "create table if not exists salt (salt blob)",
    "insert into salt select randomblob(16) where not exists (select * from salt)",
    "create table if not exists secrets (digest text primary key, erased real) without rowid",
)


def connect(path: Path, schema: Schema, synchronous: str) -> sqlite3.Connection:
    make_private(path.parent)
    db = sqlite3.connect(path, timeout=PATIENCE, isolation_level=None, check_same_thread=False)
    try:
        db.execute("pragma secure_delete = on")
        if (found := _format_of(db)) > schema.format:
            raise NewerFormat(f"{path} was written by a newer nbgraph. Upgrade, or set NBGRAPH_HOME elsewhere.")
        if system.is_on_network(str(path.parent)):
            # A write-ahead log needs memory that all its users share. Without one, only `full` survives a power cut.
            _set_up(db, "delete")
            synchronous = "off" if synchronous == "off" else "full"
        elif found == 0:
            _set_up(db, "wal")
        if found < schema.format:
            _upgrade(db, schema)
        db.execute(f"pragma synchronous = {synchronous}")
    except BaseException:
        db.close()
        raise
    return db


def _format_of(db: sqlite3.Connection) -> int:
    return int(db.execute("pragma user_version").fetchone()[0])


def _set_up(db: sqlite3.Connection, mode: str) -> None:
    deadline = time.monotonic() + PATIENCE
    while True:
        try:
            db.executescript(
                f"pragma synchronous = off; pragma auto_vacuum = incremental; pragma journal_mode = {mode}"
            )
            return
        except sqlite3.OperationalError as error:
            # SQLite does not wait when two processes both switch a new file to WAL.
            if error.sqlite_errorname != "SQLITE_BUSY" or time.monotonic() > deadline:
                raise
            time.sleep(0.01)


def _upgrade(db: sqlite3.Connection, schema: Schema) -> None:
    """In one transaction, so that a crash leaves the old format whole."""
    with db:
        db.execute("begin immediate")
        if (found := _format_of(db)) >= schema.format:
            return  # Another kernel was first.
        for statement in (*COMMON_TABLES, *schema.tables):
            db.execute(statement)
        for earlier in range(found, schema.format) if found else ():
            schema.migrations[earlier](db)
        db.execute(f"pragma user_version = {schema.format}")


def salt_of(db: sqlite3.Connection) -> bytes:
    return bytes(db.execute("select salt from salt").fetchone()[0])


def last_erased(db: sqlite3.Connection, secret: str) -> float | None:
    """When this file was last cleared of the secret, if it ever was."""
    row = db.execute("select erased from secrets where digest = ?", [salted(secret, salt_of(db))]).fetchone()
    return row[0] if row else None


def note_erased(db: sqlite3.Connection, secret: str, when: float) -> None:
    db.execute("insert or replace into secrets values (?, ?)", [salted(secret, salt_of(db)), when])


def scrub(db: sqlite3.Connection) -> None:
    """A deleted row lingers in the log, and in the unused parts of pages."""
    db.executescript("vacuum; pragma wal_checkpoint(truncate)")

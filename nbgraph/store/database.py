"""Opening one of the store's SQLite files."""

import sqlite3
import time
from pathlib import Path

from nbgraph.errors import NBGraphError
from nbgraph.store.home import make_private

FORMAT = 1
PATIENCE = 10


class NewerFormat(NBGraphError):
    pass


def connect(path: Path, schema: str, synchronous: str) -> sqlite3.Connection:
    make_private(path.parent)
    connection = sqlite3.connect(path, timeout=PATIENCE, isolation_level=None, check_same_thread=False)
    deadline = time.monotonic() + PATIENCE
    try:
        while (found := connection.execute("pragma user_version").fetchone()[0]) == 0:
            try:
                connection.executescript(
                    "pragma synchronous = off; pragma auto_vacuum = incremental; pragma journal_mode = wal;"
                    f"begin immediate; {schema}; pragma user_version = {FORMAT}; commit"
                )
            except sqlite3.OperationalError as error:
                # SQLite does not wait when two processes both switch a new file to WAL.
                if error.sqlite_errorname != "SQLITE_BUSY" or time.monotonic() > deadline:
                    raise
                time.sleep(0.01)
        if found > FORMAT:
            raise NewerFormat(f"{path} was written by a newer nbgraph. Upgrade, or set NBGRAPH_HOME elsewhere.")
        connection.execute(f"pragma synchronous = {synchronous}")
    except BaseException:
        connection.close()
        raise
    return connection

"""SQLite: a connection is opaque, and outside unless all that it holds is in memory."""

import os
from typing import Any
from urllib.parse import unquote

from nbgraph.library import Library
from nbgraph.tracing import file_use
from nbgraph.tracing.observation import Observation
from nbgraph.values.connections import Watch
from nbgraph.values.handles import spent
from nbgraph.values.walk import Walk

PRAGMAS = ("schema_version", "temp.schema_version", "user_version", "foreign_keys")
UNSEEN = """create_function create_aggregate create_window_function create_collation load_extension deserialize backup
    text_factory set_authorizer set_trace_callback executescript"""

library = Library(
    "sqlite3",
    "_sqlite3",
    is_understood=True,
    unfollowed=r"register_\w+",
    needs_main_thread=True,
    is_embedded_database=True,
)


@library.reduces("Connection")
def reduce_connection(connection: Any, walk: Walk) -> Any:
    import sqlite3

    try:
        cursor = sqlite3.Cursor(connection)
        databases = cursor.execute("pragma database_list").fetchall()
        asked = [cursor.execute(f"pragma {name}").fetchone() for name in PRAGMAS]
        names = [name for _, name, _ in databases if name != "temp"]
        settings = connection.in_transaction, connection.isolation_level, id(connection.row_factory)
        watch = Watch.unless((connection.total_changes, names, asked, settings), UNSEEN)
        return walk.give_up(connection, any(file for *_, file in databases), watch)
    except sqlite3.Error as error:
        return spent(connection) if "closed" in str(error) else walk.give_up(connection, outside=True)


@library.reduces("Cursor")
def reduce_cursor(cursor: Any, walk: Walk) -> Any:
    connection = walk.reduce(cursor.connection)
    return walk.give_up(cursor) if cursor.connection in walk.opaque else (connection[0], ("<Cursor>", {}))


def _connects(seen: Observation, database: Any) -> None:
    name = os.fsdecode(database)
    if name.startswith("file:"):
        name = "" if "mode=memory" in name else unquote(name.removeprefix("file:").partition("?")[0])
    if name and not name.startswith(":memory:"):
        file_use.use_database(seen, name)


library.audit_events["sqlite3.connect"] = _connects

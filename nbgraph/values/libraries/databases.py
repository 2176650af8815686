"""SQLite and DuckDB connections: opaque, and outside unless all that they hold is in memory."""

from typing import Any

from nbgraph.values.handles import spent
from nbgraph.values.walk import Walk, handles


@handles("sqlite3.Connection")
def reduce_sqlite(connection: Any, walk: Walk) -> Any:
    import sqlite3

    try:
        cursor = sqlite3.Cursor(connection)
        return walk.give_up(connection, any(file for *_, file in cursor.execute("pragma database_list")))
    except sqlite3.Error as error:
        return spent(connection) if "closed" in str(error) else walk.give_up(connection, outside=True)


@handles("sqlite3.Cursor")
def reduce_cursor(cursor: Any, walk: Walk) -> Any:
    connection = walk.reduce(cursor.connection)
    return walk.give_up(cursor) if cursor.connection in walk.opaque else (connection[0], ("<Cursor>", {}))


@handles("duckdb.DuckDBPyConnection", "_duckdb.DuckDBPyConnection")
def reduce_duckdb(connection: Any, walk: Walk) -> Any:
    try:
        # On a cursor of its own, so that a result that the user has not fetched yet stays.
        with connection.cursor() as cursor:
            files = cursor.execute("select count(path) from duckdb_databases() where not readonly").fetchone()
    except Exception as error:
        return spent(connection) if "closed" in str(error) else walk.give_up(connection, outside=True)
    return walk.give_up(connection, outside=bool(files[0]))


@handles("duckdb.DuckDBPyRelation", "_duckdb.DuckDBPyRelation")
def reduce_relation(relation: Any, walk: Walk) -> Any:
    return walk.give_up(relation)

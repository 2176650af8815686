"""DuckDB: its SQL names files and the caller's variables, and its default connection is a set-up."""

import os
import re
import sys
from typing import Any

from nbgraph.library import Library, Words
from nbgraph.resources.installation import HIDDEN
from nbgraph.tracing import file_use, readers
from nbgraph.tracing.context import current, diverted
from nbgraph.tracing.observation import Observation
from nbgraph.tracing.patches import Patches
from nbgraph.values.connections import Watch, statements
from nbgraph.values.handles import spent
from nbgraph.values.walk import Walk

RUN_SQL = ("sql", "query", "execute", "executemany", "from_query")
READERS = ("read_csv", "read_parquet", "read_json", "from_csv_auto", "from_parquet")
CHANGES_DATABASE = re.compile(r"(?i)(^|;)\s*(create|insert|update|delete|drop|alter|attach|set|load|install)\b")
UNSEEN = """register unregister append create create_view to_table to_view insert insert_into update create_function
    remove_function begin commit rollback install_extension load_extension register_filesystem to_sql"""
CALL = compile("__original(*__args, **__kwargs)", HIDDEN, "eval")


def _clear_default_connection() -> None:
    duckdb = sys.modules["duckdb"]
    duckdb.set_default_connection(duckdb.connect())


library = Library(
    "duckdb",
    "_duckdb",
    words=Words(evaluates={"table"}),
    clear_setup=_clear_default_connection,
    needs_main_thread=True,
    is_embedded_database=True,
)
library.reads(" ".join(f"{name} DuckDBPyConnection.{name}" for name in READERS))
library.writes(" ".join(f"DuckDBPyRelation.{name}" for name in ("to_csv", "to_parquet", "write_csv", "write_parquet")))


@library.reduces("DuckDBPyConnection")
def reduce_connection(connection: Any, walk: Walk) -> Any:
    try:
        # On a cursor of its own, so that a result that the user has not fetched yet stays.
        with diverted(), connection.cursor() as cursor:
            files = cursor.execute("select count(path) from duckdb_databases() where not readonly").fetchone()
    except sys.modules["duckdb"].Error as error:
        return spent(connection) if "closed" in str(error) else walk.give_up(connection, outside=True)
    return walk.give_up(connection, bool(files[0]), Watch.unless(statements.writes, UNSEEN))


@library.reduces("DuckDBPyRelation")
def reduce_relation(relation: Any, walk: Walk) -> Any:
    return walk.give_up(relation)


@library.on_import()
def watch(duckdb: Any, patches: Patches) -> None:
    for owner in (duckdb, duckdb.DuckDBPyConnection):
        for name in RUN_SQL:
            _spy_in_callers_frame(patches, owner, name)
    patches.spy(duckdb, "connect", _connects)
    patches.spy(duckdb, "register", lambda seen, *_: seen.configured.add("duckdb"))


def _spy_in_callers_frame(patches: Patches, owner: Any, name: str) -> None:
    """It looks for tables among the variables of the frame that calls it, so ours must have those."""
    original = getattr(owner, name)

    def wrapper(*args: Any, **kwargs: Any) -> Any:
        statements.note(next((each for each in (*args, *kwargs.values()) if isinstance(each, str)), ""))
        if seen := current():
            readers.runs_sql(seen, args, kwargs)
            is_on_default = args and isinstance(args[0], str) and "connection" not in kwargs
            if is_on_default and CHANGES_DATABASE.search(args[0]):
                seen.configured.add("duckdb")
        caller = sys._getframe(1)
        local = {} if caller.f_locals is caller.f_globals else dict(caller.f_locals)
        return eval(CALL, caller.f_globals, local | {"__original": original, "__args": args, "__kwargs": kwargs})

    patches.wrap(owner, name, wrapper)


def _connects(seen: Observation, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
    database = os.fspath(args[0] if args else kwargs.get("database", ""))
    if database.startswith("md:"):
        readers.connects(seen)
    elif database and not database.startswith(":"):
        file_use.use_database(seen, database, read_only=bool(kwargs.get("read_only")))

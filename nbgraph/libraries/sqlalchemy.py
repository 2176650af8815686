"""SQLAlchemy: an engine stands for its database, and only a statement that writes changes it."""

import sys
from typing import Any

from nbgraph.library import Library
from nbgraph.tracing.patches import Patches
from nbgraph.values.connections import Watch, statements
from nbgraph.values.handles import spent
from nbgraph.values.walk import Walk

UNSEEN = (
    "raw_connection dispose update_execution_options execution_options listen listens_for begin_nested commit rollback"
)

library = Library("sqlalchemy", needs_main_thread=True)


def _is_outside(engine: Any) -> bool:
    return engine.url.get_backend_name() != "sqlite" or engine.url.database not in (None, "", ":memory:")


def _watch(engine: Any) -> Watch:
    return Watch.unless(statements.writes, UNSEEN, is_remote=engine.name not in ("sqlite", "duckdb"))


@library.reduces("Engine")
def reduce_engine(engine: Any, walk: Walk) -> Any:
    return walk.give_up(engine, _is_outside(engine), _watch(engine))


@library.reduces("Connection")
def reduce_connection(connection: Any, walk: Walk) -> Any:
    if connection.closed:
        return spent(connection)
    walk.held.append(connection.engine)
    return walk.give_up(connection, _is_outside(connection.engine), _watch(connection.engine))


@library.reduces("Session")
def reduce_session(session: Any, walk: Walk) -> Any:
    engine = getattr(session.bind, "engine", None)
    walk.held.append(engine)
    return walk.give_up(session, engine is None or _is_outside(engine))


@library.on_import()
def watch(sqlalchemy: Any, patches: Patches) -> None:
    event = sqlalchemy.engine.Engine, "before_cursor_execute", lambda *details: statements.note(details[2])
    sys.modules["sqlalchemy.event"].listen(*event)
    patches.on_undo(lambda: sys.modules["sqlalchemy.event"].remove(*event))

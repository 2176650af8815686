"""Notebook cells as an incremental, cached graph. In a notebook, start with `%load_ext nbgraph`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import os
    from collections.abc import Mapping, Sequence

    import pandas as pd

    from nbgraph.session import Session

__all__ = ["history", "operation_key", "run", "status", "value"]


def status() -> pd.DataFrame:
    """Each node's `state`, `reason`, `seconds`, `size` and `attempts`, in notebook order."""
    from nbgraph.views import tables

    _session().refresh()
    return tables.status(_session().picture())


def value(node: str, name: str, run: int | None = None) -> Any:
    """A copy of `name` as that node left it: now, or in the run with this number in its history."""
    return _session().value(node, name, run)


def history(node: str) -> pd.DataFrame:
    """A row for each result that the node has had. `node` may be a variable, for its last writer."""
    from nbgraph.views import history

    return history.table(_session().history(node))


def run(
    path: str | os.PathLike[str],
    targets: str | Sequence[str] = (),
    params: Mapping[str, Any] | None = None,
    jobs: int | None = None,
) -> Mapping[str, Any]:
    """Run another notebook incrementally, and return its names. Inside a node it is a subgraph."""
    from pathlib import Path

    from nbgraph.session import subgraph
    from nbgraph.workers.shell import current_shell

    names = [targets] if isinstance(targets, str) else targets or ()
    return subgraph.run(current_shell(True), Path(path), names, params or {}, jobs)


def operation_key() -> str:
    """Inside an `--effect` node, the key to hand to the outside service."""
    from nbgraph.errors import NBGraphError
    from nbgraph.tracing import context

    if (key := context.operation_key()) is None:
        raise NBGraphError("There is an operation key only while an --effect node runs.")
    return key


def _session() -> Session:
    from nbgraph.errors import NBGraphError
    from nbgraph.reasons import Why
    from nbgraph.session.session import open_sessions
    from nbgraph.tracing import context

    if seen := context.current():
        seen.cannot_be_checked(Why.ASKS_THE_GRAPH)
    if not open_sessions:
        raise NBGraphError("There is no graph yet. Run `%load_ext nbgraph` first.")
    return open_sessions[-1]


def load_ipython_extension(shell: Any) -> None:
    from nbgraph.ipython import extension

    extension.load(shell)


def unload_ipython_extension(shell: Any) -> None:
    from nbgraph.ipython import extension

    extension.unload(shell)

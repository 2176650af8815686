"""`nbgraph.run`: another notebook, in a namespace of its own, as part of whatever called it."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from types import MappingProxyType
from typing import Any

from nbgraph.errors import NBGraphError
from nbgraph.executors.parcel import private_namespace
from nbgraph.resources import file_use, observation
from nbgraph.resources.observation import Observation
from nbgraph.resources.world import World
from nbgraph.runtime import commands
from nbgraph.runtime.batch import Batch
from nbgraph.runtime.reading import read_notebook
from nbgraph.runtime.report import Report
from nbgraph.runtime.screen import Screen
from nbgraph.runtime.session import ACTIVE, Session
from nbgraph.runtime.settings import NBGraph
from nbgraph.syntax.parameters import PREFIX


class RunsItself(NBGraphError):
    pass


def run(
    shell: Any, path: Path, targets: Sequence[str], params: Mapping[str, Any], jobs: int | None
) -> Mapping[str, Any]:
    caller = observation.current()
    path = Path(os.path.abspath(path.expanduser()))
    if caller:
        file_use.read(caller, str(path))
    with observation.diverted():
        callers = [session.path for session in ACTIVE if session.path]
        if path.resolve() in (each.resolve() for each in callers):
            chain = " → ".join(each.name for each in (*callers, path))
            raise RunsItself(f"{path.name} runs itself ({chain}). Move the shared part to another notebook.")
        document = read_notebook(path)
        inherited = {name: getattr(each.settings, name) for each in ACTIVE[-1:] for name in ("cache_limit", "dask")}
        world = World.acquire()
        try:
            with world.started_in(str(path.parent)):
                session = Session(shell, private_namespace(), NBGraph(**inherited), Screen(), path)
                try:
                    return _run(Batch(session, document, params), targets, jobs, caller)
                finally:
                    session.close()
        finally:
            World.release()


def _run(batch: Batch, targets: Sequence[str], jobs: int | None, caller: Observation | None) -> Mapping[str, Any]:
    session = batch.session
    try:
        plan = batch.run(targets, jobs=jobs)
    finally:
        if caller:
            _report_to(caller, session)
    commands.raise_for(session, plan, blocked=True)
    for cell in plan.targets:
        if not cell.is_settled and (cell.cause or cell).state == "waiting":
            waiting = (cell.cause or cell).name
            raise NBGraphError(f"`{waiting}` waits for approval: `nbgraph approve {session.path} {waiting}`.")
    session.ledger.show_last_versions()
    names = session.site.namespace.known
    return MappingProxyType({name: value for name, value in names.items() if not name.startswith(PREFIX)})


def _report_to(caller: Observation, session: Session) -> None:
    """The caller depends on all that the inner notebook does outside itself, whether that ran or was restored."""
    session.plain.settle()
    for cell in session.graph.order:
        trace = cell.result.trace if cell.result else None
        for key, digest in trace.reads.items() if trace else ():
            kind = key.partition(":")[0]
            if key not in session.graph.writers and kind in session.world.checked:
                caller.checked.setdefault(key, digest)
            elif key not in session.graph.writers and kind == "env":
                caller.read_state(key)
        caller.secret = caller.secret or (trace.secret if trace else "")
        for key in cell.versions:
            if key.startswith("file:"):
                caller.written[key.removeprefix("file:")] = file_use.REPLACED
        if cell.is_node and (cell.is_volatile or cell.options.keep not in (None, float("inf"))):
            caller.volatile = caller.volatile or f"runs `{cell.name}`, which is volatile"
        if cell.options.effect or (cell.harm and not cell.options.safe_to_repeat):
            caller.harm = caller.harm or f"runs `{cell.name}`, which reaches outside"
    caller.inner = Report(session).picture().to_json()

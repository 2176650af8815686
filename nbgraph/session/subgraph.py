"""`nbgraph.run`: another notebook, in a namespace of its own, as part of whatever called it."""

import os
from collections.abc import Mapping, Sequence
from contextlib import closing
from pathlib import Path
from types import MappingProxyType
from typing import Any

from nbgraph.engine import commands
from nbgraph.engine.engine import Engine
from nbgraph.engine.screen import Screen
from nbgraph.engine.settings import NBGraph
from nbgraph.errors import NBGraphError
from nbgraph.notebook.cell import Cell
from nbgraph.reasons import Why
from nbgraph.session.batch import Batch
from nbgraph.session.reading import read_notebook
from nbgraph.session.report import Report
from nbgraph.session.session import Session, open_sessions
from nbgraph.syntax.parameters import PREFIX
from nbgraph.tracing import context, file_use
from nbgraph.tracing.observation import Observation
from nbgraph.tracing.tracer import tracer

INHERITED = ("cache_limit", "dask", "shared")


class RunsItself(NBGraphError):
    pass


def run(
    shell: Any, path: Path, targets: Sequence[str], params: Mapping[str, Any], jobs: int | None
) -> Mapping[str, Any]:
    caller, path = context.current(), Path(os.path.abspath(path.expanduser()))
    if caller:
        file_use.read(caller, str(path))
    with context.diverted():
        _refuse_recursion(path)
        document = read_notebook(path)
        inherited = {name: getattr(each.settings, name) for each in open_sessions[-1:] for name in INHERITED}
        world = tracer.acquire()
        try:
            with (
                world.started_in(str(path.parent)),
                closing(Session(shell, NBGraph(**inherited), Screen(), path, is_private=True)) as session,
            ):
                return _run(session.load(document, params), targets, jobs, caller)
        finally:
            tracer.release()


def _refuse_recursion(path: Path) -> None:
    callers = [session.path for session in open_sessions if session.path]
    if path.resolve() in (each.resolve() for each in callers):
        chain = " → ".join(each.name for each in (*callers, path))
        raise RunsItself(f"{path.name} runs itself ({chain}). Move the shared part to another notebook.")


def _run(batch: Batch, targets: Sequence[str], jobs: int | None, caller: Observation | None) -> Mapping[str, Any]:
    engine = batch.engine
    try:
        tally = batch.run(targets, jobs=jobs)
    finally:
        while caller:
            _report_to(caller, engine)
            caller = caller.outer
    commands.raise_for(engine, tally.plan, blocked=True)
    for cause in (cell.cause for cell in tally.targets if not cell.is_settled):
        if cause.state == "waiting":
            raise NBGraphError(f"`{cause.name}` waits for approval: `nbgraph approve {engine.path} {cause.name}`.")
    engine.notebook.live.show_last_versions()
    names = engine.workspace.namespace.known
    return MappingProxyType({name: value for name, value in names.items() if not name.startswith(PREFIX)})


def _report_to(caller: Observation, engine: Engine) -> None:
    """The caller depends on all that the inner notebook does outside itself, whether that ran or was restored."""
    engine.notebook.plain.settle()
    graph = engine.notebook.graph
    for cell in graph.order:
        for key, digest in cell.result.trace.reads.items() if cell.result else ():
            if key.kind.is_outside and key not in graph.writers:
                caller.read_state(key) if key.kind.is_state else caller.checked.setdefault(key, digest)
        caller.written |= {key.name: file_use.REPLACED for key in cell.versions if key.kind.is_on_disk}
        _report_risks(caller, cell)
    caller.inner = Report(engine).picture().to_json()


def _report_risks(caller: Observation, cell: Cell) -> None:
    options = cell.options
    caller.secret = caller.secret or (cell.result.trace.secret if cell.result else "")
    if cell.is_node and (cell.is_volatile or options.keep not in (None, float("inf"))):
        caller.cannot_be_checked(Why.INNER_VOLATILE, cell.name)
    if options.effect or (cell.last_run.harm and not options.safe_to_repeat):
        caller.may_do_harm(Why.INNER_HARM, cell.name)

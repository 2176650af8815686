"""Refusing a `--typed` node whose ports cannot match those of its sources, before anything runs."""

from nbgraph.errors import TypeMismatch
from nbgraph.fallbacks import fall_back
from nbgraph.notebook.cell import Cell
from nbgraph.notebook.notebook import Notebook
from nbgraph.notebook.scope import CellScope
from nbgraph.reasons import Reason, Why
from nbgraph.resources.variables import Variable
from nbgraph.tracing.workspace import Workspace
from nbgraph.workers.typed import can_match


def refuse(notebook: Notebook, cell: Cell) -> None:
    """Fail the node now, so that its ancestors do not run for nothing."""
    try:
        check(notebook.scope(cell), notebook.workspace)
    except TypeMismatch as mismatch:
        cell.record(error=mismatch)
        notebook.statuses.set(cell, "failed", Reason(Why.QUOTED, f"TypeMismatch: {mismatch}"))
        raise


def check(scope: CellScope, workspace: Workspace) -> None:
    cell, namespace = scope.cell, workspace.namespace.values
    for name, wanted in cell.code.shape.inputs:
        source = scope.source(Variable.key(name))
        if source is None or not source.options.typed or name not in dict(source.code.shape.outputs):
            continue
        given = dict(source.code.shape.outputs)[name]
        given = f"list[{given}]" if source.options.each else given
        try:
            matches = can_match(eval(given, dict(namespace)), eval(wanted, dict(namespace)))
        except Exception as error:
            fall_back("a type is not defined yet, so only the value will be checked", error, is_ours=False)
            continue
        if not matches:
            raise TypeMismatch(
                f"`{cell.name}` takes `{name}: {wanted}`, but `{source.name}` gives `{name}: {given}`. "
                "Change one of the annotations."
            )

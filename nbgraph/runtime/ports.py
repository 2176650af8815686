"""Refusing a `--typed` node whose ports cannot match those of its sources, before anything runs."""

from nbgraph.errors import TypeMismatch
from nbgraph.executors.typed import can_match
from nbgraph.runtime.cell import Cell
from nbgraph.runtime.session import Session
from nbgraph.runtime.view import View


def refuse(session: Session, cell: Cell) -> None:
    """Fail the node now, so that its ancestors do not run for nothing."""
    try:
        check(cell, View(session.ledger, cell))
    except TypeMismatch as mismatch:
        cell.error = mismatch
        session.ledger.set_state(cell, "failed", f"TypeMismatch: {mismatch}")
        raise


def check(cell: Cell, view: View) -> None:
    namespace = view.ledger.namespace.values
    for name, wanted in cell.code.shape.inputs:
        source = view.source(name)
        if source is None or not source.options.typed or name not in dict(source.code.shape.outputs):
            continue
        given = dict(source.code.shape.outputs)[name]
        given = f"list[{given}]" if source.options.each else given
        try:
            matches = can_match(eval(given, dict(namespace)), eval(wanted, dict(namespace)))
        except Exception:
            continue  # A type that is not defined yet: the value is checked once there is one.
        if not matches:
            raise TypeMismatch(
                f"`{cell.name}` takes `{name}: {wanted}`, but `{source.name}` gives `{name}: {given}`. "
                "Change one of the annotations."
            )

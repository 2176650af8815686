"""`_`. It is assigned so often and read so seldom that a node keeps it only once another reads it."""

import ast

from nbgraph.notebook.cell import Cell
from nbgraph.notebook.order import CellGraph
from nbgraph.resources.variables import Variable
from nbgraph.syntax.names import LAST_VALUE


def lacking_source(graph: CellGraph, reader: Cell) -> Cell | None:
    """The node whose `_` this cell would see, if that has to run again to give it."""
    above = graph.order[: graph.index(reader)][::-1]
    # IPython leaves the name alone once the user has assigned it.
    source = next((each for each in above if LAST_VALUE in each.code.binds), None) or next(filter(_shows, above), None)
    if source is None or not source.is_node or Variable.key(LAST_VALUE) in source.versions:
        return None
    has_tried = source.last_run.keeps_last_value and not source.last_run.cached
    if has_tried or source.options.is_composite or source.last_run.harm:
        return None
    source.record(keeps_last_value=True)
    return source


def _shows(cell: Cell) -> bool:
    if cell.is_node:
        return any(each["output_type"] == "execute_result" for each in (cell.result.outputs if cell.result else ()))
    return any(isinstance(each, ast.Expr) for each in cell.code.tree.body[-1:]) and not cell.code.magics

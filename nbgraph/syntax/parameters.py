"""Overriding names in a notebook's code."""

import ast
from collections.abc import Collection

from nbgraph.syntax.flow import Flow

PREFIX = "nbgraph_parameter_"
"""A parameter's value is a variable like any other, so a node that it feeds is cached by that value."""


def override(tree: ast.Module, names: Collection[str], also: Collection[str] = ()) -> ast.Module:
    """Each statement that defines one of `names` gives way to its parameter. Those in `also` are set at the end.

    A statement that makes a name from its own earlier value is a step of the analysis, and stays.
    """
    body: list[ast.stmt] = []
    for statement in tree.body:
        flow = Flow(ast.parse)
        flow.visit(statement)
        defined = [name for name in flow.binds if name in names and name not in flow.reads]
        if isinstance(statement, ast.AnnAssign) and defined:
            statement.value = _assignment(defined[0], statement).value
            defined = []
        is_replaced = defined and isinstance(statement, ast.Assign) and len(defined) == len(flow.binds)
        body += [*([] if is_replaced else [statement]), *(_assignment(name, statement) for name in defined)]
    body += [_assignment(name, body[-1] if body else None) for name in also]
    return ast.Module(body, [])


def _assignment(name: str, beside: ast.stmt | None) -> ast.Assign:
    made = ast.Assign([ast.Name(name, ast.Store())], ast.Name(PREFIX + name, ast.Load()))
    return ast.fix_missing_locations(ast.copy_location(made, beside) if beside else made)

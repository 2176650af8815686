"""Overriding names in a notebook's code."""

import ast
from collections.abc import Collection

from nbgraph.syntax.flow import Flow

PREFIX = "nbgraph_parameter_"
"""A parameter's value is a variable like any other, so a node that it feeds is cached by that value."""
BLOCKS = (ast.If, ast.For, ast.While, ast.With, ast.Try, ast.ExceptHandler, ast.Match, ast.match_case)


def literal_or_text(text: str) -> object:
    """A value as people type one: `3` and `[1]` are Python's, and `A-17` needs no quotes."""
    try:
        return ast.literal_eval(text)
    except (ValueError, SyntaxError, TypeError):
        return text


def override(tree: ast.Module, names: Collection[str]) -> ast.Module:
    """Each statement that defines one of `names` gives way to its parameter.

    A statement that makes a name from its own earlier value is a step of the analysis, and stays.
    """
    _override_within(tree, names)
    return tree


def _override_within(block: ast.AST, names: Collection[str]) -> None:
    for field in ("body", "orelse", "finalbody", "handlers", "cases"):
        if statements := getattr(block, field, None):
            statements[:] = [made for each in statements for made in _overridden(each, names)]


def _overridden(statement: ast.AST, names: Collection[str]) -> list[ast.AST]:
    if isinstance(statement, BLOCKS):
        _override_within(statement, names)
        return [statement]
    flow = Flow(ast.parse)
    flow.visit(statement)
    defined = [name for name in flow.binds if name in names and name not in flow.reads]
    if not defined or isinstance(statement, ast.Delete):
        return [statement]
    assignments = [_assignment(name, statement) for name in defined]
    if isinstance(statement, ast.AnnAssign):
        statement.value = assignments[0].value
        return [statement]
    is_replaced = isinstance(statement, ast.Assign) and len(defined) == len(flow.binds)
    return [*assignments] if is_replaced else [statement, *assignments]


def _assignment(name: str, beside: ast.AST) -> ast.Assign:
    made = ast.Assign([ast.Name(name, ast.Store())], ast.Name(PREFIX + name, ast.Load()))
    return ast.fix_missing_locations(ast.copy_location(made, beside))

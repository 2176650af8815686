"""The statements of a cell that could change something which its last run did not."""

import ast

from nbgraph.syntax import idioms
from nbgraph.syntax.code import Code

LOOKING_METHODS = frozenset(
    {"copy", "count", "describe", "format", "head", "info", "items", "keys", "max", "mean", "min", "sum", "tail"}
)


def risky_part(code: Code, last_run: Code | None) -> Code | None:
    """None if all that is new only computes or looks. Another number or text makes no statement new."""
    known = set(map(_outline, last_run.tree.body)) if last_run else set()
    risky = [each for each in code.tree.body if _outline(each) not in known and _may_change(each)]
    if not risky:
        return None
    part = Code.of(risky)
    # What it takes from the rest of the cell may be another name for any of the cell's inputs.
    return part if part.references.reads.isdisjoint(code.binds) else code


def _outline(statement: ast.stmt) -> tuple[object, ...]:
    return tuple(
        node.value is True if isinstance(node, ast.Constant) else (type(node), *map(_word, ast.iter_fields(node)))
        for node in ast.walk(statement)
    )


def _word(field: tuple[str, object]) -> object:
    return field[1] if isinstance(field[1], str) else None


def _may_change(statement: ast.stmt) -> bool:
    if isinstance(statement, ast.FunctionDef) and not statement.decorator_list:
        return False
    return any(map(_is_change, ast.walk(statement)))


def _is_change(node: ast.AST) -> bool:
    if isinstance(node, ast.Call):
        if isinstance(node.func, ast.Attribute):
            return node.func.attr not in LOOKING_METHODS
        return getattr(node.func, "id", "") not in idioms.SHOWS | idioms.COMPUTES
    is_store = isinstance(node, ast.Attribute | ast.Subscript) and not isinstance(node.ctx, ast.Load)
    return is_store or isinstance(node, ast.AugAssign)

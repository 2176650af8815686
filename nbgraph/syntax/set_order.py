"""Whether code makes an order out of a set, or calls `hash`. For text, either differs from kernel to kernel."""

import ast
from collections.abc import Iterable
from typing import Any

from nbgraph.syntax.idioms import called_name

CUES = frozenset({"set", "frozenset", "hash", ".keys"})
"""Code that mentions none of these makes no set."""
COMBINES = frozenset({"union", "intersection", "difference", "symmetric_difference", "copy"})
IGNORES_ORDER = COMBINES | {
    *("len", "sorted", "min", "max", "sum", "any", "all", "bool", "set", "frozenset", "isinstance", "type", "print"),
    *("isin", "is_in", "issubset", "issuperset", "isdisjoint", "update", "difference_update", "intersection_update"),
}
PASS_ON = (ast.Compare, ast.BinOp, ast.BoolOp, ast.UnaryOp, ast.Assign, ast.AugAssign, ast.AnnAssign, ast.NamedExpr)
TEST = (ast.If, ast.While, ast.Assert, ast.Expr, ast.FormattedValue, ast.Delete)


def makes_order(trees: Iterable[ast.AST], sets: Iterable[str]) -> bool:
    """`sets` are the names that hold one beforehand."""
    nodes = [node for tree in trees for node in ast.walk(tree)]
    parents, names = {child: node for node in nodes for child in ast.iter_child_nodes(node)}, set(sets)
    for assignment in sorted((each for each in nodes if isinstance(each, ast.Assign)), key=lambda each: each.lineno):
        if _is_set(assignment.value, names):
            names.update(target.id for target in assignment.targets if isinstance(target, ast.Name))
    defining = {id(inner) for each in nodes if getattr(each, "name", "") == "__hash__" for inner in ast.walk(each)}
    for node in nodes:
        if isinstance(node, ast.Call) and getattr(node.func, "id", "") == "hash" and id(node) not in defining:
            return True
        if _is_set(node, names) and _is_put_in_order(node, parents):
            return True
    return False


def _is_set(node: Any, names: set[str]) -> bool:
    if isinstance(node, ast.Name):
        return node.id in names and isinstance(node.ctx, ast.Load)
    if isinstance(node, ast.Set):
        return not all(type(getattr(each, "value", None)) in (int, float) for each in node.elts)
    if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Sub | ast.BitAnd | ast.BitOr | ast.BitXor):
        sides = node.left, node.right
        return any(
            _is_set(each, names) or (isinstance(each, ast.Call) and called_name(each) == "keys") for each in sides
        )
    if isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute):
        return node.func.attr in COMBINES and _is_set(node.func.value, names)
    return isinstance(node, ast.SetComp) or (isinstance(node, ast.Call) and called_name(node) in ("set", "frozenset"))


def _is_put_in_order(node: ast.AST, parents: dict[ast.AST, Any]) -> bool:
    parent = parents.get(node)
    if isinstance(parent, ast.Attribute):
        return parent.attr == "pop"
    if isinstance(parent, ast.Call):
        has_ties = any(keyword.arg == "key" for keyword in parent.keywords)
        if called_name(parent) in ("list", "tuple"):
            outer = parents.get(parent)
            return not isinstance(outer, ast.Call) or _is_put_in_order(parent, parents)
        return called_name(parent) not in IGNORES_ORDER or has_ties
    if isinstance(parent, ast.comprehension):
        whole = parents[parent]
        is_consumed = isinstance(parents.get(whole), ast.Call) and not _is_put_in_order(whole, parents)
        return not (isinstance(whole, ast.SetComp) or is_consumed)
    return not isinstance(parent, PASS_ON + TEST)

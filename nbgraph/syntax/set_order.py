"""Whether code makes an order out of a set, or calls `hash`. For text, either differs from kernel to kernel."""

import ast
from collections.abc import Iterable
from typing import Any

from nbgraph.syntax.idioms import called_name
from nbgraph.syntax.shape import root_name

AMONG_ITEMS = "[]"
HOLDS_SETS = "{}"
"""Among the mentions of a container that has sets in it."""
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
    """`sets` are the names that hold one beforehand. One that ends in `AMONG_ITEMS` holds them as its items."""
    nodes = [node for tree in trees for node in ast.walk(tree)]
    parents, names = {child: node for node in nodes for child in ast.iter_child_nodes(node)}, set(sets)
    bindings = (each for each in nodes if isinstance(each, ast.Assign | ast.For | ast.comprehension))
    for binding in sorted(bindings, key=lambda each: getattr(each, "iter", each).lineno):  # type: ignore[union-attr]
        names.update(_sets_bound_by(binding, names))
    defining = {id(inner) for each in nodes if getattr(each, "name", "") == "__hash__" for inner in ast.walk(each)}
    for node in nodes:
        if isinstance(node, ast.Call) and getattr(node.func, "id", "") == "hash" and id(node) not in defining:
            return True
        if _is_set(node, names) and _is_put_in_order(node, parents):
            return True
    return False


def _sets_bound_by(binding: Any, names: set[str]) -> list[str]:
    if not isinstance(binding, ast.Assign):
        last = (
            binding.target.elts[-1] if isinstance(binding.target, ast.Tuple) and binding.target.elts else binding.target
        )
        takes_items = isinstance(binding.iter, ast.Call) and called_name(binding.iter) in ("values", "items")
        return [last.id] if takes_items and isinstance(last, ast.Name) and _has_sets(binding.iter, names) else []
    value, targets = binding.value, [each.id for each in binding.targets if isinstance(each, ast.Name)]
    if _is_set(value, names):
        return targets
    if isinstance(value, ast.Call):
        has_sets = called_name(value) == "defaultdict" and "set" in map(root_name, value.args)
    else:
        is_display = isinstance(value, ast.Dict | ast.List | ast.Tuple | ast.DictComp | ast.ListComp)
        has_sets = is_display and any(_is_set(each, names) for each in ast.iter_child_nodes(value))
    return [name + AMONG_ITEMS for name in targets] if has_sets else []


def _has_sets(node: Any, names: set[str]) -> bool:
    return f"{root_name(node)}{AMONG_ITEMS}" in names


def _is_set(node: Any, names: set[str]) -> bool:
    if isinstance(node, ast.Subscript):
        return isinstance(node.ctx, ast.Load) and _has_sets(node, names)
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
        if node.func.attr == "get":
            return _has_sets(node, names)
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

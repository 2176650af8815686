"""Source code as JSON that is the same under every version of Python. Operation keys depend on it never changing."""

import ast
import linecache
from functools import lru_cache
from types import CodeType
from typing import Any

LEFT_OUT = {"ctx", "kind", "type_comment", "type_ignores"}
Function = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda


def encode_tree(node: Any) -> Any:
    """An object of a node's fields, with its class under "". Empty ones are left out, as a new Python's will be."""
    if isinstance(node, list):
        return [encode_tree(each) for each in node]
    if not isinstance(node, ast.AST):
        return node
    if isinstance(node, ast.Constant):
        return _constant(node.value)
    if isinstance(node, ast.Expr) and _is_text(node.value):
        return {"": "Text", "words": getattr(node.value, "value", "").split()}  # Formatters indent docstrings anew.
    if isinstance(node, ast.JoinedStr):
        return {"": "JoinedStr", "values": _joined(node.values)}
    fields = {name: encode_tree(value) for name, value in ast.iter_fields(node) if value and name not in LEFT_OUT}
    return {"": type(node).__name__, **fields}


def _is_text(node: ast.AST) -> bool:
    return isinstance(node, ast.Constant) and isinstance(node.value, str)


def _constant(value: Any) -> Any:
    written = value if isinstance(value, str) else hex(value) if type(value) is int else repr(value)
    return {"": type(value).__name__, "value": written}


def _joined(parts: list[Any]) -> list[Any]:
    """Versions of Python differ in where they cut an f-string's text."""
    joined: list[Any] = []
    for part in parts:
        if not _is_text(part):
            joined.append(encode_tree(part))
        elif joined and isinstance(joined[-1], str):
            joined[-1] += part.value
        elif part.value:
            joined.append(part.value)
    return joined


def names_in(tree: ast.AST) -> set[str]:
    return {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)}


def definition_of(code: CodeType) -> Function | None:
    """The `def` or `lambda` that this was compiled from, if its cell's text is still known."""
    found = _functions("".join(linecache.getlines(code.co_filename))).get((code.co_name, code.co_firstlineno), [])
    if len(found) > 1 and (spans := [span for span in code.co_positions() if span[3]]):
        found = [each for each in found if any(_lies_in(span, each.body) for span in spans)]
    elif len(found) > 1:
        # Python 3.12 gives no position for a lambda that only returns a constant.
        found = [each for each in found if isinstance(each, ast.Lambda) and _compiles_to(each, code)]
    return found[-1] if found else None


def _compiles_to(function: ast.Lambda, code: CodeType) -> bool:
    *_, own = (each for each in compile(ast.Expression(function), "", "eval").co_consts if isinstance(each, CodeType))
    return (own.co_code, repr(own.co_consts)) == (code.co_code, repr(code.co_consts))


def _lies_in(span: Any, body: Any) -> bool:
    line, end_line, column, end_column = span
    starts_inside = (body.lineno, body.col_offset) <= (line, column)
    return bool(starts_inside and (end_line, end_column) <= (body.end_lineno, body.end_col_offset))


@lru_cache(64)
def _functions(source: str) -> dict[tuple[str, int], list[Function]]:
    """By name and first line, outer ones first."""
    try:
        nodes = ast.walk(ast.parse(source))
    except SyntaxError:
        return {}
    found: dict[tuple[str, int], list[Function]] = {}
    for node in nodes:
        if isinstance(node, Function):
            first = min(each.lineno for each in (node, *getattr(node, "decorator_list", ())))
            found.setdefault((getattr(node, "name", "<lambda>"), first), []).append(node)
    return found

"""What kind of statements a cell is made of."""

import ast
import re
from collections.abc import Iterator
from typing import Any

from nbgraph.syntax.references import names

CHANGES = re.compile(
    r"(append|extend|insert|pop|remove|clear|sort$|reverse|update|add|discard|set|fit|partial_fit|fill$|put"
    r"|resize|shuffle|train|step|load_state|execute|write|send|next)"
)
"""Methods that change their object, by convention."""


def root_name(node: ast.expr) -> str | None:
    """`a`, for `a.b[c].d()`."""
    while isinstance(node, ast.Attribute | ast.Subscript | ast.Call):
        node = node.func if isinstance(node, ast.Call) else node.value
    return node.id if isinstance(node, ast.Name) else None


class Shape:
    bare_calls: tuple[tuple[str, str], ...] = ()
    """Calls whose result is dropped, as the name that each starts from and the name that it calls."""
    inputs: tuple[tuple[str, str], ...] = ()
    """Names that are annotated and not assigned (`x: T`), each with the annotation as source."""
    outputs: tuple[tuple[str, str], ...] = ()

    def __init__(self, tree: ast.Module, statements: list[Any]) -> None:
        """`statements` are its calls, assignments and deletions, at any depth outside functions."""
        kinds = set(map(type, tree.body))
        self.is_empty = not kinds
        self.defines = ast.FunctionDef in kinds or ast.ClassDef in kinds
        self.only_looks = kinds <= {ast.Expr}
        self.only_imports = bool(kinds) and kinds <= {ast.Import, ast.ImportFrom}
        for statement in tree.body if kinds - {ast.Expr, ast.Assign} else ():
            self._note_declaration(statement)
        assigned: list[str | None] = []
        changed: list[str | None] = []
        for statement in statements:
            value = getattr(statement, "value", None)
            if type(statement) is ast.Expr:
                self._note_call(value)
                changed += _changed_by(value)
                assigned.append(set_by(value))
                continue
            if isinstance(value, ast.Call) and any(keyword.arg == "out" for keyword in value.keywords):
                changed += _changed_by(value)
            for target in getattr(statement, "targets", None) or [statement.target]:
                for part in getattr(target, "elts", [target]):
                    if type(part) is not ast.Name:
                        assigned.append(root_name(part))
                    elif type(statement) is ast.AugAssign:
                        changed.append(part.id)
        self.assigns_into = names(filter(None, assigned))
        """The names whose items or attributes are assigned."""
        self.changes = names(filter(None, changed + assigned))
        """The names that the cell visibly changes in place."""

    def _note_declaration(self, statement: ast.stmt) -> None:
        if isinstance(statement, ast.AnnAssign) and isinstance(statement.target, ast.Name):
            port = statement.target.id, ast.unparse(statement.annotation)
            if statement.value:
                self.outputs += (port,)
            else:
                self.inputs += (port,)

    def _note_call(self, value: Any) -> None:
        if isinstance(value, ast.Call) and (root := root_name(value)):
            self.bare_calls += ((root, getattr(value.func, "attr", root)),)


def set_by(value: Any) -> str | None:
    """`a`, for `setattr(a.b, name, value)`."""
    is_setting = isinstance(value, ast.Call) and getattr(value.func, "id", "") in ("setattr", "delattr") and value.args
    return root_name(value.args[0]) if is_setting else None


def _is_dotted(node: ast.expr) -> bool:
    return _is_dotted(node.value) if isinstance(node, ast.Attribute) else isinstance(node, ast.Name)


def _changed_by(value: Any) -> Iterator[str | None]:
    is_simple = isinstance(value, ast.Call) and not (value.args or value.keywords) and _is_dotted(value.func)
    for call in [value] if is_simple else (each for each in ast.walk(value) if isinstance(each, ast.Call)):
        keywords = {keyword.arg: keyword.value for keyword in call.keywords}
        if "inplace" in keywords or CHANGES.match(getattr(call.func, "attr", "")):
            yield root_name(call)
        if "out" in keywords:
            yield root_name(keywords["out"])

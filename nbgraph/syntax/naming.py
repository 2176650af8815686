"""What to call a node that has no name of its own."""

import ast
import builtins
import itertools

from nbgraph.syntax import idioms
from nbgraph.syntax.code import Code
from nbgraph.syntax.names import is_tracked


def natural_name(code: Code) -> str:
    if code.shape.only_imports:
        return "imports"
    for statement in reversed(code.tree.body):
        if isinstance(statement, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            return statement.name
        for target in getattr(statement, "targets", None) or [getattr(statement, "target", None)]:
            first = getattr(target, "elts", [target])[0]
            if isinstance(first, ast.Name) and not isinstance(statement, ast.For | ast.Delete) and is_tracked(first.id):
                return first.id
    defined = [name for name in code.binds if is_tracked(name) and name not in code.imported_names]
    if changed := sorted(filter(is_tracked, code.shape.changes)):
        return f"update_{changed[0]}"
    if defined:
        return defined[-1]
    if idioms.plots(code.references):
        return "plot"
    subjects = (name for name in code.reads if is_tracked(name) and not hasattr(builtins, name))
    return "_".join(["show", *itertools.islice(subjects, 1)]) if code.shape.only_looks else "cell"

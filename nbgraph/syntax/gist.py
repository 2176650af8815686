"""The line of a cell that best tells it from the others."""

import ast
import builtins
import re
from functools import lru_cache

from nbgraph.syntax.shape import root_name

NOT_PYTHON = re.compile(r"(?m)^([ \t]*)(?:[\w, ]+= *)?[%!].*$")
CODE_LINE = re.compile(r"(?m)^[ \t]*(?!%%)([^#\s].*)")


@lru_cache(4096)
def gist(text: str) -> str:
    """The last statement that defines something, or else that works on what other cells made."""
    try:
        body = ast.parse(NOT_PYTHON.sub(r"\1pass", text)).body
    except (SyntaxError, ValueError, RecursionError):
        body = []
    statements = [each for each in body if not isinstance(each, ast.Import | ast.ImportFrom | ast.Pass)]
    if not statements:
        return first[1].strip() if (first := CODE_LINE.search(text)) else ""
    names = (node for statement in body for node in ast.walk(statement) if isinstance(node, ast.Name))
    own = {name.id for name in names if isinstance(name.ctx, ast.Store)}
    best = max(reversed(statements), key=lambda statement: _weight(statement, own))
    if isinstance(best, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
        best.decorator_list = []
    return ast.unparse(best).partition("\n")[0].removesuffix(":")


def _weight(statement: ast.stmt, own: set[str]) -> tuple[bool, bool, bool]:
    nodes = list(ast.walk(statement))
    # `np` in `np.sin(x)` is a tool, and `df` in `df.head()` is not.
    calls = (node for node in nodes if isinstance(node, ast.Call))
    tools = {root_name(call) for call in calls if call.args or call.keywords or isinstance(call.func, ast.Name)}
    data = {node.id for node in nodes if isinstance(node, ast.Name)} - tools - vars(builtins).keys()
    is_definition = isinstance(statement, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef)
    is_bare_call = isinstance(statement, ast.Expr) and len(nodes) <= 6
    return is_definition, bool(data - own) and not is_bare_call, isinstance(statement, ast.Assign) and bool(data & own)

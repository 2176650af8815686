"""The settings that a cell spells out: `fit(depth=3)`, or `depth = 3` above a line that uses it."""

import ast
import re
from collections import Counter
from contextlib import suppress
from typing import Any

MAGIC_LINE = re.compile(r"(?m)^([ \t]*)(?:%time\b *|[%!].*)")


def literals_in(text: str) -> dict[str, Any]:
    """A name that stands for several is numbered from the second on."""
    try:
        nodes = list(ast.walk(ast.parse(MAGIC_LINE.sub(r"\1_; ", text))))
    except (SyntaxError, ValueError, RecursionError):
        return {}
    used = {node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load)}
    settings = [(node.arg, node.value) for node in nodes if isinstance(node, ast.keyword) and node.arg]
    for node in nodes:
        if isinstance(node, ast.Assign | ast.AnnAssign) and node.value:
            targets = node.targets if isinstance(node, ast.Assign) else [node.target]
            settings += [(each.id, node.value) for each in targets if isinstance(each, ast.Name) and each.id in used]
    found, counts = {}, Counter[str]()
    for name, value in sorted(settings, key=lambda each: (each[1].lineno, each[1].col_offset)):
        with suppress(ValueError, TypeError):
            literal = ast.literal_eval(value)
            counts[name] += 1
            found[name if counts[name] == 1 else f"{name} #{counts[name]}"] = literal
    return found

"""A cell's body, parsed: its digest, its names and its shape."""

import ast
import re
from collections.abc import Callable
from typing import Any

from xxhash import xxh3_128_hexdigest

from nbgraph.syntax.flow import Flow
from nbgraph.syntax.shape import Shape

Transform = Callable[[str], str]
Edit = Callable[[ast.Module], ast.Module]


class Code:
    def __init__(self, source: str, transform: Transform = str, header: str = "", edit: Edit | None = None) -> None:
        """`transform` turns IPython's syntax into Python. `header` is what stands above the body in its cell."""
        self.source = source
        commented = "".join([f"# {line}\n" for line in header.splitlines()])
        blank = source[: len(source) - len(source.lstrip())].count("\n")
        self.python = commented + "\n" * blank + transform(source).lstrip("\r\n")
        tree = ast.parse(self.python, "<cell>")
        self.quiet = ";" in source and self._ends_in_semicolon(tree)
        tree = edit(tree) if edit else tree
        self._tree: ast.Module | None = tree
        self._edit = edit
        flow = Flow(lambda text: ast.parse(transform(text)))
        flow.each(tree.body)
        # Tuples, which the garbage collector stops looking at: a notebook may have ten thousand of these.
        self.references = flow.references
        self.reads = tuple(flow.reads)
        self.indirect_reads = flow.indirect_reads
        self.binds = tuple(flow.binds)
        self.surely_binds = tuple(flow.bound)
        self.imports = tuple(flow.imports)
        self.imported_names = tuple(flow.imported_names)
        self.with_names = tuple(flow.with_names)
        self.magics = tuple(flow.magics)
        self.awaits = flow.awaits
        self.binds_anything = flow.binds_anything
        self.shape = Shape(tree, flow.statements)
        parts: list[object] = [self.quiet]
        _flatten(tree.body, parts)
        self.digest = xxh3_128_hexdigest(repr(parts).encode())
        self.compiled: Any = None

    @property
    def tree(self) -> ast.Module:
        if self._tree is not None:
            return self._tree
        tree = ast.parse(self.python, "<cell>")
        return self._edit(tree) if self._edit else tree

    def forget_tree(self) -> None:
        """It takes more memory than all else about a node, and is seldom needed again."""
        self._tree = None

    def _ends_in_semicolon(self, tree: ast.Module) -> bool:
        last = tree.body[-1] if tree.body else None
        if not isinstance(last, ast.Expr):
            return False
        line = self.python.encode().splitlines()[(last.end_lineno or 1) - 1]
        return re.match(rb"\s*;", line[last.end_col_offset :]) is not None


def _flatten(nodes: list[Any], parts: list[object]) -> None:
    """What `ast.dump` says, several times faster."""
    parts.append(len(nodes))
    for node in nodes:
        kind = type(node)
        if kind is ast.Name:
            parts.append((node.id,))
        elif kind is ast.Constant:
            parts.append([node.value])
        elif kind is list:
            _flatten(node, parts)
        elif isinstance(node, ast.AST):
            parts.append(kind.__name__)
            if node._fields:
                _flatten([getattr(node, field, None) for field in node._fields], parts)
        else:
            parts.append({0: node})

"""A cell's body, parsed once: its digest, its names and its shape."""

import ast
import re
from collections.abc import Callable
from functools import cached_property
from typing import Any

from xxhash import xxh3_128_hexdigest

from nbgraph.syntax.flow import Flow
from nbgraph.syntax.shape import Shape

Transform = Callable[[str], str]


class Code:
    def __init__(
        self,
        source: str,
        transform: Transform = str,
        header: str = "",
        edit: Callable[[ast.Module], ast.Module] | None = None,
    ) -> None:
        """`transform` turns IPython's syntax into Python. `header` is what stands above the body in its cell."""
        self.source = source
        commented = "".join(f"# {line}\n" for line in header.splitlines())
        blank = source[: len(source) - len(source.lstrip())].count("\n")
        self.python = commented + "\n" * blank + transform(source).lstrip("\r\n")
        self.tree = ast.parse(self.python, "<cell>")
        self.quiet = ";" in source and self._ends_in_semicolon()
        if edit:
            self.tree = edit(self.tree)
        flow = Flow(lambda text: ast.parse(transform(text)))
        flow.each(self.tree.body)
        self.clues = flow.clues
        self.imported_names = flow.imported_names
        self.indirect_reads = flow.indirect_reads
        self.reads = tuple(flow.reads)
        self.binds = tuple(flow.binds)
        self.surely_binds = flow.bound
        self.imports = tuple(flow.imports)
        self.with_names = flow.with_names
        self.magics = flow.magics
        self.awaits = flow.awaits
        self.binds_anything = flow.binds_anything
        self._statements = flow.statements
        self.compiled: Any = None

    @cached_property
    def digest(self) -> str:
        parts: list[object] = [self.quiet]
        _flatten(self.tree.body, parts)
        return xxh3_128_hexdigest(repr(parts).encode())

    @cached_property
    def shape(self) -> Shape:
        return Shape(self.tree, self._statements)

    def _ends_in_semicolon(self) -> bool:
        last = self.tree.body[-1] if self.tree.body else None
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

"""A cell's body, parsed: its digest, its names and its shape."""

import ast
import re
from collections.abc import Callable
from typing import Any

from xxhash import xxh3_128_hexdigest

from nbgraph.syntax.flow import Flow
from nbgraph.syntax.parsing import parse
from nbgraph.syntax.shape import Shape

Transform = Callable[[str], str]
Edit = Callable[[ast.Module], ast.Module]


class Code:
    is_without_sites = False

    def __init__(self, source: str, transform: Transform = str, header: str = "", edit: Edit | None = None) -> None:
        """`transform` turns IPython's syntax into Python. `header` is what stands above the body in its cell."""
        self.source = source
        commented = "".join([f"# {line}\n" for line in header.splitlines()])
        blank = source[: len(source) - len(source.lstrip())].count("\n")
        self.python = commented + "\n" * blank + transform(source).lstrip("\r\n")
        tree = parse(self.python)
        self.quiet = ";" in source and self._ends_in_semicolon(tree)
        self._edit = edit
        self._analyse(edit(tree) if edit else tree, transform)

    @classmethod
    def of(cls, statements: list[ast.stmt]) -> "Code":
        """Part of a body, with no text of its own."""
        code = cls.__new__(cls)
        code.source, code.python, code.quiet, code._edit = "", "", False, None
        code._analyse(ast.Module(statements, []), str)
        return code

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"compiled": None, "sites": None, "_tree": None if self.python else self._tree}

    def _analyse(self, tree: ast.Module, transform: Transform) -> None:
        self._tree: ast.Module | None = tree
        flow = Flow(lambda text: parse(transform(text)))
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
        self.digest = digest_of_tree(tree.body, self.quiet)
        self.compiled: Any = None
        self.sites: Any = None

    @property
    def tree(self) -> ast.Module:
        if self._tree is not None:
            return self._tree
        tree = parse(self.python)
        return self._edit(tree) if self._edit else tree

    def forget_sites(self) -> None:
        self.sites, self.is_without_sites = None, False

    def forget_tree(self) -> None:
        """It takes more memory than all else about a node, and is seldom needed again."""
        self._tree = None

    def _ends_in_semicolon(self, tree: ast.Module) -> bool:
        last = tree.body[-1] if tree.body else None
        if not isinstance(last, ast.Expr):
            return False
        line = self.python.encode().splitlines()[(last.end_lineno or 1) - 1]
        return re.match(rb"\s*;", line[last.end_col_offset :]) is not None


def digest_of_tree(nodes: list[Any], is_quiet: bool = False) -> str:
    parts: list[object] = [is_quiet]
    _flatten(nodes, parts)
    return xxh3_128_hexdigest(repr(parts).encode())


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

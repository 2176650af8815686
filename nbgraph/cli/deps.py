"""Choosing `--deps` that cannot change where a name comes from.

A name comes from a node's declared ancestors if one of them writes it, and mutation is a write. So deps
are safe when, for each name that the node may read, the cells that may write it, from the first declared
ancestor among them on, are all ancestors, each following the one before. Other edges are left to inference.
"""

import ast
import itertools
from collections import defaultdict
from collections.abc import Sequence

from nbgraph.syntax import idioms, strings
from nbgraph.syntax.code import Code
from nbgraph.syntax.names import is_tracked
from nbgraph.syntax.references import EVERYTHING

DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef, ast.Lambda, ast.GeneratorExp)


class Flowchart:
    """Cells are known by their number, in the order that they are added."""

    def __init__(self, codes: Sequence[Code]) -> None:
        nodes = [node for code in codes for node in ast.walk(code.tree)]
        self._variables = {name for code in codes for name in code.binds}
        self._variables.update(name for node in nodes if isinstance(node, ast.Global) for name in node.names)
        imports = (alias for node in nodes if isinstance(node, ast.Import) for alias in node.names)
        self._modules = {alias.asname or alias.name.partition(".")[0] for alias in imports}
        self._names: list[str | None] = []
        self._ancestors: list[set[int]] = []
        self._family: dict[str, set[str]] = {}
        """For each name, all that it may share an object with or use when it is called."""
        self._lively: set[str] = set()
        """The names that may hold more than plain data, so that any use may change them."""
        self._may_write: dict[str, list[int]] = defaultdict(list)
        self._last_writer: dict[str, int] = {}

    def add(self, name: str | None, code: Code) -> list[str]:
        """The deps for the next cell. One without a name gets none, and is nobody's."""
        number, touched = len(self._names), self._touched_by(code)
        writers = {self._last_writer[each] for each in code.references.reads if each in self._last_writer}
        deps = sorted(each for each in writers if name and self._names[each])
        while not self._is_safe(ancestors := self._with_ancestors(deps), touched):
            del deps[0]
        self._names.append(None if code.binds_anything else name)
        self._ancestors.append(ancestors)

        is_calm = _is_calm(code) and self._lively.isdisjoint(touched)
        for each in code.binds if is_calm else touched:
            self._may_write[each].append(number)
        if not is_calm:
            self._lively |= touched - self._modules
        if code.binds or not is_calm:
            self._family.update(dict.fromkeys(touched - self._modules, touched))
        visibly = filter(is_tracked, {*code.binds, *code.shape.changes} - self._modules)
        self._last_writer.update(dict.fromkeys(visibly, number))
        implied = {each for dep in deps for each in self._ancestors[dep]}
        return [str(self._names[dep]) for dep in deps if dep not in implied]

    def _touched_by(self, code: Code) -> set[str]:
        nodes = list(ast.walk(code.tree))
        names = {node.id for node in nodes if isinstance(node, ast.Name)}
        if EVERYTHING in code.references.mentions or names & {"globals", "vars", "eval", "exec"}:
            return set(self._variables)
        if code.binds_anything:
            names.update(self._may_write)
        if any(isinstance(node, DEFINITIONS) for node in nodes):
            names.update(strings.words(code.python))
        named = self._variables & {*names, *code.references.reads, *code.binds}
        return named.union(*(self._family.get(each, ()) for each in named))

    def _with_ancestors(self, deps: list[int]) -> set[int]:
        return set(deps).union(*(self._ancestors[dep] for dep in deps))

    def _is_safe(self, ancestors: set[int], names: set[str]) -> bool:
        for name in names:
            writers = list(itertools.dropwhile(lambda each: each not in ancestors, self._may_write[name]))
            is_chain = all(first in self._ancestors[then] for first, then in itertools.pairwise(writers))
            if not (is_chain and ancestors.issuperset(writers)):
                return False
        return True


def _is_calm(code: Code) -> bool:
    for node in ast.walk(code.tree):
        if isinstance(node, ast.Call):
            options = {keyword.arg for keyword in node.keywords}
            if not idioms.only_computes(node) or options & {None, "inplace", "out", "chunksize", "iterator"}:
                return False
        elif isinstance(node, (*DEFINITIONS, ast.AugAssign, ast.Delete, ast.ImportFrom)) or (
            isinstance(node, ast.Attribute | ast.Subscript) and isinstance(node.ctx, ast.Store)
        ):
            return False
    return True

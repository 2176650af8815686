"""Which names a cell uses before it assigns them, and which it may assign."""

import ast
import re
from collections.abc import Callable, Iterable
from types import CodeType
from typing import Any

from nbgraph.library import libraries
from nbgraph.syntax import strings
from nbgraph.syntax.references import (
    EVERYTHING,
    NO_REFERENCES,
    References,
    join,
    names,
    references_of,
    references_of_text,
)

RUNS_PYTHON = frozenset({"time", "timeit", "prun", "capture", "memit", "lprun", "debug"})
"""Magics whose argument or body is code."""
MAY_SWALLOW = re.compile(r"(?!(open|closing)\()\w+(\(|$)|[\w.]*(suppress|raises)")
SEES_EVERYTHING = frozenset({"who", "whos", "who_ls", "store", "reset", "xdel", "pylab"})


class Flow:
    """Walks statements in the order that they run. `bound` holds the names that are surely assigned."""

    def __init__(self, parse: Callable[[str], ast.Module]) -> None:
        self.reads: dict[str, None] = {}
        self.binds: dict[str, None] = {}
        self.bound: set[str] = set()
        self.mentions: set[str] = set()
        self.imports: list[str] = []
        self.imported_names: set[str] = set()
        self.with_names: list[str] = []
        self.magics: list[tuple[str, str]] = []
        self.statements: list[ast.stmt] = []
        """Calls, assignments and deletions, at any depth outside functions."""
        self.awaits = False
        self.binds_anything = False
        self._found: list[References] = []
        self._deferred: dict[str, References] = {}
        self._local: set[str] = set()
        self._parse = parse

    @property
    def references(self) -> References:
        own = References(names(self.reads), mentions=names(self.mentions), imports=names(self.imports))
        return join([own, *self._found])._replace(reads=own.reads) if self._found else own

    @property
    def indirect_reads(self) -> frozenset[str]:
        """The globals of the functions that it hands on or calls."""
        return join(self._found).reads

    def visit(self, node: ast.AST | None) -> None:
        if handler := HANDLERS.get(type(node)):
            handler(self, node)
        elif node is not None:
            for field in node._fields:
                child = getattr(node, field, None)
                if type(child) is list:
                    self.each(child)
                elif isinstance(child, ast.AST) and child._fields:
                    self.visit(child)

    def each(self, nodes: Iterable[Any]) -> None:
        for node in nodes:
            if isinstance(node, ast.AST):
                self.visit(node)

    def read(self, name: str) -> None:
        if name in self._local:
            return
        self.mentions.add(name)
        if name not in self.bound:
            self.reads[name] = None
        if self._deferred and name in self._deferred:
            self._use(self._deferred.pop(name))

    def bind(self, name: str | None) -> None:
        if name:
            self.binds[name] = None
            self.bound.add(name)

    def _use(self, references: References) -> None:
        if references is not NO_REFERENCES:
            self._found.append(references)
            self.binds.update(dict.fromkeys(sorted(references.stores)))
            hidden, self._local = self._local, set()
            for name in sorted(references.reads):
                self.read(name)
            self._local = hidden

    def _branches(self, *branches: Iterable[Any]) -> None:
        """Exactly one of these runs."""
        before, ends = self.bound, []
        for branch in branches:
            self.bound = set(before)
            self.each(branch)
            ends.append(self.bound)
        self.bound = set.intersection(*ends)

    def on_Name(self, node: ast.Name) -> None:
        if type(node.ctx) is ast.Load:
            return self.read(node.id)
        if type(node.ctx) is ast.Del:
            self.read(node.id)
        return self.bind(node.id)

    def on_Constant(self, node: ast.Constant) -> None:
        if type(node.value) is str:
            self._use(references_of_text(node.value))

    def on_JoinedStr(self, node: ast.JoinedStr) -> None:
        parts = [str(part.value) if isinstance(part, ast.Constant) else None for part in node.values]
        patterns = frozenset(strings.paths_like([part or "*" for part in parts]))
        self._use(references_of_text("".join(part or "0" for part in parts))._replace(paths=patterns))
        self.each(part for part in node.values if not isinstance(part, ast.Constant))

    def on_Attribute(self, node: ast.Attribute) -> None:
        self.mentions.add(f".{node.attr}")
        if type(node.value) is ast.Name:
            self.mentions.add(f"{node.value.id}.{node.attr}")
        if node.attr in ("user_ns", "__subclasses__"):
            self._sees_everything()
        self.visit(node.value)

    def on_Subscript(self, node: ast.Subscript) -> None:
        if getattr(node.value, "attr", "") == "modules" and ast.unparse(node.slice) in ("__name__", "'__main__'"):
            self._sees_everything()
        self.each([node.value, node.slice])

    def on_Set(self, node: ast.Set) -> None:
        self.mentions.add("set")
        self.each(node.elts)

    def on_Expr(self, node: ast.Expr) -> None:
        self.statements.append(node)
        self.visit(node.value)

    def on_Assign(self, node: ast.Assign) -> None:
        self.statements.append(node)
        self.visit(node.value)
        self.each(node.targets)

    def on_Delete(self, node: ast.Delete) -> None:
        self.statements.append(node)
        self.each(node.targets)

    def on_AugAssign(self, node: ast.AugAssign) -> None:
        self.statements.append(node)
        if isinstance(node.target, ast.Name):
            self.read(node.target.id)
        self.each([node.value, node.target])

    def on_AnnAssign(self, node: ast.AnnAssign) -> None:
        self.statements.append(node)
        for part in ast.walk(node.annotation):
            if isinstance(part, ast.Constant) and isinstance(part.value, str):
                self._use(References(frozenset(strings.words(part.value))))
        self.each([node.value, node.annotation, node.target if node.value else None])

    def on_NamedExpr(self, node: ast.NamedExpr) -> None:
        self.each([node.value, node.target])

    def on_If(self, node: ast.If) -> None:
        self.visit(node.test)
        self._branches(node.body, node.orelse)

    def on_IfExp(self, node: ast.IfExp) -> None:
        self.visit(node.test)
        self._branches([node.body], [node.orelse])

    def on_BoolOp(self, node: ast.BoolOp) -> None:
        self.visit(node.values[0])
        self._branches(node.values[1:], [])

    def on_For(self, node: ast.For | ast.AsyncFor) -> None:
        self.awaits |= isinstance(node, ast.AsyncFor)
        self.visit(node.iter)
        self._branches([node.target, *node.body], node.orelse, [])

    def on_While(self, node: ast.While) -> None:
        self.visit(node.test)
        self._branches(node.body, node.orelse, [])

    def on_Try(self, node: ast.Try) -> None:
        before = self.bound
        self._branches([*node.body, *node.orelse], *([handler] for handler in node.handlers))
        after, self.bound = self.bound, set(before)
        self.each(node.finalbody)
        self.bound |= after

    def on_ExceptHandler(self, node: ast.ExceptHandler) -> None:
        self.visit(node.type)
        if node.name:
            self.read(node.name)  # The clause deletes it, which shows only if it was there.
        self.bind(node.name)
        self.each(node.body)

    def on_With(self, node: ast.With | ast.AsyncWith) -> None:
        self.awaits |= isinstance(node, ast.AsyncWith)
        for item in node.items:
            self.each([item.context_expr, item.optional_vars])
            if isinstance(item.optional_vars, ast.Name):
                self.with_names.append(item.optional_vars.id)
        # A context manager may swallow an error, and with it the rest of the block.
        managers = (ast.unparse(item.context_expr) for item in node.items)
        swallows = any(
            MAY_SWALLOW.match(each) and each.partition("(")[0] not in libraries.words.passes_errors_on
            for each in managers
        )
        self._branches(node.body, *([[]] if swallows else []))

    def on_Match(self, node: ast.Match) -> None:
        self.visit(node.subject)
        self._branches(*([case] for case in node.cases), [])

    def on_MatchAs(self, node: ast.MatchAs) -> None:
        self.visit(node.pattern)
        self.bind(node.name)

    def on_MatchStar(self, node: ast.MatchStar) -> None:
        self.bind(node.name)

    def on_MatchMapping(self, node: ast.MatchMapping) -> None:
        self.each([*node.keys, *node.patterns])
        self.bind(node.rest)

    def on_Await(self, node: ast.Await) -> None:
        self.awaits = True
        self.visit(node.value)

    def on_Import(self, node: ast.Import) -> None:
        for alias in node.names:
            self.imports.append(alias.name)
            self.bind(name := alias.asname or alias.name.partition(".")[0])
            self.imported_names.add(name)
            if alias.name == "__main__":
                self._sees_everything()

    def on_ImportFrom(self, node: ast.ImportFrom) -> None:
        self.imports.append(node.module or "")
        for alias in node.names:
            self.binds_anything |= alias.name == "*"
            if alias.name != "*":
                self.imports.append(f"{node.module}.{alias.name}")
                self.bind(alias.asname or alias.name)
                self.imported_names.add(alias.asname or alias.name)

    def on_ListComp(self, node: ast.ListComp | ast.SetComp | ast.GeneratorExp | ast.DictComp) -> None:
        outer, bound = self._local, set(self.bound)
        self.mentions.update(["set"] if isinstance(node, ast.SetComp) else [])
        for loop in node.generators:
            self.awaits |= bool(loop.is_async) and not isinstance(node, ast.GeneratorExp)
            self.visit(loop.iter)
            self._local = self._local | {n.id for n in ast.walk(loop.target) if isinstance(n, ast.Name)}
            self.each(loop.ifs)
        self.each([node.key, node.value] if isinstance(node, ast.DictComp) else [node.elt])
        self._local, self.bound = outer, bound

    def on_Lambda(self, node: ast.Lambda) -> None:
        self.visit(node.args)
        references = _inner_references(ast.copy_location(ast.Expr(node), node))
        self._use(references._replace(reads=references.reads - self._local))

    def on_FunctionDef(self, node: ast.FunctionDef | ast.AsyncFunctionDef) -> None:
        self.each([*node.decorator_list, node.args, node.returns])
        self._define(node, _inner_references(node))

    def on_ClassDef(self, node: ast.ClassDef) -> None:
        self.each([*node.decorator_list, *node.bases, *node.keywords])
        body = Flow(self._parse)
        body.each(node.body)
        self._use(body.references)
        self._define(node, _inner_references(node))

    def _define(self, node: ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef, inner: References) -> None:
        """A definition reads nothing until its name is used, unless other code is handed it at once."""
        self.bind(node.name)
        if node.decorator_list or (isinstance(node, ast.ClassDef) and (node.bases or node.keywords)):
            self._use(inner._replace(mentions=frozenset()))
        self._deferred[node.name] = join([inner, self._deferred.get(node.name, NO_REFERENCES)])

    def on_Call(self, node: ast.Call) -> None:
        bare = isinstance(node.func, ast.Name)
        called = node.func.id if isinstance(node.func, ast.Name) else getattr(node.func, "attr", "")
        if called in ("run_line_magic", "run_cell_magic", "system", "getoutput"):
            texts = [str(arg.value) for arg in node.args if isinstance(arg, ast.Constant)]
            if texts and ast.unparse(node.func).startswith("get_ipython()"):
                return self._magic(*texts) if called.startswith("run_") else self._magic("!", *texts)
        self.visit(node.func)
        self.each(node.args)
        self.each(node.keywords)
        if strings.is_evaluator(called):
            self._evaluates(node, called, bare)
        elif bare and called in ("globals", "locals", "vars", "dir") and not node.args:
            self._sees_everything()
        return None

    def _evaluates(self, node: ast.Call, called: str, bare: bool) -> None:
        for part in (part for arg in (*node.args, *node.keywords) for part in ast.walk(arg)):
            if isinstance(part, ast.Constant) and isinstance(part.value, str):
                if called not in libraries.words.evaluates_marked:
                    self._use(References(frozenset(strings.words(part.value))))
                if part.value.endswith("@"):
                    self._sees_everything()
        self.binds_anything |= called == "exec"
        computed = node.args and not isinstance(node.args[0], ast.Constant)
        free = bare or ast.unparse(node.func) in libraries.words.evaluates_anything
        if computed and called in ("eval", "exec") and free:
            self._sees_everything()

    def _magic(self, name: str, line: str = "", body: str | None = None) -> None:
        self.magics.append((name, line))
        self.binds_anything = True
        if name in RUNS_PYTHON:
            try:
                bound = set(self.bound)
                self.each(self._parse(line if body is None else body).body)
                if name == "timeit":
                    self.bound = bound
                if body is None or name != "timeit":
                    return
            except SyntaxError:
                pass
        text = f"{line}\n{body or ''}"
        if name in SEES_EVERYTHING or (name == "run" and "-i" in line.split()):
            self._sees_everything()
        elif name in ("!", "run", "cd", "env", "load_ext", "config", "pip", *libraries.words.magics):
            text = " ".join(re.findall(r"\$\w+|\{[^}]*\}", text))
        self._use(References(frozenset(strings.words(text))))

    def _sees_everything(self) -> None:
        self.mentions.add(EVERYTHING)
        self.binds_anything = True

    on_AsyncFor = on_For
    on_AsyncWith = on_With
    on_AsyncFunctionDef = on_FunctionDef
    on_TryStar = on_Try
    on_SetComp = on_GeneratorExp = on_DictComp = on_ListComp


def _inner_references(definition: ast.stmt) -> References:
    module = compile(ast.Module([definition], []), "<cell>", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT, True)
    return join(references_of(code) for code in module.co_consts if isinstance(code, CodeType))


HANDLERS: dict[type, Callable[[Flow, Any], None]] = {
    getattr(ast, name[3:]): method for name, method in vars(Flow).items() if name.startswith("on_")
}

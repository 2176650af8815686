"""How code uses each name: whole, or only through paths such as `df["km"]`, `cfg.rate` and `len(rows)`."""

import ast
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from types import CodeType
from typing import Any, Literal, NamedTuple

from nbgraph.syntax import strings
from nbgraph.syntax.encoding import definition_of
from nbgraph.syntax.idioms import called_name

SCOPES = (ast.Lambda, ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef, ast.GeneratorExp)
"""These may outlive the code around them, and keep its variables."""
AccessKind = Literal["attribute", "item", "method", "len"]


class Constant(NamedTuple):
    value: Any


class Display(NamedTuple):
    """A list, a tuple, a sum or an f-string."""

    make: Callable[[Iterable[Any]], Any]
    items: tuple["Operand", ...]


class Access(NamedTuple):
    kind: AccessKind
    name: str = ""
    keys: tuple["Operand", ...] = ()


class Path(NamedTuple):
    """A name, and the accesses that follow it. Whatever stands at its end is used whole."""

    name: str
    accesses: tuple[Access, ...] = ()


class Call(NamedTuple):
    """Of a bare name, which may be a notebook function that takes only parts of its arguments."""

    name: str
    arguments: dict[int | str, "Operand"]


Operand = Constant | Display | Path


class Uses:
    def __init__(self, nodes: Iterable[ast.AST]) -> None:
        self.found: list[Operand | Call] = []
        self.stored: set[str] = set()
        """Names that are bound anywhere in it, in whichever scope."""
        self.captured: set[str] = set()
        self.in_text: set[str] = set()
        """Names that a query or a formula may use."""
        self.sees_its_locals = False
        for node in nodes:
            self._visit(node)
            self._scan(node)

    def _visit(self, node: ast.AST) -> None:
        if path := _path(node):
            self.found.append(path)
        elif isinstance(node, ast.Call) and isinstance(node.func, ast.Name) and not _unpacks(node):
            given: dict[Any, ast.expr] = {
                **dict(enumerate(node.args)),
                **{each.arg: each.value for each in node.keywords},
            }
            operands = {place: operand for place, each in given.items() if (operand := _operand(each))}
            self.found += [Path(node.func.id), Call(node.func.id, operands)]
            for place in given:
                if place not in operands:
                    self._visit(given[place])
        else:
            # `rows += more` and `del rows` need the name as it is, though neither loads it.
            target = node.target if isinstance(node, ast.AugAssign) else node
            if isinstance(target, ast.Name) and (target is not node or isinstance(target.ctx, ast.Del)):
                self.found.append(Path(target.id))
            for child in ast.iter_child_nodes(node):
                self._visit(child)

    def _scan(self, tree: ast.AST) -> None:
        texts, evaluates = [], False
        for node in ast.walk(tree):
            if isinstance(node, ast.Name):
                self.stored.update(() if isinstance(node.ctx, ast.Load) else [node.id])
                self.sees_its_locals |= node.id in ("locals", "vars", "eval", "exec")
            elif isinstance(node, ast.Constant):
                texts += [node.value] if isinstance(node.value, str) else []
            elif isinstance(node, ast.JoinedStr):
                texts.append(
                    "".join(str(getattr(p, "value", 0)) if type(p) is ast.Constant else "0" for p in node.values)
                )
            elif isinstance(node, ast.Call):
                evaluates |= strings.is_evaluator(called_name(node))
            elif not isinstance(node, ast.keyword):
                bound = (getattr(node, field, None) for field in ("name", "asname", "arg", "rest"))
                self.stored.update(each.partition(".")[0] for each in bound if isinstance(each, str))
            if isinstance(node, SCOPES):
                self.captured.update(each.id for each in ast.walk(node) if isinstance(each, ast.Name))
        self.in_text.update(name for text in texts for name in (strings.words if evaluates else strings.names_in)(text))


def paths_in(use: Operand | Call) -> Iterator[Path]:
    if isinstance(use, Path):
        yield use
        inner: Iterable[Operand] = (key for access in use.accesses for key in access.keys)
    else:
        inner = use.arguments.values() if isinstance(use, Call) else use.items if isinstance(use, Display) else ()
    for each in inner:
        yield from paths_in(each)


def _unpacks(call: ast.Call) -> bool:
    return any(isinstance(each, ast.Starred) for each in call.args) or any(not each.arg for each in call.keywords)


def _operand(node: ast.expr) -> Operand | None:
    if isinstance(node, ast.Constant):
        return Constant(node.value)
    if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.USub) and isinstance(node.operand, ast.Constant):
        return Constant(-node.operand.value) if isinstance(node.operand.value, int) else None
    if isinstance(node, ast.List | ast.Tuple):
        items = _operands(node.elts)
        return None if items is None else Display(list if isinstance(node, ast.List) else tuple, items)
    if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add):
        return Display(_added, items) if (items := _operands([node.left, node.right])) else None
    if isinstance(node, ast.JoinedStr):
        return Display(_formatted, items) if (items := _operands(node.values)) else None
    if isinstance(node, ast.FormattedValue) and node.conversion < 0 and not node.format_spec:
        return _operand(node.value)
    return _path(node)


def _added(items: Iterable[Any]) -> Any:
    left, right = items
    return left + right if type(left) is type(right) and type(left) in (list, tuple, str, int) else NotImplemented


def _formatted(items: Iterable[Any]) -> str:
    return "".join(map(format, items))


def _operands(nodes: list[ast.expr]) -> tuple[Operand, ...] | None:
    found = tuple(filter(None, map(_operand, nodes)))
    return found if len(found) == len(nodes) else None


def _path(node: ast.AST) -> Path | None:
    """None unless all of the expression is one."""
    if not isinstance(getattr(node, "ctx", ast.Load()), ast.Load):
        return None
    if isinstance(node, ast.Name):
        return Path(node.id)
    if isinstance(node, ast.Attribute):
        return _extended(node.value, "attribute", node.attr, [])
    if isinstance(node, ast.Subscript):
        return _extended(node.value, "item", "", [node.slice])
    if isinstance(node, ast.Call) and not node.keywords:
        if isinstance(node.func, ast.Attribute):
            return _extended(node.func.value, "method", node.func.attr, node.args)
        if isinstance(node.func, ast.Name) and node.func.id == "len" and len(node.args) == 1:
            return _extended(node.args[0], "len", "", [])
    return None


def _extended(start: ast.expr, kind: AccessKind, name: str, keys: list[ast.expr]) -> Path | None:
    if (operands := _operands(keys)) is None or (path := _path(start)) is None:
        return None
    return Path(path.name, (*path.accesses, Access(kind, name, operands)))


def uses_in_function(code: CodeType) -> Uses | None:
    """Those in its body. None if its text is not known."""
    definition = definition_of(code)
    return _uses_in_body(definition) if definition else None


@lru_cache(1024)
def _uses_in_body(definition: Any) -> Uses:
    return Uses(definition.body if isinstance(definition.body, list) else [definition.body])


def in_scope(node: ast.AST) -> Iterator[ast.AST]:
    """It and all that is in it, in the order of the text, except the insides of functions and classes."""
    pending = [node]
    while pending:
        yield (node := pending.pop())
        if not isinstance(node, SCOPES):
            pending += reversed([*ast.iter_child_nodes(node)])

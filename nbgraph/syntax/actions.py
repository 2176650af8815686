"""The statements that may reach into a library's own state: calls, decorators, and assignments through a name."""

import ast
from collections.abc import Iterator, Sequence
from typing import Any, Literal, NamedTuple

from nbgraph.syntax.paths import in_scope
from nbgraph.syntax.shape import root_name, set_by

ANY_ITEM: Any = ...


class Item(NamedTuple):
    key: Any
    """`ANY_ITEM` if it is computed."""


class Action(NamedTuple):
    kind: Literal["call", "kept call", "assignment"]
    root: str
    path: tuple[str | Item, ...]
    """From the root to what is called or assigned."""
    statement: ast.stmt
    handed: tuple[str, ...] = ()
    """The names among a call's arguments."""
    keywords: tuple[str, ...] = ()
    subject: str = ""
    """A call's first argument, if that is text which says what it is about."""

    @property
    def name(self) -> str:
        return next((each for each in reversed(self.path) if isinstance(each, str)), self.root)


class Actions:
    """Those of one scope, without the functions that are defined in it."""

    def __init__(self, statements: Sequence[ast.stmt], parameters: Sequence[str] = (), name: str = "") -> None:
        """With a `name`, they are a function's."""
        self.statements, self.name = statements, name
        self.found: list[Action] = []
        self.imported: dict[str, tuple[str, ...]] = {}
        """For each name that an import binds: its module, and the attribute of that if it is one."""
        self.definitions: list[Any] = []
        self.parameters, self.locals = frozenset(parameters), set(parameters)
        declared: set[str] = set()
        for node in (each for statement in statements for each in in_scope(statement)):
            if isinstance(node, ast.Global):
                declared.update(node.names)
            elif name and isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
                self.locals.add(node.id)
            elif isinstance(node, ast.stmt):
                self._take(node)
        self.locals -= declared
        self.found = [each for each in self.found if each.root not in self.locals]

    @classmethod
    def of(cls, definition: ast.FunctionDef | ast.AsyncFunctionDef) -> "Actions":
        names = [each.arg for each in ast.walk(definition.args) if isinstance(each, ast.arg)]
        return cls(definition.body, names, definition.name)

    def with_definitions(self) -> Iterator["Actions"]:
        yield self
        for each in self.definitions:
            yield from (Actions(each.body) if isinstance(each, ast.ClassDef) else Actions.of(each)).with_definitions()

    def _take(self, node: ast.stmt) -> None:
        if isinstance(node, ast.Import):
            for alias in node.names:
                top = alias.name.partition(".")[0]
                self.imported[alias.asname or top] = (alias.name if alias.asname else top,)
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            self.imported.update({alias.asname or alias.name: (node.module, alias.name) for alias in node.names})
        elif isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            self.definitions.append(node)
            for each in node.decorator_list:
                self._call("kept call", each if isinstance(each, ast.Call) else ast.Call(each, [], []), node, node.name)
        elif isinstance(node, ast.Expr) and set_by(call := node.value):
            holder, name = call.args[0], getattr(call.args[1:2] and call.args[1], "value", None)  # type: ignore[attr-defined]
            target = ast.Attribute(holder, name) if isinstance(name, str) else ast.Subscript(holder, ast.Name(""))
            self._assignment(target, node)
        elif isinstance(node, ast.Expr):
            self._call("call", node.value, node)
        elif isinstance(node, ast.Assign | ast.AugAssign | ast.AnnAssign | ast.Delete):
            for target in getattr(node, "targets", None) or [getattr(node, "target", None)]:
                for each in getattr(target, "elts", [target]):
                    self._assignment(each, node)
            self._call("kept call", getattr(node, "value", None), node)
        elif isinstance(node, ast.Return):
            self._call("kept call", node.value, node)

    def _assignment(self, target: Any, statement: ast.stmt) -> None:
        if (way := _way_to(target)) and way[1]:
            self.found.append(Action("assignment", *way, statement))

    def _call(self, kind: Any, call: Any, statement: ast.stmt, decorated: str = "") -> None:
        if not isinstance(call, ast.Call) or not (way := _way_to(call.func)):
            return
        given = [*call.args, *(keyword.value for keyword in call.keywords)]
        if kind == "call" or given or decorated:
            first = getattr(call.args[0], "value", None) if call.args and (given[1:] or decorated) else None
            handed = tuple(filter(None, [*map(root_name, given), decorated]))
            keywords = tuple(filter(None, (keyword.arg for keyword in call.keywords)))
            self.found.append(Action(kind, *way, statement, handed, keywords, first if isinstance(first, str) else ""))


def _way_to(node: Any) -> tuple[str, tuple[str | Item, ...]] | None:
    """A getter on the way, as in `lib.get_config().depth`, gives what the library keeps."""
    path: list[str | Item] = []
    while not isinstance(node, ast.Name):
        if isinstance(node, ast.Attribute):
            path.append(node.attr)
        elif isinstance(node, ast.Subscript):
            path.append(Item(node.slice.value if isinstance(node.slice, ast.Constant) else ANY_ITEM))
        elif isinstance(node, ast.Call) and getattr(node.func, "attr", getattr(node.func, "id", "")).startswith("get"):
            path.append(Item(ANY_ITEM))
        else:
            return None
        node = node.func if isinstance(node, ast.Call) else node.value
    return node.id, tuple(reversed(path))

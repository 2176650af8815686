"""What kind of statements a cell is made of."""

import ast
import re

CHANGES = re.compile(
    r"(append|extend|insert|pop|remove|clear|sort$|reverse|update|add|discard|set|fit|partial_fit|fill$|put"
    r"|resize|shuffle|train|step|load_state|execute|write|send|next)"
)
"""Methods that change their object, by convention."""


def root_name(node: ast.expr) -> str | None:
    """`a`, for `a.b[c].d()`."""
    while isinstance(node, ast.Attribute | ast.Subscript | ast.Call):
        node = node.func if isinstance(node, ast.Call) else node.value
    return node.id if isinstance(node, ast.Name) else None


class Shape:
    def __init__(self, tree: ast.Module, statements: list[ast.stmt]) -> None:
        self._body = body = tree.body
        self.only_looks = all(isinstance(statement, ast.Expr) for statement in body)
        self.bare_calls: list[tuple[str, str]] = []
        """Calls whose result is dropped, as the name that each starts from and the name that it calls."""
        self.direct_calls: list[tuple[str, str, set[str | None]]] = []
        """Of those, the ones with no other call before them, each also with the names that it is handed."""
        self.assigns_into: set[str] = set()
        """The names whose items or attributes are assigned."""
        self.changes: set[str] = set()
        """The names that the cell visibly changes in place."""
        self.decorators = [
            (root, getattr(getattr(decorator, "func", decorator), "attr", root))
            for statement in body
            for decorator in getattr(statement, "decorator_list", ())
            if (root := root_name(decorator))
        ]
        for statement in statements:
            if isinstance(statement, ast.Expr):
                self._note_calls(value := statement.value)
                if isinstance(value, ast.Call) and (root := root_name(value)):
                    self.bare_calls.append((root, called := getattr(value.func, "attr", root)))
                    if not any(isinstance(each, ast.Call) for each in ast.walk(value.func)):
                        given = [*value.args, *(keyword.value for keyword in value.keywords)]
                        self.direct_calls.append((root, called, {root_name(each) for each in given}))
                continue
            if any(keyword.arg == "out" for keyword in getattr(getattr(statement, "value", 0), "keywords", ())):
                self._note_calls(getattr(statement, "value", None))
            for target in getattr(statement, "targets", None) or [statement.target]:  # type: ignore[attr-defined]
                for part in getattr(target, "elts", [target]):
                    if not isinstance(part, ast.Name) and (root := root_name(part)):
                        self.assigns_into.add(root)
                    elif isinstance(statement, ast.AugAssign) and isinstance(part, ast.Name):
                        self.changes.add(part.id)
        self.changes |= self.assigns_into

    @property
    def only_imports(self) -> bool:
        imports = [isinstance(statement, ast.Import | ast.ImportFrom) for statement in self._body]
        return any(imports) and all(imports)

    @property
    def ports(self) -> tuple[dict[str, str], dict[str, str]]:
        """The annotations of inputs (`x: T`) and of outputs (`y: T = …`), as source."""
        inputs: dict[str, str] = {}
        outputs: dict[str, str] = {}
        for statement in self._body:
            if isinstance(statement, ast.AnnAssign) and isinstance(statement.target, ast.Name):
                (outputs if statement.value else inputs)[statement.target.id] = ast.unparse(statement.annotation)
        return inputs, outputs

    def _note_calls(self, value: ast.expr | None) -> None:
        for call in (each for each in ast.walk(value) if isinstance(each, ast.Call)) if value else ():
            keywords = {keyword.arg: keyword.value for keyword in call.keywords}
            is_changing = "inplace" in keywords or CHANGES.match(getattr(call.func, "attr", ""))
            changed = root_name(call) if is_changing else None, "out" in keywords and root_name(keywords["out"])
            self.changes.update(name for name in changed if isinstance(name, str))

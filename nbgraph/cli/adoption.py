"""Writing `%%node` lines into a plain notebook, without running it."""

import ast
import itertools
import re
from typing import Any

from nbgraph.executors.namespace import is_tracked
from nbgraph.runtime.naming import natural_name
from nbgraph.syntax import control
from nbgraph.syntax.clues import EVERYTHING
from nbgraph.syntax.code import Code, Transform
from nbgraph.syntax.line import parse_line, split_cell
from nbgraph.syntax.shape import CHANGES, root_name

LOADER = "%load_ext nbgraph"
HAS_STATE = re.compile(
    r"(?i)random|rng|subplot|figure|axes|\bgc[af]\b|\biter\(|open\(|connect|cursor|reader|\bzip\(|\bmap\("
)
"""In the code that makes an object, a sign that any use of that object may change it."""


class Flowchart:
    """Which cell each cell must follow, so that `--deps` picks the sources that the notebook's order would."""

    def __init__(self) -> None:
        self._writer: dict[str, str] = {}
        """For each name, the last cell that may have written it. Each such cell follows the one before."""
        self._family: dict[str, set[str]] = {}
        """For each name, those whose objects it may share."""
        self._uses: dict[str, set[str]] = {}
        """For each name, the globals that its functions may use."""
        self._imported: set[str] = set()
        self._stateful: set[str] = set()
        self._ancestors: dict[str, set[str]] = {}

    def add(self, name: str, code: Code) -> list[str]:
        reads = set(self._writer) if EVERYTHING in code.clues.mentions else set(code.clues.reads)
        while more := {used for each in reads for used in self._uses.get(each, ())} - reads:
            reads |= more
        data = (reads & self._writer.keys()) - self._imported
        changed = {member for each in self._changed(code, data) for member in self._family.get(each, {each})}
        binds = set(filter(is_tracked, code.binds))
        deps = {self._writer[each] for each in reads | changed | binds if each in self._writer}
        self._ancestors[name] = above = {each for dep in deps for each in self._ancestors[dep]}
        direct = deps - above
        above |= deps
        self._writer.update(dict.fromkeys(binds | changed, name))
        self._note_bindings(code, binds, data)
        return [each for each in self._ancestors if each in direct]

    def _changed(self, code: Code, data: set[str]) -> set[str]:
        changed = code.shape.changes | (data & self._stateful)
        if code.magics or any(self._uses.get(each) is not None for each in data) or code.binds_anything:
            return data
        for call in (node for node in ast.walk(code.tree) if isinstance(node, ast.Call)):
            called = getattr(call.func, "attr", getattr(call.func, "id", ""))
            if CHANGES.match(called) or any(
                keyword.arg in ("inplace", "out", "ax") for keyword in call.keywords
            ):
                root = root_name(call) or ""
                changed |= {root} if root in data else set()
                given = (call.args if root not in data else []) + [each.value for each in call.keywords]
                changed |= {root_name(each) or "" for each in given}
        # A name made here may be an alias of an input.
        return data if changed & set(code.binds) - data else changed & data

    def _note_bindings(self, code: Code, binds: set[str], data: set[str]) -> None:
        imported = {
            (alias.asname or alias.name).partition(".")[0]
            for node in ast.walk(code.tree)
            if isinstance(node, ast.Import | ast.ImportFrom)
            for alias in node.names
        }
        self._imported = (self._imported - binds) | imported
        made = binds - imported
        family = made.union(*(self._family.get(each, {each}) for each in data))
        self._family.update(dict.fromkeys(family, family) if made else {})
        definitions = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef, ast.Lambda)
        inner = [node for node in ast.walk(code.tree) if isinstance(node, definitions)]
        has_code = inner or any(each in self._uses for each in data)
        used = {node.id for each in inner for node in ast.walk(each) if isinstance(node, ast.Name)}
        has_state = HAS_STATE.search(code.python) or data & self._stateful
        for name in made:
            self._uses.pop(name, None)
            self._uses.update(
                {name: used.union(*(self._uses.get(each, ()) for each in data))} if has_code else {}
            )
            is_generator = has_state and re.search(
                rf"\b{name}\b[\w, ()]*=[^\n]*(?:{HAS_STATE.pattern[4:]})", code.python, re.I
            )
            (
                self._stateful.add
                if is_generator or (has_state and "plt" in code.clues.reads)
                else self._stateful.discard
            )(name)


def adopt(document: Any, transform: Transform) -> int:
    """Returns how many cells were made nodes."""
    import nbformat

    cells = [cell for cell in document.cells if cell.cell_type == "code"]
    given = {id(cell): parse_line(parts[1]).name for cell in cells if (parts := split_cell(cell.source))}
    taken, chart, count = set(given.values()), Flowchart(), 0
    plain: set[str] = set()
    for index, cell in enumerate(cells):
        parts = split_cell(cell.source)
        try:
            code = Code(parts[2] if parts else cell.source, transform)
        except SyntaxError:
            continue
        is_new = not parts and control.can_be_node(cell.source)
        name = given.get(id(cell)) or f"#{index}"
        if is_new:
            base = natural_name(code)
            numbered = (f"{base}_{number}" for number in itertools.count(2))
            taken.add(name := next(each for each in itertools.chain([base], numbered) if each not in taken))
        deps = chart.add(name, code)
        if not is_new or plain.intersection(deps):
            # What comes through a cell that declares nothing can only be inferred.
            plain.add(name)
            deps = []
        if is_new:
            cell.source = f"%%node {name}{' --deps ' if deps else ''}{' '.join(deps)}\n{cell.source}"
            count += 1
    if cells and not re.search(r"%(re)?load_ext\s+nbgraph\b", cells[0].source):
        document.cells.insert(document.cells.index(cells[0]), nbformat.v4.new_code_cell(LOADER))
    return count

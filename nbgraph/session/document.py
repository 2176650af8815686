"""The notebook as an editor has it: every cell that stands in it, whether it has been run or not.

A node's cell joins the graph once a cell below it has run. Those further down could change nothing yet, and a
`%graph run` in the middle of Run All must not reach them.
"""

from collections.abc import Sequence
from functools import lru_cache

from nbgraph.engine.engine import Engine
from nbgraph.errors import NBGraphError
from nbgraph.notebook.cell import Cell
from nbgraph.notebook.standing import Unrun
from nbgraph.reasons import Reason, Why
from nbgraph.resources.variables import Variable
from nbgraph.syntax import control
from nbgraph.syntax.code import Code, Transform
from nbgraph.syntax.line import split_cell
from nbgraph.syntax.novelty import risky_part

UNREADABLE = (SyntaxError, ValueError, RuntimeError, MemoryError)


class Document:
    def __init__(self, engine: Engine) -> None:
        self._engine, self._notebook, self._editing = engine, engine.notebook, engine.notebook.editing
        self.texts: dict[str, str] = {}
        """Of the code cells, by id and in order."""
        self.ranks: dict[str, int] = {}
        self._ran: dict[str, str] = {}
        """The text that each cell was last run with. A plain cell counts only if it ended."""
        self._proven: dict[str, str] = {}
        """The text that each edited node had when it last showed what it writes."""
        self._unmet: dict[str, None] = {}
        """The cells that the graph lacks, in order."""
        self.refusals: dict[str, str] = {}

    def sync(self, cells: Sequence[tuple[str, str]]) -> None:
        editing, texts = self._editing, dict(cells)
        self.texts, self.ranks = texts, {cell_id: rank for rank, cell_id in enumerate(texts)}
        for cell_id, cell in list(editing.by_id.items()):
            text = texts.get(cell_id, "")
            if cell.is_node and text != cell.source.text and not self.is_node(text):
                editing.set_aside(cell)
                self._ran.pop(cell_id, None)
        self._ran = {cell_id: text for cell_id, text in self._ran.items() if cell_id in texts}
        self.refusals = {each: why for each, why in self.refusals.items() if self._ran.get(each, 0) == texts.get(each)}
        editing.arrange(list(texts))
        for cell_id, text in cells:
            known = editing.by_id.get(cell_id)
            if known and known.is_node and (known.source.text != text or known.source.problem):
                self.take(cell_id)
        self._unmet = {each: None for each in texts if each not in editing.by_id and not self.has_run(each)}
        known_ids = (each for each in reversed(texts) if each in editing.by_id or texts[each] in editing.aside)
        self.meet(self.ranks.get(next(known_ids, ""), -1) + 1)

    def is_node(self, text: str) -> bool:
        return control.is_node(text, self._engine.settings.all_cells)

    def has_run(self, cell_id: str) -> bool:
        return self._ran.get(cell_id) == self.texts[cell_id]

    def meet(self, end: int) -> None:
        """Register the nodes that stand above this rank."""
        while (cell_id := next(iter(self._unmet), None)) and self.ranks[cell_id] < end:
            del self._unmet[cell_id]
            if self.is_node(self.texts[cell_id]) and not (self.has_run(cell_id) or cell_id in self._editing.by_id):
                self.take(cell_id)

    def take(self, cell_id: str) -> None:
        editing = self._editing
        if (node := self.node(cell_id)) and node.has_run_this_code:
            self._proven[cell_id] = node.source.text
        try:
            cell = editing.declare(self.texts[cell_id], cell_id)
        except (NBGraphError, *UNREADABLE) as error:
            return self.note_refusal(cell_id, error)
        self.refusals.pop(cell_id, None)
        return editing.mark_unrun(cell, not cell.has_run_this_code)

    def note_refusal(self, cell_id: str, error: BaseException) -> None:
        said = f"{error.msg} on line {error.lineno}" if isinstance(error, SyntaxError) else str(error)
        self.refusals[cell_id] = said = said.partition("\n")[0].rstrip(".")
        if cell_id in self.texts and (cell := self.node(cell_id)):
            self._editing.refuse(cell, Reason(Why.EDIT_REFUSED, said))

    def begin(self, cell_id: str | None) -> None:
        """This cell is about to run."""
        if cell_id in self.ranks:
            self.meet(self.ranks[cell_id])
            self._ran.pop(cell_id, None)
            self.refusals.pop(cell_id, None)

    def note_run(self, cell_id: str | None, text: str) -> None:
        if cell_id in self.ranks:
            self._ran[cell_id] = text

    def absent_nodes(self) -> dict[str, str]:
        """The cells of nodes that the graph lacks, each with why."""
        absent = (each for each, text in self.texts.items() if not self.node(each) and self.is_node(text))
        return {
            each: self.refusals.get(each) or str(Reason(Why.NOT_RUN_YET))
            for each in absent
            if each in self.refusals or not self.has_run(each)
        }

    def node(self, cell_id: str) -> Cell | None:
        cell = self._editing.by_id.get(cell_id)
        return cell if cell and cell.is_node else None

    def doubts(self) -> dict[Cell, Reason]:
        unrun, below = [], None
        for cell_id, text in reversed(self.texts.items()):
            cell = self._editing.by_id.get(cell_id)
            node = self.node(cell_id)
            has_run = node.has_run_this_code or node.state == "failed" if node else self.has_run(cell_id)
            if below and not has_run:
                before = self._ran.get(cell_id) if not node else node.result and self._proven.get(cell_id)
                if threat := _threat(text, before, self._editing.transform):
                    writes = () if node else [*map(Variable.key, threat[0]), *(cell.writes if cell else ())]
                    unrun.append(Unrun(self.label(cell_id), below, frozenset(writes), threat[1]))
            below = cell or below
        return self._notebook.standing.doubts(unrun) if self.texts else {}

    def label(self, cell_id: str) -> str:
        if (node := self.node(cell_id)) and node.options.name:
            return node.label
        place = self._notebook.places.get(cell_id)
        return f"cell {place.number if place else self.ranks[cell_id] + 1}"


@lru_cache(256)
def _threat(text: str, last_run: str | None, transform: Transform) -> tuple[frozenset[str], Code | None] | None:
    """The names that a cell visibly writes, and the part of it that may write more. None if it is the same code."""
    code, before = _read(text, transform), _read(last_run, transform) if last_run else None
    if code is None:
        return frozenset(), None
    if before and before.digest == code.digest:
        return None
    return code.shape.changes.union(code.binds), code if code.binds_anything else risky_part(code, before)


def _read(text: str, transform: Transform) -> Code | None:
    try:
        return Code(control.without_own_lines((split_cell(text) or (text,))[-1]), transform)
    except UNREADABLE:
        return None

"""Which cell is which, and in what order they stand."""

import itertools
from collections.abc import Iterable, Sequence

from nbgraph.errors import BadOption, Cycle, DuplicateNode
from nbgraph.notebook.cell import Cell, LastRun, Source
from nbgraph.notebook.declaration import source_of
from nbgraph.notebook.live import LiveValues
from nbgraph.notebook.order import CellGraph
from nbgraph.notebook.plain import PlainCells
from nbgraph.notebook.statuses import Statuses
from nbgraph.notebook.versions import Versions
from nbgraph.reasons import Reason
from nbgraph.resources.files import File
from nbgraph.resources.variables import Variable, variables_of
from nbgraph.syntax.code import Code, Edit, Transform
from nbgraph.syntax.line import parse_line, split_cell
from nbgraph.syntax.names import is_tracked
from nbgraph.syntax.naming import natural_name
from nbgraph.syntax.options import Options
from nbgraph.tracing.trace import Result


class Editing:
    def __init__(
        self,
        graph: CellGraph,
        statuses: Statuses,
        versions: Versions,
        live: LiveValues,
        plain: PlainCells,
        transform: Transform,
        is_terminal: bool,
    ) -> None:
        self._graph, self._statuses, self._versions, self._live, self._plain = graph, statuses, versions, live, plain
        self.transform, self._is_terminal = transform, is_terminal
        self.by_id: dict[str, Cell] = {}
        self.refused_cycle: list[str] = []
        self._ranks: dict[str, int] = {}
        """The place of each cell that the frontend or the saved notebook has told us of."""
        self.aside: dict[str, tuple[Result, str, LastRun]] = {}
        """By their text, what nodes had when they left the notebook. They may be pasted back before anything runs."""

    def arrange(self, ids: Sequence[str]) -> None:
        """Take this as the order of the cells. Those that were in the last such list and are not now are deleted."""
        ranks = {cell_id: rank for rank, cell_id in enumerate(ids)}
        self.delete([cell_id for cell_id in self._ranks if cell_id not in ranks])
        self._ranks = ranks
        places, rank = {}, -1
        for cell in self._graph.order:
            places[cell] = rank = ranks.get(cell.id or "", rank)
        if (order := sorted(places, key=places.__getitem__)) != self._graph.order:
            self._plain.settle()
            self._versions.reorder(order)

    def delete(self, ids: Iterable[str]) -> None:
        for cell_id in ids:
            if cell := self.by_id.get(cell_id):
                self.remove(cell)

    def remove(self, cell: Cell) -> None:
        if cell.is_node or cell.versions:
            self._plain.settle()
            self.refused_cycle = []
        self.by_id.pop(cell.id or "", None)
        self._versions.remove(cell)

    def remove_all(self) -> None:
        for cell in self._graph.order[:0:-1]:
            self.remove(cell)

    def take_in_reruns(self, node: Cell) -> None:
        """With no ids, a plain cell that is run again is a new one at the end. If the node is then run again too, the
        last such cell that rebinds an input belongs above it."""
        graph, order = self._graph, self._graph.order.copy()
        for key in node.reads:
            source, last = graph.nearest_above(node, key), (graph.writers.get(key) or [node])[-1]
            is_rebound = key.kind is Variable and key not in last.reads and last.position > node.position
            if is_rebound and not (last.is_node or last.id) and not (source and source.is_node):
                order.remove(last)
                order.insert(order.index(node), last)
        if order != graph.order:
            self._versions.reorder(order)

    def set_aside(self, cell: Cell) -> None:
        if cell.result and cell.has_run_this_code and not (cell.partial or cell.skipped):
            self.aside[cell.source.text] = cell.result, cell.made_by, cell.last_run
        self.remove(cell)

    def _take_back(self, cell: Cell) -> None:
        if not cell.has_run_this_code and (former := self.aside.pop(cell.source.text, None)):
            result, cell.made_by, cell.last_run = former
            self._versions.adopt(cell, result)

    def declare(self, text: str, cell_id: str | None, edit: Edit | None = None) -> Cell:
        """Register a node's cell, or an edit of it. If it is refused, the graph stays as it was."""
        cell = self.by_id.get(cell_id or "")
        if cell and cell.is_node and cell.source.text == text and not cell.source.problem:
            return cell
        header, line, body = split_cell(text) or ("", "", text)
        options = parse_line(line)
        if header and split_cell(body):
            raise BadOption("A cell can hold one %%node line. Split it into two cells.")
        code = Code(body, self.transform, header, edit)
        replaced = cell if cell and not cell.is_node else None
        cell = self._identify(None if replaced else cell, cell_id, text, options, code)
        name = options.name or self._invent_name(code, cell)
        try:
            self._graph.refuse_cycle(cell, name, options)
        except Cycle as cycle:
            self.refused_cycle = cycle.path
            raise
        self.refused_cycle = []
        if (other := self._graph.nodes.get(name)) and other is not cell:
            self._graph.declare(other, self._invent_name(other.code, None), other.options)
        if cell is None:
            cell = Cell(name, is_node=True)
            self._statuses.set(cell, *cell.status)
            self._graph.insert(cell, self._graph.index(replaced) if replaced else self._index_for(cell_id))
        if replaced:
            names = variables_of(replaced.versions)
            self.remove(replaced)
            for each in names:
                self._live.orphans.pop(each, None)
        if cell_id:
            self.by_id.pop(cell.id or "", None)
            self.by_id[cell_id], cell.id = cell, cell_id
        self._redefine(cell, name, text, options, code)
        self._take_back(cell)
        return cell

    def _redefine(self, cell: Cell, name: str, text: str, options: Options, code: Code) -> None:
        was, cell.source = cell.source, source_of(text, code, options, cell.source)
        if options != cell.options or name not in self._graph.nodes:
            self._statuses.changed.update((cell.name, name))
            self._graph.declare(cell, name, options)
        self._statuses.doubt(cell)
        if cell.source.identity != was.identity:
            if cell.last_run.needs_main:
                cell.record(needs_main=False)
            self._graph.expect_run(cell)
            self._guess_edges(cell)

    def _guess_edges(self, cell: Cell) -> None:
        """Until it has run, the best guess at what it touches is its code, and what it last did."""
        code, options = cell.code, cell.options
        changed = filter(self._can_change, code.shape.changes)
        names = options.out or filter(is_tracked, (*code.binds, *changed, *dict(options.merge)))
        writes = {*map(Variable.key, names), *cell.versions}
        self._versions.connect(cell, [key for key in cell.reads if key.kind is File], writes)

    def _can_change(self, name: str) -> bool:
        version = self._graph.last_version(Variable.key(name))
        return version is not None and not version.saved.frozen

    def mark_unrun(self, cell: Cell, is_unrun: bool) -> None:
        if cell.source.is_unrun != is_unrun:
            cell.source = cell.source._replace(is_unrun=is_unrun)

    def refuse(self, cell: Cell, problem: Reason, doubts: bool = True) -> None:
        """The node cannot run until it is declared again."""
        cell.source = cell.source._replace(problem=problem)
        if doubts:
            self._statuses.doubt(cell)

    def former_names(self, cell: Cell) -> list[str]:
        """Those that the journal has for a node which is now run under a new name. They are given once."""
        run_as, options = cell.source.run_as, cell.options
        if run_as == cell.name or not (options.was or options.key):
            return []
        cell.source = cell.source._replace(run_as=cell.name)
        return sorted({*options.was, *([run_as] if run_as and options.key else [])} - self._graph.nodes.keys())

    def _identify(self, cell: Cell | None, cell_id: str | None, text: str, options: Options, code: Code) -> Cell | None:
        """The node that this cell already is, if any. A node is known by its name; ids are hints."""
        nodes = self._graph.nodes
        named = nodes.get(options.name or "")
        if named and named is not cell and named.options.name:
            is_gone = not (named.id and cell_id) or (cell_id in self._ranks and named.id not in self._ranks)
            if not is_gone and (named.source.text != text or named.id in self._ranks):
                raise DuplicateNode(
                    f"Another cell is already the node `{named.name}`. Give this one another name, "
                    f"or delete the other cell (or run `%graph remove {named.name}`)."
                )
            if cell:
                self.remove(cell)
            return named
        if cell is None and not cell_id:
            cell = next(filter(None, map(nodes.get, options.was)), None)
        if cell is None and self._is_terminal and not options.name:
            twin = nodes.get(natural_name(code))
            if twin and not twin.options.name and (twin.source.text == text or _replaces(code, twin)):
                return twin
        return cell

    def _invent_name(self, code: Code, cell: Cell | None) -> str:
        base = natural_name(code)
        if cell and not cell.options.name and natural_name(cell.code) == base:
            return cell.name
        names = itertools.chain([base], (f"{base}_{number}" for number in itertools.count(2)))
        return next(name for name in names if self._graph.node(name) in (None, cell))

    def _index_for(self, cell_id: str | None) -> int | None:
        index, rank = None, self._ranks.get(cell_id or "")
        for at in range(len(self._graph.order) - 1, 0, -1) if rank is not None else ():
            if (other := self._ranks.get(self._graph.order[at].id or "")) is not None:
                if other < (rank or 0):
                    break
                index = at
        return index

    def place_plain(self, text: str, code: Code, cell_id: str | None, name: str) -> Cell:
        """The cell for a plain run of this code, in its place."""
        self.aside.clear()
        cell, index = self.by_id.get(cell_id or ""), self._index_for(cell_id)
        if cell and cell.is_node:
            index = self._graph.index(cell)
            self.remove(cell)
            cell = None
        elif cell and cell.id not in self._ranks and self._is_scratch(cell, text, code):
            del self.by_id[cell.id or ""]
            cell.id = None
            self.tidy(cell)
            cell = None
        elif self._is_terminal and not cell_id and (edited := self._edited_by(text, code)):
            cell = (
                edited
                if edited.versions.keys() <= set(map(Variable.key, code.binds)) or edited.source.text == text
                else None
            )
            index = self._graph.index(edited) + 1
        if cell is None:
            cell = Cell(name, is_node=False)
            cell.id = cell_id
            self._statuses.set(cell, "fresh")
            self._graph.insert(cell, index)
            self.by_id.update({cell_id: cell} if cell_id else {})
        cell.name, cell.source = name, Source(text, code)
        return cell

    def tidy(self, cell: Cell) -> None:
        """Forget a plain cell that has no id and wrote nothing."""
        if cell.id is None and not cell.versions and not self._plain.is_pending(cell):
            self._versions.remove(cell)

    def _is_scratch(self, cell: Cell, text: str, code: Code) -> bool:
        """Whether a cell whose place is only a guess is being used for something new, as at the end."""
        written = {key.name for key in cell.writes if key.kind is Variable}
        if self._reads_from_below(cell, code) and written.isdisjoint(set(code.surely_binds) - code.references.reads):
            return True
        if not (code.shape.only_looks and not code.shape.is_empty):
            return False
        is_about_the_same = cell.source.text == text or not code.references.reads.isdisjoint(
            code.shape.changes & written
        )
        wrote_state = len(written) < len(cell.writes) and not code.magics
        return not (cell.versions and (is_about_the_same or wrote_state))

    def _reads_from_below(self, cell: Cell, code: Code) -> bool:
        firsts = (found[0] for name in code.references.reads if (found := self._graph.writers.get(Variable.key(name))))
        return any(
            first.position > cell.position or (first is cell and cell.code.source != code.source) for first in firsts
        )

    def _edited_by(self, text: str, code: Code) -> Cell | None:
        """In a terminal, the plain cell whose name this code rebinds."""
        for name in code.binds:
            writers = self._graph.writers.get(Variable.key(name), ())
            writer = next((each for each in reversed(writers) if not each.is_node), None)
            if writer and writer.source.text == text and name in code.references.reads and writer.children:
                return writer
            if writer and name not in code.references.reads and not self._reads_from_below(writer, code):
                return writer
        return None


def _replaces(code: Code, earlier: Cell) -> bool:
    """Whether this code binds anew the name of the earlier node, and all else that it bound."""
    return earlier.name not in code.references.reads and {earlier.name, *earlier.code.binds} <= set(code.binds)

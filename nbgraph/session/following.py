"""Following a notebook that a person edits and runs, cell by cell."""

from nbgraph.engine import commands
from nbgraph.engine.engine import Engine
from nbgraph.engine.plan import Plan
from nbgraph.fallbacks import fall_back
from nbgraph.notebook.cell import Cell
from nbgraph.resources.generators import has_drawn_unseeded
from nbgraph.resources.variables import Variable
from nbgraph.resources.widgets import WidgetTraits
from nbgraph.session.document import UNREADABLE, Document
from nbgraph.syntax import control
from nbgraph.syntax.code import Code
from nbgraph.tracing.orders import makes_order
from nbgraph.traversal import reach

QUICK_POLL = 200
"""The most files that a plain cell waits to have checked."""


class Following:
    def __init__(self, engine: Engine, document: Document) -> None:
        self._engine, self._notebook, self._settings = engine, engine.notebook, engine.settings
        self._editing, self._document = engine.notebook.editing, document
        self._running: tuple[str | None, str] = None, ""
        """The id and text of the plain cell that is running."""
        self.plain: Cell | None = None
        """The plain cell that is running."""
        self._last: tuple[Cell, str] | None = None
        self._is_repeat = False

    def declare(self, text: str, cell_id: str | None) -> Cell:
        """A node's cell is being run."""
        commands.refuse_inside_node(self._engine)
        self._document.begin(cell_id)
        self._document.note_run(cell_id, text)
        try:
            cell = self._editing.declare(text, cell_id)
        except BaseException as error:
            self._document.note_refusal(cell_id or "", error)
            self._engine.notify(at_rest=True)
            raise
        if not cell_id and cell.result:
            self._notebook.plain.settle()
            self._editing.take_in_reruns(cell)
        self._is_repeat, self._last = self._last == (cell, text), (cell, text)
        self._editing.mark_unrun(cell, False)
        self._engine.carry_journal(cell)
        cell.record(cached=cell.is_settled or self._settings.mode != "declare")
        return cell

    def plan_for_cell(self, cell: Cell, can_await: bool) -> Plan:
        """Whoever runs a cell twice in a row wants another draw, as in a plain kernel."""
        settings, trace = self._settings, cell.result.trace if cell.result and cell.state == "fresh" else None
        plan = Plan((cell,), follows=settings.mode == "auto", jobs=settings.jobs, can_await=can_await, is_for_cell=True)
        if (
            self._is_repeat
            and trace
            and not (trace.is_accepted or cell.options.effect or cell.options.keep is not None)
        ):
            plan.redraws = has_drawn_unseeded(trace.reads)
        return plan

    def place_plain(self, text: str, cell_id: str | None, name: str) -> dict[str, Cell]:
        """A plain cell is about to run. Gives the names that it reads from nodes which are not up to date."""
        notebook, known = self._notebook, self._editing.by_id.get(cell_id or "")
        self._last, self._running = None, (cell_id, text)
        self._document.begin(cell_id)
        is_command = control.ONLY_GRAPH.fullmatch(text)
        if is_command and not (known and (known.is_node or known.versions)):
            return {}
        try:
            code = Code("" if is_command else text, self._editing.transform)
        except Exception as error:
            # IPython is about to report what is wrong with the cell itself.
            fall_back(f"{name} is not watched", error, is_ours=not isinstance(error, UNREADABLE))
            return {}
        self.plain = cell = self._editing.place_plain(text, code, cell_id, name)
        notebook.check_mappings()
        if any(map(notebook.world.is_local, code.imports)):
            notebook.plain.settle()
            notebook.live.reload_modules()
        values = notebook.workspace.namespace.values
        sets = [name for name in code.references.reads if type(values.get(name)) in (set, frozenset)]
        if makes_order(code, code.references, sets, values):
            notebook.use_own_hash_seed()
        if notebook.live.is_outdated:
            notebook.live.show_last_versions()
        return self._stale_sources(cell)

    def _stale_sources(self, cell: Cell) -> dict[str, Cell]:
        notebook = self._notebook
        found = ((name, notebook.graph.source(cell, Variable.key(name))) for name in cell.code.references.reads)
        sources = {name: source for name, source in found if source and source.is_node}
        if sources and len(notebook.polling.watched) <= QUICK_POLL:
            notebook.polling.poll()
        if any(not source.is_settled for source in sources.values()):
            notebook.assessment.assess_all()
        return {name: sources[name] for name in sorted(sources) if not sources[name].is_settled}

    def end_cell(self, succeeded: bool) -> None:
        """Of any kind."""
        notebook, cell, self.plain = self._notebook, self.plain, None
        notebook.plain.end(succeeded)
        if succeeded:
            self._document.note_run(*self._running)
        self._running = None, ""
        if cell:
            self._editing.tidy(cell)
            self._engine.erase_secrets()
        if cell or notebook.live.is_outdated:
            notebook.live.show_last_versions()
        if cell or notebook.statuses.changed:
            self._engine.notify(at_rest=True)

    def plan_for_widgets(self) -> Plan | None:
        self._engine.look_outside()
        in_doubt = (cell for cell in self._notebook.polling.timed if not cell.is_settled)
        moved = [cell for cell in in_doubt if any(key.kind is WidgetTraits for key in cell.reads)]
        if self._settings.mode != "auto" or not moved:
            self._engine.notify(at_rest=True)
            return None
        below = tuple(cell for cell in reach(moved, lambda cell: cell.children) if cell.is_node)
        return Plan(below, named=False, follows=True, jobs=self._settings.jobs, is_automatic=True)

"""The parts of a notebook in a kernel, put together."""

from collections.abc import Callable
from functools import partial

from nbgraph.errors import UnknownNode, suggestion
from nbgraph.notebook.assessment import Assessment
from nbgraph.notebook.cell import Cell
from nbgraph.notebook.editing import Editing
from nbgraph.notebook.live import LiveValues
from nbgraph.notebook.order import CellGraph
from nbgraph.notebook.plain import PlainCells
from nbgraph.notebook.polling import Polling
from nbgraph.notebook.scope import CellScope, ScopeOf
from nbgraph.notebook.standing import Standing
from nbgraph.notebook.statuses import Statuses
from nbgraph.notebook.versions import Versions
from nbgraph.notebook.widget_edits import WidgetEdits
from nbgraph.resources.interpreter import HashSeed
from nbgraph.resources.widgets import WidgetTraits
from nbgraph.syntax.outline import Place
from nbgraph.syntax.transform import transformer
from nbgraph.tracing.workspace import Workspace
from nbgraph.values.changes import make_ready


class Notebook:
    def __init__(self, workspace: Workspace, damaged_blobs: Callable[[], set[str]], is_terminal: bool = False) -> None:
        self.workspace, self.world, self._damaged_blobs = workspace, workspace.world, damaged_blobs
        self.statuses = statuses = Statuses()
        self.graph = graph = CellGraph(statuses.doubt)
        self.scope: ScopeOf = partial(CellScope, graph, statuses.unsettled, workspace)
        self.polling = Polling(graph, statuses, workspace.world)
        self.live = live = LiveValues(graph, statuses, workspace)
        self.widget_edits = WidgetEdits(statuses, workspace.world[WidgetTraits].moves, self.polling.timed)
        self.versions = versions = Versions(graph, statuses, self.polling, live, self.widget_edits)
        self.assessment = Assessment(graph, statuses, versions, self.scope)
        self.plain = PlainCells(graph, statuses, versions, live, workspace, self.scope)
        transform = transformer(workspace.shell(True))
        self.editing = Editing(graph, statuses, versions, live, self.plain, transform, is_terminal)
        self.standing = Standing(graph, live, self.scope)
        self.places: dict[str, Place] = {}
        """By id, of the cells that an editor or the saved notebook has told of."""
        self.has_lasting_ids = True

    def lasting_id(self, cell: Cell) -> str:
        """The one that the cell has in the next kernel too, if any."""
        return cell.id or "" if self.has_lasting_ids else ""

    def node(self, name: str) -> Cell:
        if (cell := self.graph.node(name)) is None:
            hint = suggestion(name, self.graph.nodes) or " A node exists once its cell has run."
            raise UnknownNode(f"There is no node `{name}`.{hint}")
        return cell

    def look_outside(self) -> None:
        """Notice all that has changed without a cell running."""
        self.check_mappings()
        self.plain.settle()
        self.live.reload_modules()
        self.poll()

    def poll(self) -> None:
        """Doubt the cells whose inputs from outside have changed. It touches no value."""
        if self.polling.watched:
            self.polling.poll()
        for cell in list(self.polling.timed):
            if cell.is_settled and self.assessment.has_changes(cell):
                self.statuses.doubt(cell)

    def check_mappings(self) -> None:
        if damaged := self._damaged_blobs():
            self.live.release_where(lambda version: not damaged.isdisjoint(version.saved.blobs))

    def look_into(self, scope: CellScope) -> None:
        """Notice small inputs that something other than a cell has changed."""
        inputs = filter(None, map(scope.variable, scope.cell.references.reads))
        if watched := [each for each in inputs if each.fingerprint and each.is_quick and not each.saved.frozen]:
            self.statuses.doubt_readers(make_ready(watched, self.workspace.read_blob, self.workspace.survey()))

    def use_own_hash_seed(self) -> None:
        """Code is about to make an order out of a set. That must not meet one that another kernel made."""
        if self.world[HashSeed].use_own():
            for reader in list(self.graph.readers.get(HashSeed.key(), ())):
                self.statuses.doubt(reader)

    def show_last_versions(self) -> None:
        """Unless a plain cell is running, which sees the versions above it."""
        if not self.plain.is_running:
            self.live.show_last_versions()

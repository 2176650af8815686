"""What the Lab extension may tell the notebook: order, deletions, and edits that have not been run."""

from nbgraph.errors import NBGraphError
from nbgraph.executors.body import complete
from nbgraph.runtime import commands
from nbgraph.runtime.notebook import Notebook
from nbgraph.runtime.report import Report
from nbgraph.syntax import control
from nbgraph.syntax.line import split_cell


class Editor:
    def __init__(self, notebook: Notebook, controls: Report) -> None:
        self.controls = controls
        self.queued = notebook.session.queued
        self._notebook, self._session = notebook, notebook.session
        self._cells: list[tuple[str, str]] = []

    def sync(self, cells: list[tuple[str, str]]) -> None:
        session, notebook = self._session, self._notebook
        self._cells = cells
        if session.is_running:
            return
        ids = dict(cells)
        notebook.delete(
            [cell_id for cell_id in notebook.by_id if cell_id not in ids and notebook.by_id[cell_id].is_node]
        )
        notebook.arrange(list(ids))
        for cell_id, text in cells:
            if (cell := notebook.by_id.get(cell_id)) and cell.is_node and (cell.text != text or cell.problem):
                try:
                    if not self._is_node(text):
                        raise NBGraphError("it has no %%node line")
                    notebook.declare(text, cell_id)
                    cell.is_unrun = cell.identity != cell.made_by
                except (NBGraphError, SyntaxError) as error:
                    cell.problem = f"its cell has been edited, and {str(error).partition(chr(10))[0].rstrip('.')}"
                    session.ledger.doubt(cell)
        if not session.plain.running:
            session.ledger.show_last_versions()
        session.notify(at_rest=True)

    def _is_node(self, text: str) -> bool:
        return bool(split_cell(text)) or (self._session.settings.all_cells and control.can_be_node(text))

    def run_all(self, before: str | None = None) -> None:
        """Register every node, and run the stale ones: all, or those above this cell."""
        session, above, is_above = self._session, [], True
        for cell_id, text in self._cells:
            is_above &= cell_id != before
            if self._is_node(text):
                cell = self._notebook.declare(text, cell_id)
                above += [cell] if is_above else []
        if before is None:
            self.controls.run()
        elif above:
            plan = commands.plan_for(session)
            plan.targets, plan.follows = above, False
            complete(commands.update(session, plan))
            commands.raise_for(session, plan, blocked=False)

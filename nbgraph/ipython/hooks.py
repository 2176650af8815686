"""What happens before and after every cell: keeping order, and watching the plain ones."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

from nbgraph.executors.interrupts import interrupts
from nbgraph.ipython.saved_order import SavedOrder
from nbgraph.ipython.slots import send
from nbgraph.runtime.cell import Cell
from nbgraph.runtime.notebook import Notebook
from nbgraph.syntax import control
from nbgraph.syntax.code import Code
from nbgraph.syntax.line import HEADER
from nbgraph.views import outputs

QUICK_POLL = 200
"""The most files that a plain cell waits to have checked."""


def _whole(hook: Callable[[Any], None]) -> Callable[[Any], None]:
    """IPython goes on with the cell after an interrupt in a callback, so that would only leave work half done."""

    def callback(info: Any) -> None:
        with suppress(KeyboardInterrupt), interrupts:
            hook(info)

    return callback


class Hooks:
    def __init__(self, shell: Any, notebook: Notebook, has_extension: Callable[[], bool]) -> None:
        self._shell, self._notebook, self._session = shell, notebook, notebook.session
        self._has_extension = has_extension
        self._saved = SavedOrder(shell, self._session.folder)
        self._session.path = self._saved.path
        self.info: Any = None
        """About the cell that is running, and not one that it runs in turn."""
        self._plain: Cell | None = None
        self._is_loading = True
        self._count = 0
        self._callbacks = {"pre_run_cell": _whole(self._before), "post_run_cell": _whole(self._after)}
        for event, callback in self._callbacks.items():
            shell.events.register(event, callback)

    def close(self) -> None:
        for event, callback in self._callbacks.items():
            self._shell.events.unregister(event, callback)
        if record := self._session.plain.running:
            self._session.plain.end(record, succeeded=False)

    def is_users_cell(self) -> bool:
        """Whether the code now being transformed is a cell, rather than part of one or a frontend's own."""
        return self.info is None and not self._request().get("content", {}).get("silent")

    def node_cell_id(self) -> str | None:
        return self.info.cell_id if self.info and not self._plain else None

    def _request(self) -> dict[str, Any]:
        return getattr(self._shell, "parent_header", None) or {}

    def _before(self, info: Any) -> None:
        if self.info is not None:
            return
        self.info, self._is_loading, session = info, False, self._session
        session.queued.discard(info.cell_id)
        self._hear_of_edits()
        text = info.raw_cell
        is_node = HEADER.match(text) or (session.settings.all_cells and control.can_be_node(text))
        if is_node:
            return
        known = self._notebook.by_id.get(info.cell_id)
        try:
            is_command = control.ONLY_GRAPH.fullmatch(text)
            if is_command and not (known and (known.is_node or known.versions)):
                return
            code = Code("" if is_command else text, self._notebook.transform)
        except Exception:
            return  # IPython is about to report it.
        name = f"In[{self._count}]"
        self._plain = cell = self._notebook.place_plain(text, code, info.cell_id, name)
        session.check_mappings()
        if any(map(session.world.is_local, code.imports)):
            session.plain.settle()
            session.ledger.reload_modules()
        if session.ledger.namespace.dirty:
            session.ledger.show_last_versions()
        self._tell_if_stale(cell, code)
        session.plain.begin(cell, code)

    def _hear_of_edits(self) -> None:
        self._notebook.delete(self._request().get("metadata", {}).get("deletedCells") or ())
        if not self._has_extension() and (ids := self._saved.news()) is not None:
            self._notebook.arrange(ids)

    def _tell_if_stale(self, cell: Cell, code: Code) -> None:
        session, graph = self._session, self._session.graph
        sources = {name: source for name in code.clues.reads if (source := graph.source(cell, name)) and source.is_node}
        if sources and len(session.ledger.watched) <= QUICK_POLL:
            session.ledger.poll()
        if any(not source.is_settled for source in sources.values()):
            session.assess()
            if stale := sorted(name for name, source in sources.items() if not source.is_settled):
                source = sources[stale[0]]
                names = ", ".join(f"`{name}`" for name in stale)
                text = f"stale: {names}. `{source.name}` is {source.state}; see `%graph why {source.name}`"
                send(self._shell, outputs.quiet(text))

    def _after(self, result: Any) -> None:
        info, session = result and result.info, self._session
        if self.info is None and info and not info.raw_cell.strip():
            self._hear_of_edits()
            self._notebook.delete([info.cell_id])
        elif self._is_loading:
            self._is_loading = False
            session.plain.adopt_rest()
        elif self.info and info is not self.info and info is not None and info.raw_cell != self.info.raw_cell:
            return
        cell, self._plain, self.info = self._plain, None, None
        # IPython 8 and 9 advance this at different times, and agree only between cells.
        self._count = self._shell.execution_count
        if record := session.plain.running:
            session.plain.end(record, succeeded=bool(result and result.success))
        if cell:
            self._notebook.tidy(cell)
            session.erase_secrets()
        if cell or session.ledger.namespace.dirty:
            session.ledger.show_last_versions()
        if session.ledger.changed or cell:
            session.notify(at_rest=True)

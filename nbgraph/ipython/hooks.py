"""What happens before and after every cell: keeping order, and watching the plain ones."""

from collections.abc import Callable
from typing import Any

from nbgraph.ipython.placement import CellScreen
from nbgraph.ipython.whereabouts import Whereabouts, cell_id_of, is_frontends_own
from nbgraph.session import CellInfo, Session, interrupts
from nbgraph.syntax import control


def _whole(hook: Callable[[Any], None]) -> Callable[[Any], None]:
    """IPython goes on with the cell after an interrupt in a callback, so that would only leave work half done."""

    def callback(info: Any) -> None:
        try:
            with interrupts:
                hook(info)
        except KeyboardInterrupt:
            return

    return callback


class Hooks:
    def __init__(
        self,
        shell: Any,
        session: Session,
        screen: CellScreen,
        whereabouts: Whereabouts,
        has_extension: Callable[[], bool],
    ) -> None:
        self._shell, self._session, self._screen = shell, session, screen
        self._whereabouts, self._has_extension = whereabouts, has_extension
        self.info: Any = None
        """About the cell that is running, and not one that it runs in turn."""
        self._is_loading = True
        self._count = 0
        self._callbacks = {"pre_run_cell": _whole(self._before), "post_run_cell": _whole(self._after)}
        for event, callback in self._callbacks.items():
            shell.events.register(event, callback)

    def close(self) -> None:
        for event, callback in self._callbacks.items():
            self._shell.events.unregister(event, callback)

    def is_users_cell(self) -> bool:
        """Whether the code now being transformed is a cell, rather than part of one or a frontend's own."""
        return self.info is None and not is_frontends_own(self._request())

    def node_cell_id(self) -> str | None:
        return self._id_of(self.info) if self.info and not self._session.is_in_plain_cell else None

    def _id_of(self, info: Any) -> str | None:
        return cell_id_of(self._request()) or getattr(info, "cell_id", None)

    def _request(self) -> dict[str, Any]:
        return getattr(self._shell, "parent_header", None) or {}

    def _before(self, info: Any) -> None:
        if self.info is not None:
            return
        self.info, self._is_loading, session = info, False, self._session
        cell_id, all_cells = self._id_of(info), session.settings.all_cells and not is_frontends_own(self._request())
        session.queued.discard(cell_id or "")
        self._hear_of_edits(info.raw_cell)
        if not control.is_node(info.raw_cell, all_cells):
            session.begin_plain(info.raw_cell, cell_id, f"In[{self._count}]", self._tell_of_stale)

    def _hear_of_edits(self, text: str) -> None:
        # The extension says more, and a cell that JupyterLab lists as deleted may have been pasted back since.
        if not self._has_extension():
            self._whereabouts.hear(self._request(), text)

    def _tell_of_stale(self, names: list[str], source: CellInfo) -> None:
        listed = ", ".join(f"`{name}`" for name in names)
        text = f"stale: {listed}. `{source.name}` is {source.state}; see `%graph why {source.name}`"
        self._screen.say(lambda: text)

    def _after(self, result: Any) -> None:
        info = result and result.info
        if self.info is None and info and not info.raw_cell.strip():
            self._hear_of_edits("")
            self._session.delete([self._id_of(info) or ""])
        elif self._is_loading:
            self._is_loading = False
            self._hear_of_edits(info.raw_cell if info else "")
            self._session.adopt_namespace()
        elif self.info and info is not self.info and info is not None and info.raw_cell != self.info.raw_cell:
            return
        self.info = None
        # IPython 8 and 9 advance this at different times, and agree only between cells.
        self._count = self._shell.execution_count
        self._session.end_cell(succeeded=bool(result and result.success))
        self._whereabouts.note_end()

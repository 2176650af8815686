"""The kernel's end of the JupyterLab extension.

A comm message waits behind every cell that is already queued, and the comm cannot exist before
`%load_ext`. So the extension describes the notebook in the metadata of an execute request, and the
comm, which is opened only once such a request has shown that someone will answer, carries the rest.
"""

import re
from collections.abc import Callable, Collection
from typing import Any, Protocol

from IPython.core.interactiveshell import ExecutionResult, InteractiveShell

from nbgraph.session import Box, Controls, NBGraph
from nbgraph.syntax import control
from nbgraph.views.faces import LOOKS, caption_of, look_of
from nbgraph.views.pacing import Paced, on_main_thread

TARGET = "nbgraph"
VIEW_CELL = re.compile(r"\s*%graph(\s+steps)?\s*")
Cells = list[tuple[str, str]]


class Editor(Controls, Protocol):
    """A session, as something that follows a notebook being edited."""

    @property
    def settings(self) -> NBGraph: ...

    @property
    def queued(self) -> set[str]:
        """Ids of the cells whose execution has been requested."""

    def sync(self, cells: Cells) -> None:
        """Every code cell's id and current source, in order."""

    def run_all(self, cells: Cells, before: str | None = None) -> None:
        """Register every node and run what is stale, or only what is above this cell."""


class Lab:
    def __init__(self, shell: InteractiveShell, editor: Editor) -> None:
        self._shell, self._editor = shell, editor
        self._kernel = getattr(shell, "kernel", None)
        self._comm: Any = None
        self._unsubscribe: Callable[[], None] | None = None
        self._notebooks: dict[str, Cells] = {}
        self._ran: dict[str, str] = {}
        self._request_id: str | None = None
        self._marks: dict[str, tuple[str, str, str]] = {}
        self._send_marks = Paced(self._publish_marks)
        self._review = Paced(self._mark_all, main_thread=True)
        if self._kernel:
            shell.events.register("pre_execute", self._read_request)
            shell.events.register("post_run_cell", self._note_result)
            self._read_request()
            self._assume_run_above(self._request().get("metadata", {}).get("cellId"))

    @property
    def connected(self) -> bool:
        return self._comm is not None

    def replace(self, cell_id: str, outputs: list[dict[str, Any]]) -> None:
        self._send({"replace": cell_id, "outputs": outputs})

    def close(self) -> None:
        if self._kernel:
            self._shell.events.unregister("pre_execute", self._read_request)
            self._shell.events.unregister("post_run_cell", self._note_result)
            self._kernel = None
        if self._comm:
            self._comm.close()
        self._disconnect()

    def _request(self) -> dict[str, Any]:
        return dict(self._kernel.get_parent("shell")) if self._kernel else {}

    def _read_request(self) -> None:
        request = self._request()
        news = request.get("metadata", {}).get(TARGET)
        # `%%time` and `%%capture` can start a second execution within one request.
        if news is not None and request["header"]["msg_id"] != self._request_id:
            self._request_id = request["header"]["msg_id"]
            self._connect()
            if "cells" in news:
                self._follow(news)

    def _note_result(self, result: ExecutionResult | None) -> None:
        if result is None or not result.success:
            # The kernel aborts whatever was queued behind a failure.
            self._editor.queued.clear()
        elif result.info and result.info.cell_id:
            self._ran[result.info.cell_id] = result.info.raw_cell or ""

    def _assume_run_above(self, loader: str | None) -> None:
        for cells in self._notebooks.values():
            ids = [cell_id for cell_id, _ in cells]
            if loader in ids:
                self._ran.update(cells[: ids.index(loader)])

    def _connect(self) -> None:
        if self._comm is None:
            from comm import create_comm

            self._comm = create_comm(target_name=TARGET)
            self._comm.on_msg(lambda message: on_main_thread(lambda: self._obey(message["content"]["data"])))
            self._comm.on_close(lambda _: self._disconnect())
            self._unsubscribe = self._editor.subscribe(self._hear)

    def _disconnect(self) -> None:
        if self._unsubscribe:
            self._unsubscribe()
        self._send_marks.cancel()
        self._review.cancel()
        self._comm = self._unsubscribe = None

    def _send(self, data: dict[str, Any]) -> None:
        if comm := self._comm:
            comm.send(data)

    def _follow(self, news: dict[str, Any]) -> None:
        cells = [(cell_id, source) for cell_id, source in news["cells"]]
        ids = {cell_id for cell_id, _ in cells}
        # Notebooks that share the kernel must not delete each other's nodes. One with these ids was renamed.
        for path, others in list(self._notebooks.items()):
            if path != news["path"] and any(cell_id in ids for cell_id, _ in others):
                del self._notebooks[path]
        self._notebooks[news["path"]] = cells
        self._editor.queued.clear()
        self._editor.queued.update(news["queued"])
        self._editor.sync(self._all_cells())

    def _all_cells(self) -> Cells:
        return [cell for cells in self._notebooks.values() for cell in cells]

    def _obey(self, message: dict[str, Any]) -> None:
        answer: dict[str, Any] = {}
        try:
            self._follow(message)
            if message.get("ask") == "marks":
                self._mark_all()
            elif message.get("ask") == "unrun":
                answer["unrun"] = self._unrun(self._notebooks[message["path"]])
            elif message.get("ask") == "run":
                self._editor.run_all(self._all_cells(), message.get("before"))
        # A message has no cell to raise in.
        except KeyboardInterrupt:
            answer["problem"] = "Interrupted."
        except Exception as error:
            answer["problem"] = f"{type(error).__name__}: {error}"
        if answer:
            self._send(answer)

    def _unrun(self, cells: Cells) -> list[str]:
        """Plain cells that nodes may need, and views, which have not run here as they now read."""
        all_cells = self._editor.settings.all_cells
        nodes = {place for place, (_, source) in enumerate(cells) if control.is_node(source, all_cells)}
        last = max(nodes, default=len(cells))
        return [
            cell_id
            for place, (cell_id, source) in enumerate(cells)
            if source.strip() and place not in nodes and self._ran.get(cell_id) != source
            if place < last or VIEW_CELL.fullmatch(source)
        ]

    def _hear(self, names: Collection[str], at_rest: bool) -> None:
        boxes = filter(None, map(self._editor.box, names))
        self._marks.update({box.cell_id: _mark(box) for box in boxes if box.cell_id})
        self._send_marks.soon()
        if at_rest:
            self._review.soon()

    def _mark_all(self) -> None:
        boxes = self._editor.picture().boxes
        self._marks = {box.cell_id: _mark(box) for box in boxes if box.cell_id and box.kind == "node"}
        self._send_marks.now()

    def _publish_marks(self) -> None:
        marks = self._marks.copy()
        used = {look for look, *_ in marks.values()}
        self._send({"marks": marks, "looks": {look: [LOOKS[look].colour, LOOKS[look].icon] for look in used}})


def _mark(box: Box) -> tuple[str, str, str]:
    return look_of(box), f"{box.name}: {caption_of(box)}", box.reason

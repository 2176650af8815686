"""The kernel's end of the JupyterLab extension.

A comm message waits behind every cell that is already queued, and the comm cannot exist before
`%load_ext`. So the extension describes the notebook in the metadata of an execute request, and the
comm, which is opened only once such a request has shown that someone will answer, carries the rest.
"""

from collections.abc import Callable, Collection
from typing import Any

from IPython.core.interactiveshell import ExecutionResult, InteractiveShell

from nbgraph.ipython.displays import Displays
from nbgraph.session import Box, Session
from nbgraph.views.faces import LOOKS, caption_of, look_of
from nbgraph.views.pacing import Paced, kernel_id, on_main_thread

TARGET, NEWS = "nbgraph", "nbgraph/2"
"""The number is the protocol's. A server and a kernel that have different ones work as if there were no extension."""
Mark = tuple[str, str, str]
"""A look, a title and a reason."""
NOT_DISPLAYED = "stale", "not shown", "Its result is not the output here. Run the cell, or press Run stale nodes"


class Lab:
    def __init__(self, shell: InteractiveShell, session: Session) -> None:
        self._shell, self._session = shell, session
        self._kernel = getattr(shell, "kernel", None)
        self._comm: Any = None
        self._unsubscribe: Callable[[], None] | None = None
        self._notebooks: dict[str, dict[str, Any]] = {}
        """The last news of each, by path."""
        self._synced: list[str] = []
        self._marked: list[str] = []
        """The serials of the news that the session has, and of those that the marks take into account."""
        self._is_behind = False
        self._request_id: str | None = None
        self._last_run: str | None = None
        self._press: str | None = None
        """The serial of the news that came with the last press of the toolbar's button."""
        self._marks: dict[str, Mark] = {}
        self._send_marks = Paced(self._publish_marks)
        self._review = Paced(self._mark_all, main_thread=True)
        self.displays = Displays(shell, self._send)
        if self._kernel:
            shell.events.register("pre_execute", self._read_request)
            shell.events.register("post_run_cell", self._note_result)
            self._read_request()
            self._assume_run_down_to(self.displays.running)

    @property
    def connected(self) -> bool:
        return self._comm is not None

    def redraw(self) -> None:
        self._send_marks.soon()

    def close(self) -> None:
        if self._kernel:
            self._shell.events.unregister("pre_execute", self._read_request)
            self._shell.events.unregister("post_run_cell", self._note_result)
            self._kernel = None
        if self._comm:
            self._comm.close()
        self._disconnect()

    def _read_request(self) -> None:
        request = self._kernel.get_parent("shell") if self._kernel else {}
        news = request.get("metadata", {}).get(NEWS)
        # `%%time` and `%%capture` can start a second execution within one request.
        if news is not None and request["header"]["msg_id"] != self._request_id:
            self._request_id = request["header"]["msg_id"]
            self._connect()
            self._last_run = request["metadata"].get("cellId")
            self.displays.begin(self._last_run)
            if "cells" in news:
                self._follow(news)

    def _note_result(self, result: ExecutionResult | None) -> None:
        if result is None or not result.success:
            # The kernel aborts whatever was queued behind a failure.
            self._session.queued.clear()
        if result is None or not result.info or getattr(result.info, "cell_id", None) == self.displays.running:
            self.displays.running = None

    def _assume_run_down_to(self, loader: str | None) -> None:
        for news in self._notebooks.values():
            ids = [cell_id for cell_id, *_ in news["cells"]]
            for cell_id, _, text in news["cells"][: ids.index(loader) + 1] if loader in ids else ():
                self._session.assume_run(cell_id, text)

    def _connect(self) -> None:
        if self._comm is None:
            self._comm = _open_comm()
            self._comm.on_msg(lambda message: on_main_thread(lambda: self._obey(message["content"]["data"])))
            self._comm.on_close(lambda _: self._disconnect())
            self._unsubscribe = self._session.subscribe(self._hear)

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
        ids = {cell_id for cell_id, *_ in news["cells"]}
        # Notebooks that share the kernel must not delete each other's nodes. One with these ids was renamed.
        for path, other in list(self._notebooks.items()):
            if path != news["path"] and any(cell_id in ids for cell_id, *_ in other["cells"]):
                del self._notebooks[path]
        self._notebooks[news["path"]] = news
        self._session.queued.clear()
        self._session.queued.update(news["queued"])
        self._session.set_batch(news["serial"] if news["queued"] else None)
        self.displays.hear(ids, news["unknown"], news["cleared"])
        self._sync()

    def _sync(self) -> None:
        # News can come while a node awaits.
        self._is_behind = self._session.is_running
        if not self._is_behind:
            cells = [cell for news in self._notebooks.values() for cell in news["cells"]]
            self._synced = [news["serial"] for news in self._notebooks.values()]
            self.displays.keep_only({cell_id for cell_id, *_ in cells})
            self._session.outline(cells)
            self._session.sync([(cell_id, text) for cell_id, kind, text in cells if kind == "code"])

    def _obey(self, message: dict[str, Any]) -> None:
        answer: dict[str, Any] = {}
        try:
            self._follow(message)
            if (tried := message.get("tried")) is not None:
                answer = self._catch_up(tried, self._press if tried else message["serial"])
            elif cell_id := message.get("force"):
                self._session.force(cell_id)
        # A message has no cell to raise in.
        except KeyboardInterrupt:
            answer = {"problems": ["Interrupted"]}
        except Exception as error:
            answer = {"problems": [f"{type(error).__name__}: {error}"]}
        if answer:
            self._review.now()
            self._send(answer)

    def _catch_up(self, tried: list[str], press: str | None) -> dict[str, Any]:
        self._press = press
        self.displays.restore_cleared()
        self._session.set_batch(press)
        try:
            plain, problems = self._session.catch_up(tried)
            return {"next": plain, "problems": problems}
        finally:
            self._session.set_batch(None)

    def _hear(self, names: Collection[str], at_rest: bool) -> None:
        boxes = filter(None, map(self._session.box, names))
        self._marks.update({box.cell_id: _mark(box) for box in boxes if box.cell_id})
        if at_rest:
            self._review.soon()
        self._send_marks.soon()

    def _mark_all(self) -> None:
        session = self._session
        if self._is_behind:
            self._sync()
        picture = session.picture()
        boxes = [box for box in picture.boxes if box.cell_id and box.kind == "node"]
        if not session.is_running:
            self.displays.reconcile(session.nodes(), session.queued, {span.node for span in picture.timeline})
        absent = {cell_id: ("stale", "not run", why) for cell_id, why in session.absent_nodes().items()}
        self._marks = absent | {str(box.cell_id): _mark(box) for box in boxes}
        self._marked = self._synced
        self._send_marks.now()

    def _publish_marks(self) -> None:
        is_current = self.displays.is_current
        marks = {
            cell_id: mark if mark[0] not in ("fresh", "cached") or is_current(cell_id) else NOT_DISPLAYED
            for cell_id, mark in self._marks.copy().items()
        }
        used = {"stale", *(look for look, *_ in marks.values())}
        looks = {look: [LOOKS[look].colour, LOOKS[look].icon] for look in used}
        lines, last = self.displays.lines(), self._last_run or ""
        # Whoever has just run a cell takes its output for true, and may not look at the mark.
        if is_current(last) and last in marks and marks[last][0] == "stale":
            lines[last] = f"stale · {marks[last][2]}"
        self._send({"marks": marks, "looks": looks, "lines": lines, "heard": self._marked, "kernel": kernel_id()})


def _open_comm() -> Any:
    from ipykernel.comm import comm

    if not hasattr(comm, "BaseComm"):
        return comm.Comm(target_name=TARGET)  # Before 6.19, ipykernel knew nothing of the `comm` package.
    from comm import create_comm

    return create_comm(target_name=TARGET)


def _mark(box: Box) -> Mark:
    return look_of(box), f"{box.name}: {caption_of(box)}", "" if box.reason in ("cached", "computed") else box.reason

"""Output that can be replaced later through `display_id`, for frontends without the Lab extension."""

import itertools
import os
import sys
import time
from typing import Any

from nbgraph.session import Output, Transcript
from nbgraph.views import outputs

MOST_SLOTS = 50
MOST_TEXT = 2**20
PAUSE = 0.2
_ids = (f"nbgraph-{prefix}-{number}" for prefix in [os.urandom(4).hex()] for number in itertools.count())


def send(shell: Any, output: Output) -> None:
    """Show an output in the running cell, just as the code that made it would have."""
    kind = output["output_type"]
    if kind == "stream":
        (sys.stdout if output["name"] == "stdout" else sys.stderr).write(output["text"])
    elif kind == "clear_output":
        shell.display_pub.clear_output(output["wait"])
    elif kind == "execute_result":
        hook = shell.displayhook
        hook.start_displayhook()
        hook.write_output_prompt()
        hook.write_format_data(output["data"], output["metadata"])
        hook.log_output(output["data"])
        hook.finish_displayhook()
    else:
        more = {"transient": output["transient"], "update": kind != "display_data"} if "transient" in output else {}
        shell.display_pub.publish(output["data"], output["metadata"], **more)


class Slots:
    """The displays under one cell. A stream cannot be replaced, so text ends up in displays too."""

    def __init__(self, shell: Any) -> None:
        self._shell = shell
        self._ids: list[str] = []
        self._streamed = Transcript()
        self._length = 0
        self._open: Output | None = None
        self._is_open_shown = False
        self._updated = 0.0

    def add(self, output: Output, is_live: bool = True) -> None:
        kind = output["output_type"]
        if kind == "stream" and (
            self._length > MOST_TEXT or len(output["text"]) > MOST_TEXT or (is_live and not self._ids)
        ):
            # Natively for as long as nothing else is shown: it is what progress bars and logs expect.
            self._length += len(output["text"])
            if self._length <= MOST_TEXT:
                self._streamed.add(output)
            return send(self._shell, output)
        if kind == "update_display_data":
            return send(self._shell, output)
        if kind == "clear_output":
            self._ids, self._streamed, self._open = [], Transcript(), None
            return send(self._shell, output)
        if kind == "stream":
            return self._add_text(output)
        self._close_text()
        return self._publish(output, output.get("transient", {}).get("display_id"))

    def close(self, last: Output) -> None:
        """The last slot takes whatever a later run has more of."""
        self._close_text()
        self._publish(last)

    def replace(self, new: list[Output]) -> None:
        groups = [*([each] for each in new[: len(self._ids) - 1]), *[[]] * (len(self._ids) - 1 - len(new))]
        for display_id, group in zip(self._ids, [*groups, new[len(self._ids) - 1 :]], strict=False):
            self._shell.display_pub.publish(*outputs.merged(group), transient={"display_id": display_id}, update=True)

    def _add_text(self, output: Output) -> None:
        if self._open and self._open["name"] != output["name"]:
            self._close_text()
        text = (self._open["text"] if self._open else "") + output["text"]
        self._open = {**output, "text": text}
        if text.endswith("\n") and len(self._ids) < MOST_SLOTS:
            self._close_text()
        elif ("\r" in output["text"] or text.endswith("\n")) and time.monotonic() - self._updated > PAUSE:
            self._show_open()

    def _show_open(self) -> None:
        assert self._open
        if self._is_open_shown:
            transient = {"display_id": self._ids[-1]}
            self._shell.display_pub.publish(*outputs.as_display(self._open), transient=transient, update=True)
        else:
            self._publish(self._open)
        self._is_open_shown, self._updated = True, time.monotonic()

    def _close_text(self) -> None:
        if streamed := self._streamed.outputs() if self._length <= MOST_TEXT else None:
            self._streamed = Transcript()
            self._shell.display_pub.clear_output(wait=True)
            for output in streamed:
                self._publish(output)
        if self._open:
            self._show_open()
        self._open, self._is_open_shown = None, False

    def _publish(self, output: Output, display_id: str | None = None) -> None:
        self._ids.append(display_id or next(_ids))
        self._shell.display_pub.publish(*outputs.as_display(output), transient={"display_id": self._ids[-1]})

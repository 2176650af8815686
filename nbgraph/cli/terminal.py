"""A run as a terminal or a log sees it."""

import re
import shutil
import sys
from collections.abc import Collection
from typing import Any

from nbgraph.session import CellInfo, Output, Screen
from nbgraph.views import lines, outputs
from nbgraph.views.words import printable

SUGGESTED = re.compile(r"`%graph (run|approve|reject|resolve) ")


class TerminalScreen(Screen):
    def __init__(self, shell: Any, notebook: str) -> None:
        """`notebook` is its path and parameters, as a later command would have to give them."""
        self._shell, self._notebook = shell, notebook
        self._live: set[CellInfo] = set()
        self._said: dict[CellInfo, str] = {}
        self._has_bar = False
        self._is_mid_line = False

    def emit(self, cell: CellInfo, output: Output) -> None:
        self._live.add(cell)
        if output["output_type"] == "stream":
            self._write(output["text"], output["name"] == "stderr")
        elif output["output_type"] in ("display_data", "execute_result") and "text/plain" in output["data"]:
            self.line(output["data"]["text/plain"])

    def end(self, cell: CellInfo) -> None:
        shown = outputs.of_cell(cell, self._shell)
        for output in shown if cell not in self._live else ():
            self.emit(cell, output)
        self._live.discard(cell)
        if shown and shown[-1]["output_type"] == "error":
            text = "\n".join(shown[-1]["traceback"])
            self.line(text if sys.stderr.isatty() else outputs.ANSI.sub("", text), is_error=True)
        if not cell.is_node:
            return
        said = f"{cell.state} · {cell.reason}"
        if cell.state == "fresh":
            ran = " · ".join(filter(None, [lines.took(cell, "ran"), lines.unstored(cell)]))
            said = lines.restored(cell) if cell.cached else ran
        note = cell.take_note()
        if cell.state == "fresh" or self._said.get(cell) != said:
            self.say(f"{cell.name}: {said}{note and ' · '}{note}")
        self._said[cell] = said

    def tick(self, done: int, total: int, running: Collection[str]) -> None:
        if running and not self._is_mid_line and sys.stderr.isatty():
            filled = 20 * done // max(total, 1)
            bar = f"[{'#' * filled:.<20}] {done}/{total} {', '.join(sorted(running))} "
            self._write(bar[: shutil.get_terminal_size().columns - 1], is_error=True)
            self._has_bar, self._is_mid_line = True, False

    def warn(self, text: str) -> None:
        self.line(f"nbgraph: {text}", is_error=True)

    def say(self, text: str) -> None:
        """A line of nbgraph's own, with the commands that it suggests as a shell takes them."""
        self.line(printable(SUGGESTED.sub(lambda found: f"`nbgraph {found[1]} {self._notebook} ", text)))

    def line(self, text: str, is_error: bool = False) -> None:
        self._write("\n" * self._is_mid_line + text + "\n", is_error)

    def _write(self, text: str, is_error: bool) -> None:
        if self._has_bar:
            print("\r\x1b[K", end="", file=sys.stderr, flush=True)
        print(text, end="", file=sys.stderr if is_error else sys.stdout, flush=True)
        self._has_bar, self._is_mid_line = False, not text.endswith("\n")

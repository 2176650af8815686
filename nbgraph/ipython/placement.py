"""Putting each node's output under its own cell."""

import time
from collections.abc import Callable, Collection
from typing import Any, Protocol

from nbgraph.fallbacks import warn
from nbgraph.ipython.displays import Displays, Line
from nbgraph.ipython.slots import PAUSE, Slots, send
from nbgraph.session import CellInfo, Output, Screen, Transcript
from nbgraph.views import lines, outputs

LONG_RUN = 2


class Frontend(Protocol):
    displays: Displays

    @property
    def connected(self) -> bool: ...

    def redraw(self) -> None: ...


class CellScreen(Screen):
    def __init__(self, shell: Any, frontend: Callable[[], Frontend]) -> None:
        self._shell, self._frontend = shell, frontend
        self._has_cells = hasattr(shell, "kernel")
        self._slots: dict[CellInfo, Slots] = {}
        self._live: dict[CellInfo, tuple[Transcript, float]] = {}
        self._covered: set[CellInfo] = set()
        """Nodes whose slots hold something other than their result. They may turn out fresh with no run."""
        self._own: CellInfo | None = None
        self._has_emitted = self._is_shown = False
        self._began = self._ticked = 0.0
        self._progress: Slots | None = None

    def open(self, own: CellInfo | None) -> None:
        """A run starts: from this node's cell, or from elsewhere."""
        self._own, self._has_emitted, self._began = own, False, time.monotonic()
        self._live.clear()
        if own:
            self._slots.pop(own, None)
            self._covered.discard(own)
        else:
            self._slots = {cell: slots for cell, slots in self._slots.items() if not cell.is_removed}

    def close(self, last_line: Line = str) -> None:
        own, self._own = self._own, None
        if own and not self._is_shown:
            self._end_own(own)
        self._uncover()
        if self._progress:
            self._progress.replace([outputs.quiet(last_line())])
        else:
            self.say(last_line)
        self._progress, self._is_shown = None, False

    def say(self, line: Line) -> None:
        """Under the cell that is running. The extension shows it without making it an output."""
        if (frontend := self._frontend()).connected:
            frontend.displays.say(line)
            frontend.redraw()
        elif text := line():
            send(self._shell, outputs.quiet(text))

    def begin(self, cell: CellInfo) -> None:
        self._live.pop(cell, None)
        if cell == self._own and self._has_emitted and self._has_cells:
            self.emit(cell, {"output_type": "clear_output", "wait": True})
            self._has_emitted = False

    def emit(self, cell: CellInfo, output: Output) -> None:
        if cell == self._own and not self._is_shown:
            self._has_emitted = True
            return slots.add(output) if (slots := self._own_slots(cell)) else send(self._shell, output)
        if output["output_type"] == "update_display_data":
            send(self._shell, output)
        if cell not in self._live:
            self._live[cell] = Transcript(), self._began
            if not self._has_place(cell):
                send(self._shell, outputs.quiet(f"{cell.name}:"))
        transcript, shown = self._live[cell]
        if not self._has_place(cell):
            return send(self._shell, _not_as_result(output))
        transcript.add(output)
        if time.monotonic() - shown > PAUSE:
            self._live[cell] = transcript, time.monotonic()
            self._replace(cell, outputs.native(transcript.outputs()))
        return None

    def end(self, cell: CellInfo) -> None:
        if cell == self._own and not self._is_shown:
            return self._end_own(cell)
        was_live = self._live.pop(cell, None) is not None
        if cell.state == "stale":
            if was_live and cell.hold and self._has_place(cell):  # It was held half way.
                self._replace(cell, outputs.native(cell.former_outputs), lines.node_line(cell, False))
            return None
        if displays := self._displays_of(cell):
            displays.show(cell)
            return displays.say_of(cell, lines.node_line(cell, False))
        if self._has_place(cell):
            return self._replace(cell, outputs.of_cell(cell, self._shell), lines.node_line(cell, False))
        if not was_live and cell.outputs and not cell.cached:
            for output in (outputs.quiet(f"{cell.name}:"), *cell.outputs):
                send(self._shell, _not_as_result(output))
        return None

    def _end_own(self, cell: CellInfo) -> None:
        self._is_shown = True
        slots = self._own_slots(cell, will_be_replaced=not cell.is_settled)
        if not self._has_emitted:
            for output in cell.unkept_outputs if cell.state == "failed" else cell.outputs:
                slots.add(output, is_live=False) if slots else send(self._shell, output)
        line = lines.node_line(cell, True)
        if slots:
            slots.close(outputs.quiet(line))
            self._covered.update([] if cell.is_settled else [cell])
        elif displays := self._displays_of(cell):
            displays.show(cell, is_in_place=True)
            displays.say_of(cell, line)
        elif line:
            send(self._shell, outputs.quiet(line))

    def _own_slots(self, cell: CellInfo, will_be_replaced: bool = False) -> Slots | None:
        """None where no other cell can rerun this node, or the extension can replace its output natively."""
        if cell not in self._slots and self._has_cells and not self._frontend().connected:
            if will_be_replaced or (cell.id and cell.has_sources):
                self._slots[cell] = Slots(self._shell)
        return self._slots.get(cell)

    def _has_place(self, cell: CellInfo) -> bool:
        return cell in self._slots or self._displays_of(cell) is not None

    def _displays_of(self, cell: CellInfo) -> Displays | None:
        return self._frontend().displays if cell.id and self._frontend().connected else None

    def _replace(self, cell: CellInfo, new: list[Output], line: str | None = None) -> None:
        if displays := self._displays_of(cell):
            displays.replace(cell, new)
            displays.say_of(cell, line or "")
        else:
            self._slots[cell].replace(new if line is None else [*new, outputs.quiet(line)])
            (self._covered.discard if cell.is_settled else self._covered.add)(cell)

    def _uncover(self) -> None:
        for cell in [each for each in self._covered if each.is_settled or each.is_removed]:
            self._covered.discard(cell)
            if cell in self._slots and cell.is_settled:
                self._replace(cell, outputs.of_cell(cell, self._shell), lines.node_line(cell, True))

    def tick(self, done: int, total: int, running: Collection[str]) -> None:
        if self._covered and not running:
            self._uncover()
        now = time.monotonic()
        if now - self._began < LONG_RUN or now - self._ticked < 0.5 or not self._has_cells:
            return
        if total < 2 or (self._own and not self._is_shown and self._own.name in running and len(running) == 1):
            return
        self._ticked = now
        text = f"{done} of {total} done" + (f" · running {', '.join(sorted(running)[:4])}" if running else "")
        if self._frontend().connected:
            self.say(lambda: text)
        elif self._progress:
            self._progress.replace([outputs.quiet(text)])
        else:
            self._progress = Slots(self._shell)
            self._progress.close(outputs.quiet(text))

    def warn(self, text: str) -> None:
        warn(text)


def _not_as_result(output: Output) -> Output:
    return output | {"output_type": "display_data"} if output["output_type"] == "execute_result" else output

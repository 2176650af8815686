"""Recording what an attempt prints and displays."""

import base64
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from nbgraph.process import process
from nbgraph.tracing import context
from nbgraph.tracing.context import INHERITED, thread
from nbgraph.tracing.patches import Patches
from nbgraph.tracing.trace import Output

Echo = Callable[[Output], None]
"""Hears each output as it is made. Besides nbformat's, there are `clear_output` and `update_display_data`."""


class Transcript:
    """Outputs as a frontend would end up showing them."""

    def __init__(self) -> None:
        self._outputs: list[Output] = []
        self._clears_next = self._has_cleared = False

    def add(self, output: Output) -> None:
        kind = output["output_type"]
        if kind == "update_display_data":
            same = [index for index, each in enumerate(self._outputs) if each.get("transient") == output["transient"]]
            for index in same:
                self._outputs[index] = {**output, "output_type": self._outputs[index]["output_type"]}
            self._outputs += [] if same else [output]  # It is for a display under another cell.
            return
        if self._clears_next or (kind == "clear_output" and not output["wait"]):
            self._outputs, self._has_cleared = [], True
        self._clears_next = kind == "clear_output" and output["wait"]
        if kind == "stream":
            if not self._outputs or self._outputs[-1].get("name") != output["name"]:
                self._outputs.append({**output, "text": []})
            self._outputs[-1]["text"].append(output["text"])
        elif kind != "clear_output":
            self._outputs.append(output)

    def outputs(self) -> list[Output]:
        return [{**each, "text": "".join(each["text"])} if "text" in each else each for each in self._outputs]

    def events(self) -> list[Output]:
        """The shortest way to the same effect, on outputs that stand above these too."""
        clear = {"output_type": "clear_output", "wait": True}
        events = [*[clear | {"wait": bool(self._outputs)}] * self._has_cleared, *self.outputs()]
        return events + [clear] * self._clears_next


class Recording(Transcript):
    def __init__(self, echo: Echo | None) -> None:
        super().__init__()
        self._echo = echo
        self.was_bypassed = False
        """Whether an Output widget took some of it."""
        self.of_step: Transcript | None = None
        """That of the innermost step that is running."""

    def add(self, output: Output) -> None:
        super().add(output)
        if of_step := self.of_step:
            of_step.add(output)
        if self._echo:
            with uncaptured(self):
                self._echo(output)

    def add_rich(self, kind: str, data: dict[str, Any], metadata: Any, transient: Any = None) -> None:
        data = {k: base64.b64encode(v).decode() if isinstance(v, bytes) else v for k, v in data.items()}
        output = {"output_type": kind, "data": data, "metadata": metadata or {}}
        self.add(output | {"transient": transient} if transient else output)


class Capture:
    """The recordings that are under way, each with the one that it lies within, and the patches that feed them."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.active: list[tuple[Recording, Recording | None]] = []
        self.patches = Patches()


_capture = process.one(Capture)


def _recording() -> Recording | None:
    """A thread that a node started writes to that node."""
    own: Recording | None = thread.recording
    if own is not INHERITED:
        return own
    if threading.current_thread() in context.runs.strays or context.is_kernel_thread():
        return None
    employer = context.employer()
    if employer and employer.recording:
        return employer.recording  # type: ignore[no-any-return]
    return next((recording for recording, _ in _capture.active[-1:]), None)


@contextmanager
def uncaptured(recording: Recording) -> Iterator[None]:
    """Write to wherever output went before `recording` began: an outer recording, or the real thing."""
    was, thread.recording = (
        thread.recording,
        next((outer for each, outer in _capture.active if each is recording), None),
    )
    try:
        yield
    finally:
        thread.recording = was


def begin_bypass(*_: object) -> None:
    """What this thread shows now belongs to a widget, and not to the cell."""
    if recording := _recording():
        recording.was_bypassed = True
    thread.bypassed, thread.recording = (*thread.bypassed, recording), None


def end_bypass(*_: object) -> None:
    if thread.bypassed:
        thread.recording, thread.bypassed = thread.bypassed[-1], thread.bypassed[:-1]


def begin(recording: Recording, shell: Any) -> None:
    context.claim_thread()
    with _capture.lock:
        if not _capture.active:
            _intercept_stream(sys.stdout, "stdout")
            _intercept_stream(sys.stderr, "stderr")
            if shell:
                _intercept_displays(shell)
        _capture.active.append((recording, thread.recording))
    thread.recording = recording


def end(recording: Recording) -> None:
    with _capture.lock:
        for index, (each, outer) in enumerate(_capture.active):
            if each is recording:
                if thread.recording is recording:
                    thread.recording = outer
                del _capture.active[index]
        if not _capture.active:
            _capture.patches.undo()


def _intercept_stream(stream: Any, name: str) -> None:
    """On the stream itself, since a logging handler made earlier holds on to it."""
    original = stream.write

    def write(text: str) -> Any:
        if (recording := _recording()) is None or not isinstance(text, str):
            return original(text)
        if text:
            recording.add({"output_type": "stream", "name": name, "text": text})
        return len(text)

    _capture.patches.replace(stream, "write", write)


def _intercept_displays(shell: Any) -> None:
    publisher = shell.display_pub
    real_publish, real_clear = publisher.publish, publisher.clear_output

    def publish(data: Any, metadata: Any = None, *args: Any, **kwargs: Any) -> None:
        if (recording := _recording()) is None:
            return real_publish(data, metadata, *args, **kwargs)  # type: ignore[no-any-return]
        kind = "update_display_data" if kwargs.get("update") else "display_data"
        return recording.add_rich(kind, data, metadata, kwargs.get("transient"))

    def clear_output(wait: bool = False) -> None:
        if (recording := _recording()) is None:
            return real_clear(wait)  # type: ignore[no-any-return]
        return recording.add({"output_type": "clear_output", "wait": wait})

    _capture.patches.replace(publisher, "publish", publish)
    _capture.patches.replace(publisher, "clear_output", clear_output)


def intercept_late(shell: Any) -> None:
    """For a shell that was made in the middle of a recording."""
    with _capture.lock:
        if _capture.active:
            _intercept_displays(shell)

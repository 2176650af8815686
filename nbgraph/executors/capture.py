"""Recording what an attempt prints and displays."""

import base64
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from nbgraph.resources import observation
from nbgraph.resources.patches import Patches
from nbgraph.store.trace import Output

Echo = Callable[[Output], None]
"""Hears each output as it is made. Besides nbformat's, there are `clear_output` and `update_display_data`."""


class Transcript:
    """Outputs as a frontend would end up showing them."""

    def __init__(self) -> None:
        self._outputs: list[Output] = []
        self._clears_next = False

    def add(self, output: Output) -> None:
        kind = output["output_type"]
        if kind == "update_display_data":
            same = [index for index, each in enumerate(self._outputs) if each.get("transient") == output["transient"]]
            for index in same:
                self._outputs[index] = {**output, "output_type": self._outputs[index]["output_type"]}
            self._outputs += [] if same else [output]  # It is for a display under another cell.
            return
        if self._clears_next or (kind == "clear_output" and not output["wait"]):
            self._outputs = []
        self._clears_next = kind == "clear_output" and output["wait"]
        if kind == "stream":
            if not self._outputs or self._outputs[-1].get("name") != output["name"]:
                self._outputs.append({**output, "text": []})
            self._outputs[-1]["text"].append(output["text"])
        elif kind != "clear_output":
            self._outputs.append(output)

    def outputs(self) -> list[Output]:
        return [{**each, "text": "".join(each["text"])} if "text" in each else each for each in self._outputs]


class Recording(Transcript):
    def __init__(self, echo: Echo | None) -> None:
        super().__init__()
        self._echo = echo
        self.was_bypassed = False
        """Whether an Output widget took some of it."""

    def add(self, output: Output) -> None:
        super().add(output)
        if self._echo:
            with uncaptured(self):
                self._echo(output)

    def add_rich(self, kind: str, data: dict[str, Any], metadata: Any, transient: Any = None) -> None:
        data = {k: base64.b64encode(v).decode() if isinstance(v, bytes) else v for k, v in data.items()}
        output = {"output_type": kind, "data": data, "metadata": metadata or {}}
        self.add(output | {"transient": transient} if transient else output)


class _Local(threading.local):
    recording: Recording | None = None
    is_ours = False
    bypassed: tuple[Recording | None, ...] = ()


_local = _Local()
_lock = threading.Lock()
_active: list[tuple[Recording, Recording | None]] = []
_undo: list[tuple[Any, str, Any]] = []


def _recording() -> Recording | None:
    """A thread that a node started writes to that node."""
    if _local.is_ours or not _active:
        return _local.recording
    employer = observation.employer()
    return employer.recording if employer and employer.recording else _active[-1][0]


@contextmanager
def uncaptured(recording: Recording | None = None) -> Iterator[None]:
    """Write to wherever output went before `recording` began: an outer recording, or the real thing."""
    was = _local.recording, _local.is_ours
    _local.recording = next((outer for each, outer in _active if each is recording), None)
    _local.is_ours = True
    try:
        yield
    finally:
        _local.recording, _local.is_ours = was


def respect_output_widgets(patches: Patches) -> None:
    """What is shown inside `with out:` belongs to the widget, and not to the cell."""

    def enter(*_: Any) -> None:
        if recording := _recording():
            recording.was_bypassed = True
        _local.bypassed = (*_local.bypassed, recording)
        _local.recording, _local.is_ours = None, True

    def leave(*_: Any) -> None:
        if _local.bypassed:
            _local.recording, _local.bypassed = _local.bypassed[-1], _local.bypassed[:-1]

    def watch(module: Any) -> None:
        patches.spy(module.Output, "__enter__", enter)
        patches.spy(module.Output, "__exit__", leave)

    patches.when_imported("ipywidgets", watch)


def claim_thread() -> None:
    _local.is_ours = True


def begin(recording: Recording, shell: Any) -> None:
    with _lock:
        if not _active:
            _intercept_stream(sys.stdout, "stdout")
            _intercept_stream(sys.stderr, "stderr")
            if shell:
                _intercept_displays(shell)
        _active.append((recording, _local.recording))
    _local.recording, _local.is_ours = recording, True


def end(recording: Recording) -> None:
    with _lock:
        for index, (each, outer) in enumerate(_active):
            if each is recording:
                if _local.recording is recording:
                    _local.recording = outer
                del _active[index]
        while _undo and not _active:
            owner, name, previous = _undo.pop()
            delattr(owner, name) if previous is None else setattr(owner, name, previous)


def _replace(owner: Any, name: str, function: Any) -> None:
    _undo.append((owner, name, vars(owner).get(name)))
    setattr(owner, name, function)


def _intercept_stream(stream: Any, name: str) -> None:
    """On the stream itself, since a logging handler made earlier holds on to it."""
    original = stream.write

    def write(text: str) -> Any:
        if (recording := _recording()) is None or not isinstance(text, str):
            return original(text)
        if text:
            recording.add({"output_type": "stream", "name": name, "text": text})
        return len(text)

    _replace(stream, "write", write)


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

    _replace(publisher, "publish", publish)
    _replace(publisher, "clear_output", clear_output)


def intercept_late(shell: Any) -> None:
    """For a shell that was made in the middle of a recording."""
    with _lock:
        if _active:
            _intercept_displays(shell)

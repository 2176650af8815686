"""What one run of a cell is seen to touch, and how a hook finds the run that it belongs to."""

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType
from typing import Any
from weakref import WeakKeyDictionary

from nbgraph.resources.places import is_installed, is_plumbing


class Observation:
    def __init__(self) -> None:
        self.checked: dict[str, str] = {}
        """Digests, by key, as they were when the cell looked."""
        self.opened: dict[str, None] = {}
        """Paths that were read. They are digested afterwards, to keep `open` quick."""
        self.written: dict[str, object] = {}
        """Paths that may have been written, each with its stamp beforehand."""
        self.updated: set[str] = set()
        """Of those, the ones whose old contents mattered: appended to, edited or removed."""
        self.outputs: dict[str, dict[str, object]] = {}
        """Folders and patterns that native code may write into, with their files' stamps beforehand."""
        self.scratch: tuple[str, ...] = ()
        self.state: set[str] = set()
        self.assigned: set[str] = set()
        self.names: set[str] = set()
        """Variables that were named in text made at run time."""
        self.imported: set[str] = set()
        self.configured: set[str] = set()
        """Packages whose hidden state was changed."""
        self.volatile = ""
        self.harm = ""
        self.importing = 0.0
        """Seconds spent on imports, which a cache hit does not save."""
        self.inner = b""
        """The picture of a notebook that it ran."""
        self.secret = ""
        """The name of a file of secrets that it read."""
        self.recording: Any = None
        """Where the output of its threads goes."""
        self.neighbours: set[Observation] = set()
        """Those that ran beside it, and were credited with a thread that may have worked for it."""

    def share_with_neighbours(self) -> None:
        """Depend on what they read. What they wrote cannot be claimed, so it keeps this run out of the cache."""
        for other in list(self.neighbours):
            self.opened |= {path: None for path in list(other.opened) if path not in self.written}
            self.checked = other.checked | self.checked
            self.state |= other.state - self.assigned
            self.volatile, self.harm = self.volatile or other.volatile, self.harm or other.harm
            if other.written:
                self.volatile = self.volatile or "ran beside a thread that may have written files for it"
        self.neighbours.clear()

    def read_state(self, key: str) -> None:
        if key not in self.assigned:
            self.state.add(key)

    def assign_state(self, key: str) -> None:
        """Count as a write even if the value stays: an edit above may change what was there."""
        if key not in self.state:
            self.assigned.add(key)

    def reach_outside(self, what: str) -> None:
        self.volatile = self.volatile or f"uses {what}"
        self.harm = self.harm or f"uses {what}"


class _Local(threading.local):
    observation: Observation | None = None
    is_ours = False
    """Whether this thread says for itself what it is doing. Other threads work for whatever cell is running."""


_local = _Local()
_running: list[Observation] = []
employers: WeakKeyDictionary[threading.Thread, Observation] = WeakKeyDictionary()
"""The run that started each thread, or that gave it its present task."""


def current() -> Observation | None:
    if _local.is_ours or not _running:
        return _local.observation
    if type(threading.current_thread()).__module__.startswith(("ipykernel", "IPython", "debugpy", "_pydev")):
        return None
    if found := employer():
        return found
    running = _running.copy()
    for other in running[:-1]:
        other.neighbours.add(running[-1])
    return running[-1] if running else None


def employer() -> Observation | None:
    """The run that this thread is known to work for, unless that has ended."""
    found = employers.get(threading.current_thread())
    return found if found in _running else None


def switch(observation: Observation | None) -> Observation | None:
    """Make this thread report to `observation`, or to nobody. Returns the one that it reported to."""
    previous, _local.observation, _local.is_ours = _local.observation, observation, True
    return previous


def begin(observation: Observation) -> Observation | None:
    _running.append(observation)
    return switch(observation)


def end(observation: Observation, previous: Observation | None) -> None:
    switch(previous)
    _running.remove(observation)
    if observation.neighbours:
        observation.share_with_neighbours()


@contextmanager
def diverted(observation: Observation | None = None) -> Iterator[None]:
    was = _local.observation, _local.is_ours
    switch(observation)
    try:
        yield
    finally:
        _local.observation, _local.is_ours = was


def asked_by_user() -> bool:
    """Whether the notebook or a local module is behind this call, rather than a library."""
    frame: FrameType | None = sys._getframe(1)
    while frame and is_plumbing(frame.f_code.co_filename):
        frame = frame.f_back
    return frame is None or not is_installed(frame.f_code.co_filename)

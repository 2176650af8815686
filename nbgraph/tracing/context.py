"""Which run each thread works for: how a hook finds its observation, and a `print` its recording."""

import sys
import threading
from types import FrameType
from typing import Any
from weakref import WeakKeyDictionary

from nbgraph.process import process
from nbgraph.resources.installation import is_installed, is_plumbing
from nbgraph.tracing.observation import Observation

INHERITED: Any = object()
"""A thread that nbgraph did not start has no say of its own: it works for a cell that is running."""
OF_THE_KERNEL = ("ipykernel", "IPython", "debugpy", "_pydev")


class ThreadContext(threading.local):
    observation: Observation | None = INHERITED
    recording: Any = INHERITED
    bypassed: tuple[Any, ...] = ()
    """The recordings that an Output widget has taken the place of."""
    import_depth = 0
    loop: Any = None
    """For a body that awaits where the kernel's loop cannot."""


class Runs:
    def __init__(self) -> None:
        self.running: list[Observation] = []
        self.employers: WeakKeyDictionary[threading.Thread, Observation] = WeakKeyDictionary()
        """The run that started each thread, or that gave it its present task."""
        self.strays: list[threading.Thread] = []
        """The threads that the user's code has started, and that have outlived their run."""


thread, runs = process.one(ThreadContext), process.one(Runs)


def current() -> Observation | None:
    if (own := thread.observation) is not INHERITED:
        return own
    if not runs.running or is_kernel_thread():
        return None
    if found := employer():
        return found
    running = runs.running.copy()
    for other in running[:-1]:
        other.neighbours.add(running[-1])
    return running[-1] if running else None


def is_kernel_thread() -> bool:
    """Such as a subshell's, which answers the frontend while a cell runs."""
    return type(threading.current_thread()).__module__.startswith(OF_THE_KERNEL)


def employer() -> Observation | None:
    """The run that this thread is known to work for, unless that has ended."""
    found = runs.employers.get(threading.current_thread())
    return found if found in runs.running else None


def operation_key() -> str | None:
    """Only that of the run which this thread is known to work for: a guess could give another effect's."""
    own = employer() if thread.observation is INHERITED else thread.observation
    return own.operation_key if own else None


def claim_thread() -> None:
    """This thread is nbgraph's own. What it does is no cell's, unless it begins one."""
    if thread.observation is INHERITED:
        thread.observation = None
    if thread.recording is INHERITED:
        thread.recording = None


def begin(observation: Observation) -> Observation | None:
    """Returns the one that this thread reported to."""
    claim_thread()
    runs.running.append(observation)
    previous, thread.observation = thread.observation, observation
    return previous


def end(observation: Observation, previous: Observation | None) -> None:
    thread.observation = previous
    runs.running.remove(observation)
    if observation.neighbours:
        observation.share_with_neighbours()


def note_strays(observation: Observation) -> bool:
    """Whether the run has left any."""
    left = [each for each in observation.threads if each.is_alive() and not _serves_a_library(each)]
    runs.strays += left
    return bool(left)


def _serves_a_library(started: threading.Thread) -> bool:
    """As those do that a pool or a shell magic keeps."""
    task = getattr(started, "_target", None) or getattr(started, "function", None) or started.run
    code = getattr(task, "__code__", None)
    return code is not None and is_installed(code.co_filename)


def has_strays() -> bool:
    if runs.strays:
        runs.strays = [each for each in runs.strays if each.is_alive()]
    return bool(runs.strays)


class diverted:
    """Inside `with`, this thread reports to another observation, or to none."""

    __slots__ = ("_observation", "_was")

    def __init__(self, observation: Observation | None = None) -> None:
        self._observation = observation

    def __enter__(self) -> None:
        self._was, thread.observation = thread.observation, self._observation

    def __exit__(self, *_: object) -> None:
        thread.observation = self._was


def _caller() -> FrameType | None:
    frame: FrameType | None = sys._getframe(2)
    while frame and is_plumbing(frame.f_code.co_filename):
        frame = frame.f_back
    return frame


def asked_by_user() -> bool:
    """Whether the notebook or a local module is behind this call, rather than a library."""
    return (frame := _caller()) is None or not is_installed(frame.f_code.co_filename)


def calling_module() -> str:
    return str(frame.f_globals.get("__name__", "")) if (frame := _caller()) else ""

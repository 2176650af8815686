"""What the engine asks of a place where attempts run, and the place that is the kernel's own main thread."""

from collections.abc import Callable
from typing import NamedTuple, Protocol

from nbgraph.store.shelf import Shelf
from nbgraph.tracing.job import Job, Outcome
from nbgraph.tracing.output import Echo
from nbgraph.tracing.recorder import OnSurprise
from nbgraph.tracing.workspace import Workspace
from nbgraph.workers.attempt import Attempt

Began = Callable[[], None]
Collect = Callable[[], Outcome]
"""Gives an attempt's outcome. It is called on the main thread."""


class Listener(NamedTuple):
    starting: Callable[[], None]
    """On the main thread, once nothing more can keep the body from starting. It may refuse by raising."""
    echo: Echo | None
    began: Began = lambda: None
    finished: Callable[[Collect], None] = lambda _: None
    """These two come from any thread, and only for an attempt that was left under way."""


class UnderWay(Protocol):
    def abort(self) -> None: ...


class Worker(Protocol):
    async def start(self, job: Job, listener: Listener) -> Outcome | UnderWay:
        """Raises `Lost` if an input has to be made again first."""


class MainThread:
    """It runs in the user's own namespace, and has ended by the time that `start` returns."""

    def __init__(self, workspace: Workspace, shelf: Shelf, on_surprise: OnSurprise) -> None:
        self._workspace, self._shelf, self._on_surprise = workspace, shelf, on_surprise

    async def start(self, job: Job, listener: Listener) -> Outcome:
        attempt = Attempt(job, self._workspace, self._shelf, listener.echo, self._on_surprise)
        listener.starting()
        return await attempt.run()

"""What runs in another process. It imports as little as it can, so that it starts quickly."""

import builtins
import contextlib
import os
import pickle
import signal
import sys
import threading
import time
import traceback
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from nbgraph.errors import NBGraphError
from nbgraph.executors import body
from nbgraph.executors.attempt import Attempt
from nbgraph.executors.job import Outcome, Result
from nbgraph.executors.parcel import Parcel, private_namespace
from nbgraph.executors.shell import INLINE_BACKEND, current_shell, format_as_a_kernel
from nbgraph.executors.site import Site
from nbgraph.resources import observation, secrets
from nbgraph.resources.secrets import Secret
from nbgraph.resources.world import World
from nbgraph.store.blobs import Blobs
from nbgraph.values.version import Lost

_world: World | None = None
_one_at_a_time = threading.Lock()


@dataclass
class Request:
    parcel: Parcel
    folder: str
    path: list[str]
    environment: dict[str, str]
    """These two as they were before any cell changed them."""
    blobs: Path | None
    """The store's blobs, where this process can reach them."""
    may_store: bool


@dataclass
class Reply:
    outcome: Outcome
    """With no versions: its trace and `memory` say all that there is."""
    memory: dict[str, Any]
    environment: dict[str, str | None]
    lost: str | None = None
    traceback: str = ""
    secrets: Sequence[Secret] = ()
    """Those that the worker has had in hand."""


def start(parent: int) -> None:
    """Lead a process group, so that all it starts can be stopped with it, and end when the parent does."""
    if hasattr(os, "setsid"):
        with contextlib.suppress(OSError):
            os.setsid()

    def watch() -> None:
        observation.switch(None)
        while os.getppid() == parent:
            time.sleep(0.2)
        stop(os.getpid())

    threading.Thread(target=watch, daemon=True).start()


def stop(pid: int) -> None:
    with contextlib.suppress(OSError):
        os.killpg(pid, signal.SIGKILL) if hasattr(os, "killpg") else os.kill(pid, signal.SIGTERM)


def work(request: Request) -> Reply:
    global _world
    with _one_at_a_time:
        observation.switch(None)
        if _world is None:
            os.environ["MPLBACKEND"] = INLINE_BACKEND
            if request.blobs:
                os.chdir(request.folder)
                sys.path[:] = request.path
                os.environ.clear()
                os.environ.update(request.environment, MPLBACKEND=INLINE_BACKEND)
            _world = World.acquire()
            format_as_a_kernel(_world.patches)
        _world.forget_edited_modules()
        if request.blobs is None:
            secrets.in_hand.clear()  # A cluster's worker may have served someone else.
        return replace(_attempt(request, _world), secrets=list(secrets.in_hand.values()))


def _attempt(request: Request, world: World) -> Reply:
    job = request.parcel.open()
    if not request.blobs:
        job.state = {key: each for key, each in job.state.items() if key not in ("cwd:", "path:")}
    blobs = Blobs(request.blobs or Path(os.devnull))
    shows = job.code.magics or not job.clues.mentions.isdisjoint({"display", ".display", ".plot", ".hist", ".show"})
    if shows or any(name.startswith(("matplotlib", "seaborn", "IPython")) for name in job.modules):
        current_shell(True)
    try:
        attempt = Attempt(job, Site(private_namespace(), world, blobs.get, current_shell))
        outcome: Outcome = body.complete(attempt.run())
    except Lost as lost:
        outcome = Outcome({}, [], error=lost, stage="unstarted")
    if outcome.error:
        bare = Outcome(outcome.reads, outcome.outputs, harm=outcome.harm, stage=outcome.stage)
        if isinstance(outcome.error, Lost):
            return Reply(bare, {}, {}, lost=outcome.error.version.key)
        bare.error, text = _portable(outcome.error)
        return Reply(bare, {}, {}, traceback=text)
    assert outcome.result
    versions = outcome.result.versions
    memory = {name: data for version in versions.values() for name, data in (version.memory or {}).items()}
    if (
        request.blobs
        and request.may_store
        and not (secrets.in_hand or outcome.result.trace.secret or secrets.find(memory.values()))
    ):
        with contextlib.suppress(OSError):
            blobs.put_all(memory)
            memory = {}
    environment = {key: version.value for key, version in versions.items() if key.startswith("env:")}
    bare = replace(outcome, result=Result(outcome.result.trace, {}, outcome.outputs))
    return Reply(bare, {name: bytes(data) for name, data in memory.items()}, environment)


def _portable(error: BaseException) -> tuple[BaseException, str]:
    text = "".join(traceback.format_exception(type(error), error, body.users_traceback(error)))
    try:
        copy = pickle.loads(pickle.dumps(error))
    except Exception:
        copy = Foreign([each.__name__ for each in type(error).__mro__], str(error))
    return copy, "" if isinstance(error, NBGraphError) else text


class Foreign(Exception):
    """An error that cannot be pickled, as the names of its classes and its message."""

    def revive(self) -> BaseException:
        names, message = self.args
        cls: Any = next(getattr(builtins, name) for name in names if hasattr(builtins, name))
        for name in reversed(names[: names.index(cls.__name__)]):
            cls = type(name, (cls,), {})
        return cls(message)  # type: ignore[no-any-return]

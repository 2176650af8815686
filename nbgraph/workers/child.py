"""What runs in another process. It imports as little as it can, so that it starts quickly."""

import builtins
import contextlib
import os
import pickle
import sys
import threading
import traceback
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from nbgraph import system
from nbgraph.errors import NBGraphError
from nbgraph.fallbacks import fall_back
from nbgraph.library import libraries
from nbgraph.process import process
from nbgraph.resources.interpreter import WorkingDirectory
from nbgraph.resources.key import Key
from nbgraph.resources.secrets import Secret, secrets
from nbgraph.resources.world import World
from nbgraph.store.blobs import Blobs
from nbgraph.store.cache import DATABASE, Cache
from nbgraph.store.shared.cache import SharedCache
from nbgraph.store.shelf import Shelf
from nbgraph.syntax import idioms
from nbgraph.tracing.context import claim_thread
from nbgraph.tracing.job import Job, Outcome
from nbgraph.tracing.namespace import Namespace
from nbgraph.tracing.trace import Result, unstored_text
from nbgraph.tracing.tracer import tracer
from nbgraph.tracing.workspace import Workspace
from nbgraph.values.digests import digest_bytes
from nbgraph.values.version import Lost
from nbgraph.workers import body
from nbgraph.workers.attempt import Attempt
from nbgraph.workers.packing import PackedJob
from nbgraph.workers.shell import act_as_a_kernel, current_shell, environment_of_a_kernel

DISPLAYS = frozenset({"display", ".display", ".show"})


class Child:
    def __init__(self) -> None:
        self.world: World | None = None
        self.cache: Cache | None = None
        self.shared: SharedCache | None = None
        self.one_at_a_time = threading.Lock()


@dataclass
class Request:
    packed: PackedJob
    folder: str
    path: list[str]
    environment: dict[str, str]
    """These two as they were before any cell changed them."""
    blobs: Path | None
    """The store's blobs, where this process can reach them."""
    may_store: bool = False
    cache: tuple[Path, str] | None = None
    """Its folder, and a digest of its salt. A cluster's worker may have the same one, and then keeps steps there."""
    cache_limit: int | None = None
    shared: str = ""
    secrets: Sequence[Secret] = ()
    """Those that must stay out of the steps that it stores."""


@dataclass
class Reply:
    outcome: Outcome
    """With no versions: its trace and `memory` say all that there is."""
    memory: dict[str, Any] = field(default_factory=dict)
    unstored: dict[Key, str | None] = field(default_factory=dict)
    lost: str | None = None
    traceback: str = ""
    secrets: Sequence[Secret] = ()
    """Those that the worker has had in hand."""


def start(parent: int) -> None:
    """Lead a process group, so that all it starts can be stopped with it, and end when the parent does."""
    system.lead_group()

    def watch() -> None:
        claim_thread()
        system.wait_for_parent(parent)
        system.kill_group(os.getpid())

    threading.Thread(target=watch, daemon=True).start()


def work(request: Request) -> Reply:
    child = process.one(Child)
    with child.one_at_a_time:
        claim_thread()
        world = child.world = child.world or _set_up(request)
        world.forget_edited_modules()
        if request.blobs is None:
            secrets.in_hand.clear()  # A cluster's worker may have served someone else.
        blobs = Blobs(request.blobs or Path(os.devnull))
        workspace = Workspace(Namespace.private(), world, blobs.get, current_shell)
        outcome = _attempt(request, workspace, _shelf(child, request, world))
        reply = _result(outcome, outcome.result, request, blobs) if outcome.result else _failure(outcome)
        return replace(reply, secrets=list(secrets.in_hand.values()))


def _set_up(request: Request) -> World:
    if request.blobs:
        os.chdir(request.folder)
        sys.path[:] = request.path
        os.environ.clear()
        os.environ.update(request.environment)
    os.environ.update(environment_of_a_kernel())
    world = tracer.acquire()
    act_as_a_kernel()
    return world


def _shelf(child: Child, request: Request, world: World) -> Shelf | None:
    if request.cache is None or not os.access(request.cache[0] / DATABASE, os.W_OK):
        return None
    if child.cache is None or child.cache.folder != request.cache[0]:
        child.cache = Cache(request.cache[0], warn=lambda _: None)  # The kernel warns.
    child.cache.check(request.cache_limit)
    for secret in request.secrets:
        secrets.add(secret.text, secret.origin)
    folder = request.folder if request.blobs else world[WorkingDirectory].default
    shelf = Shelf(child.cache, folder, world)
    shelf.shared = child.shared
    shelf.share_at(request.shared, lambda: None)
    child.shared = shelf.shared
    return shelf if digest_bytes(child.cache.salt) == request.cache[1] else None


def _attempt(request: Request, workspace: Workspace, shelf: Shelf | None) -> Outcome:
    job = request.packed.open(workspace.world)
    if not request.blobs:
        job.state = {key: each for key, each in job.state.items() if not key.kind.finds_modules}
    current_shell(_may_display(job))
    try:
        return body.complete(Attempt(job, workspace, shelf).run())
    except Lost as lost:
        return Outcome(error=lost, stage="unstarted")


def _may_display(job: Job) -> bool:
    if job.code.magics or idioms.plots(job.references) or not job.references.mentions.isdisjoint(DISPLAYS):
        return True
    return any(package == "IPython" or libraries.of(package).needs_shell for package in job.packages)


def _result(outcome: Outcome, result: Result, request: Request, blobs: Blobs) -> Reply:
    memory = {name: data for version in result.versions.values() for name, data in (version.memory or {}).items()}
    if request.may_store and not (secrets.in_hand or result.trace.secret or secrets.find(memory.values())):
        with contextlib.suppress(OSError):
            blobs.put_all(memory)
            memory = {}
    bare = replace(outcome, result=result._replace(versions={}))
    return Reply(bare, {name: bytes(data) for name, data in memory.items()}, unstored_text(result.versions))


def _failure(outcome: Outcome) -> Reply:
    assert outcome.error
    bare = Outcome(outcome.reads, outcome.outputs, harm=outcome.harm, stage=outcome.stage, lines=outcome.lines)
    if isinstance(outcome.error, Lost):
        return Reply(bare, lost=outcome.error.version.name)
    bare.error, text = _portable(outcome.error)
    return Reply(bare, traceback=text)


def _portable(error: BaseException) -> tuple[BaseException, str]:
    text = "".join(traceback.format_exception(type(error), error, body.users_traceback(error)))
    try:
        copy = pickle.loads(pickle.dumps(error))
    except Exception as failure:
        fall_back("an error does not pickle", failure, is_ours=False)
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

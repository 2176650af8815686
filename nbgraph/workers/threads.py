"""Attempts on threads, each with its own globals and its own copy of its inputs."""

import ctypes
import threading
from dataclasses import replace
from functools import partial

from nbgraph.library import libraries
from nbgraph.reasons import Reason, Why
from nbgraph.resources.generators import is_seeded
from nbgraph.resources.key import Key, Versioned
from nbgraph.resources.setups import Setup
from nbgraph.store.shelf import Shelf
from nbgraph.syntax import idioms
from nbgraph.tracing import context, output
from nbgraph.tracing.job import Job, Outcome
from nbgraph.tracing.namespace import Namespace
from nbgraph.tracing.trace import Result, versions_of
from nbgraph.tracing.workspace import Workspace
from nbgraph.workers import body, packing
from nbgraph.workers.attempt import Attempt
from nbgraph.workers.interrupts import TimeUp
from nbgraph.workers.worker import Listener

ONE_TO_A_PROCESS = ("signal", "warnings", "multiprocessing", "nbgraph")


def needs_main(job: Job) -> bool:
    """Whether the job visibly uses something that a process has only one of."""
    inputs = [version for version in job.inputs.values() if version]
    used = [libraries.of(package) for package in job.packages]
    may_draw = idioms.draws(job.references) or "random" in job.packages
    return bool(
        job.code.magics
        or any(key.kind is Setup and libraries.of(key.name).setup_is_per_thread for key in job.state)
        or packing.unportable([*inputs, *job.sharers(only_likely=True)])
        or not job.packages.isdisjoint(ONE_TO_A_PROCESS)
        or any(library.needs_main_thread for library in used)
        or idioms.plots(job.references)
        or idioms.sets_state(job.references)
        or (may_draw and is_seeded(job.state))
        or any(each.saved.type == "module" and each.name in job.code.shape.assigns_into for each in inputs)
    )


class Threads:
    def __init__(self, workspace: Workspace, shelf: Shelf) -> None:
        self._workspace, self._shelf = workspace, shelf

    async def start(self, job: Job, listener: Listener) -> "OnThread":
        workspace = replace(self._workspace, namespace=Namespace.private(), owns_state=False)
        copy = packing.pack(job).open(workspace.world)
        copy.keeps_partial = job.keeps_partial
        listener.starting()
        return OnThread(job, copy, workspace, self._shelf, listener)


class OnThread:
    def __init__(self, job: Job, copy: Job, workspace: Workspace, shelf: Shelf, listener: Listener) -> None:
        self._shelf = shelf
        self._job, self._copy, self._workspace, self._listener = job, copy, workspace, listener
        self._attempt: Attempt | None = None
        self._thread = threading.Thread(target=self._work, name=f"nbgraph {job.name}", daemon=True)
        context.claim_thread()  # What the scheduler shows meanwhile is no output of this node.
        self._thread.start()

    def abort(self) -> None:
        """It takes effect at the thread's next line of Python."""
        if self._thread.is_alive():
            identity = ctypes.c_ulong(self._thread.ident or 0)
            ctypes.pythonapi.PyThreadState_SetAsyncExc(identity, ctypes.py_object(TimeUp))
        if self._attempt:
            output.end(self._attempt.recording)

    def _work(self) -> None:
        context.claim_thread()
        try:
            self._put_own_state()
            self._attempt = Attempt(self._copy, self._workspace, self._shelf, self._listener.echo)
            self._listener.began()
            outcome = body.complete(self._attempt.run())
        except BaseException as error:
            outcome = Outcome(error=error, stage="cut off" if self._attempt else "unstarted")
        self._listener.finished(partial(self._take_in, outcome))

    def _put_own_state(self) -> None:
        for key, version in self._copy.state.items():
            if issubclass(key.kind, Versioned) and key.kind.is_per_thread:
                self._workspace.world.put(key, self._workspace.load(version))

    def _take_in(self, outcome: Outcome) -> Outcome:
        if outcome.result:
            outcome.result, stuck = self._relinked(outcome.result)
            outcome.needs_main = Reason(Why.STUCK_ON_WORKER, stuck[0].name) if stuck else None
            outcome.prefers_main = any(key.kind.is_state for key in outcome.result.versions)
        elif outcome.kept and self._job.keeps_partial:
            outcome.kept, stuck = self._relinked(outcome.kept)
            outcome.kept = None if stuck else outcome.kept
        return packing.checked(self._job, outcome)

    def _relinked(self, result: Result) -> tuple[Result, list[Key]]:
        """To the notebook's own values, in place of the thread's copies. Also gives those that cannot be."""
        theirs, versions, stuck = result.versions, versions_of(result.trace, self._job.scope.variable), []
        for key, version in versions.items():
            version.memory, version.borrowed = theirs[key].memory, theirs[key].borrowed
        for key in packing.without_stream(versions):
            if versions[key].links or versions[key].saved.references.reads:
                stuck.append(key)
            else:
                versions[key] = theirs[key]
        return result._replace(versions=versions), stuck

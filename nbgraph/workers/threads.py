"""Attempts on threads, each with its own globals and its own copy of its inputs."""

import ctypes
import threading
from dataclasses import replace
from functools import partial

from nbgraph.library import libraries
from nbgraph.reasons import Reason, Why
from nbgraph.resources.generators import is_seeded
from nbgraph.resources.key import Versioned
from nbgraph.resources.setups import Setup
from nbgraph.syntax import idioms
from nbgraph.tracing import context, output
from nbgraph.tracing.job import Job, Outcome
from nbgraph.tracing.namespace import Namespace
from nbgraph.tracing.trace import versions_of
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
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace

    async def start(self, job: Job, listener: Listener) -> "OnThread":
        workspace = replace(self._workspace, namespace=Namespace.private(), owns_state=False)
        copy = packing.pack(job).open(workspace.world)
        listener.starting()
        return OnThread(job, copy, workspace, listener)


class OnThread:
    def __init__(self, job: Job, copy: Job, workspace: Workspace, listener: Listener) -> None:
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
            self._attempt = Attempt(self._copy, self._workspace, self._listener.echo)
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
        """Its results are linked to the notebook's own values, in place of the thread's copies."""
        if result := outcome.result:
            theirs, versions = result.versions, versions_of(result.trace, self._job.scope.variable)
            for key, version in versions.items():
                version.memory, version.borrowed = theirs[key].memory, theirs[key].borrowed
            for key in packing.without_stream(versions):
                if versions[key].links or versions[key].saved.references.reads:
                    outcome.needs_main = Reason(Why.STUCK_ON_WORKER, key.name)
                else:
                    versions[key] = theirs[key]
            outcome.result = result._replace(versions=versions)
            outcome.prefers_main = any(key.kind.is_state for key in versions)
        return packing.checked(self._job, outcome)

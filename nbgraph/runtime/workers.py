"""Choosing where a step runs, and sending it there."""

import atexit
from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, Protocol

from nbgraph.errors import NotPortable
from nbgraph.executors import threads
from nbgraph.executors.capture import Echo
from nbgraph.executors.job import Job, Outcome, Result
from nbgraph.executors.parcel import pack, sharers_to_send, unportable
from nbgraph.executors.processes import Processes
from nbgraph.executors.remote import Remote, versions_of
from nbgraph.executors.site import Site
from nbgraph.executors.worker import Request
from nbgraph.graph.vertex import is_variable
from nbgraph.resources import secrets
from nbgraph.runtime.settings import NBGraph
from nbgraph.runtime.step import Step
from nbgraph.runtime.view import View
from nbgraph.store.blobs import Blobs
from nbgraph.values.changes import owners, sharing_digest
from nbgraph.values.version import Lost, Version

if TYPE_CHECKING:
    from nbgraph.executors.cluster import Cluster

Collect = Callable[[], Outcome]
"""Gives an attempt's outcome. Called on the main thread."""


class Flight(Protocol):
    def abort(self) -> None: ...


class Workers:
    def __init__(self, settings: NBGraph, site: Site, blobs: Blobs, folder: str) -> None:
        self._settings, self._site, self._blobs, self._folder = settings, site, blobs, folder
        self._processes = Processes()
        self._cluster: Cluster | None = None

    def place(self, step: Step, job: Job, default: str) -> str:
        """What cannot leave the main thread stays there, unless the node itself names a process."""
        place = step.options.on or default
        if place == "main" or step.needs_main or step.cell.needs_main or step.role == "expression":
            return "main"
        packages = {name.partition(".")[0] for name in job.modules} - {"logging"}
        if any(f"setup:{package}" in job.state for package in packages) and place != "thread":
            step.cell.note = "it ran on the main thread, since a worker would lack the set-up of a library that it uses"
            return "main"
        if place == "thread":
            return "main" if "setup:torch" in job.state or threads.needs_main(job) else place
        stuck = unportable(job.inputs.values())
        if stuck and not (stuck.saved.opaque or stuck.saved.has_widgets or stuck.is_live):
            raise Lost(stuck)
        if stuck and step.options.on:
            raise NotPortable(
                f"`{step.name}` cannot run --on {place}: `{stuck.key}` ({stuck.saved.opaque or stuck.saved.type}) "
                "cannot be sent to another process. Make it inside the node, or use --on main."
            )
        return "main" if stuck or job.code.shape.only_imports or "nbgraph" in job.clues.mentions else place

    def launch(
        self,
        step: Step,
        view: View,
        jobs: int,
        echo: Echo,
        began: Callable[[], None],
        done: Callable[[Collect], None],
    ) -> Flight:
        job = step.job
        assert job
        parcel = pack(job, view.files())
        if step.place == "thread":
            _start(step)
            return threads.OnThread(parcel, self._site, echo, began, lambda got: done(lambda: _land(step, got)))
        request = Request(parcel, self._folder, *self._site.world.at_start(), self._blobs.folder, False)
        parcel.memory = {name: bytes(data) for name, data in parcel.memory.items()}
        if step.place == "process":
            request.may_store = not (step.options.no_store or secrets.in_hand)
            call = self._processes.call()
        else:
            cluster = self._connect(jobs)
            call = cluster.call()  # type: ignore[assignment]
            if not cluster.is_local:
                self._enclose_blobs(request, job)
        _start(step)
        remote: Remote = Remote(call, request, began, lambda: done(lambda: _land(step, remote.outcome(job))))
        return remote

    def _enclose_blobs(self, request: Request, job: Job) -> None:
        request.blobs, memory = None, request.parcel.memory
        for version in _needed(job):
            try:
                memory.update({n: bytes(self._blobs.get(n)) for n in version.saved.blobs if n not in memory})
            except OSError:
                version.release()
                raise Lost(version) from None

    def _connect(self, jobs: int) -> "Cluster":
        from nbgraph.executors.cluster import Cluster

        if self._cluster and (self._cluster.address != self._settings.dask or self._cluster.client.status != "running"):
            self._cluster.close()
            self._cluster = None
        if self._cluster is None:
            self._cluster = Cluster(self._settings.dask, jobs)
            atexit.register(self._cluster.close)
        return self._cluster

    def close(self) -> None:
        self._processes.close()
        if self._cluster:
            atexit.unregister(self._cluster.close)
            self._cluster.close()


def _start(step: Step) -> None:
    if step.effect:
        step.effect.start()


def _needed(job: Job) -> list[Version]:
    return owners(filter(None, [*job.inputs.values(), *job.state.values(), *sharers_to_send(job)]))


def _land(step: Step, outcome: Outcome) -> Outcome:
    """Make an outcome from another namespace this one's own, or say why it has to be made again here."""
    job, result = step.job, outcome.result
    if job and isinstance(lost := outcome.error, Lost):
        if outcome.stage == "unstarted":
            outcome.error = Lost(next(each for each in _needed(job) if each.key == lost.version.key))
        else:
            outcome.error, outcome.needs_main = None, f"it changed what `{lost.version.key}` shares"
    if job is None or result is None:
        return outcome
    trace, theirs = result.trace, result.versions
    versions = theirs if step.place != "thread" else versions_of(trace, job.visible)
    for key, version in versions.items():
        version.memory, version.borrowed = theirs[key].memory, theirs[key].borrowed
        if is_variable(key) and version.digest and version.saved.stream is None:
            if step.place == "thread" and not version.links and not version.saved.clues.reads:
                versions[key] = theirs[key]
            elif step.place != "thread" and (step.options.on or trace.harm or step.effect):
                message = (
                    f"`{key}` ({version.saved.opaque or version.saved.type}) cannot be sent back from the worker that "
                    f"ran `{step.name}`. Leave it out with --out, or use --on main."
                )
                outcome.error = outcome.error or NotPortable(message)
            else:
                outcome.needs_main = f"its `{key}` could not leave the worker"
    for key in [key for key in trace.reads if key.startswith("shares:")]:
        if sharing_digest(name := key.partition(":")[2], job.visible) != trace.reads[key]:
            outcome.needs_main = f"it changed `{name}` on a worker that lacked some of the names that share it"
    if trace.once and not trace.once.startswith("only imports") and step.place != "thread" and not step.options.on:
        outcome.prefers_main = True
    landed = Result(trace, versions, result.outputs)
    if outcome.error:
        return replace(outcome, result=None, kept=landed, needs_main="", prefers_main=False)
    return replace(outcome, result=landed)

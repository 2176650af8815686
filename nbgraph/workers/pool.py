"""The four places where an attempt can run, and which of them a job can use."""

import atexit
from collections.abc import Callable
from typing import TYPE_CHECKING

from nbgraph.errors import NotPortable
from nbgraph.library import libraries
from nbgraph.resources.secrets import secrets
from nbgraph.resources.setups import Setup
from nbgraph.store.shelf import Shelf
from nbgraph.tracing.job import Job
from nbgraph.tracing.recorder import OnSurprise
from nbgraph.tracing.workspace import Workspace
from nbgraph.values.digests import digest_bytes
from nbgraph.values.version import Lost
from nbgraph.workers import packing, threads
from nbgraph.workers.child import Request
from nbgraph.workers.processes import Processes
from nbgraph.workers.remote import Remote
from nbgraph.workers.worker import Listener, MainThread, Worker

if TYPE_CHECKING:
    from nbgraph.workers.cluster import Cluster


def lacks_setup(job: Job, place: str) -> bool:
    """Whether cells have set up a library that it uses, which another process would not have."""
    if place == "thread":
        return False
    return any(Setup.key(name) in job.state and not libraries.of(name).setup_is_optional for name in job.packages)


def possible_place(job: Job, place: str) -> str:
    """What cannot leave the main thread stays there, unless the node itself names a process."""
    if not job.options.on and any(each and each.is_remade for each in job.inputs.values()):
        return "main"
    if job.keeps_last_value or (job.hash_seed and place != "thread" and not job.options.on):
        return "main"
    if place == "thread":
        return "main" if threads.needs_main(job) else place
    stuck = packing.unportable(job.inputs.values())
    if stuck and not (stuck.saved.opaque or stuck.saved.has_widgets or stuck.is_live):
        raise Lost(stuck)
    if stuck and job.options.on:
        raise NotPortable(
            f"`{job.name}` cannot run --on {place}: `{stuck.name}` ({stuck.saved.opaque or stuck.saved.type}) "
            "cannot be sent to another process. Make it inside the node, or use --on main."
        )
    return "main" if stuck or job.code.shape.only_imports or "nbgraph" in job.references.mentions else place


class OtherProcesses:
    def __init__(self, workspace: Workspace, shelf: Shelf) -> None:
        self._world, self._cache, self._folder = workspace.world, shelf.cache, shelf.folder
        self._blobs, self._shelf = shelf.cache.blobs, shelf

    def _request(self, job: Job) -> Request:
        packed = packing.pack(job)
        packed.memory = {name: bytes(data) for name, data in packed.memory.items()}
        request = Request(packed, self._folder, *self._world.at_start(), self._blobs.folder)
        request.cache = self._cache.folder, digest_bytes(self._cache.salt)
        request.shared = shared.address if (shared := self._shelf.shared) and not shared.trouble else ""
        request.cache_limit, request.secrets = self._cache.limit, list(secrets.in_hand.values())
        return request


class LocalProcesses(OtherProcesses):
    def __init__(self, workspace: Workspace, shelf: Shelf) -> None:
        super().__init__(workspace, shelf)
        self._processes = Processes()

    async def start(self, job: Job, listener: Listener) -> Remote:
        request = self._request(job)
        request.may_store = not (job.options.no_store or secrets.in_hand)
        return Remote(self._processes.call(), job, request, listener)

    def close(self) -> None:
        self._processes.close()


class DaskWorkers(OtherProcesses):
    def __init__(self, workspace: Workspace, shelf: Shelf, address: Callable[[], str | None]) -> None:
        super().__init__(workspace, shelf)
        self._address = address
        self._cluster: Cluster | None = None

    async def start(self, job: Job, listener: Listener) -> Remote:
        request, cluster = self._request(job), self._connect(job.jobs)
        if not cluster.is_local:
            self._enclose_blobs(request, job)
        return Remote(cluster.call(), job, request, listener)

    def _enclose_blobs(self, request: Request, job: Job) -> None:
        request.blobs, request.shared, memory = None, "", request.packed.memory
        if request.secrets:  # They are not sent, so the worker could not keep them out of a step.
            request.cache, request.secrets = None, ()
        for version in packing.needed_by(job):
            try:
                memory.update({n: bytes(self._blobs.get(n)) for n in version.saved.blobs if n not in memory})
            except OSError:
                version.release()
                raise Lost(version) from None

    def _connect(self, jobs: int) -> "Cluster":
        from nbgraph.workers.cluster import Cluster

        if self._cluster and (self._cluster.address != self._address() or self._cluster.client.status != "running"):
            self.close()
        if self._cluster is None:
            self._cluster = Cluster(self._address(), jobs)
            atexit.register(self._cluster.close)
        return self._cluster

    def close(self) -> None:
        if cluster := self._cluster:
            self._cluster = None
            atexit.unregister(cluster.close)
            cluster.close()


class Workers:
    def __init__(
        self, workspace: Workspace, on_surprise: OnSurprise, shelf: Shelf, dask: Callable[[], str | None]
    ) -> None:
        self._processes = LocalProcesses(workspace, shelf)
        self._dask = DaskWorkers(workspace, shelf, dask)
        self.at: dict[str, Worker] = {
            "main": MainThread(workspace, shelf, on_surprise),
            "thread": threads.Threads(workspace, shelf),
            "process": self._processes,
            "dask": self._dask,
        }

    def close(self) -> None:
        self._processes.close()
        self._dask.close()

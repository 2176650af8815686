"""Sending a parcel to another process, and making an outcome of its reply."""

import threading
from collections.abc import Callable
from typing import Protocol

from nbgraph.errors import WorkerDied
from nbgraph.executors import capture
from nbgraph.executors.job import Job, Outcome, Result
from nbgraph.executors.parcel import Began
from nbgraph.executors.worker import Foreign, Reply, Request
from nbgraph.resources import observation, secrets
from nbgraph.store.trace import Trace
from nbgraph.values.changes import Visible
from nbgraph.values.version import DELETED, Lost, Version


class Call(Protocol):
    """One request to one worker."""

    def send(self, request: Request, began: Began) -> Reply:
        """Blocks until it is answered. Raises `WorkerDied` if it never will be."""

    def abort(self) -> None: ...


def versions_of(trace: Trace, visible: Visible) -> dict[str, Version]:
    """A trace's writes, not yet live, linked to what the node sees now."""
    versions: dict[str, Version] = {}
    for key, saved in trace.writes.items():
        links = [versions[name] if is_sibling else visible(name) for name, is_sibling in saved.links]
        versions[key] = Version(key, saved, tuple(link for link in links if link))
    return versions


class Remote:
    def __init__(self, call: Call, request: Request, began: Began, replied: Callable[[], None]) -> None:
        self.abort = call.abort
        self._answer: Reply | BaseException | None = None

        def wait() -> None:
            observation.switch(None)
            capture.claim_thread()
            try:
                self._answer = call.send(request, began)
            except BaseException as error:
                self._answer = error
            replied()

        threading.Thread(target=wait, name=f"nbgraph {request.parcel.name}", daemon=True).start()

    def outcome(self, job: Job) -> Outcome:
        reply = self._answer
        if not isinstance(reply, Reply):
            return Outcome({}, [], error=reply)
        outcome = reply.outcome
        for secret in reply.secrets:
            secrets.add(secret.text, secret.origin)
        if reply.lost:
            outcome.error = Lost(Version(reply.lost, DELETED))
        elif outcome.error:
            error = outcome.error = outcome.error.revive() if isinstance(outcome.error, Foreign) else outcome.error
            if reply.traceback:
                error._render_traceback_ = reply.traceback.splitlines  # type: ignore[attr-defined]
        elif outcome.result:
            versions = versions_of(outcome.result.trace, job.visible)
            for key, version in versions.items():
                version.memory = {name: reply.memory[name] for name in version.saved.blobs if name in reply.memory}
                version.value = reply.environment.get(key, version.value)
            outcome.result = Result(outcome.result.trace, versions, outcome.outputs)
        return outcome


def died(name: str) -> WorkerDied:
    return WorkerDied(f"The worker that ran `{name}` died: it crashed, was killed, or ran out of memory.")

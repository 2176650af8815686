"""Sending a job to another process, and making an outcome of its reply."""

import threading
from typing import Protocol

from nbgraph.errors import WorkerDied
from nbgraph.reasons import Reason, Why
from nbgraph.resources.secrets import secrets
from nbgraph.tracing import context
from nbgraph.tracing.job import Job, Outcome
from nbgraph.tracing.trace import Result, versions_of
from nbgraph.values.version import DELETED, Lost, Version
from nbgraph.workers import packing
from nbgraph.workers.child import Foreign, Reply, Request
from nbgraph.workers.worker import Began, Listener


class Call(Protocol):
    """One request to one worker."""

    def send(self, request: Request, began: Began) -> Reply:
        """Blocks until it is answered. Raises `WorkerDied` if it never will be."""

    def abort(self) -> None: ...


class Remote:
    def __init__(self, call: Call, job: Job, request: Request, listener: Listener) -> None:
        self._call, self._job = call, job

        def wait() -> None:
            context.claim_thread()
            try:
                reply = call.send(request, listener.began)
            except BaseException as error:
                failed = Outcome(error=error)
                listener.finished(lambda: failed)
            else:
                listener.finished(lambda: packing.checked(job, self._outcome(reply)))

        listener.starting()
        threading.Thread(target=wait, name=f"nbgraph {job.name}", daemon=True).start()

    def abort(self) -> None:
        self._call.abort()

    def _outcome(self, reply: Reply) -> Outcome:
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
            self._take_in(outcome, outcome.result, reply)
        return outcome

    def _take_in(self, outcome: Outcome, result: Result, reply: Reply) -> None:
        job, trace = self._job, result.trace
        versions = versions_of(trace, job.scope.variable)
        for key, version in versions.items():
            version.memory = {name: reply.memory[name] for name in version.saved.blobs if name in reply.memory}
            version.value = reply.unstored.get(key, version.value)
        outcome.result = Result(trace, versions, outcome.outputs)
        for key in packing.without_stream(versions)[:1]:
            if job.options.on or trace.harm or job.operation_key:
                outcome.error = packing.cannot_come_back(job, versions[key])
            else:
                outcome.needs_main = Reason(Why.STUCK_ON_WORKER, key.name)
        needs_kernel = trace.unclean or (trace.once and trace.once.why is not Why.ONLY_IMPORTS)
        outcome.prefers_main = bool(needs_kernel and not job.options.on)


def died(name: str) -> WorkerDied:
    return WorkerDied(f"The worker that ran `{name}` died: it crashed, was killed, or ran out of memory.")

"""Local worker processes, kept for the next attempt."""

import os
import threading
from concurrent.futures import BrokenExecutor
from typing import Any

from nbgraph import system
from nbgraph.workers import child
from nbgraph.workers.child import Reply, Request
from nbgraph.workers.remote import died
from nbgraph.workers.worker import Began

IDLE_SECONDS = 300


class Processes:
    """A loky pool of one for each worker, so that one that dies or is stopped takes no other attempt with it."""

    def __init__(self) -> None:
        self._idle: list[Any] = []
        self._lock = threading.Lock()

    def call(self) -> "ProcessCall":
        return ProcessCall(self)

    def take(self) -> tuple[Any, int]:
        """A worker that is up, and its process id."""
        while True:
            with self._lock:
                pool = self._idle.pop() if self._idle else None
            is_new = pool is None
            try:
                pool = pool or _new_pool()
                return pool, pool.submit(os.getpid).result()
            except BrokenExecutor:
                if is_new:
                    raise

    def give_back(self, pool: Any) -> None:
        with self._lock:
            self._idle.append(pool)

    def close(self) -> None:
        with self._lock:
            while self._idle:
                self._idle.pop().shutdown(wait=True, kill_workers=True)


def _new_pool() -> Any:
    from loky import ProcessPoolExecutor

    return ProcessPoolExecutor(1, timeout=IDLE_SECONDS, initializer=child.start, initargs=(os.getpid(),))


class ProcessCall:
    def __init__(self, processes: Processes) -> None:
        self._processes = processes
        self._pid: int | None = None
        self._is_aborted = False

    def send(self, request: Request, began: Began) -> Reply:
        try:
            pool, self._pid = self._processes.take()
            if self._is_aborted:
                self.abort()
            began()
            reply: Reply = pool.submit(child.work, request).result()
        except BrokenExecutor:
            self.abort()
            raise died(request.packed.name) from None
        self._pid = None
        self._processes.give_back(pool)
        return reply

    def abort(self) -> None:
        self._is_aborted = True
        if self._pid:
            system.kill_group(self._pid)

"""Attempts on Dask workers, which need nbgraph installed and no shared disk."""

import asyncio
import contextlib
import logging
import os
import pickle
import threading
from collections import Counter
from concurrent.futures import CancelledError
from typing import Any

from nbgraph.errors import NBGraphError, WorkerDied
from nbgraph.fallbacks import fall_back
from nbgraph.workers import child
from nbgraph.workers.child import Reply, Request
from nbgraph.workers.remote import died
from nbgraph.workers.worker import Began


class NoCluster(NBGraphError):
    pass


def _work(data: bytes) -> bytes:
    """In bytes, so that Dask neither looks inside nor hashes what it carries."""
    return pickle.dumps(child.work(pickle.loads(data)))


class Cluster:
    def __init__(self, address: str | None, jobs: int) -> None:
        try:
            import distributed
        except ImportError:
            raise NoCluster("--on dask needs `distributed`. Install nbgraph with its `dask` extra.") from None
        self.address = address
        self.is_local = False
        self._owned: list[Any] = []
        self._load: Counter[str] = Counter()
        self._lock = threading.Lock()
        if address:
            try:
                self._owned = [distributed.Client(address, timeout=10, set_as_default=False)]
            except (OSError, ValueError) as error:
                raise NoCluster(f"No Dask scheduler answers at {address} ({error}). Check NBGraph.dask.") from None
        else:
            with contextlib.suppress(ValueError):
                self.client = distributed.default_client()
                return
            local = distributed.LocalCluster(
                n_workers=min(jobs, os.cpu_count() or 1),
                threads_per_worker=1,
                host="127.0.0.1",
                dashboard_address=None,
                silence_logs=logging.CRITICAL,
            )
            self._owned, self.is_local = [distributed.Client(local, set_as_default=False), local], True
        self.client = self._owned[0]

    def call(self) -> "DaskCall":
        return DaskCall(self)

    def workers(self) -> list[str]:
        return list(self.client.nthreads())

    def take(self) -> str:
        """The least busy worker."""
        self.client.wait_for_workers(1, timeout=60)
        with self._lock:
            chosen = min(self.workers(), key=self._load.__getitem__)
            self._load[chosen] += 1
        return chosen

    def give_back(self, address: str) -> None:
        with self._lock:
            self._load[address] -= 1

    def close(self) -> None:
        for each in self._owned:
            each.close()


class DaskCall:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._aborted = threading.Event()

    def send(self, request: Request, began: Began) -> Reply:
        from distributed.comm.core import CommClosedError

        try:
            return self._send(request, began)
        except (CommClosedError, CancelledError) as error:
            raise WorkerDied(f"Dask's scheduler went away while `{request.packed.name}` ran.") from error

    def _send(self, request: Request, began: Began) -> Reply:
        from distributed import wait

        cluster, client = self._cluster, self._cluster.client
        address = cluster.take()
        try:
            # Tied to one worker: Dask would otherwise run it again elsewhere, unasked, if that one died.
            data = client.scatter(pickle.dumps(request), workers=[address], hash=False)
            future = client.submit(_work, data, workers=[address], pure=False)
            began()
            while not future.done() and not self._aborted.is_set() and address in cluster.workers():
                try:
                    wait([future], timeout=0.2)
                except TimeoutError:
                    continue
                except (Exception, asyncio.CancelledError) as error:
                    fall_back("waiting for a Dask worker", error, is_ours=False)  # The future's status tells.
            if future.status != "finished":
                failure = future.exception() if future.status == "error" else None
                future.cancel()
                if self._aborted.is_set() and cluster.is_local:
                    client.restart_workers([address], raise_for_error=False)
                raise failure if isinstance(failure, ImportError) else died(request.packed.name)
            return pickle.loads(future.result())  # type: ignore[no-any-return]
        finally:
            cluster.give_back(address)

    def abort(self) -> None:
        self._aborted.set()

"""Tasks that a cell hands to a pool of processes. Each reports what it has touched, through a file."""

import os
import pickle
import tempfile
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache
from typing import Any

from nbgraph.tracing import context
from nbgraph.tracing.context import current, diverted
from nbgraph.tracing.observation import Observation
from nbgraph.tracing.patches import Patches, hidden
from nbgraph.tracing.reports import Report, Reports
from nbgraph.tracing.tracer import tracer


class WatchedTask:
    def __init__(self, task: Callable[..., Any], path: str) -> None:
        self._task, self._path = task, path

    @hidden
    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        previous = context.begin(seen := _observation_for(self._path))
        try:
            return self._task(*args, **kwargs)
        finally:
            context.end(seen, previous)
            if report := Report.take_from(seen):
                _append(self._path, report)


@lru_cache(1)
def _observation_for(path: str) -> Observation:
    context.runs.running.clear()  # A fork has its parent's.
    return Observation(tracer.acquire())


def _append(path: str, report: Report) -> None:
    # The file is gone once its cell has ended.
    with diverted(), suppress(FileNotFoundError), open(os.open(path, os.O_WRONLY | os.O_APPEND), "wb", 0) as file:
        file.write(pickle.dumps(report))


def watch(patches: Patches, pool: type, methods: str) -> None:
    """The first argument of each of these is a task for another process."""
    for name in methods.split():
        patches.wrap(pool, name, _handing_on(getattr(pool, name)))


def _handing_on(original: Any) -> Any:
    def method(pool: Any, *args: Any, **kwargs: Any) -> Any:
        if (seen := current()) and type(pool).__name__ != "ThreadPool" and (args or "func" in kwargs):
            task = WatchedTask(args[0] if args else kwargs.pop("func"), _reports_of(seen).path)
            args = (task, *args[1:])
        return original(pool, *args, **kwargs)

    return method


def _reports_of(seen: Observation) -> Reports:
    if not seen.reports:
        with diverted():
            descriptor, path = tempfile.mkstemp(prefix="nbgraph-")
        seen.reports.append(Reports(descriptor, path))
    return seen.reports[0]  # type: ignore[no-any-return]

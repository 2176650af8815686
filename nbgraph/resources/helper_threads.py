"""Telling which cell a thread works for, when several run at once."""

import threading
from typing import Any

from nbgraph.resources import observation
from nbgraph.resources.observation import Observation
from nbgraph.resources.patches import Patches, hidden


def install(patches: Patches) -> None:
    patches.spy(threading.Thread, "start", _started)
    patches.when_imported("concurrent.futures.thread", lambda module: _watch_pools(patches, module.ThreadPoolExecutor))


def _started(seen: Observation, args: tuple[Any, ...], _: object) -> None:
    observation.employers[args[0]] = seen


def _watch_pools(patches: Patches, pool_class: Any) -> None:
    """A pool may outlive the cell that started its threads, and serve several cells. Each task has its own."""
    original = pool_class.submit

    def submit(pool: Any, task: Any, /, *args: Any, **kwargs: Any) -> Any:
        if (seen := observation.current()) is None:
            return original(pool, task, *args, **kwargs)

        @hidden
        def for_its_cell(*args: Any, **kwargs: Any) -> Any:
            observation.employers[thread := threading.current_thread()] = seen
            try:
                return task(*args, **kwargs)
            finally:
                observation.employers.pop(thread, None)

        return original(pool, for_its_cell, *args, **kwargs)

    patches.wrap(pool_class, "submit", submit)

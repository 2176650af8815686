"""Telling which cell a thread works for, when several run at once."""

import sys
import threading
from typing import Any

from nbgraph.tracing.context import asked_by_user, current, runs
from nbgraph.tracing.observation import Observation
from nbgraph.tracing.patches import Patches, hidden

POOLS = "concurrent.futures.thread"


def install(patches: Patches) -> None:
    patches.spy(threading.Thread, "start", _started)


def _started(seen: Observation, args: tuple[Any, ...], _: object) -> None:
    runs.employers[args[0]] = seen
    if asked_by_user() and getattr(args[0], "_target", None) is not getattr(sys.modules.get(POOLS), "_worker", 0):
        seen.threads.append(args[0])


def watch_pools(patches: Patches, module: Any) -> None:
    """A pool may outlive the cell that started its threads, and serve several cells. Each task has its own."""
    pool_class = module.ThreadPoolExecutor
    original = pool_class.submit

    def submit(pool: Any, task: Any, /, *args: Any, **kwargs: Any) -> Any:
        if (seen := current()) is None:
            return original(pool, task, *args, **kwargs)

        @hidden
        def for_its_cell(*args: Any, **kwargs: Any) -> Any:
            runs.employers[thread := threading.current_thread()] = seen
            try:
                return task(*args, **kwargs)
            finally:
                runs.employers.pop(thread, None)

        return original(pool, for_its_cell, *args, **kwargs)

    patches.wrap(pool_class, "submit", submit)

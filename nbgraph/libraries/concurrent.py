"""concurrent.futures: the tasks of its pools of processes are watched."""

from typing import Any

from nbgraph.library import Library
from nbgraph.tracing import watched_tasks
from nbgraph.tracing.patches import Patches
from nbgraph.values.walk import Walk

library = Library("concurrent", is_understood=True)


@library.on_import("concurrent.futures.process")
def watch_pools(process: Any, patches: Patches) -> None:
    watched_tasks.watch(patches, process.ProcessPoolExecutor, "submit")


@library.reduces("Future")
def reduce_future(future: Any, walk: Walk) -> Any:
    """One that is under way changes by itself."""
    return walk.standard(future) if future.done() else walk.give_up(future)

"""concurrent.futures: the tasks of its pools of processes are watched."""

from typing import Any

from nbgraph.library import Library
from nbgraph.tracing import watched_tasks
from nbgraph.tracing.patches import Patches

library = Library("concurrent", is_understood=True)


@library.on_import("concurrent.futures.process")
def watch_pools(process: Any, patches: Patches) -> None:
    watched_tasks.watch(patches, process.ProcessPoolExecutor, "submit")

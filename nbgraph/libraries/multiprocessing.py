"""multiprocessing: the tasks of its pools are watched, and a process is one however it is started."""

from typing import Any

from nbgraph.library import Library
from nbgraph.tracing import audit, watched_tasks
from nbgraph.tracing.patches import Patches

library = Library("multiprocessing", "_multiprocessing", is_understood=True, unfollowed="set_start_method|cpu_count")


@library.on_import("multiprocessing.process")
def watch_processes(process: Any, patches: Patches) -> None:
    patches.spy(process.BaseProcess, "start", lambda seen, *_: audit.starts_process(seen))


@library.on_import("multiprocessing.pool")
def watch_pools(pool: Any, patches: Patches) -> None:
    watched_tasks.watch(patches, pool.Pool, "apply_async _map_async imap imap_unordered")

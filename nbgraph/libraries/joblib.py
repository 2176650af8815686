"""joblib's tasks, which may run in processes that nobody watches."""

import os
from typing import Any

from nbgraph.library import Library
from nbgraph.tracing import file_use
from nbgraph.tracing.observation import Observation
from nbgraph.tracing.patches import Patches

LONGEST_PATH = 1024

library = Library("joblib", is_understood=True, unfollowed=r"register_\w+|Memory|cpu_count")


@library.on_import("joblib.parallel")
def watch(parallel: Any, patches: Patches) -> None:
    patches.spy(parallel.BatchedCalls, "__init__", _hands_out)


def _hands_out(seen: Observation, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
    tasks = args[1] if len(args) > 1 and isinstance(args[1], list) else ()
    given = (value for _, positional, named in tasks for value in (*positional, *named.values()))
    for path in (os.fspath(value) for value in given if isinstance(value, str | os.PathLike)):
        if len(path) < LONGEST_PATH:
            file_use.hand_out(seen, path)

"""joblib: its tasks are watched in its workers, which are replaced once they hold what the kernel no longer does."""

import sys
from typing import Any

from nbgraph.library import Library
from nbgraph.process import process
from nbgraph.resources.environment import Environment
from nbgraph.tracing import watched_tasks
from nbgraph.tracing.context import diverted
from nbgraph.tracing.observation import Observation
from nbgraph.tracing.patches import Patches

LOKY = "joblib.externals.loky"


class Workers:
    inherited: object = None
    """The directory, search path and environment variables that cells had set when they were last used."""

    @staticmethod
    def stop() -> None:
        if executor := getattr(sys.modules.get(f"{LOKY}.reusable_executor"), "_executor", None):
            with diverted():
                executor.shutdown(kill_workers=True)

    def prepare(self, seen: Observation, *_: object) -> None:
        with diverted():
            state = seen.world.snapshot().items()
        now = {key: value for key, value in state if key.kind is Environment or key.kind.finds_modules}
        if self.inherited not in (None, now):
            self.stop()
        self.inherited = now


workers = process.one(Workers)
library = Library(
    "joblib",
    is_understood=True,
    unfollowed=r"register_\w+|Memory|cpu_count",
    own_files="/joblib_memmapping_folder_",
    forget_code=workers.stop,
)


@library.on_import()
def watch(joblib: Any, patches: Patches) -> None:
    watched_tasks.watch(patches, sys.modules[f"{LOKY}.process_executor"].ProcessPoolExecutor, "submit")
    patches.spy(joblib.parallel.LokyBackend, "configure", workers.prepare)

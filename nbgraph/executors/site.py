"""Where attempts run: a namespace, and the process around it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from nbgraph.executors.namespace import Namespace
from nbgraph.resources.world import World
from nbgraph.values.version import Blobs, Version
from nbgraph.values.walk import Survey


@dataclass
class Site:
    """Where attempts run."""

    namespace: Namespace
    world: World
    blobs: Blobs
    shell: Callable[[bool], Any]
    """IPython's shell. A worker has none until it is asked with True."""
    owns_state: bool = True
    """False on a thread, which must take the process's global state as it finds it."""
    on_surprise: Callable[[list[Version]], None] = lambda versions: None
    is_written_below: Callable[[str], bool] | None = None

    def survey(self) -> Survey:
        return Survey(self.namespace.values, self.world.is_local)

    def state_of(self, versions: dict[str, Version]) -> dict[str, Any]:
        values = self.namespace.values
        return {key: each.load(self.blobs, values) for key, each in versions.items() if not key.startswith("setup:")}

    def outdate(self, versions: list[Version]) -> None:
        self.namespace.dirty.update(version.key for version in versions)

"""Where attempts run: a namespace, and the process around it."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

from nbgraph.resources.key import Key, Versioned
from nbgraph.resources.understanding import is_understood
from nbgraph.resources.world import World
from nbgraph.tracing.namespace import Namespace
from nbgraph.values.version import ReadBlob, Version
from nbgraph.values.walk import Survey


@dataclass(frozen=True)
class Workspace:
    namespace: Namespace
    world: World
    read_blob: ReadBlob
    shell: Callable[[bool], Any]
    """IPython's shell. A worker has none until it is asked with True."""
    owns_state: bool = True
    """False on a thread, which must take the process's global state as it finds it."""

    def survey(self) -> Survey:
        return Survey(self.namespace.values, self.world.is_local, is_understood)

    def load(self, version: Version) -> Any:
        """Raises `Lost` if it cannot be restored."""
        return version.load(self.read_blob, self.namespace.values)

    def state_of(self, versions: dict[Key, Version]) -> dict[Key, Any]:
        return {key: self.load(each) for key, each in versions.items() if issubclass(key.kind, Versioned)}

    def install(self, versions: dict[Key, Version]) -> dict[Key, Any]:
        return self.world.install(self.state_of(versions) if versions else {})

    def outdate(self, versions: Iterable[Version]) -> None:
        self.namespace.dirty.update(version.name for version in versions)

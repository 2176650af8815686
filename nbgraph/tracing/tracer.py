"""Installing the hooks, once for the process, and each library's when the user imports it."""

import sys
from collections.abc import Callable
from functools import partial
from types import ModuleType

from nbgraph.library import NO_LIBRARY, Library, libraries
from nbgraph.process import process
from nbgraph.resources.key import Versioned, kinds
from nbgraph.resources.world import World
from nbgraph.tracing import audit, entropy, environment, generators, helper_threads, readers
from nbgraph.tracing.imports import Imports
from nbgraph.tracing.patches import Patches


class Tracer:
    def __init__(self) -> None:
        self._users = 0
        self._waiting: dict[str, list[tuple[Library, Callable[[ModuleType], object]]]] = {}
        self.patches = Patches()
        self._world: World | None = None

    def acquire(self) -> World:
        self._users += 1
        if self._world is None:
            self._world = World()
            self._install(self._world)
        return self._world

    def release(self) -> None:
        self._users -= 1
        if not self._users:
            self._waiting.clear()
            self.patches.undo()
            self._world = None

    def _install(self, world: World) -> None:
        patches = self.patches
        for library in libraries.all:
            self._follow(library, world)
        for kind in list(kinds.values()):
            if issubclass(kind, Versioned):
                self.when_imported(kind.module or "sys", partial(self._follow_state, world, kind))
        environment.install(patches, world)
        audit.install(patches)
        entropy.install(patches)
        helper_threads.install(patches)
        self.when_imported(helper_threads.POOLS, partial(helper_threads.watch_pools, patches))
        for module in list(sys.modules.values()):
            if type(module) is ModuleType:
                readers.watch_driver(patches, module)
        Imports(world, self._imported).install(patches)

    def _follow(self, library: Library, world: World) -> None:
        for module, apply in library.patches:
            self.when_imported(module, lambda found, apply=apply: apply(found, self.patches), library)  # type: ignore[misc]
        for takers in library.path_takers:
            self.when_imported(takers.module, partial(readers.watch, self.patches, takers), library)
        if library.generator:
            watch = partial(generators.watch, self.patches, world, library)
            self.when_imported(library.generator.modules[0], watch, library)

    def _follow_state(self, world: World, kind: type[Versioned], module: ModuleType) -> None:
        world[kind].watch(module, self.patches)
        world.follow(world[kind])

    def when_imported(self, name: str, then: Callable[[ModuleType], object], library: Library | None = None) -> None:
        self._waiting.setdefault(name, []).append((library or libraries.of(name), then))
        if module := sys.modules.get(name):
            self._patch(name, module)

    def _imported(self, name: str, module: ModuleType) -> None:
        self._patch(name, module)
        readers.watch_driver(self.patches, module)

    def _patch(self, name: str, module: ModuleType) -> None:
        """This runs inside the user's `import`, which a patch that does not fit must not break."""
        for library, then in self._waiting.pop(name, ()):
            try:
                then(module)
            except Exception as error:
                if library is NO_LIBRARY:
                    raise
                library.give_up(error)


tracer = process.one(Tracer)

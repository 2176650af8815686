"""Watching imports: which modules a cell loads, and what a local one does as it loads."""

import importlib._bootstrap as bootstrap
import importlib.util
import sys
import time
import types
from collections.abc import Callable, Iterable
from contextlib import nullcontext, suppress
from importlib.machinery import SourceFileLoader
from types import ModuleType
from typing import Any

from nbgraph.resources import files
from nbgraph.resources.environment import Environment
from nbgraph.resources.generators import RandomState
from nbgraph.resources.installation import is_installed
from nbgraph.resources.key import Key
from nbgraph.resources.module_data import ModuleData
from nbgraph.resources.modules import LocalModule
from nbgraph.resources.world import World
from nbgraph.tracing import credentials, file_use
from nbgraph.tracing.context import current, diverted, thread
from nbgraph.tracing.observation import Observation
from nbgraph.tracing.patches import Patches

LAZY_IMPORT: Any = getattr(types, "LazyImportType", None)
"""From Python 3.15."""


class Imports:
    def __init__(self, world: World, on_import: Callable[[str, ModuleType], None]) -> None:
        self._world, self._on_import = world, on_import

    def install(self, patches: Patches) -> None:
        for name, module in list(sys.modules.items()):
            self._note_if_local(name, module)
        _refuse_old_bytecode(patches)
        original = bootstrap._find_and_load  # type: ignore[attr-defined]

        def find_and_load(name: str, *args: Any) -> Any:
            if seen := current():
                seen.imported.add(name)
            if name in sys.modules:
                return original(name, *args)
            before = self._before()
            own, began = Observation(self._world), time.time_ns()
            try:
                with diverted(own), nullcontext() if before is None else self._world[RandomState].importing(name):
                    module = original(name, *args)
                with diverted():
                    self._on_import(name, module)
                    if local := self._note_if_local(name, module):
                        self._record(name, local, own, began, before)
                return module
            finally:
                self._after()
                if seen and seen.after_import:
                    with diverted():
                        seen.after_import()
                if seen:
                    seen.importing += (time.time_ns() - began) / 1e9

        patches.wrap(bootstrap, "_find_and_load", find_and_load)

    def _before(self) -> dict[Key, Any] | None:
        """The state, if this is the outermost import."""
        thread.import_depth += 1
        if thread.import_depth > 1:
            return None
        for resource in self._world.followed:
            resource.before_import()
        with diverted():
            return self._world.snapshot()

    def _after(self) -> None:
        """What a library does to some state on import happens once, whichever cell asks, so it is no cell's write."""
        thread.import_depth -= 1
        if not thread.import_depth:
            for resource in self._world.followed:
                resource.after_import()
            self._world.arm()  # An import may have sprung a trap.
            self._world.forget_snapshot()

    def _note_if_local(self, name: str, module: ModuleType) -> LocalModule | None:
        if local := self._world.modules.note(name, module):
            self._world[ModuleData].imported(name)
        return local

    def _record(
        self, name: str, local: LocalModule, seen: Observation, began: int, before: dict[Key, Any] | None
    ) -> None:
        world = self._world
        credentials.in_items(list(vars(local.module).items()))
        world[RandomState].import_draws.pop(name, None)
        use = file_use.conclude(seen, began, lambda key: False)
        local.reads |= {key: digest for key, digest in use.reads.items() if key not in use.writes}
        exported = set(map(Environment.key, seen.exported))
        local.reads |= {key: world.digest_now(key) for key in seen.state - exported if key.kind is Environment}
        local.volatile, local.imported, local.undo = seen.volatile, seen.imported, seen.undo
        world[Environment].claim(seen.exported)
        local.effects = {key: world.get(key) for key in exported}
        if before is not None:
            set_by_import = {type(each) for each in world.followed if each.is_set_by_import}
            after = world.snapshot().items()
            local.effects |= {key: now for key, now in after if key.kind in set_by_import and before.get(key) != now}


def import_again(names: tuple[str, ...]) -> None:
    """An import may do more than bind a name. Some of these are attributes, or were never reached."""
    for name in names:
        package, _, attribute = name.rpartition(".")
        if name and name not in sys.modules and not (package and hasattr(sys.modules.get(package), attribute)):
            try:
                importlib.import_module(name)
            except ImportError:
                continue
            except Exception as error:
                raise ImportError(f"{name} no longer loads") from error


def resolve_lazy(names: Iterable[str], namespace: dict[str, Any]) -> None:
    """Otherwise the first cell that uses a `lazy import` would rebind it. One that fails does so again there."""
    for name in names:
        if type(namespace.get(name)) is LAZY_IMPORT:
            with suppress(Exception):
                namespace[name] = namespace[name].resolve()


def _refuse_old_bytecode(patches: Patches) -> None:
    """Python trusts a `.pyc` after an edit that keeps the size and falls in the same second."""
    original = SourceFileLoader.get_code

    def get_code(loader: SourceFileLoader, name: str) -> Any:
        path = str(loader.path)
        if not is_installed(path):
            if (seen := current()) and name not in sys.modules:
                file_use.use(seen, path, "r")  # It is being run from its file, not imported.
            cached = importlib.util.cache_from_source(path)
            source, bytecode = files.stamp_of(path), files.stamp_of(cached)
            if source and bytecode and not files.is_settled(source, bytecode[2]):
                return loader.source_to_code(loader.get_data(path), path)
        return original(loader, name)

    patches.wrap(SourceFileLoader, "get_code", get_code)

"""Everything outside the namespace, behind one object for each process."""

import importlib._bootstrap as bootstrap
import os
import sys
import threading
import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager, nullcontext
from types import ModuleType
from typing import Any

from nbgraph.resources import audit, credentials, file_use, files, helper_threads, native
from nbgraph.resources.environment import Environment
from nbgraph.resources.generators import Generators
from nbgraph.resources.kinds import Checked, Versioned
from nbgraph.resources.module_data import ModuleData
from nbgraph.resources.modules import LocalModules, refuse_old_bytecode
from nbgraph.resources.observation import Observation, current, diverted
from nbgraph.resources.options import LearningOptions, NumpyOptions, PandasOptions, PlotStyle
from nbgraph.resources.packages import Packages
from nbgraph.resources.patches import Patches
from nbgraph.resources.process import DecimalContext, SearchPath, WarningFilters, WorkingDirectory
from nbgraph.resources.setups import Setups
from nbgraph.values.digests import ABSENT

ALWAYS_READ = frozenset({"cwd:", "warnings:", "decimal:", "env:TZ", "setup:builtins"})
"""State whose use cannot be seen, so that every node depends on it."""


class _Importing(threading.local):
    depth = 0


class World:
    _shared: "World | None" = None
    _users = 0

    @classmethod
    def acquire(cls) -> "World":
        if cls._shared is None:
            cls._shared = cls()
        cls._users += 1
        return cls._shared

    @classmethod
    def release(cls) -> None:
        cls._users -= 1
        if not cls._users and cls._shared:
            cls._shared.patches.undo()
            cls._shared = None

    def __init__(self) -> None:
        self.patches = patches = Patches()
        self.modules = LocalModules()
        self.module_data = ModuleData(self.modules)
        self.environment = Environment(patches)
        self.plot_style = PlotStyle(patches)
        self.generators = Generators(patches)
        self._directory = WorkingDirectory()
        path, filters = SearchPath(), WarningFilters()
        self._search_path = path
        self._absorbing = self.environment, path, filters
        self.checked: dict[str, Checked] = {
            "file": files.contents,
            "stat": files.stamps,
            "exists": files.existence,
            "list": files.listings,
            "glob": files.globs,
            "source": self.modules.sources,
            "package": Packages(),
        }
        self.versioned: dict[str, Versioned] = {
            "cwd": self._directory,
            "path": path,
            "env": self.environment,
            "warnings": filters,
            "decimal": DecimalContext(),
            "random": self.generators,
            "pandas": PandasOptions(patches),
            "numpy": NumpyOptions(patches),
            "sklearn": LearningOptions(patches),
            "matplotlib": self.plot_style,
            "module": self.module_data,
        }
        self._known: dict[str, Any] | None = None
        self._importing = _Importing()
        self.local_packages: set[str] = set()
        """Those that have ever been loaded."""
        self.setups = Setups(patches)
        for name, module in list(sys.modules.items()):
            if self.modules.note(name, module):
                self.local_packages.add(name)
                self.module_data.imported(name)
        audit.install(patches)
        helper_threads.install(patches)
        native.install(patches)
        refuse_old_bytecode(patches)
        self._watch_imports()

    def is_local(self, module: str) -> str:
        """Its path, if it is."""
        return local.path if (local := self.modules.loaded.get(module)) else ""

    def digest(self, key: str) -> str:
        """Of a resource that no cell writes."""
        kind, _, name = key.partition(":")
        if checked := self.checked.get(kind):
            return checked.digest(name)
        return self.environment.base_digest(name) if kind == "env" else ABSENT

    def describe(self, key: str) -> str | None:
        kind, _, name = key.partition(":")
        family = self.checked.get(kind) or self.versioned.get(kind)
        return family.describe(name) if family else None

    def get(self, key: str) -> Any:
        kind, _, name = key.partition(":")
        return self.versioned[kind].get(name)

    def snapshot(self) -> dict[str, Any]:
        """All versioned state that is not at its default, by key."""
        self._known = found = {}
        for kind, family in self.versioned.items():
            if altered := family.altered():
                found.update({f"{kind}:{name}": value for name, value in altered.items()})
        return found

    def put(self, key: str, value: Any) -> None:
        kind, _, name = key.partition(":")
        self.versioned[kind].put(name, value)

    @property
    def known(self) -> dict[str, Any]:
        """The snapshot as of the end of the last cell."""
        return self.snapshot() if self._known is None else self._known

    def install(self, wanted: dict[str, Any]) -> dict[str, Any]:
        """Make this the state, with all else at its default. Returns the snapshot that results."""
        known = self.known
        if not known and not wanted:
            return known
        changes = [key for key in wanted if key not in known or known[key] != wanted[key]]
        resets = known.keys() - wanted.keys()
        for key in resets:
            kind, _, name = key.partition(":")
            self.versioned[kind].reset(name)
        # Modules last: finding one may take the directory and the search path.
        for key in sorted(changes, key=lambda key: key.startswith("module:")):
            self.put(key, wanted[key])
        return self.snapshot() if changes or resets else known

    def at_start(self) -> tuple[list[str], dict[str, str]]:
        """The search path and the environment, without what cells have done to them."""
        return list(self._search_path.theirs), self.environment.base()

    @contextmanager
    def started_in(self, folder: str) -> Iterator[None]:
        """As if a new kernel had started there. The environment is inherited; all else is put back afterwards."""
        state, was = self.snapshot(), self._directory.default
        self._directory.default = folder
        os.chdir(folder)
        try:
            with self.environment.inherited():
                self.snapshot()
                self.install({})
                with self._search_path.including(folder):
                    yield
        finally:
            self._directory.default = was
            self.snapshot()
            self.install(state)

    def forget_edited_modules(self, imports: Collection[str] = (), also: Collection[str] = ()) -> set[str]:
        if edited := self.modules.forget_edited(self._digest_now, imports, also):
            for name in edited:
                self.setups.applied.pop(name, None)
            self._known = None
        return edited

    def _digest_now(self, key: str) -> str:
        return self.environment.digest(self.get(key)) if key.startswith("env:") else self.digest(key)

    def _watch_imports(self) -> None:
        original = bootstrap._find_and_load  # type: ignore[attr-defined]

        def find_and_load(name: str, *args: Any) -> Any:
            if seen := current():
                seen.imported.add(name)
            if name in sys.modules:
                return original(name, *args)
            state = self._before_import()
            own, began = Observation(), time.time_ns()
            try:
                with diverted(own), nullcontext() if state is None else self.generators.importing(name):
                    module = original(name, *args)
                with diverted():
                    self._imported(name, module, own, began, state)
                return module
            finally:
                self._after_import()
                if seen:
                    seen.importing += (time.time_ns() - began) / 1e9

        self.patches.wrap(bootstrap, "_find_and_load", find_and_load)

    def _before_import(self) -> dict[str, Any] | None:
        self._importing.depth += 1
        if self._importing.depth > 1:
            return None
        for state in self._absorbing:
            state.before_import()
        with diverted():
            return self.snapshot()

    def _after_import(self) -> None:
        """What a library does to these on import happens once, whichever cell asks, so it is no cell's write."""
        self._importing.depth -= 1
        if not self._importing.depth:
            for state in self._absorbing:
                state.after_import()
            self._known = None
            self.plot_style.arm()  # An import may have sprung it.

    def _imported(
        self, name: str, module: ModuleType, seen: Observation, began: int, before: dict[str, Any] | None
    ) -> None:
        self.patches.imported(name, module)
        native.watch_driver(self.patches, module)
        if local := self.modules.note(name, module):
            self.local_packages.add(name)
            credentials.in_items(list(vars(module).items()))
            self.generators.import_draws.pop(name, None)
            self.module_data.imported(name)
            use = file_use.conclude(seen, began, ())
            local.reads |= {key: digest for key, digest in use.reads.items() if key not in use.writes}
            local.reads |= {key: self._digest_now(key) for key in seen.state if key.startswith("env:")}
            local.volatile, local.imported = seen.volatile, seen.imported
            if before is not None:
                after = self.snapshot().items()
                kept = ("random:", "pandas:", "numpy:", "matplotlib:", "sklearn:", "decimal:")
                local.effects = {k: v for k, v in after if k.startswith(kept) and before.get(k) != v}

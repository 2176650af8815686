"""From what a cell was seen to do, to the resources besides variables that it read and wrote."""

import logging
import os
import re
import sys
import types
from collections.abc import Collection, Iterable, Mapping
from typing import Any

from nbgraph.executors.job import Job
from nbgraph.resources import file_use, files, observation
from nbgraph.resources.observation import Observation
from nbgraph.resources.world import ALWAYS_READ, World
from nbgraph.values.digests import ABSENT, digest_of
from nbgraph.values.saved import Saved
from nbgraph.values.seal import seal
from nbgraph.values.version import Version
from nbgraph.values.walk import Survey

CONFIGURES = re.compile(
    r"set[_A-Z]|add[A-Z]|register|enable|disable|basicConfig|(dict|file)Config|config|init(_|$)|use(_|$)|pandas$"
    r"|output_notebook|extension$|install|patch|apply$|setlocale|setrecursionlimit"
)
FULLY_SEEN = (
    "matplotlib",
    "seaborn",
    "numpy",
    "random",
    "warnings",
    "time",
    "gc",
    "builtins",
    "IPython",
    "os",
)
"""Packages whose bare calls leave nothing behind that is not a resource of its own."""
HARMLESS_MAGICS = {"time", "timeit", "prun", "capture", "run", "writefile", "cd", "env", "pwd", "who", "whos"}
HARMLESS_MAGICS |= {"html", "HTML", "markdown", "latex", "svg", "SVG", "javascript", "js"}
SHELL_MAGICS = {
    "!",
    "sx",
    "system",
    "bash",
    "sh",
    "script",
    "pip",
    "conda",
    "uv",
    "ls",
    "cat",
    "rm",
    "cp",
    "mv",
}
FORMATTING_MAGICS = ("config", "precision", "pprint", "matplotlib")


class _MadeAbove:
    def __init__(self, job: Job) -> None:
        self._visible = job.visible

    def __contains__(self, key: Any) -> bool:
        return self._visible(key) is not None


class Footprint:
    """Watches one run of a cell, between `begin` and `end`."""

    def __init__(self, job: Job, world: World, survey: Survey) -> None:
        self.job, self.world, self.survey = job, world, survey
        self.seen = Observation()
        self.reads: dict[str, str] = {}
        self.writes: dict[str, Version] = {}
        self.once = ""
        self.modules: set[str] = set(job.code.imports).union(job.clues.imports)
        for version in job.inputs.values():
            self.modules.update(version.saved.modules if version else ())

    def begin(self, installed: dict[str, Any], began: int, is_node: bool = True) -> None:
        job, world = self.job, self.world
        self._installed, self._began = installed, began
        if world.modules.loaded and job.code.imports:
            # In a clean run, this import would be the one that sets them.
            effects = [local.effects for local in self._locals(world.modules.behind(job.code.imports))]
            if wanted := {k: v for each in effects for k, v in each.items() if k not in job.state}:
                world.install(installed | wanted)
        self._generators = world.generators.states
        for pattern in job.options.reads:
            file_use.use(self.seen, pattern, "r")
        for pattern in job.options.writes:
            file_use.use(self.seen, pattern, "w")
        self._named = self._named_files() if is_node and job.clues.paths else {}
        self._previous = observation.begin(self.seen)

    def end(self) -> None:
        observation.end(self.seen, self._previous)

    def _named_files(self) -> dict[str, object]:
        """A library that we do not know may open any file that the cell names."""
        if all(name.partition(".")[0] in sys.stdlib_module_names for name in self.modules):
            return {}
        paths = filter(None, (file_use.absolute(os.path.expanduser(text)) for text in self.job.clues.paths))
        return {path: files.stamp_of(path) for path in paths}

    def take_files(self, is_written_below: Any = None) -> None:
        seen = self.seen
        if not (seen.opened or seen.written or seen.checked or seen.outputs or self._named):
            return
        knew = bool(seen.opened or seen.written)
        for path, stamp in self._named.items():
            if path in seen.written or path in seen.opened:
                continue
            if files.stamp_of(path) != stamp:
                seen.written[path] = file_use.REPLACED
            elif (
                os.path.isfile(path)
                and not knew
                and not (is_written_below and is_written_below(f"file:{path}"))
            ):
                seen.opened[path] = None
        use = file_use.conclude(seen, self._began, _MadeAbove(self.job))
        self.reads |= use.reads
        self.writes |= {key: Version(key, Saved(digest), (), None) for key, digest in use.writes.items()}
        seen.harm = seen.harm or use.harm

    def forget_held_files(self) -> None:
        """A file that an open connection or handle holds changes unseen, so it cannot be checked."""
        for key in [key for key in self.writes if key.startswith("file:")]:
            del self.writes[key]
            self.reads.pop(key, None)
        for path in self.seen.updated:
            for suffix in ("", "-wal", ".wal"):
                self.reads.pop(f"file:{path}{suffix}", None)

    def take_state(self) -> None:
        world, seen = self.world, self.seen
        self.modules |= seen.imported
        self.modules.discard("")
        self._behind = world.modules.behind(self.modules)
        world.module_data.suspects |= self._behind & world.modules.loaded.keys()
        for key in world.generators.drawn_since(self._generators):
            seen.read_state(key)
        now, before = world.snapshot(), self._installed
        if now or before or seen.assigned:
            changed = {
                key
                for key in now.keys() | before.keys()
                if key not in now or now[key] != before.get(key, now)
            }
            seen.state |= changed - seen.assigned
            for key in sorted(changed | seen.assigned):
                self.writes[key] = self._state_version(key, now[key] if key in now else world.get(key))
        for key in seen.state:
            self._read_state(key)

    def take_libraries(self, written: Iterable[Version], shows: bool) -> None:
        """Depend on the packages and local modules that the cell's inputs, imports and results belong to."""
        job, world, reads = self.job, self.world, self.reads
        more = {name for version in written for name in version.saved.modules}
        behind = self._behind | world.modules.behind(more) if more else self._behind
        for key in ALWAYS_READ & job.state.keys():
            self._read_state(key)
        if job.code.imports or job.clues.imports:
            self._read_state("path:")
        if shows:
            self._read_state("setup:%")
        for package in {name.partition(".")[0] for name in behind}:
            self._read_state(f"setup:{package}")
            if package not in sys.stdlib_module_names and not world.is_local(package):
                digest = world.digest(f"package:{package}")
                if digest or package not in sys.modules:
                    reads[f"package:{package}"] = digest
            if package == "numpy":
                self._read_state("numpy:errors")
        for name in behind & world.modules.loaded.keys():
            local = world.modules.loaded[name]
            reads.update({key: digest for key, digest in local.reads.items() if key not in reads})
            self._read_state(f"module:{name}")
            self.seen.volatile = self.seen.volatile or local.volatile
        if job.clues.asks_the_date or (
            world.modules.loaded and world.modules.asks_the_date(behind, job.clues.mentions)
        ):
            self.seen.volatile = self.seen.volatile or "asks for the date"

    def take_unseen(self, namespace: Mapping[str, Any], did_something: bool) -> None:
        """What the cell did for an effect that no resource shows. Users of that package depend on the cell."""
        code, shape = self.job.code, self.job.code.shape
        configured = set(self.seen.configured)
        is_explained = any(not key.startswith("file:") for key in self.writes)
        for root, called in shape.bare_calls:
            package = _package_of(namespace.get(root))
            if package and package not in FULLY_SEEN and not is_explained:
                if CONFIGURES.match(called):
                    configured.add(package)
                elif not (did_something or self.writes):
                    self.once = f"calls {package} for an effect that cannot be seen"
        if not is_explained:
            configured.update(filter(None, (_package_of(namespace.get(root)) for root in shape.assigns_into)))
        lineage = (
            code.digest,
            sorted((name, version.digest) for name, version in self.job.inputs.items() if version),
        )
        for package in configured:
            self._write_setup(package, lineage)
            self.once = f"changes settings of {package}"
        for name, line in code.magics:
            if name in SHELL_MAGICS:
                self.seen.reach_outside("a subprocess")
            elif name not in HARMLESS_MAGICS:
                self.once = f"runs %{name}"
            if name in FORMATTING_MAGICS and "NBGraph" not in line and line.strip() != "inline":
                self._write_setup("%", code.magics)
        if shape.only_imports or "__future__" in code.imports:
            self.once = "only imports"

    def _write_setup(self, package: str, lineage: object) -> None:
        self._read_state(key := f"setup:{package}")
        self.writes[key] = Version(key, Saved(digest_of(lineage, self.reads[key])), (), None)

    def _read_state(self, key: str) -> None:
        version = self.job.state.get(key)
        self.reads[key] = version.digest if version else self.world.digest(key) if key[0] == "e" else ABSENT

    def _state_version(self, key: str, value: Any) -> Version:
        if key.startswith("env:"):
            # Never as text: with no stream it is recomputed after a restart.
            return Version(key, Saved(self.world.environment.digest(value)), (), value)
        sealed = seal({key: value}, (), self.survey)[key]
        digest = ABSENT if value is None and key.startswith("random:") else sealed.digest
        version = Version(key, sealed.saved._replace(digest=digest, frozen=True), (), value)
        version.memory = sealed.memory
        return version

    def _locals(self, names: Collection[str]) -> list[Any]:
        return [local for name, local in self.world.modules.loaded.items() if name in names]


def _package_of(value: Any) -> str | None:
    """The package of a module, a logger, or a library's function or class."""
    if isinstance(value, types.ModuleType):
        home = getattr(value, "__name__", None)
    elif isinstance(value, logging.Logger):
        home = "logging"
    else:
        home = getattr(value, "__module__", None) if isinstance(value, type | types.FunctionType) else None
    return home.partition(".")[0] if isinstance(home, str) and home != "__main__" else None

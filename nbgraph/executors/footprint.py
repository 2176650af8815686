"""From what a cell was seen to do, to the resources besides variables that it read and wrote."""

import glob
import os
import sys
from collections.abc import Collection, Iterable, Mapping
from typing import Any

from nbgraph.executors.job import Job
from nbgraph.executors.unseen import IPYTHON, find_unseen
from nbgraph.resources import credentials, file_use, files, observation
from nbgraph.resources.observation import Observation
from nbgraph.resources.options import has_open_figures
from nbgraph.resources.process import WarningFilters
from nbgraph.resources.world import ALWAYS_READ, World
from nbgraph.values.digests import ABSENT, digest_of
from nbgraph.values.saved import Saved
from nbgraph.values.seal import seal
from nbgraph.values.version import Version
from nbgraph.values.walk import Survey

READ_BY_USERS = {"numpy": "numpy:errors", "sklearn": "sklearn:"}
"""State that whatever uses the package may depend on."""


def _path(text: str) -> str | None:
    return file_use.absolute(os.path.expanduser(text))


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
        self._opened: dict[str, str] = {}
        self.modules = job.modules

    def begin(self, installed: dict[str, Any], began: int, is_node: bool = True) -> None:
        job, world = self.job, self.world
        self._installed, self._began = installed, began
        credentials.in_text(job.code.source)
        if world.modules.loaded and job.code.imports:
            # In a clean run, this import would be the one that sets them.
            effects = [local.effects for local in self._locals(world.modules.behind(job.code.imports))]
            if wanted := {k: v for each in effects for k, v in each.items() if k not in job.state}:
                world.install(installed | wanted)
        self._generators = world.generators.states
        if job.drawing_imports:
            world.generators.draw_as_on_import(job.drawing_imports)
        for pattern in job.options.reads:
            file_use.use(self.seen, pattern, "r")
        for pattern in job.options.writes:
            file_use.use(self.seen, pattern, "w")
        self._named = self._named_files() if is_node and job.clues.paths else {}
        world.plot_style.arm()
        self._previous = observation.begin(self.seen)

    def end(self) -> None:
        observation.end(self.seen, self._previous)
        if self._previous:
            self.world.plot_style.arm()

    def _named_files(self) -> dict[str, object]:
        """A library that we do not know may open any file that the cell names."""
        if all(name.partition(".")[0] in sys.stdlib_module_names for name in self.modules):
            return {}
        return {path: files.stamp_of(path) for path in map(_path, self.job.clues.paths) if path}

    def take_files(self, is_written_below: Any = None) -> None:
        seen = self.seen
        if not (seen.opened or seen.written or seen.checked or seen.outputs or self._named):
            return
        # Of the paths that its inputs hold, a cell that opens one in plain sight hardly opens another unseen.
        likely = set(map(_path, self.job.code.clues.paths)) if seen.opened or seen.written else self._named
        for path, stamp in self._named.items():
            if path in seen.written or path in seen.opened:
                continue
            if files.stamp_of(path) != stamp:
                seen.written[path] = file_use.REPLACED
            elif (
                path in likely and os.path.isfile(path) and not (is_written_below and is_written_below(f"file:{path}"))
            ):
                seen.opened[path] = None
        if not self.job.clues.mentions.isdisjoint({".st_size", ".st_mtime", ".st_mtime_ns", ".st_ctime"}):
            # What `os.scandir` gives can be asked for these with no event.
            for folder in [key[5:] for key in seen.checked if key.startswith("list:")]:
                for path in files.expand(os.path.join(glob.escape(folder), "*")):
                    file_use.look(seen, "stat", path)
        use = file_use.conclude(seen, self._began, _MadeAbove(self.job))
        self.reads |= use.reads
        self._opened = {k: v for k, v in use.reads.items() if k.startswith("file:") and k not in use.writes}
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
        for name in self._behind & world.modules.loaded.keys():
            if world.module_data.look_again(name):
                seen.configured.add(name.partition(".")[0])
        for key in world.generators.drawn_since(self._generators):
            seen.read_state(key)
        now, before = world.snapshot(), self._installed
        if now or before or seen.assigned:
            changed = {key for key in now.keys() | before.keys() if key not in now or now[key] != before.get(key, now)}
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
                if not digest and package not in sys.modules:
                    # An import that failed would find it beside the notebook too.
                    missing = (f"exists:{os.path.abspath(package + ending)}" for ending in ("", ".py"))
                    reads.update({key: world.digest(key) for key in missing})
            if package in READ_BY_USERS:
                self._read_state(READ_BY_USERS[package])
            if (
                world.setups.applied.get(package, ABSENT) != reads[f"setup:{package}"]
                and f"setup:{package}" not in self.writes
            ):
                self.once = f"ran with settings of {package} that only a restart undoes"
        for name in behind & world.modules.loaded.keys():
            local = world.modules.loaded[name]
            if self._opened and world.module_data.has_memo(name):
                # It may have kept what it read, and then no later caller is seen to read it.
                local.reads |= self._opened
            reads.update({key: digest for key, digest in local.reads.items() if key not in reads})
            self._read_state(f"module:{name}")
            self.seen.volatile = self.seen.volatile or local.volatile
        if job.clues.asks_the_date or (
            world.modules.loaded and world.modules.asks_the_date(behind, job.clues.mentions)
        ):
            self.seen.volatile = self.seen.volatile or "asks for the date"

    def take_unseen(self, namespace: Mapping[str, Any], did_something: bool) -> None:
        job = self.job
        unseen = find_unseen(job.code, namespace, self.writes, self.world.modules.loaded, did_something)
        self.once = unseen.once
        if unseen.uses_shell:
            self.seen.reach_outside("a subprocess")
        if "matplotlib:" in self.seen.state and has_open_figures():
            # Without the inline backend, the next cell's `plt` calls draw on it.
            unseen.configured.add("matplotlib")
        for package in sorted(unseen.configured | self.seen.configured):
            self._read_state(key := f"setup:{package}")
            inputs = sorted((name, version.digest) for name, version in job.inputs.items() if version)
            cause = job.code.magics if package == IPYTHON else (job.code.digest, inputs, sorted(self._opened.items()))
            self.writes[key] = Version(key, Saved(digest_of(cause, self.reads[key])), (), None)
            self.world.setups.applied[package] = self.writes[key].digest
            self.once = self.once if package == IPYTHON else f"changes the state of {package}"

    def _read_state(self, key: str) -> None:
        version = self.job.state.get(key)
        if key == "environ:":
            self.reads[key] = self.world.environment.names_digest(self.job.state)
        else:
            self.reads[key] = version.digest if version else self.world.digest(key) if key[0] == "e" else ABSENT

    def _state_version(self, key: str, value: Any) -> Version:
        if key.startswith("env:"):
            # Never as text: with no stream it is recomputed after a restart.
            return Version(key, Saved(self.world.environment.digest(value)), (), value)
        sealed = seal({key: value}, (), self.survey)[key]
        digest = ABSENT if value is None and key.startswith("random:") else sealed.digest
        digest = WarningFilters.digest(value) if key == "warnings:" else digest
        version = Version(key, sealed.saved._replace(digest=digest, frozen=True), (), value)
        version.memory = sealed.memory
        return version

    def _locals(self, names: Collection[str]) -> list[Any]:
        return [local for name, local in self.world.modules.loaded.items() if name in names]

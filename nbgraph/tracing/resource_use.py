"""From what a cell was seen to do, to the resources besides variables that it read and wrote."""

import glob
import os
import sys
import time
from collections.abc import Iterable, Mapping
from contextlib import closing
from typing import Any, NamedTuple

from nbgraph.library import libraries
from nbgraph.reasons import Reason, Why
from nbgraph.resources import files
from nbgraph.resources.environment import Environment
from nbgraph.resources.files import Existence, File, FileStamp, Listing
from nbgraph.resources.generators import RandomState
from nbgraph.resources.interpreter import SearchPath
from nbgraph.resources.key import Key
from nbgraph.resources.module_data import ModuleData
from nbgraph.resources.packages import Package
from nbgraph.resources.setups import IPYTHON, Change, Setup
from nbgraph.resources.variables import in_order
from nbgraph.resources.world import World
from nbgraph.syntax.options import Options
from nbgraph.tracing import context, credentials, file_use, magics
from nbgraph.tracing.job import Job
from nbgraph.tracing.named_files import NamedFiles
from nbgraph.tracing.observation import Observation
from nbgraph.tracing.setup_use import Causes, SetupUse
from nbgraph.values.digests import digest_of
from nbgraph.values.saved import Saved
from nbgraph.values.version import Version
from nbgraph.values.walk import Survey

ASKS_FOR_STAMPS = frozenset({".st_size", ".st_mtime", ".st_mtime_ns", ".st_ctime"})


def _without_contents(key: Key, digest: str) -> Version:
    return Version(key.text, Saved(digest), (), None)


class Start(NamedTuple):
    """How things stood when a cell or a step began."""

    state: dict[Key, Any]
    time: int
    marks: dict[str, Any]
    named: NamedFiles


NO_FILES = NamedFiles()


def use_declared_files(seen: Observation, options: Options) -> None:
    for pattern in options.reads:
        file_use.use(seen, pattern, "r")
    for pattern in options.writes:
        file_use.use(seen, pattern, "w")


class ResourceUse:
    """Watches one run of a cell, between `begin` and `end`."""

    start: Start

    def __init__(self, job: Job, world: World, survey: Survey, seen: Observation | None = None) -> None:
        """A step has been watched already, and comes with what was `seen` and its `start`."""
        self.job, self.world, self._survey = job, world, survey
        self.seen = seen or Observation(world)
        self.reads: dict[Key, str] = {}
        self.writes: dict[Key, Version] = {}
        self.once: Reason | None = None
        self.stuck: list[str] = []
        """The packages behind it whose set-up is not as a clean run would have it."""
        self.modules = job.modules
        self._opened: dict[Key, str] = {}

    def begin(self, installed: dict[Key, Any]) -> None:
        job, world = self.job, self.world
        began = time.time_ns()
        credentials.in_text(job.code.source)
        if world.modules.loaded and job.code.imports:
            self._repeat_imports(installed)
        use_declared_files(self.seen, job.options)
        if job.code.magics and magics.uses_shell(job.code):
            file_use.hand_to_command(self.seen, [job.code.source, *job.references.paths])
        named = NamedFiles(job.references, self.modules) if job.references.paths and not job.is_plain else NO_FILES
        self.start = Start(installed, began, world[RandomState].marks, named)
        world.arm()
        self._previous = context.begin(self.seen)

    def end(self) -> None:
        context.end(self.seen, self._previous)
        while self.seen.reports:
            with context.diverted(), closing(self.seen.reports.pop()) as reports:
                reports.collect(self.seen)
        if self._previous:
            self.world.arm()

    def _repeat_imports(self, installed: dict[Key, Any]) -> None:
        """In a clean run, this import would be the one that sets what its local modules set."""
        modules = self.world.modules
        behind = modules.behind(self.job.code.imports)
        effects = (local.effects for name, local in modules.loaded.items() if name in behind)
        if wanted := {key: value for each in effects for key, value in each.items() if key not in self.job.state}:
            self.world.install(installed | wanted)

    def read(self, key: Key) -> None:
        self.reads[key] = self.job.scope.digest(key)

    def _read_state(self, key: Key) -> None:
        """As it was put in place: the cells above may have gone on since."""
        version = self.job.state.get(key)
        self.reads[key] = version.digest if version else self.world[key.kind].digest_in(key, self.job.scope)

    def take_files(self) -> None:
        seen = self.seen
        if not (seen.opened or seen.written or seen.checked or seen.outputs or seen.handed_out or self.start.named):
            return
        self.start.named.add_to(seen, self.job.scope, self.job.code.references.paths)
        if not self.job.references.mentions.isdisjoint(ASKS_FOR_STAMPS):
            # What `os.scandir` gives can be asked for these with no event.
            for folder in [key.name for key in seen.checked if key.kind is Listing]:
                for path in files.expand(os.path.join(glob.escape(folder), "*")):
                    file_use.look(seen, FileStamp.key(path))
        use = file_use.conclude(seen, self.start.time, lambda key: self.job.scope.version(key) is not None)
        self.reads |= use.reads
        self._opened = {key: digest for key, digest in use.reads.items() if key.kind is File and key not in use.writes}
        self.writes |= {key: _without_contents(key, digest) for key, digest in use.writes.items()}
        seen.harm = seen.harm or use.harm

    @property
    def held_files(self) -> set[Key]:
        """Those that an open connection or handle of the cell's may hold. They change unseen."""
        return {File.key(path + suffix) for path in self.seen.updated for suffix in ("", *files.LOG_SUFFIXES)}

    def forget_held_files(self) -> None:
        written = [key for key in self.writes if key.kind is File]
        for key in written:
            del self.writes[key]
        for key in (*written, *self.held_files):
            self.reads.pop(key, None)

    def take_state(self) -> None:
        world, seen = self.world, self.seen
        self.modules |= seen.imported
        self.modules.discard("")
        self.behind = world.modules.behind(self.modules)
        for name in self.behind & world.modules.loaded.keys():
            if world[ModuleData].look_again(name):
                seen.configured.add(name.partition(".")[0])
        for key in world[RandomState].drawn_since(self.start.marks):
            seen.read_state(key)
        now, before = world.snapshot(), self.start.state
        if now or before or seen.assigned:
            changed = {key for key in now.keys() | before.keys() if key not in now or now[key] != before.get(key, now)}
            seen.state |= changed - seen.assigned
            for key in sorted(changed | seen.assigned, key=repr):
                self.writes[key] = world.version_of(key, now[key] if key in now else world.get(key), self._survey)
        for key in seen.state:
            self._read_state(key)

    def take_libraries(self, written: Iterable[Version], shows: bool) -> None:
        """Depend on the packages and local modules that the cell's inputs, imports and results belong to."""
        job, modules = self.job, self.world.modules
        more = {name for version in written for name in version.saved.modules}
        self.behind = behind = self.behind | modules.behind(more) if more else self.behind
        for key in job.state:
            if key.kind.is_always_read(key.name):
                self._read_state(key)
        if job.code.imports or job.references.imports:
            self._read_state(SearchPath.key())
        if shows:
            self._read_state(Setup.key(IPYTHON))
        for package in {name.partition(".")[0] for name in behind}:
            self._take_package(package)
        for name in behind & modules.loaded.keys():
            self._take_local_module(name)
        if self.seen.inherited:
            self.reads = self.seen.inherited | self.reads
        if job.references.asks_the_date or (modules.loaded and modules.asks_the_date(behind, job.references.mentions)):
            self.seen.cannot_be_checked(Why.DATE)

    def _take_package(self, package: str) -> None:
        world = self.world
        self._read_state(setup := Setup.key(package))
        if package not in sys.stdlib_module_names and not world.is_local(package):
            digest = world.digest(Package.key(package))
            if digest or package not in sys.modules:
                self.reads[Package.key(package)] = digest
            if not digest and package not in sys.modules:
                # An import that failed would find it beside the notebook too.
                missing = (Existence.key(os.path.abspath(package + ending)) for ending in ("", ".py"))
                self.reads.update({key: world.digest(key) for key in missing})
        for resource in world.followed:
            for name in resource.read_by_users if resource.module == package else ():
                self._read_state(resource.key(name))
        if (library := libraries.of(package)).reaches_outside and library.reaches_outside(self.job.references.mentions):
            self.seen.reach_outside(Why.NETWORK)
        if not library.fits:
            self.seen.cannot_be_checked(Why.NOT_UNDERSTOOD, package)
        own = self.writes.get(setup)
        if world[Setup].differences(package, own.digest if own else self.reads[setup]):
            self.stuck.append(package)

    def _take_local_module(self, name: str) -> None:
        local = self.world.modules.loaded[name]
        if self._opened and self.world[ModuleData].has_memo(name):
            # It may have kept what it read, and then no later caller is seen to read it.
            local.reads |= self._opened
        self.reads.update({key: digest for key, digest in local.reads.items() if key not in self.reads})
        self._read_state(ModuleData.key(name))
        self.seen.volatile = self.seen.volatile or local.volatile

    def take_magics(self) -> None:
        code = self.job.code
        self.once = magics.why_once(code)
        if magics.uses_shell(code):
            self.seen.reach_outside(Why.SUBPROCESS)
        if magics.sets_formats(code):
            self.seen.configured.add(IPYTHON)

    def take_setups(self, use: SetupUse, written: Mapping[str, Version]) -> None:
        job, seen = self.job, self.seen
        if job.code.magics:
            self.take_magics()
        if job.code.imports and (job.code.shape.only_imports or "__future__" in job.code.imports):
            self.once = Reason(Why.ONLY_IMPORTS)
        if seen.state:
            seen.configured.update(each.name for each in libraries.having("leaves_setup") if each.leaves_setup(seen))
        if not (use or seen.configured):
            return
        changes = use.changes(written, self.writes, self._causes)
        for package in sorted(changes.keys() | seen.configured):
            self._read_state(key := Setup.key(package))
            if package in seen.configured:
                cause = job.code.magics if package == IPYTHON else self._causes()
                changes[package][""] = Change(digest_of(cause, self.reads[key]))
            self.writes[key] = _without_contents(key, self.world[Setup].add(package, self.reads[key], changes[package]))
            self.once = self.once if package == IPYTHON else Reason(Why.SETS_UP, package)

    def _causes(self) -> Causes:
        inputs = sorted((name, version.digest) for name, version in self.job.inputs.items() if version)
        asked = {key: digest for key, digest in self.reads.items() if key.kind is Environment and digest}
        return Causes(digest_of(self.job.code.digest, inputs), digest_of(in_order(self._opened | asked)))

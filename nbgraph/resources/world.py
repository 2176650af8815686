"""Everything outside the namespace. It installs no hook: `tracing` tells it what happens."""

import os
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from typing import Any

from nbgraph.library import libraries
from nbgraph.resources.environment import Environment
from nbgraph.resources.interpreter import SearchPath, WorkingDirectory
from nbgraph.resources.key import Key, Kind, Versioned
from nbgraph.resources.modules import LocalModules
from nbgraph.resources.setups import Setup
from nbgraph.values.version import Version
from nbgraph.values.walk import Survey


class World:
    def __init__(self) -> None:
        self.modules = LocalModules(self)
        self.followed: list[Versioned] = []
        """The kinds of state whose modules have been imported."""
        self._armed: list[Versioned] = []
        self._resources: dict[type[Kind], Any] = {}
        self._known: dict[Key, Any] | None = None

    def __getitem__[K: Kind](self, kind: type[K]) -> K:
        try:
            return self._resources[kind]  # type: ignore[no-any-return]
        except KeyError:
            return self._resources.setdefault(kind, kind(self))  # type: ignore[no-any-return]

    def _versioned(self, key: Key) -> Versioned:
        return self[key.kind]  # type: ignore[return-value]

    def is_local(self, module: str) -> str:
        """Its path, if it is."""
        return local.path if (local := self.modules.loaded.get(module)) else ""

    def digest(self, key: Key) -> str:
        """Of a resource that no cell writes."""
        return self[key.kind].digest(key.name)

    def digest_now(self, key: Key) -> str:
        """The same, but of an environment variable as cells have left it."""
        return Environment.digest_of_text(self.get(key)) if key.kind is Environment else self.digest(key)

    def get(self, key: Key) -> Any:
        return self._versioned(key).get(key.name)

    def put(self, key: Key, value: Any) -> None:
        self._versioned(key).put(key.name, value)

    def version_of(self, key: Key, value: Any, survey: Survey) -> Version:
        return self._versioned(key).version_of(key, value, survey)

    def arm(self) -> None:
        for resource in self._armed:
            resource.arm()

    def follow(self, resource: Versioned) -> None:
        self.followed.append(resource)
        if type(resource).arm is not Versioned.arm:
            self._armed.append(resource)

    def snapshot(self) -> dict[Key, Any]:
        """All versioned state that is not at its default."""
        self._known = found = {}
        for resource in self.followed:
            if altered := resource.altered():
                found.update({resource.key(name): value for name, value in altered.items()})
        return found

    def forget_snapshot(self) -> None:
        self._known = None

    @property
    def known(self) -> dict[Key, Any]:
        """The snapshot as of the end of the last cell."""
        return self.snapshot() if self._known is None else self._known

    def install(self, wanted: dict[Key, Any]) -> dict[Key, Any]:
        """Make this the state, with all else at its default. Returns the snapshot that results."""
        known = self.known
        if not known and not wanted:
            return known
        changes = [key for key in wanted if key not in known or known[key] != wanted[key]]
        resets = known.keys() - wanted.keys()
        for key in resets:
            self._versioned(key).reset(key.name)
        for key in sorted(changes, key=lambda key: self._versioned(key).put_last):
            self.put(key, wanted[key])
        return self.snapshot() if changes or resets else known

    def at_start(self) -> tuple[list[str], dict[str, str]]:
        """The search path and the environment, without what cells have done to them."""
        return list(self[SearchPath].theirs), self[Environment].base()

    @contextmanager
    def started_in(self, folder: str) -> Iterator[None]:
        """As if a new kernel had started there. The environment is inherited; all else is put back afterwards."""
        directory = self[WorkingDirectory]
        state, was = self.snapshot(), directory.default
        directory.default = folder
        os.chdir(folder)
        try:
            with self[Environment].inherited():
                self.snapshot()
                self.install({})
                with self[SearchPath].including(folder):
                    yield
        finally:
            directory.default = was
            self.snapshot()
            self.install(state)

    def forget_edited_modules(self, imports: Collection[str] = (), also: Collection[str] = ()) -> set[str]:
        if edited := self.modules.forget_edited(self.digest_now, imports, also):
            for name in edited:
                self[Setup].forget(name)
            for library in libraries.having("forget_code"):
                library.forget_code()
            self._known = None
        return edited

"""A library's hidden state. It cannot be stored, so the cells that set it up run in each kernel."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping
from typing import Any, NamedTuple

from nbgraph.library import libraries
from nbgraph.resources.key import Key, Kind
from nbgraph.syntax.references import NO_REFERENCES, References
from nbgraph.values.digests import ABSENT, digest_of, token
from nbgraph.values.version import Version

IPYTHON = "%"
"""In the place of a package, for magics that change how values are shown."""


class Change(NamedTuple):
    """What one cell has set one thing in a library to."""

    digest: str
    put: Callable[[], object] | None = None
    """Makes it again, if it is an assignment."""
    held: References = NO_REFERENCES
    """Those of the notebook functions that the library now holds."""
    only_through: str = ""
    """The attribute that it has added, if nothing else can call those."""
    origin: str = ""
    """The digest of the set-up that it was first part of."""


Changes = dict[str, Change]
"""By the name of what is set."""


class Setup(Kind):
    """Its name is a package's, and its digest that of all the changes that the cells above have made."""

    prefix = "setup"
    is_state = True

    def __init__(self, world: Any) -> None:
        super().__init__(world)
        self.in_force: defaultdict[str, dict[str, str]] = defaultdict(dict)
        """By package, the digest of each change that the kernel has."""
        self.resets: defaultdict[str, dict[str, Callable[[], object]]] = defaultdict(dict)
        """By package, the way back from each assignment."""
        self.holds_functions = False
        self._changes: dict[str, Changes] = {ABSENT: {}}
        self._kernel = token()

    @classmethod
    def describe(cls, name: str) -> str:
        return f"the set-up of {'IPython' if name == IPYTHON else name}"

    @classmethod
    def is_always_read(cls, name: str) -> bool:
        return name == "builtins"

    def add(self, package: str, above: str, changes: Changes) -> str:
        """A cell has made these changes. Gives the digest of the set-up that the cells below it see."""
        digest = digest_of(above, package, sorted((name, each.digest) for name, each in changes.items()))
        own = {name: each._replace(origin=digest) for name, each in changes.items()}
        self._changes[digest] = {name: each for name, each in self.changes(above).items() if name not in own} | own
        self.in_force[package].update({name: each.digest for name, each in changes.items()})
        self.holds_functions |= any(each.held.reads for each in changes.values())
        return digest

    def changes(self, digest: str) -> Changes:
        """Nothing, for a set-up that was made in another process."""
        return self._changes.get(digest, {})

    def differences(self, package: str, digest: str) -> list[str]:
        """What is not as a clean run would have it at that set-up. The earliest of its changes comes first."""
        if not (now := self.in_force.get(package)) and not digest:
            return []
        wanted, now = self.changes(digest), now or {}
        return [*(name for name, each in wanted.items() if now.get(name) != each.digest), *(now.keys() - wanted.keys())]

    def digest_in_force(self, package: str) -> str:
        """It means nothing to another kernel."""
        return digest_of(self._kernel, sorted(self.in_force[package].items()))

    def put_assignments(self, package: str, digest: str) -> None:
        wanted, now, resets = self.changes(digest), self.in_force[package], self.resets[package]
        for name in self.differences(package, digest):
            if name in wanted and (put := wanted[name].put):
                put()
                now[name] = wanted[name].digest
            elif name not in wanted and name in resets:
                resets[name]()
                del now[name]

    def held_by(
        self, state: Mapping[Key, Version], packages: Collection[str], mentions: Collection[str]
    ) -> Iterator[References]:
        """Of the notebook functions that code may call through these packages."""
        for key, version in state.items():
            for change in self.changes(version.digest).values() if key.kind is Setup and key.name in packages else ():
                if change.held.reads and (not change.only_through or f".{change.only_through}" in mentions):
                    yield change.held

    @staticmethod
    def can_clear(package: str) -> bool:
        return libraries.of(package).clear_setup is not None

    def clear(self, package: str) -> None:
        """So that the cells above can set it again."""
        self.put_assignments(package, ABSENT)
        if clear := libraries.of(package).clear_setup:
            clear()
        self.forget(package)

    def forget(self, package: str) -> None:
        self.in_force.pop(package, None)
        self.resets.pop(package, None)

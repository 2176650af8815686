"""The resources as one cell sees them."""

from collections.abc import Iterable

from nbgraph.errors import AmbiguousName
from nbgraph.resources.key import Key
from nbgraph.resources.variables import Variable
from nbgraph.resources.world import World
from nbgraph.values.saved import Saved
from nbgraph.values.version import Version
from nbgraph.values.walk import Survey


class Scope:
    """This one sees only the versions that it is given, as on a worker. A notebook's also sees the cells above."""

    def __init__(self, world: World, overlay: dict[Key, Version]) -> None:
        self.world, self.overlay = world, overlay

    @property
    def position(self) -> float:
        return float("inf")

    @property
    def sees_every_name(self) -> bool:
        """Whether it can tell which names share an object, for all the cells below."""
        return False

    def require(self, key: Key) -> Version | None:
        """Raises if the name is ambiguous."""
        return self.overlay.get(key)

    def version(self, key: Key) -> Version | None:
        try:
            return self.require(key)
        except AmbiguousName:
            return None

    def variable(self, name: str) -> Version | None:
        return self.version(Variable.key(name))

    def digest(self, key: Key) -> str:
        if version := self.require(key):
            return version.digest
        return self.world[key.kind].digest_in(key, self)

    def variable_names(self) -> Iterable[str]:
        return [key.name for key in self.overlay if key.kind is Variable]

    def state(self) -> dict[Key, Version]:
        return {key: version for key, version in self.overlay.items() if key.kind.is_state}

    def files(self) -> dict[Key, Version]:
        """Those that cells above have written."""
        return {key: version for key, version in self.overlay.items() if key.kind.is_on_disk}

    def survey(self) -> Survey:
        return Survey({}, self.world.is_local)

    def has_writer(self, key: Key) -> bool:
        """Whether any cell writes it, above or below."""
        return False

    def is_as_left(self, key: Key, written: Saved) -> bool:
        """Whether no cell above writes this, and it is as the cell, or the last below it, left it."""
        return False

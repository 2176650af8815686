"""A cell as the graph knows it: a place, a declaration, and the keys that it reads and writes."""

from collections.abc import Collection
from typing import Self

from nbgraph.resources.key import Key
from nbgraph.syntax.options import NO_OPTIONS, Options


class Vertex:
    def __init__(self, name: str, is_node: bool, options: Options = NO_OPTIONS) -> None:
        self.name = name
        self.is_node = is_node
        self.options = options
        self.position = 0.0
        self.skipped = False
        self.reads: frozenset[Key] = frozenset()
        self.writes: frozenset[Key] = frozenset()
        self.parents: Collection[Self] = ()
        self.children: set[Self] = set()

    def __repr__(self) -> str:
        return f"<{self.name}>"

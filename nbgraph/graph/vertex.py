"""A cell as the graph knows it: a place, a declaration, and the keys that it reads and writes."""

from collections.abc import Collection
from typing import Self

from nbgraph.graph.options import NO_OPTIONS, Options


class Vertex:
    def __init__(self, name: str, is_node: bool, options: Options = NO_OPTIONS) -> None:
        self.name = name
        self.is_node = is_node
        self.options = options
        self.position = 0.0
        self.skipped = False
        self.reads: frozenset[str] = frozenset()
        self.writes: frozenset[str] = frozenset()
        self.parents: Collection[Self] = ()
        self.children: set[Self] = set()

    def __repr__(self) -> str:
        return f"<{self.name}>"


def is_variable(key: str) -> bool:
    """A resource's key is `kind:name`, except a variable's, which is its bare name."""
    return ":" not in key

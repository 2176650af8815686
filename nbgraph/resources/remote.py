"""Objects in a store such as S3, by the tag that the store gives each version."""

from collections.abc import Callable
from typing import Any

from nbgraph.fallbacks import fall_back
from nbgraph.library import libraries
from nbgraph.resources.key import Checked, Key
from nbgraph.values.digests import token

Tag = Callable[[str], str | None]
"""Of the object at a path. It is empty if there is none, and None if the store cannot tell."""


class RemoteObject(Checked):
    """It is asked about when its reader is looked at, and never in between."""

    prefix = "remote"
    can_be_missing, feeds_plain_cells = True, False

    def __init__(self, world: Any) -> None:
        super().__init__(world)
        self.requests = 0
        """How many that are followed are under way. Their sockets make no cell volatile."""

    @classmethod
    def at(cls, library: str, store: str, path: str) -> Key:
        """`store` tells the library's stores apart, and holds no credentials."""
        return cls.key("\n".join([path, library, store]))

    @classmethod
    def describe(cls, name: str) -> str:
        return "the remote object " + name.rsplit("\n", 2)[0]

    @classmethod
    def is_polled(cls, digest: str) -> bool:
        return False

    def digest(self, name: str) -> str:
        path, library, store = name.rsplit("\n", 2)
        find = libraries.of(library).find_store
        return token() if (found := self.ask(find and find(store), path)) is None else found

    def ask(self, tag: Tag | None, path: str) -> str | None:
        self.requests += 1
        try:
            return tag(path) if tag else None
        except Exception as error:
            fall_back(f"asking for the version of {path}", error, is_ours=False)
            return None
        finally:
            self.requests -= 1

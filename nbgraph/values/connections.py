"""Telling whether a use of something opaque has changed it. A query that only reads does not."""

import re
from collections.abc import Callable, Collection
from typing import Any, NamedTuple

from nbgraph.library import libraries
from nbgraph.process import process

READS = re.compile(
    r"(?is)(\s|\(|--[^\n]*|/\*.*?\*/)*(select|with|from|values|describe|show|explain|summarize|(un)?pivot|pragma)\b"
)
WRITES = re.compile(r"(?i)\b(insert|update|delete|merge|into|nextval|setval)\b|;\s*\S|pragma[^=]*=")


class Watch(NamedTuple):
    mark: Any
    """Plain data that differs after any change."""
    holds: Callable[[Collection[str]], bool]
    """Whether that is so for code with these mentions."""
    is_remote: bool = False
    """Whether even a use that changes nothing goes to a server."""

    @classmethod
    def unless(cls, mark: Any, methods: str, is_remote: bool = False) -> "Watch":
        """These methods change it and leave the mark as it is."""
        return cls(mark, frozenset(f".{name}" for name in methods.split()).isdisjoint, is_remote)


class Statements:
    """The SQL that has been seen on its way to any database."""

    writes = 0

    def note(self, sql: str) -> None:
        self.writes += not (READS.match(sql) and not WRITES.search(sql))


statements = process.one(Statements)


def is_connection(obj: Any) -> bool:
    cls = type(obj)
    pairs = (("cursor", "commit"), ("execute", "fetchone"), ("recv", "send"), ("poll", "kill"))
    return cls.__module__ != "__main__" and any(hasattr(cls, a) and hasattr(cls, b) for a, b in pairs)


def watch_of_driver(obj: Any) -> Watch | None:
    """Any driver's connection is left as it is by code that only hands it to a call that queries."""
    if not (hasattr(cls := type(obj), "cursor") and hasattr(cls, "commit")):
        return None
    readers, writers = libraries.words.queries, {".cursor", ".execute", ".commit", ".rollback", ".close"}
    return Watch(
        statements.writes,
        lambda said: not readers.isdisjoint(said) and writers.union(libraries.words.uploads).isdisjoint(said),
        is_remote=True,
    )

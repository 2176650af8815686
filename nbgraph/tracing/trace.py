"""What running a step leaves behind."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from nbgraph.reasons import Reason, Why
from nbgraph.resources.key import Key
from nbgraph.resources.variables import Variable
from nbgraph.values.changes import Visible
from nbgraph.values.saved import Piece, Saved
from nbgraph.values.version import Version

Output = dict[str, Any]
"""One output of a cell, as nbformat spells it."""

EPOCH = 4
"""Raise it with any fix to what is tracked: the traces that lack a read are then never served again."""


SLOW = 0.1
"""Seconds past which a statement is a step, and a result is looked for from other folders."""


class SlowLine(NamedTuple):
    """All the times that one statement was slow, or was restored, in one attempt."""

    site: str
    line: int
    label: str
    seconds: float = 0
    """With those that were saved."""
    times: int = 0
    saved: float = 0
    restored: int = 0
    keys: tuple[str, ...] = ()
    """Those of its stored steps."""
    changes: tuple[Reason, ...] = ()
    """Why it first ran, if it had run before."""
    not_kept: Reason | None = None


class Trace(NamedTuple):
    reads: dict[Key, str]
    writes: dict[Key, Saved]
    shown: Piece = b""
    """Its outputs, pickled."""
    seconds: float = 0
    made: float = 0
    imports: tuple[str, ...] = ()
    volatile: Reason | None = None
    """Why it cannot be checked, if it cannot."""
    harm: Reason | None = None
    """Why repeating it unasked could do harm, if it could."""
    once: Reason | None = None
    """Why it has to run in each kernel, if it does."""
    notes: tuple[Reason, ...] = ()
    warned: bool = True
    inner: bytes = b""
    """The picture of a notebook that it ran, as JSON."""
    epoch: int = EPOCH
    secret: str = ""
    """A file of secrets that it read. Such a trace is never stored."""
    lines: tuple[SlowLine, ...] = ()
    folder: str = ""
    """Where it was made, if its key does not say."""
    fixed: tuple[str, ...] | None = None
    """Set if it is good in any folder: those of its paths that do not move with the folder."""
    unfollowed: Reason | None = None
    """Why it is never served from the cache, if it is not: a cheap statement in it uses what is not understood."""
    unclean: Reason | None = None
    """What the kernel held that a clean run would not, if it may have seen that."""

    @property
    def is_accepted(self) -> bool:
        return bool(self.notes) and self.notes[0].why in (Why.ACCEPTED, Why.ACCEPTED_WITHOUT)

    @property
    def saved(self) -> float:
        """Of its seconds, those that restored steps stand for."""
        return sum(line.saved for line in self.lines) if self.lines else 0

    @property
    def blobs(self) -> set[str]:
        found = {blob for saved in self.writes.values() for blob in saved.blobs}
        return found | {self.shown} if isinstance(self.shown, str) else found


class Result(NamedTuple):
    """A trace in this kernel, with a version for each of its writes."""

    trace: Trace
    versions: dict[Key, Version]
    outputs: list[Output]


def writes_of(versions: dict[Key, Version]) -> dict[Key, Saved]:
    return {key: version.saved for key, version in versions.items()}


def versions_of(trace: Trace, visible: Visible) -> dict[Key, Version]:
    """A trace's writes, not yet live, linked to what the node sees now."""
    versions: dict[Key, Version] = {}
    for key, saved in trace.writes.items():
        links = [versions[Variable.key(name)] if is_sibling else visible(name) for name, is_sibling in saved.links]
        versions[key] = Version(key.text, saved, tuple(link for link in links if link))
    return versions


def unstored_text(versions: Mapping[Key, Version]) -> dict[Key, str | None]:
    """State that is never pickled, as an environment variable is not, travels as it is."""
    unstored = ((key, each.value) for key, each in versions.items() if key.kind.is_state and each.saved.stream is None)
    return {key: value for key, value in unstored if isinstance(value, str | None)}

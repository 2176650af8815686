"""What running a node leaves behind."""

import pickle
from typing import Any, NamedTuple

from nbgraph.syntax.clues import NO_CLUES, Clues
from nbgraph.values.digests import digest_bytes
from nbgraph.values.saved import Piece, Saved

Output = dict[str, Any]
"""One output of a cell, as nbformat spells it."""


class Trace(NamedTuple):
    reads: dict[str, str]
    writes: dict[str, Saved]
    shown: Piece = b""
    """Its outputs, pickled."""
    seconds: float = 0
    made: float = 0
    imports: tuple[str, ...] = ()
    volatile: str = ""
    """Why it cannot be checked, if it cannot."""
    harm: str = ""
    """Why repeating it unasked could do harm, if it could."""
    once: str = ""
    """Why it has to run in each kernel, if it does."""
    note: str = ""
    warned: bool = True
    inner: bytes = b""
    """The picture of a notebook that it ran, pickled."""

    @property
    def blobs(self) -> set[str]:
        found = {blob for saved in self.writes.values() for blob in saved.blobs}
        return found | {self.shown} if isinstance(self.shown, str) else found


_CLUES = Saved._fields.index("clues")


def encode(trace: Trace) -> bytes:
    """Builtin values only, behind their digest. New fields go last and have defaults."""
    writes = {}
    for key, saved in trace.writes.items():
        clues = None if saved.clues is NO_CLUES else tuple(saved.clues)
        writes[key] = (*saved[:_CLUES], clues, *saved[_CLUES + 1 :])
    data = pickle.dumps((trace.reads, writes, *trace[2:]), 5)
    return digest_bytes(data).encode() + data


def decode(record: bytes) -> Trace | None:
    """None if it is damaged."""
    if not isinstance(record, bytes) or digest_bytes(record[32:]).encode() != record[:32]:
        return None
    try:
        reads, writes, *rest = pickle.loads(record[32:])
        for key, fields in writes.items():
            clues = NO_CLUES if fields[_CLUES] is None else Clues(*fields[_CLUES])
            fields = (*fields[:_CLUES], clues, *fields[_CLUES + 1 :])
            writes[key] = Saved(*fields)
        return Trace(reads, writes, *rest)
    except TypeError:
        return None  # It has fields of a later release.

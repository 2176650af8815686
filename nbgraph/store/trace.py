"""What running a node leaves behind."""

import pickle
from typing import Any, NamedTuple

from nbgraph.syntax.clues import Clues
from nbgraph.values.digests import digest_bytes, salted
from nbgraph.values.saved import Piece, Saved

Output = dict[str, Any]
"""One output of a cell, as nbformat spells it."""

EPOCH = 2
"""Raise it with any fix to what is tracked: the traces that lack a read are then never served again."""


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
    """The picture of a notebook that it ran, as JSON."""
    epoch: int = EPOCH
    secret: str = ""
    """Where it got something secret that would not be recognised by its text. Such a trace is never stored."""

    @property
    def blobs(self) -> set[str]:
        found = {blob for saved in self.writes.values() for blob in saved.blobs}
        return found | {self.shown} if isinstance(self.shown, str) else found


def is_salted(key: str) -> bool:
    """Whether a read is stored under a salted digest. The others say nothing of any contents."""
    return not key.startswith(("stat:", "exists:", "package:", "warnings:"))


def with_salted_reads(trace: Trace, salt: bytes) -> Trace:
    """What it read may be a secret, or turn out to be one."""
    return trace._replace(reads={k: salted(v, salt) if v and is_salted(k) else v for k, v in trace.reads.items()})


def encode(trace: Trace) -> bytes:
    """A pickle of builtin values, behind its digest. Fields go by name, and are left out at their defaults."""
    writes = {}
    for key, saved in trace.writes.items():
        writes[key] = fields = _named(saved)
        if "clues" in fields:
            fields["clues"] = _named(saved.clues)
    data = pickle.dumps(_named(trace) | {"writes": writes, "epoch": trace.epoch}, 5)
    return digest_bytes(data).encode() + data


def _named(record: Trace | Saved | Clues) -> dict[str, Any]:
    defaults = record._field_defaults
    return {name: value for name, value in zip(record._fields, record, strict=True) if value != defaults.get(name)}


def unpack(record: object) -> Any:
    """What stands behind the digest, in any format. None if it is damaged."""
    if not isinstance(record, bytes) or digest_bytes(record[32:]).encode() != record[:32]:
        return None
    return pickle.loads(record[32:])


def decode(record: bytes) -> Trace | None:
    """None if it is damaged."""
    if not isinstance(fields := unpack(record), dict):
        return None
    try:
        for key, saved in fields["writes"].items():
            if "clues" in saved:
                saved["clues"] = Clues(**saved["clues"])
            fields["writes"][key] = Saved(**saved)
        return Trace(**fields)
    except TypeError:
        return None  # It has fields of a later release.

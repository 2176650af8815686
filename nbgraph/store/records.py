"""A trace as bytes: a pickle of builtin values behind its digest. Fields go by name, and defaults are left out."""

import pickle
from itertools import compress
from operator import ne
from typing import Any

from nbgraph.reasons import Reason
from nbgraph.resources.key import Key
from nbgraph.syntax.references import References
from nbgraph.tracing.trace import SlowLine, Trace
from nbgraph.values.digests import digest_bytes, salted
from nbgraph.values.saved import Saved

REASONS = ("volatile", "harm", "once", "unfollowed", "unclean")
DEFAULTS = {cls: [*map(cls._field_defaults.get, cls._fields)] for cls in (Trace, Saved, References, SlowLine)}


def salted_reads(trace: Trace, salt: bytes) -> dict[str, str]:
    """As the cache holds them. What it read may be a secret, or turn out to be one."""
    return {key.text: was if key.kind.is_public else salted(was, salt) for key, was in trace.reads.items()}


def encode(trace: Trace, reads: dict[str, str] | None = None) -> bytes:
    fields = _named(trace)
    fields["reads"] = {key.text: digest for key, digest in trace.reads.items()} if reads is None else reads
    fields["writes"] = {key.text: _fields_of(saved) for key, saved in trace.writes.items()}
    fields["epoch"] = trace.epoch
    for name in fields.keys() & REASONS:
        fields[name] = fields[name].to_stored()
    if trace.notes:
        fields["notes"] = [note.to_stored() for note in trace.notes]
    if trace.lines:
        fields["lines"] = [_fields_of_line(line) for line in trace.lines]
    return pack(fields)


def pack(builtins: object) -> bytes:
    data = pickle.dumps(builtins, 5)
    return digest_bytes(data).encode() + data


def _fields_of(saved: Saved) -> dict[str, Any]:
    fields = _named(saved)
    if "references" in fields:
        fields["references"] = _named(saved.references)
    return fields


def _fields_of_line(line: SlowLine) -> dict[str, Any]:
    """Without whether and why it ran, which says nothing of a later restore."""
    return _named(line._replace(changes=(), saved=0, restored=0)) | (
        {"not_kept": line.not_kept.to_stored()} if line.not_kept else {}
    )


def _named(record: Trace | Saved | References | SlowLine) -> dict[str, Any]:
    return dict(compress(zip(record._fields, record, strict=True), map(ne, record, DEFAULTS[type(record)])))


def unpack(record: object) -> Any:
    """What stands behind the digest, in any format. None if it is damaged."""
    if not isinstance(record, bytes) or digest_bytes(record[32:]).encode() != record[:32]:
        return None
    return pickle.loads(record[32:])


def decode(record: bytes) -> Trace | None:
    """None if it is damaged, or has a field, a reason or a kind of resource that is not known here."""
    if not isinstance(fields := unpack(record), dict):
        return None
    try:
        fields["reads"] = {Key.parse(text): digest for text, digest in fields["reads"].items()}
        fields["writes"] = {Key.parse(text): _saved(saved) for text, saved in fields["writes"].items()}
        for name in fields.keys() & REASONS:
            fields[name] = Reason.from_stored(fields[name])
        if "notes" in fields:
            fields["notes"] = tuple(map(Reason.from_stored, fields["notes"]))
        if "lines" in fields:
            fields["lines"] = tuple(map(_line, fields["lines"]))
        return Trace(**fields)
    except (TypeError, KeyError):
        return None


def _line(fields: dict[str, Any]) -> SlowLine:
    if "not_kept" in fields:
        fields["not_kept"] = Reason.from_stored(fields["not_kept"])
    return SlowLine(**fields)


def _saved(fields: dict[str, Any]) -> Saved:
    if "references" in fields:
        fields["references"] = References(**fields["references"])
    return Saved(**fields)

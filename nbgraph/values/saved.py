"""A value as it is stored."""

from typing import NamedTuple

from nbgraph.syntax.references import NO_REFERENCES, References

Piece = bytes | str
"""Bytes, inline; or the digest under which they are kept as a blob."""

INLINE = 64 * 1024


class Saved(NamedTuple):
    digest: str
    stream: Piece | None = None
    """The pickle. With none, the value can only be recomputed."""
    type: str = ""
    size: int = 0
    frozen: bool = True
    """Whether nothing in it can change."""
    shape: str = ""
    buffers: tuple[str, ...] = ()
    links: tuple[tuple[str, bool], ...] = ()
    """The names whose objects it holds, each with whether the same node wrote it rather than read it."""
    table: bytes | None = None
    """Where each part is after loading: triples of ordinal, link (-1 for none) and index there."""
    references: References = NO_REFERENCES
    modules: tuple[str, ...] = ()
    opaque: str = ""
    """The type of what cannot be digested, if anything."""
    outside: bool = False
    """Whether it holds something in the outside world, and so is never rewound."""
    has_widgets: bool = False
    origin: str = ""
    """For what is opaque, a digest of how it was first made, which is the same in every kernel."""
    borrows_aggregates: bool = False
    """Whether all the aggregates that it holds parts of belong to its links, and change with them."""
    has_aggregates: bool = False
    """Whether it holds any, or parts of any. Their pickles differ each time that they are made."""
    is_format_1: bool = False

    @property
    def blobs(self) -> tuple[str, ...]:
        return (self.stream, *self.buffers) if isinstance(self.stream, str) else self.buffers

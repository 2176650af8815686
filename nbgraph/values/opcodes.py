"""Whether a pickle holds a set. `pickle` tells no hook of one, and the bytes of its opcode also turn up in any data."""

import pickle
import pickletools
import re
from collections.abc import Iterable
from functools import cache

SIGNS = (pickle.EMPTY_SET + pickle.MEMOIZE + pickle.MARK, pickle.FROZENSET + pickle.MEMOIZE)
LENGTHS = {
    pickletools.TAKEN_FROM_ARGUMENT4: 4,
    pickletools.TAKEN_FROM_ARGUMENT4U: 4,
    pickletools.TAKEN_FROM_ARGUMENT8U: 8,
}
ARGUMENTS = {each.code.encode("latin-1"): each.arg.n if each.arg else 0 for each in pickletools.opcodes}
"""By opcode: the size of its argument, or a negative number for how that is given."""


@cache
def _others() -> re.Pattern[bytes]:
    """A run of opcodes that make no set, with their arguments."""

    def with_argument(size: int) -> bytes:
        codes = (code for code, each in ARGUMENTS.items() if each == size and code not in (b"\x8f", b"\x91"))
        return b"[%s]" % re.escape(b"".join(codes))

    short_text = b"|".join(b"%s.{%d}" % (re.escape(bytes([length])), length) for length in range(256))
    fixed = [with_argument(size) + b"." * size for size in (1, 2, 4, 8)]
    counted = with_argument(pickletools.TAKEN_FROM_ARGUMENT1) + b"(?:%s)" % short_text
    return re.compile(b"(?:%s)*+" % b"|".join([with_argument(0) + b"++", *fixed, counted]), re.DOTALL)


def holds_a_set(chunks: Iterable[bytes]) -> bool:
    """`chunks` are as the pickler wrote them: frames, and the long texts between those."""
    frames = (each for each in chunks if each.startswith((pickle.PROTO, pickle.FRAME)) or len(each) < 2**16)
    return any(_makes_a_set(each) for each in frames if any(sign in each for sign in SIGNS))


def _makes_a_set(frame: bytes) -> bool:
    at, last = 0, max(map(frame.rfind, SIGNS))
    while at <= last and (run := _others().match(frame, at)) and (at := run.end()) <= last:
        if frame.startswith(SIGNS, at):
            return True
        width = LENGTHS.get(ARGUMENTS.get(frame[at : at + 1], 0), 0)
        at += 1 + width + int.from_bytes(frame[at + 1 : at + 1 + width], "little")
    return False

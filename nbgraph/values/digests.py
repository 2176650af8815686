"""Digests: 128 bits of xxh3, as text."""

import os
from functools import lru_cache
from hashlib import blake2b

from xxhash import xxh3_128_hexdigest

ABSENT = ""
"""The digest of a resource that is not there, or that is as it was before the notebook began."""

digest_bytes = xxh3_128_hexdigest


def digest_of(*parts: object) -> str:
    """For builtin values whose `repr` says all there is to say."""
    return digest_bytes(repr(parts).encode("utf-8", "surrogatepass"))


@lru_cache(1024)
def salted(text: str, salt: bytes) -> str:
    """For the disk, where a plain digest of a secret could be looked up in a table. What is absent stays so."""
    return text and blake2b(text.encode("utf-8", "surrogatepass"), digest_size=16, key=salt).hexdigest()


def token() -> str:
    """A digest that equals no other."""
    return "~" + os.urandom(15).hex()

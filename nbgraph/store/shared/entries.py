"""The names in a shared cache, and its signed entries."""

import hmac
import json
import math
import os
import platform
import re
import sys
from typing import NamedTuple

from nbgraph.tracing.trace import EPOCH

VERSION = "nbgraph-1"
PLATFORM = f"{sys.implementation.name}-{platform.python_version()}-{sys.platform}-{platform.machine()}-epoch{EPOCH}"
OF_CODE, OF_PLATFORM = re.compile(r"([0-9a-f]{32})-(\d\d?)"), re.compile(r"for-([\w.+-]{1,80})", re.ASCII)
OF_ENTRY = re.compile(r"\d{13}-(?P<key>[0-9a-f]{32})-[0-9a-f]{16}-(?P<platform>[\w.+-]{1,80})", re.ASCII)
"""It begins with when it was sent, in milliseconds."""
SIGNATURE = 64


class Entry(NamedTuple):
    seconds: float
    """The most that fetching it is worth."""
    blobs: dict[str, tuple[str, int]]
    """By its local name, each one's SHA-256 and size."""
    packages: dict[str, list[str]]
    """For each that it read, the distributions behind it."""
    record: bytes


class Team:
    """Those who have one key. Names are keyed too, so that they tell others nothing of code or inputs."""

    def __init__(self, key: str) -> None:
        self._key = os.fsencode(key)
        self.folder = f"{VERSION}-{self.name_for('team')[:8]}"
        self.index = f"{self.folder}/index"

    def name_for(self, text: str) -> str:
        return self._signature("name", text.encode("utf-8", "surrogatepass")).decode()[:32]

    def entries(self, code: str) -> str:
        return f"{self.folder}/entries/{self.name_for(code)}"

    def end_of_entry(self, key: str, variant: str) -> str:
        return f"-{self.name_for(key)}-{self.name_for(variant)[:16]}-{PLATFORM}"

    def blob(self, sha256: str) -> str:
        return f"{self.folder}/blobs/{sha256}"

    def listed(self, code: str, seconds: float) -> list[str]:
        """The empty files in the index that say that this code has been slow, and roughly how slow."""
        doublings = math.ceil(math.log2(max(seconds * 1000, 1)))
        return [f"{self.index}/{self.name_for(code)}-{doublings}", f"{self.index}/for-{PLATFORM}"]

    def sign(self, path: str, entry: Entry) -> bytes:
        body = json.dumps(entry[:-1]).encode() + b"\n" + entry.record
        return self._signature(path, body) + body

    def verified(self, path: str, data: bytes) -> Entry | None:
        """None unless the team has signed all of it, for this path."""
        if not hmac.compare_digest(data[:SIGNATURE], self._signature(path, body := data[SIGNATURE:])):
            return None
        header, _, record = body.partition(b"\n")
        return Entry._make([*json.loads(header), record])

    def _signature(self, path: str, body: bytes) -> bytes:
        return hmac.digest(self._key, path.encode() + b"\0" + body, "sha256").hex().encode()

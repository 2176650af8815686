"""Choosing what a cache that is over its limit lets go of."""

import os
import time
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from nbgraph.store.history import Holdings

GRACE = 600
"""Seconds for which a blob with no trace is spared: another kernel may be about to commit one."""


class Stored(NamedTuple):
    key: str
    variant: str
    used: float
    seconds: float
    blobs: Sequence[str]
    size: int
    """Of its record."""


class Eviction:
    """First go the blobs that only the history names, and then the traces that are big, old and cheap."""

    def __init__(
        self, traces: Collection[Stored], files: Mapping[str, os.stat_result], history: Holdings, size: int
    ) -> None:
        self._traces, self._files, self._history, self._now = traces, files, history, time.time()
        self._holders = Counter([*history.pinned, *(name for trace in traces for name in trace.blobs)])
        self.size = size
        self.traces: list[Stored] = []
        self.blobs: set[str] = set()

    def get_down_to(self, target: float) -> None:
        named = self._history.named
        unheld = [name for name in self._files if not self._holders[name]]
        for name in unheld:
            if name not in named and self._now - self._files[name].st_ctime > GRACE:
                self._drop_blob(name)
        for name in sorted(named.keys() & unheld, key=lambda name: self._worth(1, self._bulk(name), named[name])):
            if self.size > target:
                self._drop_blob(name)
        for trace in sorted(self._traces, key=self._worth_of) if self.size > target else ():
            if self.size > target and not self._history.pinned.issuperset([trace.key, *trace.blobs]):
                self._drop_trace(trace)
        for name in unheld if self.size > target else ():
            if not name.endswith(".part"):
                self._drop_blob(name)

    def _bulk(self, blob: str) -> int:
        return found.st_size if (found := self._files.get(blob)) else 0

    def _worth(self, seconds: float, bulk: float, used: float) -> float:
        return (seconds + 0.001) / max(bulk, 1) / (max(self._now - used, 0) + 60)

    def _worth_of(self, trace: Stored) -> float:
        bulk = trace.size + sum(self._bulk(name) / self._holders[name] for name in trace.blobs)
        return self._worth(trace.seconds, bulk, trace.used)

    def _drop_trace(self, trace: Stored) -> None:
        self.traces.append(trace)
        self.size -= trace.size + 100
        for name in trace.blobs:
            self._holders[name] -= 1
            if not self._holders[name]:
                self._drop_blob(name)

    def _drop_blob(self, name: str) -> None:
        if name not in self.blobs:
            self.blobs.add(name)
            self.size -= self._bulk(name)

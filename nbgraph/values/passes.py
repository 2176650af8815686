"""The ways through a value, all on the C pickler: as it is, canonically, and with links."""

import gc
import pickle
import re
import struct
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, NoReturn

from xxhash import xxh3_128

from nbgraph.values import definitions, handles  # noqa: F401  (they register their handlers)
from nbgraph.values.mutability import changeable
from nbgraph.values.saved import INLINE
from nbgraph.values.walk import TooBig, Walk

PROBE_COSTS = 200
"""Asking a pass for one object takes as long as listing the objects in this many bytes of its pickle."""
IS_REMEMBERED = re.compile(rb"\x80.(?:\x95.{8})?[hj]", re.DOTALL)
"""A pickle that only refers to the memo."""
SEED = struct.Struct("<cici4s")


@contextmanager
def no_collection() -> Iterator[None]:
    """Making a million tuples would otherwise set off a full collection again and again."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


class Sink:
    def __init__(self, walk: Walk, keep: bool, limit: float, check: Callable[[], None] | None = None) -> None:
        """`check` is called as the pickle grows, and may stop it by raising."""
        self._check = check
        self.hash = xxh3_128()
        self.chunks: list[bytes] | None = [] if keep else None
        self.buffers: list[tuple[str, memoryview]] = []
        self.written = self.size = 0
        self._survey, self._limit, self._buffer_limit = walk.survey, limit, walk.array_limit
        self._due = walk.due
        self.diverted: list[bytes] | None = None

    def write(self, data: Any) -> None:
        if self.diverted is not None:
            self.diverted.append(data)
            return
        size = memoryview(data).nbytes
        self.written += size
        self.size += size
        if self.written > self._limit or (self.written > 4 * INLINE and time.perf_counter() > self._due):
            raise TooBig
        if self._check:
            self._check()
        self.hash.update(data)
        if self.chunks is not None:
            self.chunks.append(bytes(data))

    def take(self, buffer: pickle.PickleBuffer) -> bool:
        raw = buffer.raw()
        if raw.nbytes < INLINE:
            return True
        self.size += raw.nbytes
        if self.size > self._buffer_limit:
            raise TooBig
        digest = self._survey.digest(raw)
        self.hash.update(digest.encode())
        self.buffers.append((digest, raw))
        return False


class Pass(pickle.Pickler):
    """The value as it is. Its digest, the fingerprint, tells whether one live object has changed."""

    def __init__(self, walk: Walk, keep: bool = False, limit: float | None = None) -> None:
        self.sink = Sink(walk, keep, walk.limit if limit is None else limit)
        self.reducer_override: Callable[[Any], Any] = walk.reduce
        super().__init__(self.sink, 5, buffer_callback=self.sink.take)

    def run(self, value: Any) -> str:
        with no_collection():
            self.dump(value)
        return self.sink.hash.hexdigest()

    def objects(self) -> dict[int, tuple[int, Any]]:
        """Each object's index in the pickle and the object, by its identity."""
        with no_collection():
            return self.memo.copy()

    def parts(self) -> dict[int, Any]:
        """The objects that can change, by their index in the pickle."""
        with no_collection():
            return changeable(dict(self.memo.copy().values()))

    def is_quicker_to_ask(self, count: int) -> bool:
        """For so many objects, one by one, than to list all that it has."""
        return count * PROBE_COSTS < self.sink.written

    def holds(self, obj: Any) -> bool:
        """Whether the pickle has this very object, in a time that does not grow with the pickle. It ends the pass."""
        self.finish()
        self.sink.diverted = written = list[bytes]()
        try:
            self.dump(obj)
        except (pickle.PicklingError, ValueError, RecursionError):
            return False
        return IS_REMEMBERED.match(written[0]) is not None

    def finish(self) -> None:
        """From now on it takes in nothing, and lets go of its walk."""
        self.fast, self.reducer_override = True, _refuse


def _refuse(obj: Any) -> NoReturn:
    raise pickle.PicklingError


class CanonicalPass(Pass):
    """Equal for interchangeable values. It numbers the parts in the order that it meets them."""

    def __init__(self, walk: Walk, candidates: Mapping[int, object], limit: int) -> None:
        self.ordinals: dict[int, int] = {}
        self._candidates = candidates
        super().__init__(walk, limit=limit)
        # Without a memo, it does not show which equal strings and tuples are one object.
        self.fast = True

    def persistent_id(self, obj: Any) -> Any:
        if type(obj) is str or type(obj) is int or type(obj) is float:
            return None
        identity = id(obj)
        if identity in self._candidates:
            if identity in self.ordinals:
                return self.ordinals[identity]
            self.ordinals[identity] = len(self.ordinals)
        if type(obj) is set or type(obj) is frozenset:
            return [type(obj) is set, *sorted(obj, key=set_order if frozenset in map(type, obj) else repr)]
        return None


def set_order(item: Any) -> str:
    return repr(sorted(item, key=set_order)) if type(item) is frozenset else repr(item)


class LinkedPass(Pass):
    """With a reference in place of each part that belongs to another value."""

    def __init__(self, walk: Walk, foreign: Mapping[int, tuple[int, int]], views: Mapping[int, Any]) -> None:
        self.referred: dict[int, tuple[int, int]] = {}
        self._foreign = foreign
        super().__init__(walk, keep=True)
        self.reducer_override = lambda obj: views.get(id(obj)) or walk.reduce(obj)

    def persistent_id(self, obj: Any) -> Any:
        if reference := self._foreign.get(id(obj)):
            self.referred[id(obj)] = reference
        return reference


class SeededPass(Pass):
    """The same with no call for each object, for a large value: the foreign parts are put in the memo beforehand."""

    def __init__(self, walk: Walk, foreign: Sequence[tuple[tuple[int, int], Any]], views: Mapping[int, Any]) -> None:
        super().__init__(walk, keep=True)
        if views:
            self.reducer_override = lambda obj: views.get(id(obj)) or walk.reduce(obj)
        self.memo = {id(obj): (index, obj) for index, (_, obj) in enumerate(foreign)}
        remember = pickle.TUPLE2 + pickle.BINPERSID + pickle.MEMOIZE + pickle.POP
        seeds = (SEED.pack(pickle.BININT, link, pickle.BININT, ordinal, remember) for (link, ordinal), _ in foreign)
        self.sink.write(b"".join([pickle.PROTO + b"\x05", *seeds]))


class SeededPassWithNans(SeededPass):
    """A float is never in the memo."""

    nans: Mapping[int, tuple[int, int]]

    def persistent_id(self, obj: Any) -> Any:
        return self.nans.get(id(obj)) if type(obj) is float and obj != obj else None

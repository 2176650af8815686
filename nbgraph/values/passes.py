"""The three ways through a value, all on the C pickler: as it is, canonically, and with links."""

import gc
import pickle
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import lru_cache
from typing import Any

from xxhash import xxh3_128

from nbgraph.library import libraries
from nbgraph.values import definitions, handles  # noqa: F401  (they register their handlers)
from nbgraph.values.saved import INLINE
from nbgraph.values.walk import TooBig, Walk

ATOMS = frozenset({int, float, complex, bool, str, bytes, type(None)})
UNCHANGING = (
    *("datetime", "decimal", "fractions", "pathlib", "re", "uuid", "zoneinfo", "typing"),
    *("nbgraph", "pickle", "types"),
)
UNCHANGING_BUILTINS = {"tuple", "frozenset", "range", "slice", "code", "method", "builtin_function_or_method"}


def can_change(cls: Any) -> bool:
    """Whether it matters that two values hold the very same object of this class."""
    return type(cls).__hash__ is None or _can_change(cls)


@lru_cache(2048)
def _can_change(cls: Any) -> bool:
    home = str(cls.__module__)
    if cls in ATOMS or (home == "builtins" and cls.__name__ in UNCHANGING_BUILTINS):
        return False
    if home == "__main__" or cls.__name__ == "SimpleNamespace":
        return True
    unchanging = {*UNCHANGING, *(name for library in libraries.all for name in library.unchanging)}
    if any(f":{base.__name__}" in unchanging for base in cls.__mro__):
        return False
    return not any(home == name or home.startswith(name + ".") for name in unchanging)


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

    def write(self, data: Any) -> None:
        size = memoryview(data).nbytes
        self.written += size
        self.size += size
        if self.written > self._limit:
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


class CanonicalPass(Pass):
    """Equal for interchangeable values. It numbers the parts in the order that it meets them."""

    def __init__(self, walk: Walk, candidates: Mapping[int, object], limit: int) -> None:
        self.ordinals: dict[int, int] = {}
        self._candidates = candidates
        super().__init__(walk, limit=limit)
        # Without a memo, it does not show which equal strings and tuples are one object.
        self.fast = True

    def persistent_id(self, obj: Any) -> Any:
        identity = id(obj)
        if identity in self._candidates:
            if identity in self.ordinals:
                return self.ordinals[identity]
            self.ordinals[identity] = len(self.ordinals)
        if type(obj) is set or type(obj) is frozenset:
            return [type(obj) is set, *sorted(obj, key=set_order)]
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

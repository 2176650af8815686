"""Putting results into the shared cache. An entry goes last, so that it never names what is not there."""

import hashlib
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future
from typing import Any, NamedTuple

from nbgraph.store.shared.cache import SharedCache
from nbgraph.store.shared.courier import in_background
from nbgraph.store.shared.entries import Entry
from nbgraph.store.shared.places import Range

AT_ONCE, CHUNK = 8, 2**23
LONGEST_SILENCE = 120
"""Seconds in which no byte has been taken."""


class Parcel(NamedTuple):
    """A result, ready to go."""

    node: str
    code: str
    key: str
    variant: str
    seconds: float
    entry: Entry
    """Its blobs are still to be filled in."""
    blobs: Mapping[str, Callable[[], Any]]
    path: str = ""


class Progress(NamedTuple):
    sent: int
    total: int
    """Both in bytes."""


class Sender:
    """Each method raises `SharedUnavailable`."""

    def __init__(self, shared: SharedCache, patience: float) -> None:
        """The place has so many seconds to give a first sign of life."""
        self._shared, self._team, self._courier = shared, shared.team, shared.courier
        self._place = self._courier.place
        self._index = self._courier.wait_for(in_background(self._place.sizes_in, self._team.index), patience)
        self._described: dict[str, tuple[str, int]] = {}
        self._listings: dict[str, dict[str, int]] = {}
        self._sizes: dict[str, int | None] = {}
        self._sent, self._lock, self._is_given_up = 0, threading.Lock(), False
        self._report: Callable[[], None] = lambda: None

    def lacking(self, parcels: Sequence[Parcel]) -> list[Parcel]:
        """Those that are not there whole, each with only the blobs that have yet to go."""
        folders = {self._team.entries(each.code) for each in parcels}
        self._listings = dict(zip(folders, self._each(self._place.sizes_in, folders), strict=True))
        paths = self._each(self._path_for, parcels)
        parcels = [each._replace(path=path) for each, path in zip(parcels, paths, strict=True) if path]
        blobs = {name: load for parcel in parcels for name, load in parcel.blobs.items()}
        self._described |= zip(blobs, self._each(_describe, blobs.values()), strict=True)
        needed = {
            name
            for name, has in zip(blobs, self._each(self._has, map(self._described.get, blobs)), strict=True)
            if not has
        }
        found = []
        for parcel in parcels:
            entry = parcel.entry._replace(blobs={name: self._described[name] for name in parcel.blobs})
            found.append(parcel._replace(entry=entry, blobs={n: parcel.blobs[n] for n in needed & parcel.blobs.keys()}))
            needed -= parcel.blobs.keys()
        return found

    def _path_for(self, parcel: Parcel) -> str:
        """Empty if it is there. Only an entry that is damaged, or lacks a blob, is written over."""
        folder, end = self._team.entries(parcel.code), self._team.end_of_entry(parcel.key, parcel.variant)
        if not (name := max((each for each in self._listings[folder] if each.endswith(end)), default="")):
            return f"{folder}/{time.time_ns() // 10**6:013}{end}"
        path, size = f"{folder}/{name}", self._listings[folder][name]
        entry = size and self._team.verified(path, self._place.read([Range(path, 0, size)])[0])
        return "" if entry and all(map(self._has, entry.blobs.values())) else path

    def _has(self, blob: tuple[str, int]) -> bool:
        if (path := self._team.blob(blob[0])) not in self._sizes:
            self._sizes[path] = self._place.size_of(path)
        return self._sizes[path] == blob[1] and path not in self._shared.damaged

    def send(self, lacking: Sequence[Parcel], every: Sequence[Parcel], report: Callable[[Progress], None]) -> None:
        total = sum(map(size_of, lacking))
        self._report = lambda: report(Progress(min(self._sent, total), total))
        blobs = [(self._team.blob(each.entry.blobs[n][0]), load) for each in lacking for n, load in each.blobs.items()]
        self._each(lambda blob: self._write(blob[0], blob[1]()), blobs)
        self._each(lambda each: self._write(each.path, self._team.sign(each.path, each.entry)), lacking)
        listed = {path for parcel in every for path in self._team.listed(parcel.code, parcel.seconds)}
        self._each(lambda path: self._write(path, b""), [p for p in listed if p.rpartition("/")[2] not in self._index])

    def _write(self, path: str, data: Any) -> None:
        def chunks(view: memoryview) -> Iterator[memoryview]:
            for start in range(0, len(view), CHUNK):
                if self._is_given_up:
                    raise InterruptedError
                yield (chunk := view[start : start + CHUNK])
                with self._lock:
                    self._sent += len(chunk)

        self._place.write(path, chunks(memoryview(data).cast("B")))
        self._shared.damaged.discard(path)

    def _each[T](self, work: Callable[[Any], T], items: Iterable[Any]) -> list[T]:
        found: list[T] = []
        running: deque[Future[T]] = deque()
        try:
            for item in items:
                running.append(in_background(work, item))
                found += [self._wait(running.popleft())] if len(running) == AT_ONCE else []
            return [*found, *map(self._wait, running)]
        except BaseException:
            self._is_given_up = True
            raise

    def _wait[T](self, future: Future[T]) -> T:
        sent = self._sent

        def has_moved() -> bool:
            nonlocal sent
            self._report()
            was, sent = sent, self._sent
            return was != sent

        return self._courier.wait_for(future, LONGEST_SILENCE, has_moved)


def size_of(parcel: Parcel) -> int:
    """Of what has yet to go."""
    return len(parcel.entry.record) + sum(parcel.entry.blobs[name][1] for name in parcel.blobs)


def _describe(load: Callable[[], Any]) -> tuple[str, int]:
    view = memoryview(load())
    return hashlib.sha256(view).hexdigest(), view.nbytes

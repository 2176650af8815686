"""Large byte strings, each in a file named by its digest."""

import contextlib
import mmap
import os
import time
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any
from weakref import WeakSet

from nbgraph import system
from nbgraph.process import process
from nbgraph.tracing.context import claim_thread
from nbgraph.values.digests import digest_bytes
from nbgraph.values.version import BlobMap

WORTH_MAPPING = 512 * 1024
MOST_MAPS = 256
"""Each mapping holds a file descriptor. Past this many, blobs are read."""
VOUCH_FROM = 4 * 2**20


class OpenMaps(WeakSet[BlobMap]):
    pass


_maps = process.one(OpenMaps)


class Damaged(OSError):
    pass


def _mark(digest: str) -> int:
    """The modification time that vouches for a blob: it was whole when seen since the machine last started.

    Any write moves the time on, and what a power cut may have lost is never trusted.
    """
    started = round((time.time() - time.monotonic()) / 600)
    return 10**9 + int(digest_bytes(f"{started}{digest}".encode())[:7], 16)


class Blobs:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def path(self, digest: str) -> str:
        return f"{self.folder}{os.sep}{digest}"

    def has(self, digest: str, size: int | None = None) -> bool:
        try:
            found = os.stat(self.path(digest))
        except OSError:
            return False
        return size is None or (found.st_size == size and int(found.st_mtime) == _mark(digest))

    def put_all(self, blobs: Mapping[str, Any]) -> None:
        if sum(memoryview(data).nbytes >= VOUCH_FROM for data in blobs.values()) < 2:
            for digest, data in blobs.items():
                self.put(digest, data)
            return
        with ThreadPoolExecutor(4, initializer=claim_thread) as pool:
            list(pool.map(self.put, blobs, blobs.values()))

    def put(self, digest: str, data: Any) -> None:
        view = memoryview(data)
        if self.has(digest, view.nbytes):
            return
        # Rename last: a trace must never point at a blob that is half written.
        unfinished = self.path(f"{digest}.{os.urandom(4).hex()}.part")
        try:
            with open(unfinished, "wb") as file:
                file.write(view)
                file.flush()
                if view.nbytes >= VOUCH_FROM:
                    system.start_writing(file.fileno())
            os.utime(unfinished, (time.time(), _mark(digest)))
            os.replace(unfinished, self.path(digest))
        except BaseException:
            self._unlink(unfinished)
            raise

    def get(self, digest: str) -> Any:
        """A buffer that the caller may write to, without effect on the file."""
        with open(self.path(digest), "rb") as file:
            found = os.fstat(file.fileno())
            buffer: Any
            if found.st_size >= WORTH_MAPPING and len(_maps) < MOST_MAPS and system.can_map_files_in(str(self.folder)):
                buffer = BlobMap(file.fileno(), 0, access=mmap.ACCESS_COPY)
                buffer.path, buffer.stamp = (
                    self.path(digest),
                    (found.st_ino, found.st_size, found.st_mtime_ns),
                )
                _maps.add(buffer)
            else:
                file.readinto(buffer := bytearray(found.st_size))
        is_vouched = int(found.st_mtime) == _mark(digest)
        if found.st_size < VOUCH_FROM or not is_vouched:
            if digest_bytes(buffer) != digest:
                self.remove(digest)
                raise Damaged(f"blob {digest} is damaged")
            if not is_vouched:
                with contextlib.suppress(OSError):
                    os.utime(self.path(digest), (time.time(), _mark(digest)))
        return buffer

    def damaged_while_mapped(self) -> set[str]:
        """Blobs that were altered in place. What was restored from them changes too, or cannot be read at all."""
        damaged = set()
        for mapping in list(_maps) if _maps else ():
            with contextlib.suppress(OSError):
                found = os.stat(mapping.path)
                digest = os.path.basename(mapping.path)
                stamp = found.st_ino, found.st_size, found.st_mtime_ns
                if stamp[0] == mapping.stamp[0] and stamp != mapping.stamp and int(found.st_mtime) != _mark(digest):
                    # Another machine, or this one since it was restarted, may only have vouched for it.
                    if digest_bytes(Path(mapping.path).read_bytes()) == digest:
                        mapping.stamp = stamp
                    else:
                        damaged.add(digest)
        for digest in damaged:
            self.remove(digest)
        return damaged

    def remove(self, name: str) -> None:
        self._unlink(self.path(name))

    def listing(self) -> Iterator[tuple[str, os.stat_result]]:
        with contextlib.suppress(FileNotFoundError), os.scandir(self.folder) as entries:
            for entry in entries:
                with contextlib.suppress(FileNotFoundError):
                    yield entry.name, entry.stat()

    @staticmethod
    def _unlink(path: str) -> None:
        with contextlib.suppress(OSError):
            os.unlink(path)

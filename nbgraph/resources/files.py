"""Files and folders, as resources that are checked."""

import glob
import os
import stat
import time
from os import listdir as real_listdir
from os import stat as real_stat
from typing import Protocol

from xxhash import xxh3_128

from nbgraph.values.digests import ABSENT, digest_of, token

FOLDER = "folder"
CLUTTER = frozenset({".ipynb_checkpoints", "__pycache__", ".DS_Store", ".virtual_documents"})
WORTH_REMEMBERING = 4 * 2**20
Stamp = tuple[int, int, int, int, int]


class Memory(Protocol):
    def recall(self, path: str, stamp: str) -> str | None: ...

    def remember(self, path: str, stamp: str, digest: str) -> None: ...


def stamp_of(path: str) -> Stamp | None:
    try:
        found = real_stat(path)
    except (OSError, ValueError):
        return None
    return stat.S_IFMT(found.st_mode), found.st_size, found.st_mtime_ns, found.st_ctime_ns, found.st_ino


def stamp_digest(stamp: Stamp | None) -> str:
    return ABSENT if stamp is None else FOLDER if stamp[0] == stat.S_IFDIR else repr(stamp[1:])


def is_settled(stamp: Stamp, now: int) -> bool:
    """Whether a change after `now` is sure to give another stamp, however coarse the file system's clock."""
    changed = stamp[3]
    return now - changed > (20_000_000 if changed % 10**9 else 2_100_000_000)


def shown(path: str) -> str:
    folder = os.path.join(os.getcwd(), "")
    return path.removeprefix(folder)


def expand(pattern: str) -> list[str]:
    found = glob.glob(pattern, recursive=True, include_hidden=True)
    return sorted(path for path in found if CLUTTER.isdisjoint(path.split(os.sep)) and not _is_autosave(path))


def _is_autosave(path: str) -> bool:
    return os.path.basename(path).startswith(".~")


class Contents:
    def __init__(self) -> None:
        self.memory: Memory | None = None
        self._known: dict[str, tuple[Stamp, str]] = {}

    def digest(self, name: str) -> str:
        now, stamp = time.time_ns(), stamp_of(name)
        # A database's write-ahead log comes and goes, empty, as it is read.
        if stamp is None or (not stamp[1] and name.endswith(("-wal", ".wal"))):
            return ABSENT
        if stamp[0] != stat.S_IFREG:
            return FOLDER if stamp[0] == stat.S_IFDIR else "special"
        if (known := self._known.get(name)) and known[0] == stamp:
            return known[1]
        memory = self.memory if stamp[1] > WORTH_REMEMBERING else None
        digest = (memory and memory.recall(name, repr(stamp))) or self._read(name, stamp[1])
        if is_settled(stamp, now):
            self._known[name] = stamp, digest
            if memory:
                memory.remember(name, repr(stamp), digest)
        return digest

    def describe(self, name: str) -> str:
        return shown(name)

    @staticmethod
    def _read(path: str, size: int) -> str:
        hasher, buffer = xxh3_128(), memoryview(bytearray(min(size + 1, 2**19)))
        try:
            with open(path, "rb", buffering=0) as file:
                while count := file.readinto(buffer):
                    hasher.update(buffer[:count])
        except OSError:
            return "unreadable"
        return hasher.hexdigest()


class Stamps:
    """A file's size and times: for code that asks for those, and for more files than are worth reading."""

    def digest(self, name: str) -> str:
        return stamp_digest(stamp_of(name))

    def describe(self, name: str) -> str:
        return shown(name)


class Existence:
    def digest(self, name: str) -> str:
        stamp = stamp_of(name)
        return ABSENT if stamp is None else FOLDER if stamp[0] == stat.S_IFDIR else "file"

    def describe(self, name: str) -> str:
        return shown(name)


class Listings:
    def digest(self, name: str) -> str:
        try:
            return digest_of(*sorted(n for n in real_listdir(name) if n not in CLUTTER and not _is_autosave(n)))
        except (OSError, ValueError):
            return ABSENT

    def describe(self, name: str) -> str:
        return f"the list of files in {shown(name)}"


class Globs:
    def digest(self, name: str) -> str:
        try:
            return digest_of(*expand(name))
        except ValueError:
            return token()

    def describe(self, name: str) -> str:
        return f"the list of files that match {shown(name)}"


contents, stamps, existence, listings, globs = Contents(), Stamps(), Existence(), Listings(), Globs()

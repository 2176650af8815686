"""Files and folders, as resources that are checked."""

import glob
import os
import stat
import time
from collections.abc import Callable
from os import listdir as real_listdir
from os import readlink as real_readlink
from os import stat as real_stat
from typing import Any, Protocol

from xxhash import xxh3_128

from nbgraph.resources.key import Checked, Key, Past, Sight
from nbgraph.system import change_time
from nbgraph.values.digests import ABSENT, digest_of, token
from nbgraph.values.encoding import as_text, checksum

FOLDER = "folder"
CLUTTER = frozenset({".ipynb_checkpoints", "__pycache__", ".DS_Store", ".virtual_documents"})
LOG_SUFFIXES = ("-wal", ".wal")
"""Of a database's write-ahead log."""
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
    return stat.S_IFMT(found.st_mode), found.st_size, found.st_mtime_ns, change_time(path, found), found.st_ino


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


class OnDisk(Checked):
    is_on_disk = is_at_path = is_by_chance = True

    @classmethod
    def describe(cls, name: str) -> str:
        return cls.description.format(shown(name))

    @staticmethod
    def is_the_users(path: str, folder: str) -> bool:
        return path.startswith(folder) and not os.path.basename(path).startswith(".")


class OneFile(OnDisk):
    can_be_missing = True

    @classmethod
    def excuses(cls, key: Key, now: str, past: Past, scope: Sight) -> bool:
        """A file that the node read and then changed is as good as unchanged while it is as the node left it."""
        written = past.writes.get(file := File.key(key.name))
        return written is not None and scope.is_as_left(file, written)


class File(OneFile):
    """A file's contents. It is the one kind outside that a node writes, and is made again only by running that node."""

    prefix, is_drawn = "file", True

    def __init__(self, world: Any) -> None:
        super().__init__(world)
        self.memory: Memory | None = None
        self._known: dict[str, tuple[Stamp, str]] = {}

    @classmethod
    def feeds_effect(cls, key: Key, past: Past, scope: Sight, folder: str) -> bool:
        return cls.is_the_users(key.name, folder) and key not in past.writes

    def digest(self, name: str) -> str:
        now, stamp = time.time_ns(), stamp_of(name)
        # A database's write-ahead log comes and goes, empty, as it is read.
        if stamp is None or (not stamp[1] and name.endswith(LOG_SUFFIXES)):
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


class FileStamp(OneFile):
    """A file's size and times, for code that asks for those."""

    prefix = "stat"
    is_drawn = is_public = True

    def digest(self, name: str) -> str:
        return stamp_digest(stamp_of(name))


class OneOfMany(FileStamp):
    """The same in the place of its contents, for more files than are worth reading."""

    prefix = "many"


class Existence(OneFile):
    prefix, is_public = "exists", True

    def digest(self, name: str) -> str:
        stamp = stamp_of(name)
        return ABSENT if stamp is None else FOLDER if stamp[0] == stat.S_IFDIR else "file"


class Link(OnDisk):
    prefix, description = "link", "the link {}"

    def digest(self, name: str) -> str:
        try:
            return digest_of(real_readlink(name))
        except (OSError, ValueError):
            return ABSENT


class Listing(OnDisk):
    prefix, description = "list", "the list of files in {}"

    def digest(self, name: str) -> str:
        try:
            return digest_of(*sorted(n for n in real_listdir(name) if n not in CLUTTER and not _is_autosave(n)))
        except (OSError, ValueError):
            return ABSENT


class Glob(OnDisk):
    prefix, description = "glob", "the list of files that match {}"
    holds_paths = True

    def digest(self, name: str) -> str:
        return self.digest_as_if(name, str)

    def digest_as_if(self, name: str, at: Callable[[str], str]) -> str:
        try:
            return digest_of(*map(at, expand(name)))
        except ValueError:
            return token()

    @classmethod
    def feeds_effect(cls, key: Key, past: Past, scope: Sight, folder: str) -> bool:
        return cls.is_the_users(key.name, folder)

    def lasting_digest(self, key: Key, scope: Sight, folder: str) -> str:
        return checksum(as_text([path.removeprefix(folder) for path in expand(key.name)]))

"""Noting what a cell does to files, and working out afterwards what it read and wrote."""

import glob
import os
import re
import stat
import time
from collections.abc import Callable, Iterable
from functools import lru_cache
from os import getcwd as real_getcwd
from os.path import expanduser as expanduser
from typing import Any

from nbgraph import system
from nbgraph.library import libraries
from nbgraph.reasons import Reason, Why
from nbgraph.resources import files
from nbgraph.resources.files import File, FileStamp, Glob, Link, OneFile, OneOfMany
from nbgraph.resources.installation import is_installed
from nbgraph.resources.key import Key
from nbgraph.tracing import credentials
from nbgraph.tracing.context import current, diverted
from nbgraph.tracing.observation import Observation
from nbgraph.values.digests import ABSENT, token

READ_WHOLE = 256
"""Past this many files in one cell, stamps stand for contents, so that none is read twice."""
REPLACED = "replaced"
URL = re.compile(r"[A-Za-z][\w+.-]+://")
WORD_OF_A_COMMAND = re.compile(r"""[^\s;|&<>()'"=`!]+""")
MOST_WORDS = 500
SHARED_FOLDERS = ("/dev/shm", os.environ.get("TMPDIR", "/tmp").rstrip(os.sep))
"""Libraries make folders of their own right in these."""
NOT_DATA = r"^/(proc|sys|dev(?!/shm/))/|/__pycache__/|/ipykernel_\d+/|/\.ipython/"


def absolute(path: Any) -> str | None:
    """The path as it is tracked, or None if it is no user's file."""
    if type(path) is not str:
        if not isinstance(path, os.PathLike | bytes | str):
            return None
        path = os.fsdecode(path)
    if (full := _in_full(path)) and system.IGNORES_CASE:
        with diverted():
            full = system.as_on_disk(full, real_getcwd())
    if full and (os.path.isabs(path) if os.altsep else path[0] == os.sep) and (seen := current()):
        seen.absolute.add(full)
    return full


def _in_full(path: str) -> str | None:
    folder, _, name = path.rpartition(os.sep)
    if name in ("", ".", "..") or "\0" in path or os.altsep:
        return _tracked(path, real_getcwd()) if path and "\0" not in path else None
    prefix = _tracked(folder or (os.sep if path[0] == os.sep else "."), real_getcwd())
    if prefix in SHARED_FOLDERS:
        return _tracked(path, real_getcwd())
    return prefix and f"{prefix.rstrip(os.sep)}{os.sep}{name}"


@lru_cache(1024)
def _tracked(path: str, directory: str) -> str | None:
    full: str = os.path.normpath(os.path.join(directory, path))
    not_data = "|".join(filter(None, [NOT_DATA, *(library.own_files for library in libraries.all)]))
    is_data = not (system.is_device(full) or re.search(not_data, f"{full}/".replace(os.sep, "/")))
    return full if is_data and not is_installed(full + os.sep) else None


def read(seen: Observation, path: str) -> None:
    if seen.outer:
        read(seen.outer, path)
    if path not in seen.written and not seen.opened.get(path):
        stamp, digest = files.stamp_of(path), None
        if stamp and not files.is_settled(stamp, time.time_ns()):
            with diverted():
                digest = seen.world[File].digest(path)
        seen.opened[path] = stamp, digest
    if ".env" in path:
        with diverted():
            if credentials.is_dotenv(path):
                seen.secret = os.path.basename(path)
                credentials.in_dotenv(path)


def look(seen: Observation, key: Key) -> None:
    if seen.outer:
        look(seen.outer, key)
    if key not in seen.checked and key.name not in seen.written:
        with diverted():
            seen.checked[key] = seen.world.digest(key)


def write(seen: Observation, path: str, *, updates: bool = False, surely: bool = True) -> None:
    """`updates` says that the old contents matter. Unless `surely`, it is a write only if the file changes."""
    if seen.outer:
        write(seen.outer, path, updates=updates, surely=surely)
    if path in seen.written and not surely:
        return
    if path not in seen.written and (updates or path in seen.opened):
        seen.opened.pop(path, None)
        with diverted():
            seen.checked[File.key(path)] = seen.world[File].digest(path)
        if updates:
            seen.updated.add(path)
    stamp = files.stamp_of(path)
    seen.written.setdefault(path, stamp)
    if surely and seen.written[path] is not None:
        seen.written[path] = REPLACED


def use(seen: Observation, target: Any, mode: str) -> None:
    """A path, folder, pattern or URL that was handed to native code, to `r`ead, `w`rite or `u`pdate."""
    if isinstance(target, str) and URL.match(target) and not target.startswith("file://"):
        return seen.reach_outside(Why.NETWORK)
    if not isinstance(target, str | os.PathLike):
        return None
    path = absolute(expanduser(os.fsdecode(target).removeprefix("file://")))
    if path is None:
        return None
    stamp = files.stamp_of(path)
    is_pattern = stamp is None and glob.has_magic(path)
    is_folder = stamp is not None and stamp[0] == stat.S_IFDIR
    pattern = path if is_pattern else os.path.join(glob.escape(path), "**")
    if mode != "r" and (stamp is None or is_folder) and pattern not in seen.outputs:
        seen.outputs[pattern] = files_matching(pattern)
    if is_pattern or is_folder:
        if mode != "w":
            look(seen, Glob.key(pattern))
            for each in files_matching(pattern):
                read(seen, each)
    elif mode == "r":
        read(seen, path)
    else:
        write(seen, path, updates=mode == "u", surely=mode == "w")
    return None


def hand_out(seen: Observation, text: Any, by_contents: bool = True) -> None:
    """Something that may be a path goes to code that nobody watches."""
    if (path := absolute(text)) and path not in seen.handed_out:
        if (stamp := files.stamp_of(path)) is None or stamp[0] == stat.S_IFREG:
            seen.handed_out[path] = stamp, by_contents


def hand_to_command(seen: Observation, parts: Iterable[Any]) -> None:
    """Any word of a command may be a file that it reads or writes."""
    texts = [os.fsdecode(each) for each in parts if isinstance(each, str | bytes | os.PathLike)]
    for word in [*texts, *WORD_OF_A_COMMAND.findall(" ".join(texts))][:MOST_WORDS]:
        hand_out(seen, expanduser(word), by_contents=False)


def use_database(seen: Observation, target: Any, read_only: bool = False) -> None:
    use(seen, target, "r" if read_only else "u")
    for suffix in files.LOG_SUFFIXES:
        use(seen, f"{os.fsdecode(target)}{suffix}", "r")


def files_matching(pattern: str) -> dict[str, object]:
    with diverted():
        found = {path: files.stamp_of(path) for path in files.expand(pattern)}
    return {path: stamp for path, stamp in found.items() if stamp and stamp[0] == stat.S_IFREG}


class FileUse:
    """What a cell read and wrote on disk, once it has ended."""

    def __init__(self, seen: Observation, is_made_above: Callable[[Key], bool]) -> None:
        self._seen, self._is_made_above, self._contents = seen, is_made_above, seen.world[File]
        self.reads: dict[Key, str] = dict(seen.checked)
        self.writes: dict[Key, str] = {}
        self.harm: Reason | None = None

    def take_write(self, path: str, was: object) -> None:
        key, stamp, reads = File.key(path), files.stamp_of(path), self.reads
        is_scratch = path.startswith(self._seen.scratch)
        if is_scratch or (was is None and stamp is None):
            if is_scratch or reads.get(key) == ABSENT:
                reads.pop(key, None)
            return
        digest = self._contents.digest(path)
        if was == REPLACED or (digest != reads[key] if key in reads else stamp != was):
            self.writes[key] = digest
            if target := self._seen.world[Link].digest(path):
                self.writes[Link.key(path)] = target
            if path in self._seen.updated and not self._is_made_above(key):
                self.harm = Reason(Why.DELETES if stamp is None else Why.APPENDS, files.shown(path))

    def take_read(self, path: str, began: int, is_among_many: bool) -> None:
        key, stamp = File.key(path), files.stamp_of(path)
        if key in self.writes or path.startswith(self._seen.scratch):
            return
        stamp_then, digest_then = self._seen.opened[path] or (stamp, None)
        if (
            is_among_many
            and stamp
            and stamp == stamp_then
            and files.is_settled(stamp, began)
            and not self._is_made_above(key)
        ):
            self.reads[OneOfMany.key(path)] = files.stamp_digest(stamp)
            return
        digest = self._contents.digest(path)
        # If it changed while the cell ran, what the cell saw is not known.
        is_other = stamp and (stamp != stamp_then or stamp[3] > began or digest_then not in (None, digest))
        has_changed = is_other and digest not in (ABSENT, files.FOLDER)
        self.reads[key] = token() if has_changed else digest

    def take_look(self, key: Key) -> None:
        """A look at a file that a node makes is a read of that file, and so an edge."""
        if key.name.startswith(self._seen.scratch):
            self.reads.pop(key, None)
        elif issubclass(key.kind, OneFile) and self._is_made_above(file := File.key(key.name)):
            self.reads.pop(key, None)
            if file not in self.writes:
                self.reads.setdefault(file, self._contents.digest(key.name))


def settle(seen: Observation) -> None:
    """Find out what was done to the paths that native code and other processes were given."""
    for path, (was, by_contents) in seen.handed_out.items():
        if (now := files.stamp_of(path)) != was:
            if now is None or now[0] == stat.S_IFREG:
                seen.written.setdefault(path, REPLACED)
        elif was and path not in seen.opened:
            read(seen, path) if by_contents else look(seen, FileStamp.key(path))
    for pattern, before in seen.outputs.items():
        for path, stamp in files_matching(pattern).items():
            if before.get(path) != stamp:
                seen.written.setdefault(path, REPLACED)


def conclude(seen: Observation, began: int, is_made_above: Callable[[Key], bool]) -> FileUse:
    """`began` is when the cell started. `is_made_above` says whether a node above writes a file."""
    settle(seen)
    use = FileUse(seen, is_made_above)
    for path, was in seen.written.items():
        use.take_write(path, was)
    for count, path in enumerate(seen.opened):
        use.take_read(path, began, count >= READ_WHOLE)
    for key in seen.checked:
        if key.kind.is_on_disk and key.kind is not File:
            use.take_look(key)
    return use

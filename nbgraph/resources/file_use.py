"""Noting what a cell does to files, and working out afterwards what it read and wrote."""

import glob
import os
import re
import stat
from collections.abc import Container
from functools import lru_cache
from typing import Any, NamedTuple

from nbgraph.resources import credentials, files
from nbgraph.resources.kinds import Checked
from nbgraph.resources.observation import Observation, diverted
from nbgraph.resources.places import is_installed
from nbgraph.values.digests import ABSENT, token

READ_WHOLE = 256
"""Past this many files in one cell, stamps stand for contents, so that none is read twice."""
REPLACED = "replaced"
URL = re.compile(r"[A-Za-z][\w+.-]+://")
NOT_DATA = re.compile(
    r"^/(proc|sys|dev)/|/__pycache__/|/ipykernel_\d+/|/\.?(cache|config)/(matplotlib|fontconfig)|/\.ipython/"
)


def absolute(path: Any) -> str | None:
    """The path as it is tracked, or None if it is no user's file."""
    if type(path) is not str:
        if not isinstance(path, os.PathLike | bytes | str):
            return None
        path = os.fsdecode(path)
    folder, _, name = path.rpartition(os.sep)
    if name in ("", ".", "..") or "\0" in path or os.altsep:
        return _tracked(path, os.getcwd()) if path and "\0" not in path else None
    prefix = _tracked(folder or (os.sep if path[0] == os.sep else "."), os.getcwd())
    return prefix and f"{prefix.rstrip(os.sep)}{os.sep}{name}"


@lru_cache(1024)
def _tracked(path: str, directory: str) -> str | None:
    full: str = os.path.normpath(os.path.join(directory, path))
    return None if is_installed(full + os.sep) or NOT_DATA.search(full + os.sep) else full


def read(seen: Observation, path: str) -> None:
    if path not in seen.written:
        seen.opened[path] = None
    if ".env" in path:
        with diverted():
            if credentials.is_dotenv(path):
                seen.secret = os.path.basename(path)
                credentials.in_dotenv(path)


def look(seen: Observation, kind: str, path: str) -> None:
    key = f"{kind}:{path}"
    if key not in seen.checked and path not in seen.written:
        looker: dict[str, Checked] = {
            "exists": files.existence,
            "stat": files.stamps,
            "list": files.listings,
            "glob": files.globs,
        }
        with diverted():
            seen.checked[key] = looker[kind].digest(path)


def write(seen: Observation, path: str, *, updates: bool = False, surely: bool = True) -> None:
    """`updates` says that the old contents matter. Unless `surely`, it is a write only if the file changes."""
    if path in seen.written and not surely:
        return
    if path not in seen.written and (updates or path in seen.opened):
        seen.opened.pop(path, None)
        with diverted():
            seen.checked[f"file:{path}"] = files.contents.digest(path)
        if updates:
            seen.updated.add(path)
    stamp = files.stamp_of(path)
    seen.written.setdefault(path, stamp)
    if surely and seen.written[path] is not None:
        seen.written[path] = REPLACED


def use(seen: Observation, target: Any, mode: str) -> None:
    """A path, folder, pattern or URL that was handed to native code, to `r`ead, `w`rite or `u`pdate."""
    if isinstance(target, str) and URL.match(target) and not target.startswith("file://"):
        return seen.reach_outside("the network")
    if not isinstance(target, str | os.PathLike):
        return None
    path = absolute(os.path.expanduser(os.fsdecode(target).removeprefix("file://")))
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
            look(seen, "glob", pattern)
            for each in files_matching(pattern):
                read(seen, each)
    elif mode == "r":
        read(seen, path)
    else:
        write(seen, path, updates=mode == "u", surely=mode == "w")
    return None


def use_database(seen: Observation, target: Any, read_only: bool = False) -> None:
    use(seen, target, "r" if read_only else "u")
    for suffix in ("-wal", ".wal"):
        use(seen, f"{os.fsdecode(target)}{suffix}", "r")


def files_matching(pattern: str) -> dict[str, object]:
    with diverted():
        found = {path: files.stamp_of(path) for path in files.expand(pattern)}
    return {path: stamp for path, stamp in found.items() if stamp and stamp[0] == stat.S_IFREG}


class FileUse(NamedTuple):
    reads: dict[str, str]
    writes: dict[str, str]
    harm: str


def conclude(seen: Observation, began: int, made_above: Container[str]) -> FileUse:
    """`began` is when the cell started, and `made_above` holds the keys of files that nodes above write."""
    for pattern, before in seen.outputs.items():
        for path, stamp in files_matching(pattern).items():
            if before.get(path) != stamp:
                seen.written.setdefault(path, REPLACED)
    reads, writes, harm = dict(seen.checked), {}, ""
    for path, was in seen.written.items():
        key, stamp = f"file:{path}", files.stamp_of(path)
        if path.startswith(seen.scratch) or (was is None and stamp is None):
            if path.startswith(seen.scratch) or reads.get(key) == ABSENT:
                reads.pop(key, None)
            continue
        digest = files.contents.digest(path)
        if was == REPLACED or (digest != reads[key] if key in reads else stamp != was):
            writes[key] = digest
            if path in seen.updated and key not in made_above:
                harm = f"{'deletes' if stamp is None else 'adds to'} {files.shown(path)}, which no node makes"
    for count, path in enumerate(seen.opened):
        key, stamp = f"file:{path}", files.stamp_of(path)
        if key in writes or path.startswith(seen.scratch):
            continue
        if count >= READ_WHOLE and stamp and files.is_settled(stamp, began) and key not in made_above:
            reads[f"stat:{path}"] = files.stamp_digest(stamp)
            continue
        reads[key] = files.contents.digest(path)
        if stamp and stamp[3] > began and reads[key] not in (ABSENT, files.FOLDER):
            reads[key] = token()  # It changed while the cell ran, so what the cell saw is not known.
    for key in [key for key in reads if key.startswith(("exists:", "stat:", "list:", "glob:"))]:
        path = key.partition(":")[2]
        if path.startswith(seen.scratch):
            del reads[key]
        elif f"file:{path}" in made_above and key.startswith(("exists:", "stat:")):
            del reads[key]
            if f"file:{path}" not in writes:
                reads.setdefault(f"file:{path}", files.contents.digest(path))
    return FileUse(reads, writes, harm)

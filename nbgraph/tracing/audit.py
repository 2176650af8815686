"""Python's audit events, and the calls of the standard library that raise none."""

import getpass
import glob
import os
import sys
from collections.abc import Callable
from types import FrameType
from typing import Any

from nbgraph import system
from nbgraph.library import libraries
from nbgraph.process import process
from nbgraph.reasons import Why
from nbgraph.resources.files import Existence, FileStamp, Glob, Link, Listing
from nbgraph.resources.installation import is_plumbing
from nbgraph.resources.remote import RemoteObject
from nbgraph.resources.secrets import secrets
from nbgraph.syntax import strings
from nbgraph.tracing import file_use
from nbgraph.tracing.context import INHERITED, asked_by_user, current, thread
from nbgraph.tracing.observation import Observation
from nbgraph.tracing.patches import Patches

Handler = Callable[..., None]
NOT_THE_CELL = ("importlib", "zipimport", "traceback", "inspect", "warnings", "_py_warnings", "platform", "bdb", "pdb")
"""Modules that look at files for Python's own purposes."""
ASKS_EXISTENCE = ("exists", "isfile", "isdir", "is_file", "is_dir", "lexists")


class AuditHandlers(dict[str, Handler]):
    """By event."""

    is_hooked = False


_handlers = process.one(AuditHandlers)


def _hook(event: str, args: tuple[Any, ...]) -> None:
    if event in _handlers and (seen := current()):
        _handlers[event](seen, *args)


def _callers() -> list[str]:
    """The standard library's modules between this hook and the code that called into them."""
    frame: FrameType | None = sys._getframe(2)
    found: list[str] = []
    while frame and is_plumbing(frame.f_code.co_filename) and len(found) < 8:
        if frame.f_globals is not globals():
            name = str(frame.f_globals.get("__name__"))
            found.append("pkgutil" if name.startswith("importlib.resources") else name.partition(".")[0])
        frame = frame.f_back
    return found


def _is_pythons_own() -> bool:
    if not (callers := _callers()):
        return False
    if "linecache" in callers and not asked_by_user():
        return True
    return any(name in NOT_THE_CELL for name in callers) and "pkgutil" not in callers


def _open(seen: Observation, target: Any, mode: str | None, flags: int) -> None:
    if (path := file_use.absolute(target)) is None or _is_pythons_own():
        return
    if not flags & (os.O_WRONLY | os.O_RDWR):
        file_use.read(seen, path)
    elif flags & (os.O_TRUNC | os.O_EXCL):
        file_use.write(seen, path)
    elif "tempfile" not in _callers():
        file_use.write(seen, path, updates=True, surely=False)


def _list(seen: Observation, target: Any) -> None:
    path = file_use.absolute("." if target is None else target)
    if path and not _is_pythons_own() and not _is_globbing():
        file_use.look(seen, Listing.key(path))


def _is_globbing() -> bool:
    frame: FrameType | None = sys._getframe(2)
    while frame and is_plumbing(frame.f_code.co_filename):
        if frame.f_globals.get("__name__") == "glob" or frame.f_code.co_name in ("glob", "rglob"):
            return True
        frame = frame.f_back
    return False


def _glob(seen: Observation, pattern: Any, recursive: bool, root: Any = None, _: Any = None) -> None:
    pattern = os.fsdecode(pattern)
    if path := file_use.absolute(os.path.join(glob.escape(os.fsdecode(root or "")), pattern)):
        file_use.look(seen, Glob.key(path if recursive else path.replace("**", "*")))


def _remove(seen: Observation, target: Any, dir_fd: int | None = None) -> None:
    if dir_fd in (None, -1) and (path := file_use.absolute(target)):
        file_use.write(seen, path, updates=True, surely=False)


def _remove_tree(seen: Observation, target: Any, *_: Any) -> None:
    if path := file_use.absolute(target):
        for each in [*file_use.files_matching(os.path.join(glob.escape(path), "**")), path]:
            _remove(seen, each)


def _make(seen: Observation, target: Any, *_: Any) -> None:
    if path := file_use.absolute(target):
        file_use.write(seen, path)


def _rename(seen: Observation, source: Any, target: Any, *_: Any) -> None:
    _remove(seen, source)
    file_use.use(seen, target, "w")


def _scratch(seen: Observation, target: Any) -> None:
    if not asked_by_user() and (path := file_use.absolute(target)):
        seen.scratch += (path,)


def _unpickles(seen: Observation, module: str, name: str) -> None:
    (seen.names if module == "__main__" else seen.imported).add(
        name.partition(".")[0] if module == "__main__" else module
    )


def _compiles(seen: Observation, source: Any, filename: Any) -> None:
    """A query, formula or annotation that a library is about to evaluate among the caller's variables."""
    frame: FrameType | None = sys._getframe(2)
    if not isinstance(source, bytes) or frame is None:
        return
    frame = frame.f_back if frame.f_globals.get("__name__") == "ast" else frame
    home, text = str(frame and frame.f_globals.get("__name__")), source.decode("utf-8", "replace")
    if home.startswith("typing"):
        seen.names.update(strings.words(text))
    elif (compiles := libraries.of(home).names_in_compiled) and home.startswith(compiles[0]):
        seen.names.update(compiles[1](text))


def _network(seen: Observation, *_: Any) -> None:
    if not (seen.world[RemoteObject].requests and thread.observation is INHERITED):
        seen.reach_outside(Why.NETWORK)


def starts_process(seen: Observation, *details: Any) -> None:
    if asked_by_user() and not _is_pythons_own() and {"uuid", "ctypes"}.isdisjoint(_callers()):
        seen.reach_outside(Why.SUBPROCESS)
        lists = (each if isinstance(each, list | tuple) else [each] for each in details[:2])
        file_use.hand_to_command(seen, (part for parts in lists for part in parts))


def _follows_link(seen: Observation, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
    if args and kwargs.get("dir_fd") is None and (path := file_use.absolute(args[0])) and not _is_pythons_own():
        file_use.look(seen, Link.key(path))


def _expands(seen: Observation, args: tuple[Any, ...], _: object) -> None:
    """As a library's Python layer does with a path, before its native code opens that."""
    if args and isinstance(args[0], str | os.PathLike) and not _is_pythons_own():
        file_use.hand_out(seen, file_use.expanduser(args[0]))


def ask_person(seen: Observation, *_: Any) -> None:
    seen.cannot_be_checked(Why.INPUT)


def _stat(seen: Observation, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
    path = file_use.absolute(args[0]) if args and kwargs.get("dir_fd") is None else None
    if path is None or _is_pythons_own() or _is_globbing():
        return
    frame: FrameType | None = sys._getframe(2)
    asks_existence = False
    while frame and is_plumbing(frame.f_code.co_filename):
        asks_existence |= frame.f_code.co_name in (*ASKS_EXISTENCE, "resolve", "realpath", "samefile", "copyfile")
        frame = frame.f_back
    file_use.look(seen, (FileStamp if not asks_existence and asked_by_user() else Existence).key(path))


def _exists(seen: Observation, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
    path = file_use.absolute(next(iter([*args, *kwargs.values()]), None))
    if path and not (_is_pythons_own() or _is_globbing()):
        file_use.look(seen, Existence.key(path))


def _copies(seen: Observation, args: tuple[Any, ...], _: object) -> None:
    file_use.use(seen, args[0], "r")
    file_use.use(seen, args[1], "w")


def _asks_folder(seen: Observation, *_: Any) -> None:
    if not _is_pythons_own():
        seen.knows_folder.add("user" if asked_by_user() else "library")


def install(patches: Patches) -> None:
    if not _handlers.is_hooked:
        # An audit hook cannot be removed; without handlers it does nothing.
        sys.addaudithook(_hook)
        _handlers.is_hooked = True
    network = ("connect", "sendto", "getaddrinfo", "gethostbyname")
    processes = ("subprocess.Popen", "os.system", "os.posix_spawn", "os.spawn", "os.fork", "os.forkpty")
    _handlers.update(
        {
            "open": _open,
            "os.listdir": _list,
            "os.scandir": _list,
            "glob.glob/2": _glob,
            "pathlib.Path.glob": lambda seen, root, pattern: _glob(seen, pattern, True, root),
            "pathlib.Path.rglob": lambda seen, root, pattern: _glob(seen, f"**/{pattern}", True, root),
            "os.remove": _remove,
            "os.rmdir": _remove,
            "os.truncate": lambda seen, target, _: _remove(seen, target),
            "shutil.rmtree": _remove_tree,
            "os.mkdir": _make,
            "os.symlink": lambda seen, _, target, *rest: _make(seen, target),
            "os.link": lambda seen, _, target, *rest: _make(seen, target),
            "os.rename": _rename,
            "tempfile.mkstemp": _scratch,
            "tempfile.mkdtemp": _scratch,
            "http.client.send": _network,
            "pickle.find_class": _unpickles,
            "compile": _compiles,
            "builtins.input": ask_person,
            **dict.fromkeys((f"socket.{name}" for name in network), _network),
            **dict.fromkeys(processes, starts_process),
        }
    )
    for library in libraries.all:
        _handlers.update(library.audit_events)
    patches.on_undo(_handlers.clear)
    real_stat, real_readlink = os.stat, os.readlink
    patches.spy(os, "stat", _stat)
    # `shutil` asks these sets what `os.stat` can do.
    for abilities in (os.supports_fd, os.supports_dir_fd, os.supports_follow_symlinks):
        if real_stat in abilities:
            abilities.add(os.stat)
    patches.spy(os, "access", _stat)
    for name in system.existence_tests():
        patches.spy(os.path, name, _exists)
    for module, name in system.native_copiers():
        patches.spy(module, name, _copies)
    patches.spy(os, "readlink", _follows_link)
    os.supports_dir_fd.update([os.readlink] if real_readlink in os.supports_dir_fd else [])
    patches.spy(os.path, "expanduser", _expands)
    patches.spy(os, "getcwd", _asks_folder)
    patches.spy(os, "getcwdb", _asks_folder)
    watch_prompt(patches, getpass, "getpass", is_secret=True)


def watch_prompt(patches: Patches, owner: Any, name: str, is_secret: bool) -> None:
    original = getattr(owner, name)

    def prompt(*args: Any, **kwargs: Any) -> Any:
        if seen := current():
            ask_person(seen)
        answer = original(*args, **kwargs)
        if is_secret:
            secrets.add(answer, "what `getpass` returned")
        return answer

    patches.wrap(owner, name, prompt)

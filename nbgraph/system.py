"""All that differs between Linux, macOS and Windows."""

import contextlib
import os
import re
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from functools import cache
from types import BuiltinFunctionType
from typing import Any

IS_WINDOWS = sys.platform == "win32"
IGNORES_CASE = sys.platform in ("win32", "darwin")
"""As a rule. A volume can be set up otherwise."""
NETWORK_FILE_SYSTEMS = re.compile(
    r"nfs\d?|cifs|smb\w*|afpfs|webdav|afs|9p|ceph|lustre|gpfs|beegfs|panfs|wekafs|ocfs2|gfs2|(mac|osx)?fuse(\..+)?"
)
DEVICE = re.compile(r"(?i)^\\\\\.\\|\\(nul|con|prn|aux|conin\$|conout\$|(com|lpt)\d)\\?$") if IS_WINDOWS else None

# Files.


@cache
def is_on_network(folder: str) -> bool:
    """Whether other machines may have it open, with no memory or clock in common with this one."""
    path = os.path.join(os.path.realpath(folder), "")
    if sys.platform == "win32":
        return bool(_kernel32.GetDriveTypeW(os.path.splitdrive(path)[0] + "\\") == REMOTE_DRIVE)
    import psutil

    kinds = {os.path.join(each.mountpoint, ""): each.fstype for each in psutil.disk_partitions(all=True)}
    mount = max(filter(path.startswith, kinds), key=len, default="")
    return NETWORK_FILE_SYSTEMS.fullmatch(kinds.get(mount, "")) is not None


def can_map_files_in(folder: str) -> bool:
    """Windows cannot delete or replace a mapped file. One that another machine deletes takes the process with it."""
    return not (IS_WINDOWS or is_on_network(folder))


def is_device(path: str) -> bool:
    """Of those that have no folder of their own, as `nul` has none."""
    return bool(DEVICE and DEVICE.search(path))


def as_on_disk(path: str, folder: str) -> str:
    """An absolute path in the case that its file has. The part that is `folder` is spelt as that is."""
    with contextlib.suppress(OSError):
        real = _real_name(path)
        # Otherwise there is a link on the way, and only the file's own name is sure.
        for tail in (real, os.path.basename(real)):
            if path.casefold().endswith(tail.casefold()):
                path = path[: len(path) - len(tail)] + tail
                break
    start = os.path.join(folder, "")
    return start + path[len(start) :] if path[: len(start)].casefold() == start.casefold() else path


def _real_name(path: str) -> str:
    if sys.platform == "darwin":
        import fcntl

        handle = os.open(path, os.O_EVTONLY | os.O_NONBLOCK)
        try:
            return os.fsdecode(fcntl.fcntl(handle, fcntl.F_GETPATH, bytes(1024)).rstrip(b"\0"))
        finally:
            os.close(handle)
    return os.path.realpath(path, strict=True)


if sys.platform == "win32":
    import ctypes
    from ctypes import wintypes

    _kernel32 = ctypes.WinDLL("kernel32")
    _kernel32.CreateFileW.restype = ctypes.c_ssize_t
    READ_ATTRIBUTES, SHARE_ALL, OPEN_EXISTING, ALSO_FOLDERS = 0x80, 7, 3, 0x02000000
    REMOTE_DRIVE = 4
    TICKS_BEFORE_1970 = 116_444_736 * 10**9

    def change_time(path: str, found: os.stat_result) -> int:
        """`st_ctime` is the time of creation here, and `stat` does not give that of the last change."""
        opened = _kernel32.CreateFileW(path, READ_ATTRIBUTES, SHARE_ALL, None, OPEN_EXISTING, ALSO_FOLDERS, None)
        if opened == -1:
            return found.st_mtime_ns
        handle, basic_info = wintypes.HANDLE(opened), (ctypes.c_int64 * 5)()
        _kernel32.GetFileInformationByHandleEx(handle, 0, basic_info, ctypes.sizeof(basic_info))
        _kernel32.CloseHandle(handle)
        return (basic_info[3] - TICKS_BEFORE_1970) * 100 if basic_info[3] else found.st_mtime_ns

else:

    def change_time(path: str, found: os.stat_result) -> int:
        return found.st_ctime_ns


def existence_tests() -> list[str]:
    """The functions of `os.path` that ask about a file without calling `os.stat`."""
    names = ("exists", "isfile", "isdir")
    return ["lexists", *(name for name in names if isinstance(getattr(os.path, name), BuiltinFunctionType))]


def native_copiers() -> list[tuple[Any, str]]:
    """The functions that copy a file without opening it, by their module. Each takes a source and a target."""
    module = sys.modules.get("_winapi")
    return [(module, "CopyFile2")] if hasattr(module, "CopyFile2") else []


def start_writing(descriptor: int) -> None:
    """Have a file written to disk without waiting for that, so that dirty pages do not pile up."""
    if sys.platform == "linux":
        os.posix_fadvise(descriptor, 0, 0, os.POSIX_FADV_DONTNEED)


# Processes.


def lead_group() -> None:
    """So that `kill_group` reaches all that this process starts."""
    if sys.platform != "win32":
        with contextlib.suppress(OSError):
            os.setsid()


def kill_group(leader: int) -> None:
    if sys.platform != "win32":
        with contextlib.suppress(OSError):
            os.killpg(leader, signal.SIGKILL)
        return
    import psutil

    with contextlib.suppress(psutil.Error):
        for process in [*psutil.Process(leader).children(recursive=True), psutil.Process(leader)]:
            with contextlib.suppress(psutil.Error):
                process.kill()


def wait_for_parent(parent: int) -> None:
    """Until it has ended."""
    if sys.platform == "win32":
        import psutil

        with contextlib.suppress(psutil.Error):
            psutil.Process(parent).wait()
    else:
        while os.getppid() == parent:
            time.sleep(0.2)


# Time limits.

RINGS_EVERY = 0.5


@contextlib.contextmanager
def _alarm_by_timer(seconds: float, ring: Callable[[], None]) -> Iterator[None]:
    handler, began = signal.signal(signal.SIGALRM, lambda *_: ring()), time.monotonic()
    outer = signal.getitimer(signal.ITIMER_REAL)[0]
    signal.setitimer(signal.ITIMER_REAL, max(min(seconds, outer or seconds), 1e-3), RINGS_EVERY)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, outer and max(outer - (time.monotonic() - began), 1e-3), RINGS_EVERY)
        signal.signal(signal.SIGALRM, handler)


@contextlib.contextmanager
def _alarm_by_interrupt(seconds: float, ring: Callable[[], None]) -> Iterator[None]:
    """Windows has no timer signal, and nothing but SIGINT ends a sleep."""
    is_due, is_over = threading.Event(), threading.Event()

    def handle(number: int, frame: Any) -> None:
        if is_due.is_set():
            is_due.clear()
            if not is_over.is_set():
                ring()
        elif callable(previous):
            previous(number, frame)

    def watch() -> None:
        pause = seconds
        while not is_over.wait(pause):
            is_due.set()
            signal.raise_signal(signal.SIGINT)
            pause = RINGS_EVERY

    previous, watcher = signal.signal(signal.SIGINT, handle), threading.Thread(target=watch, daemon=True)
    watcher.start()
    try:
        yield
    finally:
        is_over.set()
        watcher.join()
        signal.signal(signal.SIGINT, previous)


alarm = _alarm_by_interrupt if IS_WINDOWS else _alarm_by_timer
"""Inside `with`, calls `ring` on the main thread once the time is up, and again and again for code that ignores it."""

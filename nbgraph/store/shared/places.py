"""Where a shared cache is kept. Paths are relative to it, with slashes."""

import contextlib
import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple, Protocol


class Range(NamedTuple):
    path: str
    start: int
    end: int


class Place(Protocol):
    """Any call may block for ever, and raise anything."""

    def sizes_in(self, folder: str) -> dict[str, int]:
        """By name. Empty if there is no such folder."""

    def size_of(self, path: str) -> int | None: ...

    def read(self, ranges: Sequence[Range]) -> list[bytes]:
        """What is missing comes back short."""

    def write(self, path: str, chunks: Iterable[memoryview]) -> None: ...


class Folder:
    def __init__(self, root: Path) -> None:
        self._root = root

    def sizes_in(self, folder: str) -> dict[str, int]:
        try:
            names = os.listdir(self._root / folder)
        except FileNotFoundError:
            self._root.parent.stat()  # A drive that is not mounted is no empty cache.
            return {}
        return {name: self.size_of(f"{folder or '.'}/{name}") or 0 for name in names if name[0] != "."}

    def size_of(self, path: str) -> int | None:
        with contextlib.suppress(FileNotFoundError):
            return (self._root / path).stat().st_size
        return None

    def read(self, ranges: Sequence[Range]) -> list[bytes]:
        return [self._read(*each) for each in ranges]

    def _read(self, path: str, start: int, end: int) -> bytes:
        with contextlib.suppress(FileNotFoundError), open(self._root / path, "rb") as file:
            file.seek(start)
            return file.read(end - start)
        return b""

    def write(self, path: str, chunks: Iterable[memoryview]) -> None:
        target = self._root / path
        target.parent.mkdir(parents=True, exist_ok=True)
        unfinished = target.with_name(f".{os.urandom(8).hex()}.part")
        try:
            with open(unfinished, "wb") as file:
                file.writelines(chunks)
            os.replace(unfinished, target)
        finally:
            unfinished.unlink(missing_ok=True)

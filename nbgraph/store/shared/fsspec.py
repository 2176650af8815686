"""A shared cache at any URL that fsspec knows."""

import asyncio
import contextlib
import posixpath
import threading
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from typing import Any

from nbgraph.errors import SharedUnavailable
from nbgraph.store.shared.places import Range
from nbgraph.tracing.context import claim_thread


def _own_loop() -> asyncio.AbstractEventLoop:
    """On fsspec's, our sockets would be taken for those of whichever cell is running."""

    def serve() -> None:
        claim_thread()
        loop.run_forever()

    loop = asyncio.new_event_loop()
    loop.set_default_executor(ThreadPoolExecutor(initializer=claim_thread))
    threading.Thread(target=serve, name="nbgraph shared cache", daemon=True).start()
    return loop


class AtUrl:
    def __init__(self, url: str) -> None:
        """It imports what the URL needs, and does not connect yet."""
        try:
            import fsspec

            self._is_remote = fsspec.get_filesystem_class(url.partition("://")[0]).async_impl
        except ImportError as error:
            raise SharedUnavailable(f"needs nbgraph's `shared` extra, and its protocol's package: {error}") from None
        except ValueError as error:
            raise SharedUnavailable(f"is no URL that fsspec knows: {error}") from None
        self._url, self._url_to_fs = url, fsspec.core.url_to_fs

    @cached_property
    def _opened(self) -> tuple[Any, str]:
        options = {"loop": _own_loop(), "use_listings_cache": False} if self._is_remote else {}
        return self._url_to_fs(self._url, skip_instance_cache=True, **options)  # type: ignore[no-any-return]

    @property
    def _system(self) -> Any:
        return self._opened[0]

    def _at(self, path: str) -> str:
        return posixpath.join(self._opened[1], path).rstrip("/")

    def sizes_in(self, folder: str) -> dict[str, int]:
        with contextlib.suppress(FileNotFoundError):
            found = self._system.ls(self._at(folder), detail=True)
            return {posixpath.basename(each["name"].rstrip("/")): each["size"] or 0 for each in found}
        return {}

    def size_of(self, path: str) -> int | None:
        with contextlib.suppress(FileNotFoundError):
            return int(self._system.info(self._at(path))["size"])
        return None

    def read(self, ranges: Sequence[Range]) -> list[bytes]:
        paths, starts, ends = map(list, zip(*ranges, strict=True))
        found = self._system.cat_ranges([*map(self._at, paths)], starts, ends, on_error="return")
        for each, answer in zip(ranges, found, strict=True):
            if isinstance(answer, Exception) and (self.size_of(each.path) or 0) >= each.end:
                raise answer
        return [b"" if isinstance(each, Exception) else each for each in found]

    def write(self, path: str, chunks: Iterable[memoryview]) -> None:
        if not self._is_remote:  # A bucket has no folders, and this would try to make the bucket.
            self._system.makedirs(posixpath.dirname(self._at(path)), exist_ok=True)
        with self._system.open(self._at(path), "wb") as file:
            for chunk in chunks:
                file.write(chunk)

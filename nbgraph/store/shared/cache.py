"""Looking for a result in the shared cache. Nothing from there is unpickled before its signature has been checked."""

import hashlib
import os
import re
import time
from collections.abc import Callable, Collection, Iterator
from concurrent.futures import Future, wait
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from nbgraph.errors import SharedUnavailable
from nbgraph.reasons import Reason, Why
from nbgraph.resources.secrets import secrets
from nbgraph.store.shared.courier import PROMPT, Courier, in_background
from nbgraph.store.shared.entries import OF_CODE, OF_ENTRY, OF_PLATFORM, PLATFORM, VERSION, Entry, Team
from nbgraph.store.shared.fsspec import AtUrl
from nbgraph.store.shared.places import Folder, Place
from nbgraph.tracing.context import diverted

ADDRESS, KEY = "NBGRAPH_SHARED", "NBGRAPH_SHARED_KEY"
MOST_VARIANTS, LARGEST_ENTRY = 16, 2**28
WORTH_A_LOOK = 5
"""Seconds for reading entries, before it is known what they save."""


def place_at(address: str, folder: str) -> Place:
    if "://" in address.removeprefix("file://"):
        return AtUrl(address)
    return Folder(Path(folder, os.path.expanduser(address.removeprefix("file://"))))


class Index:
    """Which code has been slow for someone, so that no other miss costs a request."""

    def __init__(self, place: Place, team: Team) -> None:
        began, names = time.monotonic(), place.sizes_in(team.index)
        self.seconds = {found[1]: 2 ** int(found[2]) / 1000 for found in map(OF_CODE.fullmatch, sorted(names)) if found}
        self.platforms = {found[1] for found in map(OF_PLATFORM.fullmatch, names) if found}
        teams = () if names else (name for name in place.sizes_in("") if name.startswith(VERSION))
        self.is_of_others = any(name != team.folder for name in teams)
        self.took = time.monotonic() - began
        self.due = time.monotonic() + max(20 * self.took, PROMPT)
        self.listings: dict[str, dict[str, int]] = {}
        """Of the entries of each code that has been asked for."""


class SharedCache:
    """A look that fails finds nothing. After one that finds the place slow or down, there is no other."""

    def __init__(self, address: str, key: str, folder: str, check_interrupt: Callable[[], None]) -> None:
        self.address, self.key, self.team = address, key, Team(key)
        self._folder, self._check_interrupt = folder, check_interrupt
        self.trouble = ""
        """Why it is no longer asked."""
        self.warnings: list[str] = []
        """They wait for the end of the run, since a node's output would take them in."""
        self.damaged: set[str] = set()
        self._courier: Courier | None = None
        self._index: Index | None = None
        self._next_index: Future[Index] | None = None

    def __str__(self) -> str:
        return "the shared cache at " + secrets.blanked(re.sub(r"(?<=://)[^/]*@|\?.*", "", self.address))

    @property
    def courier(self) -> Courier:
        if not self.key:
            raise SharedUnavailable(f"is neither read nor written, since {KEY} is not set")
        if self._courier is None:
            self._courier = Courier(place_at(self.address, self._folder), self._check_interrupt)
        return self._courier

    @contextmanager
    def _asking(self) -> Iterator[None]:
        try:
            with diverted():
                yield
        except SharedUnavailable as trouble:
            self.trouble = secrets.blanked(f"{self} {trouble}")
            self.warnings.append(f"{self.trouble}. Going on without it.")

    def start_afresh(self) -> None:
        self.trouble, self._index, self._next_index = "", None, None
        self.courier.note_saving(float("inf"))

    def _current_index(self) -> Index:
        """Only the first is waited for."""
        if (index := self._index) is None:
            self._index = index = self.courier.ask(Index, self.courier.place, self.team)
            if index.is_of_others:
                self.warnings.append(f"{self} holds only results that were signed with another {KEY}.")
        elif self._next_index is None and time.monotonic() > index.due:
            self._next_index = in_background(Index, self.courier.place, self.team)
            wait([self._next_index], PROMPT / 2 * (index.took < PROMPT / 2))
        if self._next_index and self._next_index.done():
            future, self._next_index = self._next_index, None
            self._index = index = self.courier.wait_for(future, 0)
        return index

    def seconds_of(self, code: str) -> float | None:
        """Roughly how long this code has taken, if anyone has sent a result of it."""
        with self._asking():
            return None if self.trouble else self._current_index().seconds.get(self.team.name_for(code))
        return None

    def _listing(self, code: str) -> list[tuple[re.Match[str], int]]:
        if self.seconds_of(code) is None or self._index is None:
            return []
        if code not in (listings := self._index.listings):
            listings[code] = self.courier.ask(self.courier.place.sizes_in, self.team.entries(code))
        latest_first = sorted(listings[code].items(), reverse=True)
        return [(found, size) for name, size in latest_first if (found := OF_ENTRY.fullmatch(name))]

    def entries(self, code: str, key: str | None) -> list[Entry]:
        """The latest for this platform. With no key, any one of this code's."""
        with self._asking():
            name = key and self.team.name_for(key)
            own = [
                (found[0], size)
                for found, size in self._listing(code)
                if found["platform"] == PLATFORM and name in (None, found["key"])
            ]
            sizes = {f"{self.team.entries(code)}/{each}": min(size, LARGEST_ENTRY) for each, size in own}
            wanted = dict(list(sizes.items())[: MOST_VARIANTS if key else 1])
            found = self.courier.download(wanted, WORTH_A_LOOK) if wanted else None
            verified = {path: self.team.verified(path, bytes(data)) for path, data in (found or {}).items()}
            for path in (path for path, entry in verified.items() if entry is None):
                self._note_damage(path)
            return [*filter(None, verified.values())]
        return []

    def blobs(self, entry: Entry, names: Collection[str]) -> dict[str, Any] | Reason:
        """These of the entry's, or why not."""
        with self._asking():
            began, paths = time.monotonic(), {name: self.team.blob(entry.blobs[name][0]) for name in names}
            found = self.courier.download({paths[name]: entry.blobs[name][1] for name in names}, entry.seconds)
            if found is None:
                return Reason(Why.SHARED_TOO_LARGE)
            for name, path in paths.items():
                if hashlib.sha256(found[path]).hexdigest() != entry.blobs[name][0]:
                    self._note_damage(path)
                    return Reason(Why.SHARED_DAMAGED)
            self.courier.note_saving(entry.seconds - (time.monotonic() - began))
            return {name: found[path] for name, path in paths.items()}
        return Reason(Why.QUOTED, self.trouble)

    def _note_damage(self, path: str) -> None:
        if not self.damaged:
            self.warnings.append(f"{self} has a file that is forged, cut or missing, and is not used: {path}")
        self.damaged.add(path)

    def other_platforms(self, code: str) -> list[str]:
        """Those that it has results for, if ours is not among them. Code has another digest on another Python."""
        with self._asking():
            found = {each["platform"] for each, _ in self._listing(code)}
            if not found and self._index:
                found = self._index.platforms
            return [] if PLATFORM in found else sorted(found)
        return []

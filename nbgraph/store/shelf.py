"""Results in the cache, as one folder sees them. Nodes and steps both go through here, so no secret gets in."""

import os
import pickle
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from nbgraph.reasons import Reason, Why
from nbgraph.resources.key import Key
from nbgraph.resources.secrets import secrets
from nbgraph.resources.world import World
from nbgraph.store import erasure
from nbgraph.store.cache import Cache
from nbgraph.store.records import decode
from nbgraph.store.shared.cache import ADDRESS, KEY, SharedCache
from nbgraph.store.shared.entries import Entry
from nbgraph.syntax import strings
from nbgraph.tracing import credentials
from nbgraph.tracing.folders import moved
from nbgraph.tracing.trace import EPOCH, Output, Result, Trace, unstored_text
from nbgraph.values.digests import digest_bytes, digest_of, salted
from nbgraph.values.saved import INLINE

PYTHON = f"{sys.implementation.name} {sys.version.split()[0]}"


class Found(NamedTuple):
    key: str
    """That it is stored under."""
    trace: Trace
    """As if it had been made in this folder. Its reads are salted."""
    code: str = ""
    entry: Entry | None = None
    """These two are set if it is still in the shared cache."""


class Shelf:
    def __init__(self, cache: Cache, folder: str, world: World) -> None:
        self.cache, self.folder, self._world = cache, folder, world
        self.shared: SharedCache | None = None
        self.outcomes: dict[str, Reason] = {}
        """By code, what came of the last look in the shared cache, if that found an entry."""

    def share_at(self, address: str | None, check_interrupt: Callable[[], None]) -> None:
        """None leaves it to the environment, and the empty address is none."""
        if not (address := os.environ.get(ADDRESS) if address is None else address):
            self.shared = None
        elif not self.shared or (self.shared.address, self.shared.key) != (address, os.environ.get(KEY, "")):
            self.shared = SharedCache(address, os.environ.get(KEY, ""), self.folder, check_interrupt)

    def key_here(self, digest: str) -> str:
        return self.private_key(f"{digest} {self.folder}")

    def private_key(self, text: str) -> str:
        """One that all folders share, in this cache."""
        return digest_bytes(self.cache.salt + f"{EPOCH} {PYTHON} {text}".encode("utf-8", "surrogatepass"))

    @staticmethod
    def key_anywhere(digest: str) -> str:
        """One that is the same in every cache."""
        return salted(f"{EPOCH} {PYTHON} {digest}", b"")

    def stored_anywhere(self, key: str) -> Iterator[Found]:
        """This folder's own first."""
        traces = list(self.cache.find(key))
        yield from (Found(key, trace) for trace in traces if trace.folder == self.folder)
        yield from self._from_elsewhere(key, traces)

    def find_step(self, key: str, code: str) -> Iterator[Found]:
        self.outcomes.pop(code, None)
        yield from self.stored_anywhere(key)
        yield from self._from_shared(key, code)

    def find(self, key: "ResultKey", may_fetch: bool) -> Iterator[Found]:
        """This folder's own first."""
        self.outcomes.pop(key.code, None)
        own, others = self.cache.find_under(key.here, anywhere := key.anywhere)
        for trace in own:
            yield Found(key.here, trace)
        yield from self._from_elsewhere(anywhere, others)
        yield from self._from_shared(anywhere, key.code) if may_fetch and self.shared else ()

    def _from_elsewhere(self, key: str, traces: Iterable[Trace]) -> Iterator[Found]:
        for trace in traces:
            if trace.folder != self.folder and (here := self._moved(key, trace)):
                yield Found(key, here)

    def _moved(self, key: str, trace: Trace) -> Trace | None:
        return moved(trace, self.folder, self._world, self.cache.salt_for(key, trace))

    def _from_shared(self, key: str, code: str) -> Iterator[Found]:
        for entry in self.shared.entries(code, key) if self.shared else ():
            if trace := decode(entry.record):
                if here := trace if trace.folder == self.folder else self._moved(key, trace):
                    yield Found(key, here, code, entry)
                else:
                    self.outcomes[code] = Reason(Why.SHARED_FOLDER)

    def remove_salt(self, found: Found, digests: Mapping[Key, str]) -> None:
        """Give a stored trace the plain digest of each read that still matches."""
        salt, reads = self.cache.salt_for(found.key, found.trace), found.trace.reads
        for key, now in digests.items():
            if salted(now, salt) == reads[key]:
                reads[key] = now

    def refuse(self, found: Found, changes: Sequence[Reason]) -> None:
        if found.entry and changes:
            self.outcomes[found.code] = Reason(Why.SHARED_DIFFERS, changes[0])

    def fetch(self, found: Found, here: str = "") -> bool:
        """Bring a trace that matches into the local cache, if it is not there. Whether it is there now."""
        if not (found.entry and self.shared):
            return True
        sizes = {name: size for name, (_, size) in found.entry.blobs.items()}
        if not self.cache.can_hold(sum(sizes.values())):
            self.outcomes[found.code] = Reason(Why.SHARED_OVER_LIMIT)
            return False
        blobs = self.shared.blobs(found.entry, [name for name in sizes if not self.cache.blobs.has(name, sizes[name])])
        if isinstance(blobs, Reason):
            self.outcomes[found.code] = blobs
            return False
        trace = found.trace._replace(folder="")
        if self._secret_in("", Result(trace, {}, []), blobs) or self._put(here, found.key, trace, blobs, ""):
            return False
        self.outcomes[found.code] = Reason(Why.SHARED_FETCHED)
        return True

    def outputs_of(self, trace: Trace) -> list[Output]:
        shown = self.cache.blobs.get(trace.shown) if isinstance(trace.shown, str) else trace.shown
        return pickle.loads(shown) if shown else []

    def put(self, here: str, anywhere: str, result: Result, source: str, variant: str = "") -> Reason | None:
        """Under each of these keys that is not empty. Why it is not stored, if it is not."""
        trace, blobs = for_disk(result)
        return self._secret_in(source, result, blobs) or self._put(here, anywhere, trace, blobs, variant)

    def _put(self, here: str, anywhere: str, trace: Trace, blobs: dict[str, Any], variant: str) -> Reason | None:
        refusal = None
        if here:
            refusal, blobs = self.cache.put(here, trace, blobs, variant), {}
        if anywhere and not refusal:
            refusal = self.cache.put(anywhere, trace._replace(folder=self.folder), blobs, variant)
        return refusal

    def _secret_in(self, source: str, result: Result, blobs: dict[str, Any]) -> Reason | None:
        if result.trace.secret:
            return Reason(Why.SECRET_FILE, result.trace.secret)
        recognise_in_output(result.outputs)
        if self.cache.remembers_secrets:
            values = (each.value for each in result.versions.values())
            for text in (*strings.quoted(source), *(each for each in values if type(each) is str)):
                if len(text) >= 8 and self.cache.is_secret(text):
                    secrets.add(text, "a secret that an earlier run recognised")
        if not secrets.known:
            return None
        assigned = map(os.fsencode, filter(None, unstored_text(result.versions).values()))
        found = secrets.find([*erasure.text_of(result.trace), *assigned, *blobs.values()], self.folder)
        return Reason(Why.SECRET, found.origin) if found else None


class ResultKey:
    """From what is known before running. Traces under one key differ in what they came to read."""

    def __init__(self, shelf: Shelf, code: str, inputs: object) -> None:
        self._shelf, self.code, self._digest = shelf, code, digest_of(code, inputs)
        self.here = shelf.key_here(self._digest)

    @property
    def anywhere(self) -> str:
        """A slow result that is good in any folder is also kept under this."""
        return self._shelf.key_anywhere(self._digest)

    def set_apart(self, name: str) -> None:
        """From that of another node with the same code and inputs."""
        self._digest = digest_of(self._digest, name)
        self.here = self._shelf.key_here(self._digest)


def recognise_in_output(outputs: list[Output]) -> None:
    for output in outputs:
        text = output.get("text") or output.get("data", {}).get("text/plain", "")
        credentials.in_text(text[:INLINE] if isinstance(text, str) else "")


def for_disk(result: Result) -> tuple[Trace, dict[str, Any]]:
    """The trace, and the blobs that it needs."""
    trace = result.trace
    blobs: dict[str, Any] = {}
    for version in result.versions.values():
        if memory := version.memory:
            blobs.update({name: memory[name] for name in version.saved.blobs if name in memory})
    if len(trace.shown) >= INLINE and isinstance(trace.shown, bytes):
        blobs[name := digest_bytes(trace.shown)] = trace.shown
        trace = trace._replace(shown=name)
    return trace, blobs

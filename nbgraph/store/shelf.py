"""Results in the cache, as one folder sees them. Nodes and steps both go through here, so no secret gets in."""

import os
import pickle
import sys
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from nbgraph.reasons import Reason, Why
from nbgraph.resources.key import Key
from nbgraph.resources.secrets import secrets
from nbgraph.resources.world import World
from nbgraph.store import erasure
from nbgraph.store.cache import Cache
from nbgraph.syntax import strings
from nbgraph.tracing import credentials
from nbgraph.tracing.folders import moved
from nbgraph.tracing.trace import EPOCH, Output, Result, Trace, unstored_text
from nbgraph.values.digests import digest_bytes, digest_of, salted
from nbgraph.values.saved import INLINE

PYTHON = f"{sys.implementation.name} {sys.version.split()[0]}"


class Shelf:
    def __init__(self, cache: Cache, folder: str, world: World) -> None:
        self.cache, self.folder, self._world = cache, folder, world

    def key_here(self, digest: str) -> str:
        return self.key_anywhere(f"{digest} {self.folder}")

    def key_anywhere(self, text: str) -> str:
        """One that all folders share."""
        return digest_bytes(self.cache.salt + f"{EPOCH} {PYTHON} {text}".encode("utf-8", "surrogatepass"))

    def from_anywhere(self, key: str) -> Iterator[Trace]:
        """This folder's own first."""
        traces = list(self.cache.find(key))
        yield from (trace for trace in traces if trace.folder == self.folder)
        yield from self._from_elsewhere(traces)

    def find(self, key: "ResultKey") -> Iterator[tuple[str, Trace]]:
        """This folder's own first, each with the key that it is stored under."""
        own, others = self.cache.find_under(key.here, anywhere := key.anywhere)
        for trace in own:
            yield key.here, trace
        for trace in self._from_elsewhere(others):
            yield anywhere, trace

    def _from_elsewhere(self, traces: Iterable[Trace]) -> Iterator[Trace]:
        for trace in traces:
            if trace.folder != self.folder and (here := moved(trace, self.folder, self._world, self.cache.salt)):
                yield here

    def remove_salt(self, trace: Trace, digests: Mapping[Key, str]) -> None:
        """Give a stored trace the plain digest of each read that still matches."""
        salt, reads = self.cache.salt, trace.reads
        for key, now in digests.items():
            if salted(now, salt) == reads[key]:
                reads[key] = now

    def outputs_of(self, trace: Trace) -> list[Output]:
        shown = self.cache.blobs.get(trace.shown) if isinstance(trace.shown, str) else trace.shown
        return pickle.loads(shown) if shown else []

    def put(self, here: str, anywhere: str, result: Result, source: str, variant: str = "") -> Reason | None:
        """Under each of these keys that is not empty. Why it is not stored, if it is not."""
        trace, blobs = for_disk(result)
        refusal = self._secret_in(source, result, blobs)
        if here and not refusal:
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

    def __init__(self, shelf: Shelf, *parts: object) -> None:
        self._shelf, self._digest = shelf, digest_of(*parts)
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

"""A job with copies of all that it needs, so that it can run in a namespace of its own."""

import builtins
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from nbgraph.executors.job import Job, Outcome
from nbgraph.executors.namespace import Namespace
from nbgraph.graph.options import Options
from nbgraph.syntax.clues import Clues
from nbgraph.syntax.code import Code
from nbgraph.values import changes
from nbgraph.values.saved import Saved
from nbgraph.values.version import Version

SMALL = 2**20


class Writer(NamedTuple):
    name: str


@dataclass
class Parcel:
    name: str
    code: Code
    options: Options
    clues: Clues
    operation_key: str | None
    inputs: list[str]
    versions: list[tuple[str, Saved, list[int], str]] = field(default_factory=list)
    """Each with the indices of its links, which come earlier, and its writer's name."""
    named: dict[str, int] = field(default_factory=dict)
    state: list[str] = field(default_factory=list)
    environment: dict[str, str | None] = field(default_factory=dict)
    memory: dict[str, Any] = field(default_factory=dict)

    def open(self) -> Job:
        copies: list[Version] = []
        for key, saved, links, writer in self.versions:
            copies.append(version := Version(key, saved, tuple(copies[index] for index in links)))
            version.memory, version.writer = self.memory, Writer(writer)
            if key in self.environment:
                version.value = self.environment[key]
        named = {key: copies[index] for key, index in self.named.items()}
        inputs, state = (
            {name: named.get(name) for name in self.inputs},
            {key: named[key] for key in self.state},
        )
        return Job(self.name, self.code, self.options, inputs, self.clues, named.get, state, self.operation_key)

    @property
    def blobs(self) -> set[str]:
        return {blob for _, saved, *_ in self.versions for blob in saved.blobs}


def unportable(versions: Iterable[Version | None]) -> Version | None:
    """One that exists only as a live object."""
    present = changes.owners(version for version in versions if version and version.digest)
    return next((each for each in present if each.saved.stream is None or each.saved.opaque), None)


def sharers_to_send(job: Job) -> list[Version]:
    """So that a change in place reaches them. If it should have reached another, the attempt does not count."""
    small = (each for each in job.sharers(only_likely=False) if each.saved.size < SMALL)
    return list(dict.fromkeys([*job.sharers(only_likely=True), *small]))


def pack(job: Job, files: Iterable[Version]) -> Parcel:
    """`files` are the versions of the files that nodes above have written."""
    parcel = Parcel(job.name, job.code, job.options, job.clues, job.operation_key, list(job.inputs))
    parcel.state = list(job.state)
    pending = [*filter(None, job.inputs.values()), *job.state.values(), *files, *sharers_to_send(job)]
    indices: dict[Version, int] = {}
    while pending:
        if waiting := [link for link in pending[-1].links if link not in indices]:
            pending += waiting
        elif (version := pending.pop()) not in indices:
            indices[version] = len(parcel.versions)
            links = [indices[link] for link in version.links]
            parcel.versions.append((version.key, version.saved, links, getattr(version.writer, "name", "")))
            version.pin()
            parcel.memory.update(version.memory or {})
            if job.visible(version.key) is version:
                parcel.named[version.key] = indices[version]
            if version.key.startswith("env:"):
                parcel.environment[version.key] = version.value
    return parcel


def private_namespace() -> Namespace:
    values = {"__name__": "__main__", "__builtins__": builtins, "__doc__": None}
    return Namespace(values)


Began = Callable[[], None]
Finished = Callable[[Outcome], None]

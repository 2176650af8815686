"""Sending a job to a namespace of its own, with copies of all that it needs, and taking in what comes back."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from nbgraph.errors import NotPortable
from nbgraph.reasons import Reason, Why
from nbgraph.resources.key import Key
from nbgraph.resources.scope import Scope
from nbgraph.resources.variables import Sharers, Variable
from nbgraph.resources.world import World
from nbgraph.syntax.code import Code
from nbgraph.syntax.options import Options
from nbgraph.syntax.references import References
from nbgraph.tracing.job import Job, Outcome, Stepping
from nbgraph.tracing.trace import unstored_text
from nbgraph.values import changes
from nbgraph.values.saved import Saved
from nbgraph.values.version import Lost, Version

SMALL = 2**20


class WriterName(NamedTuple):
    name: str
    is_node: bool = True
    is_settled: bool = True


@dataclass
class PackedJob:
    name: str
    code: Code
    options: Options
    references: References
    operation_key: str | None
    inputs: list[str]
    state: list[Key]
    unstored: dict[Key, str | None]
    versions: list[tuple[str, Saved, list[int], str]] = field(default_factory=list)
    """Each with the indices of its links, which come earlier, and its writer's name."""
    visible: dict[Key, int] = field(default_factory=dict)
    memory: dict[str, Any] = field(default_factory=dict)
    stepping: Stepping | None = None
    hash_seed: str = ""

    def open(self, world: World) -> Job:
        copies: list[Version] = []
        for name, saved, links, writer in self.versions:
            copies.append(version := Version(name, saved, tuple(copies[index] for index in links)))
            version.memory, version.writer = self.memory, WriterName(writer)
        visible = {key: copies[index] for key, index in self.visible.items()}
        for key, text in self.unstored.items():
            visible[key].value = text
        scope = Scope(world, visible)
        inputs, state = {name: scope.variable(name) for name in self.inputs}, {key: visible[key] for key in self.state}
        return Job(
            self.name,
            self.code,
            self.options,
            inputs,
            self.references,
            scope,
            state,
            self.operation_key,
            stepping=self.stepping,
            hash_seed=self.hash_seed,
        )


def unportable(versions: Iterable[Version | None]) -> Version | None:
    """One that exists only as a live object."""
    present = changes.owners(version for version in versions if version and version.digest)
    return next((each for each in present if each.saved.stream is None or each.saved.opaque), None)


def needed_by(job: Job) -> list[Version]:
    """Sharers go too, so that a change in place reaches them. If it should have reached another, it does not count."""
    small = (each for each in job.sharers(only_likely=False) if each.saved.size < SMALL)
    sharers = [*job.sharers(only_likely=True), *small]
    return changes.owners(filter(None, [*job.inputs.values(), *job.state.values(), *sharers]))


def pack(job: Job) -> PackedJob:
    inputs, state, unstored = list(job.inputs), list(job.state), unstored_text(job.state)
    packed = PackedJob(job.name, job.code, job.options, job.references, job.operation_key, inputs, state, unstored)
    packed.stepping, packed.hash_seed, files = job.stepping, job.hash_seed, job.scope.files()
    pending = [*needed_by(job), *files.values()]
    indices: dict[Version, int] = {}
    while pending:
        if waiting := [link for link in pending[-1].links if link not in indices]:
            pending += waiting
        elif (version := pending.pop()) not in indices:
            indices[version] = len(packed.versions)
            links = [indices[link] for link in version.links]
            packed.versions.append((version.name, version.saved, links, getattr(version.writer, "name", "")))
            version.pin()
            packed.memory.update(version.memory or {})
    variables = {Variable.key(each.name): each for each in indices if job.scope.variable(each.name) is each}
    packed.visible = {key: indices[version] for key, version in (variables | job.state | files).items()}
    return packed


def without_stream(versions: Mapping[Key, Version]) -> list[Key]:
    """The variables that cannot leave the namespace in which they were made."""
    return [key for key, each in versions.items() if key.kind is Variable and each.digest and each.saved.stream is None]


def cannot_come_back(job: Job, version: Version) -> NotPortable:
    return NotPortable(
        f"`{version.name}` ({version.saved.opaque or version.saved.type}) cannot be sent back from the worker that "
        f"ran `{job.name}`. Leave it out with --out, or use --on main."
    )


def checked(job: Job, outcome: Outcome) -> Outcome:
    """An outcome from another namespace, saying whether it has to be made again in this one."""
    if isinstance(lost := outcome.error, Lost):
        if outcome.stage == "unstarted":
            outcome.error = Lost(next(each for each in needed_by(job) if each.name == lost.version.name))
        else:
            outcome.error, outcome.needs_main = None, Reason(Why.SHARER_LOST, lost.version.name)
    if outcome.result is None:
        return outcome
    for key, digest in outcome.result.trace.reads.items():
        if key.kind is Sharers and job.scope.digest(key) != digest:
            outcome.needs_main = Reason(Why.SHARER_ABSENT, key.name)
    if outcome.error:
        return replace(outcome, result=None, kept=outcome.result, needs_main=None, prefers_main=False)
    return outcome

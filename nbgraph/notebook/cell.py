"""A cell in this kernel: what it declared, what it last gave, and how it stands. Only this package assigns to one."""

from typing import Any, Literal, NamedTuple

from nbgraph.graph.vertex import Vertex
from nbgraph.reasons import Reason, Why
from nbgraph.resources.key import Key
from nbgraph.store.shelf import ResultKey
from nbgraph.syntax.code import Code
from nbgraph.syntax.options import NO_OPTIONS, Options
from nbgraph.syntax.references import NO_REFERENCES, References
from nbgraph.tracing.trace import Output, Result, SlowLine
from nbgraph.values.version import Version

State = Literal["stale", "running", "fresh", "skipped", "failed", "blocked", "waiting", "unknown", "removed"]
SETTLED = ("fresh", "skipped")
QUICK = 1.0
"""Seconds."""
STUCK = ("failed", "blocked", "waiting", "unknown")


class Status(NamedTuple):
    state: State
    reason: Reason | None = None
    cause: "Cell | None" = None
    """The ancestor that blocks it."""

    @property
    def hold(self) -> Reason | None:
        """Why it is held, if it is."""
        return self.reason.subject if self.reason and self.reason.why is Why.HELD else None

    @property
    def was_stopped(self) -> bool:
        """Whether it is stale because a run held it or was interrupted."""
        return self.reason is not None and self.reason.why in (Why.HELD, Why.INTERRUPTED)


class Source(NamedTuple):
    """What the user wrote."""

    text: str = ""
    """The whole cell, as it was last declared or run."""
    code: Code = Code("")
    references: References = NO_REFERENCES
    """Of its body and its options' expressions together."""
    merged: tuple[Key, ...] = ()
    """What `--merge` takes from each of its deps."""
    identity: str = ""
    """Its code, with the options that can change the result."""
    is_unrun: bool = False
    """Whether its code is an edit that the user has not run."""
    problem: Reason | None = None
    """Why it cannot run as it stands."""
    run_as: str = ""
    """Its name when its cell was last run."""


class Partial(NamedTuple):
    """About a result that is only what a failed or interrupted attempt left."""

    identity: str
    key: ResultKey | None
    """Where a whole one would have been stored."""
    status: Status


class LastRun:
    """What is known of its latest turn, besides the result. `Cell.record` sets it."""

    cached: bool = False
    was_remade: bool = False
    """Whether it ran only because a value or a set-up of its was needed again."""
    why: tuple[Reason, ...] = ()
    """What made it run."""
    harm: Reason | None = None
    error: BaseException | None = None
    outputs: list[Output] | None = None
    """Those of a failed node, or of a plain cell that was run from a file."""
    left: tuple[Result, ResultKey | None] | None = None
    """What an attempt had made when it failed, and its key, until it is known that no other attempt follows."""
    key: ResultKey | None = None
    """That of its result."""
    lines: tuple[SlowLine, ...] = ()
    attempts: int = 0
    seconds: float | None = None
    started: float | None = None
    progress: tuple[int, int] | None = None
    unstored: Reason | None = None
    """Why its result is not in the cache, if it should be."""
    keeps_last_value: bool = False
    """Whether a node below reads the `_` that it leaves."""
    needs_main: bool = False
    """Whether this code has been seen not to work anywhere else."""
    inner: bytes = b""
    note: Reason | None = None
    """Something to say under the cell, once."""
    has_had_note: bool = False


class Cell(Vertex):
    id: str | None = None
    source = Source()
    status = Status("stale", Reason(Why.NOT_RUN_YET))
    """Only `Statuses` sets it."""
    result: Result | None = None
    made_by = ""
    """The identity that gave `result`."""
    partial: Partial | None = None
    unclean: Reason | None = None
    """Why its result may differ from that of a clean run, though running it again would not help."""

    def __init__(self, name: str, is_node: bool, options: Options = NO_OPTIONS) -> None:
        super().__init__(name, is_node, options)
        self.last_run = LastRun()

    def record(self, **changes: Any) -> None:
        self.last_run.__dict__.update(changes)

    @property
    def code(self) -> Code:
        return self.source.code

    @property
    def references(self) -> References:
        return self.source.references

    @property
    def state(self) -> State:
        return self.status.state

    @property
    def is_settled(self) -> bool:
        return self.status.state in SETTLED

    @property
    def versions(self) -> dict[Key, Version]:
        return self.result.versions if self.result else {}

    @property
    def has_run_this_code(self) -> bool:
        return self.made_by == self.source.identity

    @property
    def names(self) -> tuple[str, ...]:
        return self.name, *self.options.was

    @property
    def is_volatile(self) -> bool:
        if self.options.keep is not None or self.options.effect:
            return False
        return self.options.always or bool(self.result and self.result.trace.volatile)

    @property
    def runs_when_asked(self) -> bool:
        """Even if it is fresh."""
        if self.options.keep is not None or self.options.effect:
            return False
        return self.is_volatile or bool(self.result and (self.result.trace.unfollowed or self.result.trace.unclean))

    @property
    def is_quick_to_repeat(self) -> bool:
        """Whether it can be run again unasked, to no harm and at little cost."""
        if not (self.is_node and self.result) or self.options.manual or self.options.is_composite:
            return False
        trace = self.result.trace
        unkept = trace.seconds - sum(line.seconds for line in trace.lines if not line.not_kept)
        return unkept < QUICK and not (trace.harm or trace.is_accepted or self.options.keep is not None)

    @property
    def label(self) -> str:
        return f"`{self.name}`" if self.is_node else f"the plain cell {self.name}"


def writer_of(version: Version | None) -> Cell | None:
    return version.writer if version and isinstance(version.writer, Cell) else None

"""One run of one body: a whole node, or a branch, step or expression made at run time."""

from collections.abc import Generator
from dataclasses import dataclass, field
from typing import Literal, Protocol

from nbgraph.executors.job import Job, Outcome, Result
from nbgraph.graph.options import Options
from nbgraph.runtime.cell import Cell
from nbgraph.syntax.code import Code
from nbgraph.values.version import Version


class Guard(Protocol):
    """What stands between an effect's body and the journal."""

    @property
    def operation_key(self) -> str: ...

    def start(self) -> None:
        """Just before the body starts. It may refuse by raising."""

    def end(self, outcome: Outcome) -> Result | None:
        """The step's result, if it has one. Raises if nobody can tell whether it happened."""


@dataclass(slots=True, eq=False)
class Step:
    name: str
    cell: Cell
    code: Code
    options: Options
    role: Literal["node", "body", "expression"]
    overlay: dict[str, Version] = field(default_factory=dict)
    salt: str = ""
    """Tells apart steps that have the same code and inputs."""
    effect: "Guard | None" = None

    job: Job | None = None
    key: str = ""
    attempts: int = 0
    redos: int = 0
    """Attempts that did not count, having run too early or in the wrong place."""
    started: float = 0
    place: str = "main"
    needs_main: bool = False
    result: Result | None = None
    cached: bool = False
    error: BaseException | None = None


class Stop(Exception):
    """A node ends in this state, with no result of its own."""

    def __init__(self, state: str, reason: str, reads: dict[str, str] | None = None) -> None:
        self.state, self.reason, self.reads = state, reason, reads or {}


Recipe = Generator[list[Step], None, Result]
"""Yields steps, and goes on once they all have their result."""

"""One run of one body: a whole node, or a branch, step or expression made at run time."""

from collections.abc import Callable, Generator
from dataclasses import dataclass, field
from typing import Literal

from nbgraph.executors.job import Job, Result
from nbgraph.graph.options import Options
from nbgraph.runtime.cell import Cell
from nbgraph.syntax.code import Code
from nbgraph.values.version import Version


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
    operation_key: str | None = None
    on_start: Callable[[], None] | None = None
    """Called just before the body starts. It may refuse by raising."""
    on_end: Callable[[Result | None, BaseException | None], None] | None = None
    """Called with what came of an attempt that had started. It may raise an error in its place."""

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

"""A node is a program of steps, usually of one. A step is one run of some code, however many attempts that takes."""

from collections.abc import Generator
from dataclasses import dataclass, field
from typing import ClassVar, Protocol

from nbgraph.errors import BadExpression, NBGraphError
from nbgraph.notebook.cell import Cell, State
from nbgraph.notebook.scope import Overlay
from nbgraph.reasons import Reason
from nbgraph.resources.key import Key
from nbgraph.store.shelf import ResultKey
from nbgraph.syntax.code import Code
from nbgraph.syntax.options import Options
from nbgraph.tracing.job import Job, Outcome
from nbgraph.tracing.trace import Result


class Guard(Protocol):
    """What stands between an effect's body and the journal."""

    @property
    def operation_key(self) -> str: ...

    def start(self) -> None:
        """Just before the body starts. It may refuse by raising."""

    def end(self, outcome: Outcome) -> Result | None:
        """The step's result, if it has one. Raises if nobody can tell whether it happened."""


@dataclass(eq=False)
class Step:
    is_whole: ClassVar[bool] = False
    is_body: ClassVar[bool] = True
    """Whether it runs the node's own code. Only such a step is cached, held, logged and shown."""

    name: str
    cell: Cell
    code: Code
    options: Options
    overlay: Overlay = field(default_factory=dict)
    salt: str = ""
    """Tells apart steps that have the same code and inputs."""
    effect: Guard | None = None

    job: Job | None = None
    key: ResultKey | None = None
    twin: int = 0
    """How many branches before it have the same inputs."""
    attempts: int = 0
    redos: int = 0
    """Attempts that did not count, having run too early or in the wrong place."""
    started: float = 0
    place: str = "main"
    needs_main: bool = False
    result: Result | None = None
    cached: bool = False
    error: BaseException | None = None

    @property
    def label(self) -> str:
        """Its name for people. The one branch of a node goes by the node's."""
        return self.name.removesuffix("[]")

    def blame(self, error: BaseException) -> BaseException:
        """The error to report, naming where it came from."""
        return error


class WholeNode(Step):
    """All of a node. It is the one step of a node without control flow, and stands for the steps of any other."""

    is_whole = True


class Branch(Step):
    """The body of a node with control flow: for one item of `--each`, for one turn of `--until`, or just once."""

    def blame(self, error: BaseException) -> BaseException:
        if self.label != self.cell.name and not isinstance(error, NBGraphError):
            error.add_note(f"in {self.name}")
        return error


class Expression(Step):
    """That of an option. Its salt says which."""

    is_body = False

    def blame(self, error: BaseException) -> BaseException:
        if isinstance(error, NBGraphError):
            return error
        return BadExpression(f"{self.salt} of `{self.cell.name}` failed with {type(error).__name__}: {error}")


class Stop(Exception):
    """A node ends in this state, with no result of its own."""

    def __init__(
        self, state: State, reason: Reason, reads: dict[Key, str] | None = None, cause: Cell | None = None
    ) -> None:
        self.state, self.reason, self.reads, self.cause = state, reason, reads or {}, cause


Program = Generator[list[Step], None, Result]
"""Yields steps, and goes on once they all have their result."""

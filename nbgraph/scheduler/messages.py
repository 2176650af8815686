"""The scheduler's vocabulary: tasks, the events that it hears, and the commands that it gives."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal


@dataclass(slots=True)
class Task:
    name: str
    needs: Sequence[str] = ()
    """Tasks that must succeed first. Names that the scheduler does not hold count as done."""
    rank: float = 0
    """Place in the notebook: the order of a serial run, and the tie-break of a parallel one."""
    cost: float = 0
    uses: Sequence[str] = ()
    retries: int = 0
    backoff: float = 1
    timeout: float | None = None
    on_error: Literal["stop", "continue", "skip"] = "stop"
    """Once it has failed: start nothing more; block only its descendants; or go on as if it had not."""


@dataclass(slots=True)
class Added:
    """These tasks are wanted. One that has ended is wanted again; one under way is left alone."""

    tasks: Sequence[Task]


@dataclass(slots=True)
class Began:
    """A worker has taken up the attempt, so its time starts now."""

    name: str
    attempt: int


@dataclass(slots=True)
class Succeeded:
    name: str
    attempt: int


@dataclass(slots=True)
class Failed:
    name: str
    attempt: int
    retryable: bool = True


@dataclass(slots=True)
class Halted:
    """The task cannot go on and has not failed: it is held, blocked, or waits for a person."""

    name: str
    attempt: int


@dataclass(slots=True)
class Needs:
    """Edges changed, or a value was lost: start this task again once these have ended."""

    name: str
    attempt: int
    tasks: Sequence[Task] = ()
    strict: bool = True
    """Whether they must succeed, or only be out of the way."""
    alone: bool = False
    """Whether it must have the kernel to itself."""


@dataclass(slots=True)
class Rang:
    """The time that an `Alarm` asked for has passed."""

    name: str
    attempt: int


@dataclass(slots=True)
class Cancelled:
    pass


@dataclass(slots=True)
class Start:
    name: str
    attempt: int


@dataclass(slots=True)
class Abort:
    """Stop this attempt. After a timeout, answer with `Failed`."""

    name: str
    attempt: int
    timed_out: bool


@dataclass(slots=True)
class Alarm:
    name: str
    attempt: int
    seconds: float


@dataclass(slots=True)
class GiveUp:
    """The task has failed, and has no attempts left."""

    name: str


@dataclass(slots=True)
class Block:
    """The task will not start, because `cause` did not succeed. No cause means a cycle."""

    name: str
    cause: str | None


Event = Added | Began | Succeeded | Failed | Halted | Needs | Rang | Cancelled
Command = Start | Abort | Alarm | GiveUp | Block

"""What a notebook looks like at one moment: plain data for the views, and the calls that they may make."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from typing import Literal, Protocol


@dataclass(frozen=True)
class Box:
    """A vertex. A plain cell appears only when it feeds a node, and a file when a node reads it."""

    name: str
    """Unique in a picture. A file's name is its path, and a plain cell's is like `In[3]`."""
    kind: Literal["node", "plain", "file"] = "node"
    state: str = "stale"
    reason: str = ""
    cell_id: str | None = None
    seconds: float | None = None
    """How long its current result took to compute, whenever that was."""
    usual_seconds: float | None = None
    cached: bool = False
    """Whether the result was restored rather than computed."""
    started: float | None = None
    """`time.time()` when the running attempt began."""
    progress: tuple[int, int] | None = None
    """Branches of a fan-out, or steps of a loop: done, and in all."""
    size: int = 0
    attempts: int = 0
    only_imports: bool = False
    inner: "Picture | None" = None
    """The notebook that this node ran as a subgraph."""


@dataclass(frozen=True)
class Edge:
    source: str
    target: str
    kind: Literal["declared", "inferred", "after", "file"]
    names: tuple[str, ...] = ()


@dataclass(frozen=True)
class Span:
    """One attempt or restore in the last run. Times are `time.time()`."""

    name: str
    """A node's name; a branch or a step adds its index, as in `sizes[3]`."""
    node: str
    start: float
    end: float
    outcome: Literal["computed", "cached", "failed", "cancelled"]
    place: str = "main"
    saved: float = 0


@dataclass(frozen=True)
class Picture:
    boxes: Sequence[Box] = ()
    """In notebook order."""
    edges: Sequence[Edge] = ()
    timeline: Sequence[Span] = ()
    refused_cycle: Sequence[str] = ()
    """The path of the cycle that was last refused, such as `a, b, a`, until the graph next changes."""


@dataclass(frozen=True)
class Port:
    """A summary of an input or an output, never its contents."""

    name: str
    type: str
    shape: str
    size: int
    digest: str


@dataclass(frozen=True)
class PastRun:
    start: float
    seconds: float
    outcome: str
    place: str


@dataclass(frozen=True)
class Details:
    why: Sequence[str] = ()
    inputs: Sequence[Port] = ()
    outputs: Sequence[Port] = ()
    error: str = ""
    past: Sequence[PastRun] = field(default_factory=tuple)


class Controls(Protocol):
    """A notebook, as a view sees it."""

    def picture(self) -> Picture: ...

    def box(self, name: str) -> Box | None:
        """One node as it stands, cheaply enough to call during a run."""

    def details(self, name: str) -> Details: ...

    def subscribe(self, listener: Callable[[Collection[str], bool], None]) -> Callable[[], None]:
        """Hear which nodes changed, and whether the notebook is now at rest. Returns the way to stop.

        Listeners are called on the main thread. While a run is under way, use `box`; once at rest,
        edges may have changed too.
        """

    def run(self, targets: Sequence[str] = (), *, force: bool = False) -> None:
        """As `%graph run`. Raises what the magic would."""

    def decide(self, name: str, verdict: Literal["approve", "reject", "done", "retry"]) -> None: ...

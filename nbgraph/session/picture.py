"""What a notebook looks like at one moment: plain data for the views, and the calls that they may make."""

import json
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import asdict, dataclass, field, fields, replace
from typing import Any, Literal, Protocol

from nbgraph.engine.commands import Verdict
from nbgraph.tracing.trace import Output
from nbgraph.values.scalars import Scalar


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
    is_named: bool = True
    """Whether its name is one that the user gave."""
    code: str = ""
    number: int = 0
    """Of its cell, if that is known."""
    heading: str = ""
    only_looks: bool = False
    is_due: bool = False
    """Whether running all that is stale would try it."""
    folded: "Sequence[Box]" = ()
    """The cells that a view draws as part of this one."""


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

    def to_json(self) -> bytes:
        """It goes into the cache, which holds no code."""
        return json.dumps(asdict(replace(self, boxes=[replace(box, code="") for box in self.boxes]))).encode()

    @classmethod
    def from_json(cls, text: bytes) -> "Picture":
        return _picture(json.loads(text))


def _picture(stored: dict[str, Any]) -> Picture:
    return Picture(
        [_record(Box, box | {"inner": box["inner"] and _picture(box["inner"])}) for box in stored["boxes"]],
        [_record(Edge, edge) for edge in stored["edges"]],
        [_record(Span, span) for span in stored["timeline"]],
    )


def _record(cls: Any, stored: dict[str, Any]) -> Any:
    known = (each.name for each in fields(cls) if each.name in stored)
    return cls(**{name: tuple(stored[name]) if isinstance(stored[name], list) else stored[name] for name in known})


@dataclass(frozen=True)
class Port:
    """A summary of an input or an output."""

    name: str
    type: str
    shape: str
    size: int
    digest: str
    preview: str = ""
    """Its value, if that is short and a person is to approve it."""


@dataclass(frozen=True)
class PastRun:
    start: float
    seconds: float
    outcome: str
    place: str


@dataclass(frozen=True)
class PastResult:
    number: int
    cells: Mapping[str, Scalar]
    made: float
    seconds: float
    changed: Sequence[str]
    """Since the one before it: the nodes whose code did, and files."""
    gone: Sequence[str]
    is_pinned: bool
    is_current: bool


@dataclass(frozen=True)
class PastResults:
    node: str
    settings: Sequence[str]
    outputs: Sequence[str]
    """These and `settings` are the labels of the cells."""
    results: Sequence[PastResult]


@dataclass(frozen=True)
class Comparison:
    node: str
    numbers: tuple[int, int]
    code: Mapping[str, Sequence[str]]
    """The lines that differ, by node."""
    inputs: Sequence[str]
    outputs: Sequence[str]
    shown: Sequence[Sequence[Output] | None]
    """What each displayed, unless that is gone."""


@dataclass(frozen=True)
class Line:
    """A slow statement, by its line in the cell."""

    number: int
    label: str
    seconds: float
    fate: str


@dataclass(frozen=True)
class Details:
    why: Sequence[str] = ()
    inputs: Sequence[Port] = ()
    outputs: Sequence[Port] = ()
    error: str = ""
    past: Sequence[PastRun] = field(default_factory=tuple)
    wanted: Sequence[str] = ()
    """An effect's outputs that a person may have to supply."""
    lines: Sequence[Line] = ()
    can_accept: bool = False
    is_rejected: bool = False


class Controls(Protocol):
    """A notebook, as a view sees it."""

    def picture(self) -> Picture: ...

    def box(self, name: str) -> Box | None:
        """One node as it stands, cheaply enough to call during a run."""

    def details(self, name: str) -> Details: ...

    def history(self, name: str) -> PastResults: ...

    def compare(self, name: str, first: int | None = None, second: int | None = None) -> Comparison: ...

    def pin(self, name: str, run: int | None = None) -> int: ...

    def unpin(self, name: str, run: int | None = None) -> list[int]: ...

    def subscribe(self, listener: Callable[[Collection[str], bool], None]) -> Callable[[], None]:
        """Hear which nodes changed, and whether the notebook is now at rest. Returns the way to stop.

        Listeners are called on the main thread. While a run is under way, use `box`; once at rest,
        edges may have changed too.
        """

    def run(self, targets: Sequence[str] = (), *, force: bool = False) -> None:
        """As `%graph run`. Raises what the magic would."""

    def decide(self, name: str, verdict: Verdict, supplied: Mapping[str, str] | None = None) -> None:
        """`supplied` has an expression for each output that the person gives."""

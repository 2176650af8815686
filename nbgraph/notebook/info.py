"""A cell as the front ends see it."""

from nbgraph.notebook.cell import Cell, State
from nbgraph.reasons import Reason
from nbgraph.tracing.trace import Output, SlowLine, Trace

NO_TRACE = Trace({}, {})


class CellInfo:
    """It follows its cell, and cannot change it. Two for one cell are equal."""

    def __init__(self, cell: Cell) -> None:
        self._cell = cell

    def __eq__(self, other: object) -> bool:
        return isinstance(other, CellInfo) and other._cell is self._cell

    def __hash__(self) -> int:
        return id(self._cell)

    @property
    def name(self) -> str:
        return self._cell.name

    @property
    def label(self) -> str:
        return self._cell.label

    @property
    def id(self) -> str | None:
        return self._cell.id

    @property
    def position(self) -> float:
        return self._cell.position

    @property
    def is_node(self) -> bool:
        return self._cell.is_node

    @property
    def is_effect(self) -> bool:
        return self._cell.options.effect

    @property
    def state(self) -> State:
        return self._cell.state

    @property
    def is_settled(self) -> bool:
        return self._cell.is_settled

    @property
    def is_removed(self) -> bool:
        return self._cell.state == "removed"

    @property
    def reason(self) -> str:
        return str(self._cell.status.reason or "")

    @property
    def hold(self) -> Reason | None:
        return self._cell.status.hold

    @property
    def cause(self) -> "CellInfo":
        """The ancestor that blocks it, or else itself."""
        return CellInfo(self._cell.status.cause or self._cell)

    @property
    def has_problem(self) -> bool:
        return self._cell.source.problem is not None

    @property
    def has_sources(self) -> bool:
        """Whether anything but its own cell could make it run again."""
        return bool(self._cell.parents or self._cell.references.paths)

    @property
    def cached(self) -> bool:
        return self._cell.last_run.cached

    @property
    def error(self) -> BaseException | None:
        return self._cell.last_run.error

    @property
    def unstored(self) -> Reason | None:
        return self._cell.last_run.unstored

    @property
    def volatile(self) -> Reason | None:
        return self._trace.volatile if self._cell.is_volatile else None

    @property
    def unclean(self) -> Reason | None:
        return self._cell.unclean

    @property
    def was_remade(self) -> bool:
        return self._cell.last_run.was_remade

    @property
    def seconds(self) -> float:
        return self._trace.seconds

    @property
    def lines(self) -> tuple[SlowLine, ...]:
        return self._cell.last_run.lines

    @property
    def is_accepted(self) -> bool:
        return self._trace.is_accepted

    @property
    def notes(self) -> str:
        return " · ".join(map(str, self._trace.notes))

    @property
    def outputs(self) -> list[Output]:
        return self._cell.result.outputs if self._cell.result and self.state == "fresh" else []

    @property
    def former_outputs(self) -> list[Output]:
        """Those of the result that it has, however out of date."""
        return self._cell.result.outputs if self._cell.result else []

    @property
    def unkept_outputs(self) -> list[Output]:
        """Those of a failed node, or of a plain cell that was run from a file."""
        return self._cell.last_run.outputs or []

    @property
    def _trace(self) -> Trace:
        return self._cell.result.trace if self._cell.result else NO_TRACE

    def take_note(self) -> str:
        """What is to be said under the cell once."""
        if note := self._cell.last_run.note:
            self._cell.record(note=None)
        return str(note or "")

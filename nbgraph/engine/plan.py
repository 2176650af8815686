"""What the user asked for."""

from dataclasses import dataclass, field

from nbgraph.notebook.cell import Cell
from nbgraph.reasons import Reason


@dataclass
class SoFar:
    """What a request has done. One from the command line takes several runs, and none repeats an earlier one's work."""

    targets: tuple[Cell, ...] = ()
    """Those of its last run."""
    tried: set[Cell] = field(default_factory=set)
    failed: set[Cell] = field(default_factory=set)
    provisional: set[Cell] = field(default_factory=set)
    """Those that have run on what a failed or interrupted node left."""
    unrepeatable: dict[str, Reason] = field(default_factory=dict)
    """The steps that have written outside, each with what keeps it from running again."""


@dataclass(slots=True)
class Plan:
    targets: tuple[Cell, ...] = ()
    """With none and not `named`, all that is stale once the world has been looked at."""
    named: bool = True
    """Whether the targets were asked for one by one, as opposed to as part of everything."""
    force: bool = False
    follows: bool = False
    """Whether whatever comes into doubt on the way is updated too."""
    jobs: int = 1
    on: str | None = None
    keep_going: bool = False
    can_await: bool = False
    is_automatic: bool = False
    """Whether nobody asked at all, as after a widget has moved."""
    is_for_cell: bool = False
    """Whether a node's cell is being run, which tries no ancestor again that did not end."""
    redraws: bool = False
    """Whether the target is to draw its unseeded random numbers again."""
    is_inspection: bool = False
    """Whether to find out what is in the cache, and run nothing."""
    spares_effects: bool = False
    stops_before: Cell | None = None
    """A node to bring to its approval or its operation, and no further."""
    so_far: SoFar = field(default_factory=SoFar)

    def names(self, cell: Cell) -> bool:
        return self.named and cell in self.targets

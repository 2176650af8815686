"""Each node's turn in one run: why it has one, and how far it has got."""

from collections import defaultdict
from dataclasses import dataclass, field

from nbgraph.engine.steps import Program, Step, WholeNode
from nbgraph.notebook.cell import Cell
from nbgraph.notebook.statuses import Statuses
from nbgraph.reasons import Reason, Why

MOST_ROUNDS = 4
"""How often a node is looked at again in one run because its own result has put it in doubt."""
MOST_REMAKES = 1000


@dataclass(slots=True)
class Turn:
    whole: WholeNode
    program: Program | None = None
    steps: list[Step] = field(default_factory=list)
    """Those that the program waits for."""
    twins: dict[str, dict[str, int]] = field(default_factory=dict)
    """By key, the branches that have it."""

    def set_apart(self, step: Step) -> None:
        """Branches with equal inputs may each draw their own numbers, as the turns of a loop would."""
        assert step.key
        twins = self.twins.setdefault(step.key.here, {})
        if number := twins.setdefault(step.name, len(twins)):
            step.key.set_apart(str(number))
        step.twin = number


class Turns:
    def __init__(self, statuses: Statuses) -> None:
        self._statuses = statuses
        self.open: dict[Cell, Turn] = {}
        self.forced: dict[Cell, Reason] = {}
        """Nodes that run whatever the cache holds."""
        self.remaking: set[Cell] = set()
        self.ended: set[Cell] = set()
        self._results: defaultdict[Cell, int] = defaultdict(int)
        self._rounds: defaultdict[Cell, int] = defaultdict(int)
        self._remakes: defaultdict[Cell, int] = defaultdict(int)

    def of(self, cell: Cell) -> Turn:
        if cell not in self.open:
            self.open[cell] = Turn(WholeNode(cell.name, cell, cell.code, cell.options))
            last = cell.last_run
            cell.record(
                attempts=0, started=None, progress=None, unstored=last.unstored if cell in self.remaking else None
            )
        return self.open[cell]

    def close(self, cell: Cell) -> None:
        self.open.pop(cell, None)
        self.forced.pop(cell, None)
        self.remaking.discard(cell)

    def force(self, cell: Cell, why: Why) -> None:
        self.forced.setdefault(cell, Reason(why))
        self._statuses.doubt(cell)

    def remake(self, cell: Cell) -> bool:
        """Run a fresh node again for a value that is lost, if it can be. What has not changed stays fresh below it."""
        self._remakes[cell] += 1
        if not cell.is_node or cell.options.effect or self._remakes[cell] >= MOST_REMAKES:
            return False
        if cell.is_settled:
            self.remaking.add(cell)
        self.force(cell, Why.REMADE)
        return True

    def count_result(self, cell: Cell, is_remake: bool) -> None:
        self._results[cell] += not is_remake
        if not cell.is_settled:
            self._rounds[cell] += 1

    def is_endless(self, cell: Cell, others: int) -> bool:
        """Each of the other nodes may rightly put it in doubt once, as it shows what it writes."""
        return self._rounds.get(cell, 0) > MOST_ROUNDS or self._results.get(cell, 0) > MOST_ROUNDS + others

"""One run's bookkeeping: the scheduler, and the cell or step behind each of its tasks."""

from collections.abc import Iterable

from nbgraph.graph.graph import reach
from nbgraph.graph.options import Options
from nbgraph.runtime import policy
from nbgraph.runtime.cell import Cell
from nbgraph.runtime.picture import Span
from nbgraph.runtime.policy import Plan
from nbgraph.runtime.session import Session
from nbgraph.runtime.step import Step
from nbgraph.scheduler import messages as m
from nbgraph.scheduler.machine import Scheduler

UNKNOWN_COST = 0.01


class Tasks:
    def __init__(self, session: Session, plan: Plan) -> None:
        self.session, self.plan = session, plan
        self.scheduler = Scheduler(plan.jobs, session.settings.resources)
        self.cells: dict[str, Cell] = {}
        self.steps: dict[str, Step] = {}
        self.wholes: dict[Cell, Step] = {}
        """For each node that is under way, the step that stands for all of it."""
        self.forced: dict[Cell, str] = {}
        """Nodes that run whatever the cache holds, each with the reason."""
        self.remaking: set[Cell] = set()
        self.ended: set[Cell] = set()
        self.failed = plan.failed
        self.timeline: list[Span] = []

    @staticmethod
    def name_of(cell: Cell) -> str:
        return cell.name if cell.is_node else f"{cell.name} {id(cell)}"

    def of(self, cell: Cell) -> m.Task:
        self.cells[name := self.name_of(cell)] = cell
        task = m.Task(name, [self.name_of(parent) for parent in cell.parents if not parent.is_settled], cell.position)
        if self.plan.jobs > 1 and cell.is_node:
            task.cost = policy.expected_seconds(cell, self.session) or UNKNOWN_COST
        self._apply(task, cell, Options(on_error=cell.options.on_error) if cell.options.is_composite else cell.options)
        return task

    def whole(self, cell: Cell) -> Step:
        if cell not in self.wholes:
            self.wholes[cell] = Step(cell.name, cell, cell.code, cell.options, "node")
            cell.attempts, cell.started, cell.progress = 0, None, None
            cell.unstored = cell.unstored if cell in self.remaking else ""
        return self.wholes[cell]

    def forget(self, cell: Cell) -> None:
        """Its turn is over."""
        self.wholes.pop(cell, None)
        self.forced.pop(cell, None)
        self.remaking.discard(cell)

    def of_step(self, step: Step, index: int) -> m.Task:
        self.steps[step.name] = step
        task = m.Task(step.name, rank=step.cell.position + index * 1e-12 * max(step.cell.position, 1))
        task.cost = self.scheduler.entries[step.cell.name].path
        self._apply(task, step.cell, step.options)
        return task

    def _apply(self, task: m.Task, cell: Cell, options: Options) -> None:
        task.uses, task.retries, task.backoff = options.uses, options.retry, options.backoff
        task.timeout = options.timeout and policy.timeout_of(cell, options, self.session)
        policy_on_error = cell.options.on_error
        task.on_error = "continue" if self.plan.keep_going and policy_on_error == "stop" else policy_on_error

    def with_ancestors(self, cells: Iterable[Cell]) -> list[Cell]:
        """These and their unsettled ancestors, except what this run has already found it cannot update."""

        def is_open(cell: Cell) -> bool:
            return not cell.is_settled and cell.state != "removed" and not self._is_dropped(cell)

        return list(reach(cells, lambda cell: filter(is_open, cell.parents)))

    def _is_dropped(self, cell: Cell) -> bool:
        entry = self.scheduler.entries.get(self.name_of(cell))
        return bool(entry and entry.phase == "dropped")

    def need(self, name: str, attempt: int, cells: list[Cell]) -> m.Needs | m.Halted:
        """Have this task start again once these cells are up to date."""
        waiter = self.cells.get(name) or self.steps[name].cell
        for cell in cells:
            if self._is_dropped(cell):
                self.session.hold_behind(waiter, cell, self.plan.named and waiter in self.plan.asked)
                return m.Halted(name, attempt)
        needed = self.with_ancestors(cells)
        if waiter in self.plan.asked:
            self.plan.asked.update(needed)
        return m.Needs(name, attempt, [self.of(cell) for cell in needed])

    def wait_out(self, name: str, attempt: int, cells: list[Cell]) -> m.Needs | None:
        """Have this task start again once these cells have had their turn, however it goes."""
        if not (cells := [cell for cell in cells if not self._is_dropped(cell)]):
            return None
        needed = self.with_ancestors(cells)
        if (self.cells.get(name) or self.steps[name].cell) in self.plan.asked:
            self.plan.asked.update(needed)
        return m.Needs(name, attempt, [self.of(cell) for cell in needed], strict=False)

    def remake(self, cell: Cell) -> None:
        """Run a fresh node again for a value that is lost. What has not changed stays fresh below it."""
        if cell.is_settled:
            self.remaking.add(cell)
        self.forced.setdefault(cell, "a value of its had to be made again")
        self.session.ledger.doubt(cell)

    def report(self) -> None:
        if self.session.listeners:
            self.session.notify(at_rest=False)
        self.session.screen.tick(len(self.ended), len(self.cells), self.scheduler.running)

"""The scheduler of one run, spoken to in cells and steps. It knows only tasks, by name."""

from collections.abc import Iterable

from nbgraph.engine import policy
from nbgraph.engine.engine import Engine
from nbgraph.engine.plan import Plan
from nbgraph.engine.steps import Step
from nbgraph.notebook.cell import Cell
from nbgraph.scheduler import messages as m
from nbgraph.scheduler.machine import Scheduler
from nbgraph.syntax.options import Options
from nbgraph.traversal import reach

UNKNOWN_COST = 0.01


def task_name(cell: Cell) -> str:
    return cell.name if cell.is_node else f"{cell.name} {id(cell)}"


class Tasks:
    def __init__(self, engine: Engine, plan: Plan) -> None:
        self._plan, self._journal, self._statuses = plan, engine.journal, engine.notebook.statuses
        self.scheduler = Scheduler(plan.jobs, engine.settings.resources)
        self.cells: dict[str, Cell] = {}
        self.steps: dict[str, Step] = {}
        """Those that have a task of their own."""
        self.asked: set[Cell] = set()
        """The targets and their ancestors."""

    def of_cell(self, cell: Cell) -> m.Task:
        self.cells[name := task_name(cell)] = cell
        task = m.Task(name, [task_name(parent) for parent in cell.parents if not parent.is_settled], cell.position)
        if self._plan.jobs > 1 and cell.is_node:
            task.cost = policy.expected_seconds(cell, self._journal) or UNKNOWN_COST
        self._apply(task, cell, Options(on_error=cell.options.on_error) if cell.options.is_composite else cell.options)
        return task

    def of_step(self, step: Step, index: int) -> m.Task:
        self.steps[step.name] = step
        task = m.Task(step.name, rank=step.cell.position + index * 1e-12 * max(step.cell.position, 1))
        task.cost = self.scheduler.entries[step.cell.name].path
        self._apply(task, step.cell, step.options)
        return task

    def _apply(self, task: m.Task, cell: Cell, options: Options) -> None:
        task.uses, task.retries, task.backoff = options.uses, options.retry, options.backoff
        task.timeout = options.timeout and policy.timeout_of(cell, options, self._journal)
        on_error = cell.options.on_error
        task.on_error = "continue" if self._plan.keep_going and on_error == "stop" else on_error

    def timeout_of(self, name: str) -> float | None:
        return self.scheduler.entries[name].task.timeout

    def with_ancestors(self, cells: Iterable[Cell]) -> list[Cell]:
        """These and their unsettled ancestors, except what this run has already found it cannot update."""

        def is_open(cell: Cell) -> bool:
            return not cell.is_settled and cell.state != "removed" and not self._is_dropped(cell)

        return list(reach(cells, lambda cell: filter(is_open, cell.parents)))

    def _is_dropped(self, cell: Cell) -> bool:
        entry = self.scheduler.entries.get(task_name(cell))
        return bool(entry and entry.phase == "dropped")

    def hold_behind(self, cell: Cell, parent: Cell) -> None:
        self._statuses.hold_behind(cell, parent, self._plan.named and cell in self.asked)

    def need(self, name: str, attempt: int, cells: list[Cell]) -> m.Needs | m.Halted:
        """Have this task start again once these cells are up to date."""
        for cell in filter(self._is_dropped, cells):
            self.hold_behind(self._cell_of(name), cell)
            return m.Halted(name, attempt)
        return m.Needs(name, attempt, self._for(name, cells))

    def wait_out(self, name: str, attempt: int, cells: list[Cell]) -> m.Needs | None:
        """Have this task start again once these cells have had their turn, however it goes."""
        if not (cells := [cell for cell in cells if not self._is_dropped(cell)]):
            return None
        # A draft that is only suspected is restored if it can be. It may do anything, so it is not run on a guess.
        drafts = {cell for cell in self.with_ancestors(cells) if cell.source.is_unrun and not cell.result} - self.asked
        tasks = self._for(name, cells)
        self.asked -= drafts
        return m.Needs(name, attempt, tasks, strict=False)

    def _for(self, waiter: str, cells: list[Cell]) -> list[m.Task]:
        needed = self.with_ancestors(cells)
        if self._cell_of(waiter) in self.asked:
            self.asked.update(needed)
        return [self.of_cell(cell) for cell in needed]

    def _cell_of(self, name: str) -> Cell:
        return self.cells.get(name) or self.steps[name].cell

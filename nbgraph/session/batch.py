"""Running a notebook from its file, for the command line and for `nbgraph.run`."""

import ast
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

from nbgraph.engine import commands
from nbgraph.engine.engine import Engine
from nbgraph.engine.plan import Plan
from nbgraph.graph.graph import position
from nbgraph.library import libraries
from nbgraph.notebook.cell import STUCK, Cell
from nbgraph.notebook.conflicts import possible_writers
from nbgraph.notebook.info import CellInfo
from nbgraph.reasons import Reason, Why
from nbgraph.resources.variables import Variable
from nbgraph.session import loading
from nbgraph.syntax import idioms, strings
from nbgraph.tracing.output import Recording
from nbgraph.traversal import reach
from nbgraph.workers import body
from nbgraph.workers.shell import as_user_namespace

SETS_UP = frozenset({"cd", "config", "env", "load_ext", "precision", "run"})
"""The magics that change what the cells below them see."""


class Tally(NamedTuple):
    plan: Plan
    targets: list[CellInfo]
    tried: list[CellInfo]


class Batch:
    """All nodes are registered first. Plain cells are run as Run All would, after the nodes above them."""

    def __init__(self, engine: Engine, document: Any, params: Mapping[str, Any]) -> None:
        self.engine, self.document, self._notebook = engine, document, engine.notebook
        self._cells = loading.load(engine, document, params)
        self.cells = {index: CellInfo(cell) for index, cell in self._cells.items()}
        """Those that have something to run, by their index in the document."""
        self.plain_done: set[CellInfo] = set()

    def run(self, names: Sequence[str] = (), stops_before: str | None = None, **how: Any) -> Tally:
        """Raises a plain cell's error. A node's is in its state."""
        last = self._notebook.node(stops_before) if stops_before else None
        plan = commands.plan_for(self.engine, names, stops_before=last, **how)
        plan = plan if names else replace(plan, targets=tuple(self._notebook.graph.nodes.values()))
        put_off = []
        for cell in self._plain_cells(plan):
            if plan.jobs > 1 and idioms.only_shows(cell.code):
                put_off.append(cell)
            elif not self._run_plain(cell, plan) and not idioms.only_shows(cell.code):
                self._stop_below(cell)
                break
        self._update(plan.targets, plan, plan.follows)
        for cell in put_off:
            self._run_plain(cell, plan)
        self._notebook.assessment.assess_all()
        return Tally(plan, [*map(CellInfo, plan.targets)], [*map(CellInfo, plan.so_far.tried)])

    def _plain_cells(self, plan: Plan) -> list[Cell]:
        plain = [cell for cell in self._cells.values() if not cell.is_node and CellInfo(cell) not in self.plain_done]
        if not (plan.named or plan.is_inspection):
            return plain
        last = max((cell.position for cell in reach(plan.targets, lambda cell: cell.parents)), default=0)
        above = [cell for cell in plain if cell.position < last and not idioms.only_shows(cell.code)]
        return self._visibly_feeding(above) if plan.is_inspection else above

    def _visibly_feeding(self, plain: list[Cell]) -> list[Cell]:
        """Someone who only asks how things stand does not expect the other plain cells to run."""
        words: set[str] = set()
        feeding = []
        for cell in reversed(self._cells.values()):
            code = cell.code
            sets_up = any(name in SETS_UP or name in libraries.words.magics for name, _ in code.magics)
            sets_state = code.imports or code.shape.assigns_into or sets_up or idioms.may_set_state(code.references)
            feeds = sets_state or not words.isdisjoint({*code.binds, *code.shape.changes, *code.references.paths})
            if cell.is_node or (feeds and cell in plain):
                feeding.append(cell)
                words.update(strings.words(cell.source.text), code.references.paths)
        return [cell for cell in reversed(feeding) if not cell.is_node]

    def _stop_below(self, plain: Cell) -> None:
        """What a plain cell would have changed is not known, so no node below it can be trusted."""
        for cell in self._cells.values():
            if cell.is_node and cell.position > plain.position:
                self._notebook.editing.refuse(cell, Reason(Why.PLAIN_NOT_RUN, plain.label), doubts=False)

    def _run_plain(self, cell: Cell, plan: Plan) -> bool:
        """False if a node that it needs did not come through."""
        if not self._update_above(cell, plan):
            return False
        info = CellInfo(cell)
        recording = Recording(partial(self.engine.screen.emit, info))
        error = self._execute(cell, recording)
        self.engine.erase_secrets()
        self.plain_done.add(info)
        cell.record(error=error, outputs=recording.outputs())
        self.engine.screen.end(info)
        if error:
            raise error
        return True

    def _execute(self, cell: Cell, recording: Recording) -> BaseException | None:
        """As the shell would in a kernel."""
        shell, namespace = self.engine.shell, self.engine.workspace.namespace.values

        def show(value: object) -> None:
            recording.add_rich("execute_result", *shell.display_formatter.format(value))

        chunks = body.compile_body(cell.code, shell)
        error: BaseException | None = KeyboardInterrupt()
        self._notebook.plain.begin(cell, recording)
        try:
            with as_user_namespace(shell, namespace):
                error = body.complete(body.run_chunks(chunks, namespace, show, body.wait_on_own_loop))
            body.flush_output(shell)
        finally:
            self._notebook.plain.end(succeeded=error is None)
        return error

    def _update_above(self, cell: Cell, plan: Plan) -> bool:
        notebook, code = self._notebook, cell.code
        scope = notebook.scope(cell)
        above = {each for each in notebook.statuses.unsettled if each.is_node and each.position < cell.position}
        # A call may read a file that any node above writes.
        needs_all = not plan.named and any(isinstance(node, ast.Call) for node in ast.walk(code.tree))
        while True:
            inputs, references = scope.gather(code.references)
            sources = scope.unsettled(map(Variable.key, inputs))
            needed = (
                above if needs_all else above & {*sources, *possible_writers(notebook.scope, scope, inputs, references)}
            )
            if not needed:
                return not sources and (idioms.only_shows(code) or not self._has_stopped(plan))
            self._update(needed, plan)
            above = above - needed

    def _update(self, cells: Iterable[Cell], plan: Plan, follows: bool = False) -> None:
        """First the targets among these cells and their ancestors, then what only plain cells need."""
        wanted = set(reach(cells, lambda cell: (each for each in cell.parents if not each.is_settled)))
        self._update_once(wanted.intersection(plan.targets), plan, follows)
        self._update_once(wanted, replace(plan, named=False, force=False, spares_effects=True), follows)

    def _update_once(self, cells: set[Cell], plan: Plan, follows: bool) -> None:
        statuses, so_far = self._notebook.statuses, plan.so_far
        stuck = {cell: cell.status for cell in statuses.unsettled & so_far.tried if cell.state in STUCK}
        blocked = set(reach(stuck, lambda cell: cell.children))
        targets = tuple(sorted(cells - so_far.tried - blocked, key=position))
        if targets and not self._has_stopped(plan):
            body.complete(commands.update(self.engine, replace(plan, targets=targets, follows=follows and not blocked)))
            for cell in stuck.keys() & so_far.failed:
                # A file that it wrote before failing puts it in doubt, but it has had its turn.
                statuses.set(cell, *stuck[cell])
            self._notebook.assessment.assess_all()

    def _has_stopped(self, plan: Plan) -> bool:
        failed = (each for each in self._notebook.statuses.unsettled if each.state in ("failed", "unknown"))
        return not plan.keep_going and any(each.options.on_error == "stop" for each in failed)

"""Running a notebook from its file, for the command line and for `nbgraph.run`."""

import ast
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from nbgraph.executors import body, capture
from nbgraph.executors.shell import as_user_namespace
from nbgraph.graph.graph import reach
from nbgraph.runtime import commands, loading
from nbgraph.runtime.cell import STUCK, Cell
from nbgraph.runtime.policy import Plan
from nbgraph.runtime.rivals import SETS_STATE, rivals
from nbgraph.runtime.session import Session
from nbgraph.runtime.view import View
from nbgraph.syntax import strings
from nbgraph.syntax.code import Code

SHOWS = frozenset({"print", "display", "len", "type", "head", "tail", "describe", "info", "plot", "hist"})
SETS_UP = frozenset({"cd", "config", "env", "load_ext", "matplotlib", "precision", "run"})
"""The magics that change what the cells below them see."""


class Batch:
    """All nodes are registered first. Plain cells are run as Run All would, after the nodes above them."""

    def __init__(self, session: Session, document: Any, params: Mapping[str, Any] | None = None) -> None:
        self.session, self.document = session, document
        self.cells = loading.load(session, document, params or {})
        self.plain_done: set[Cell] = set()

    def run(self, names: Sequence[str] = (), **how: Any) -> Plan:
        """Raises a plain cell's error. A node's is in its state."""
        plan = commands.plan_for(self.session, names, **how)
        plan.targets = plan.targets if names else list(self.session.graph.nodes.values())
        put_off = []
        for cell in self._plain_cells(plan):
            if plan.jobs > 1 and _only_shows(cell.code):
                put_off.append(cell)
            elif not self._run_plain(cell, plan) and not _only_shows(cell.code):
                self._stop_below(cell)
                break
        self._update(plan.targets, plan, plan.follows)
        for cell in put_off:
            self._run_plain(cell, plan)
        self.session.assess()
        return plan

    def _plain_cells(self, plan: Plan) -> list[Cell]:
        plain = [cell for cell in self.cells.values() if not cell.is_node and cell not in self.plain_done]
        if not (plan.named or plan.only_looks):
            return plain
        last = max((cell.position for cell in reach(plan.targets, lambda cell: cell.parents)), default=0)
        above = [cell for cell in plain if cell.position < last and not _only_shows(cell.code)]
        return self._visibly_feeding(above) if plan.only_looks else above

    def _visibly_feeding(self, plain: list[Cell]) -> list[Cell]:
        """Someone who only asks how things stand does not expect the other plain cells to run."""
        words: set[str] = set()
        feeding = []
        for cell in reversed(self.cells.values()):
            code = cell.code
            sets_state = (
                code.imports
                or code.shape.assigns_into
                or not SETS_UP.isdisjoint(name for name, _ in code.magics)
                or not SETS_STATE.isdisjoint(code.clues.mentions)
            )
            feeds = sets_state or not words.isdisjoint({*code.binds, *code.shape.changes, *code.clues.paths})
            if cell.is_node or (feeds and cell in plain):
                feeding.append(cell)
                words.update(strings.words(cell.text), code.clues.paths)
        return [cell for cell in reversed(feeding) if not cell.is_node]

    def _stop_below(self, plain: Cell) -> None:
        """What a plain cell would have changed is not known, so no node below it can be trusted."""
        for cell in self.cells.values():
            if cell.is_node and cell.position > plain.position:
                cell.problem = f"{plain.label} above it has not run"

    def _run_plain(self, cell: Cell, plan: Plan) -> bool:
        """False if a node that it needs did not come through."""
        session = self.session
        if not self._update_above(cell, plan):
            return False
        namespace = session.site.namespace.values
        recording = capture.Recording(partial(session.screen.emit, cell))

        def show(value: object) -> None:
            recording.add_rich("execute_result", *session.shell.display_formatter.format(value))

        chunks = body.compile_body(cell.code, session.shell)
        record = session.plain.begin(cell, cell.code)
        error: BaseException | None = KeyboardInterrupt()
        capture.begin(recording, session.shell)
        try:
            with as_user_namespace(session.shell, namespace):
                error = body.complete(body.run_chunks(chunks, namespace, show, body.wait_on_own_loop))
            body.flush_figures(session.shell)
        finally:
            capture.end(recording)
            session.plain.end(session.plain.running or record, succeeded=error is None)
        session.erase_secrets()
        self.plain_done.add(cell)
        cell.error, cell.shown_on_error = error, recording.outputs()
        session.screen.end(cell)
        if error:
            raise error
        return True

    def _update_above(self, cell: Cell, plan: Plan) -> bool:
        view, code = View(self.session.ledger, cell), cell.code
        above = {each for each in view.ledger.unsettled if each.is_node and each.position < cell.position}
        # A call may read a file that any node above writes.
        needs_all = not plan.named and any(isinstance(node, ast.Call) for node in ast.walk(code.tree))
        while True:
            inputs, clues = view.gather(code.clues)
            sources = view.unsettled(inputs)
            needed = above if needs_all else above & {*sources, *rivals(view, inputs, clues)}
            if not needed:
                return not sources and (_only_shows(code) or not self._has_stopped(plan))
            self._update(needed, plan)
            above = above - needed

    def _update(self, cells: Iterable[Cell], plan: Plan, follows: bool = False) -> None:
        """One of the runs that together make up the plan. None repeats what an earlier one did or tried."""
        session, tried = self.session, plan.was_forced
        wanted = set(reach(cells, lambda cell: (each for each in cell.parents if not each.is_settled)))
        for_plain_cells = replace(plan, named=False, force=False, spares_effects=True)
        for part, targets in ((plan, wanted.intersection(plan.targets)), (for_plain_cells, wanted)):
            stuck = {
                cell: (cell.state, cell.reason, cell.cause)
                for cell in session.ledger.unsettled
                if cell in tried and cell.state in STUCK
            }
            blocked = set(reach(stuck, lambda cell: cell.children))
            todo = sorted(targets - tried - blocked, key=lambda cell: cell.position)
            if todo and not self._has_stopped(plan):
                part = replace(part, targets=todo, follows=follows and not blocked, asked=set())
                done = body.complete(commands.update(session, part))
                tried.update(part.asked, done.endings.touched)
                for cell in stuck.keys() & plan.failed.keys():
                    # A file that it wrote before failing puts it in doubt, but it has had its turn.
                    session.ledger.set_state(cell, *stuck[cell])
                session.assess()

    def _has_stopped(self, plan: Plan) -> bool:
        failed = (each for each in self.session.ledger.unsettled if each.state in ("failed", "unknown"))
        return not plan.keep_going and any(each.options.on_error == "stop" for each in failed)


def _only_shows(code: Code) -> bool:
    """True only for a cell that surely changes nothing."""
    nodes = list(ast.walk(code.tree))
    called = (node.func for node in nodes if isinstance(node, ast.Call))
    return (
        code.shape.only_looks
        and all(getattr(each, "attr", getattr(each, "id", "")) in SHOWS for each in called)
        and not any(isinstance(node, ast.comprehension | ast.Starred | ast.NamedExpr) for node in nodes)
    )

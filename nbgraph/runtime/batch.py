"""Running a notebook from its file, for the command line and for `nbgraph.run`."""

import ast
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from traitlets import TraitError

from nbgraph.errors import BadOption, suggestion
from nbgraph.executors import body, capture
from nbgraph.executors.attempt import as_user_namespace
from nbgraph.graph.graph import reach
from nbgraph.runtime import commands
from nbgraph.runtime.cell import Cell
from nbgraph.runtime.notebook import Edit, Notebook
from nbgraph.runtime.policy import Plan
from nbgraph.runtime.rivals import SETS_STATE, rivals
from nbgraph.runtime.session import Session
from nbgraph.runtime.view import View
from nbgraph.syntax import control, parameters, strings
from nbgraph.syntax.code import Code
from nbgraph.syntax.line import split_cell


class Batch:
    """All nodes are registered first. Plain cells are run as Run All would, each once the nodes above it have."""

    def __init__(self, session: Session, document: Any, params: Mapping[str, Any] | None = None) -> None:
        self.session, self.document = session, document
        self.notebook = Notebook(session)
        self.cells: dict[int, Cell] = {}
        """By index in the document."""
        self._done: set[Cell] = set()
        params = params or {}
        sources = {index: cell for index, cell in enumerate(self.document.cells) if cell.cell_type == "code"}
        for cell in sources.values():
            self._configure(cell.source)
        all_cells = session.settings.all_cells or not any(
            split_cell(cell.source) for cell in sources.values()
        )
        self.notebook.arrange([str(index) for index in sources])
        tagged = next(
            (i for i, cell in sources.items() if "parameters" in cell.metadata.get("tags", ())), None
        )
        for index, cell in sources.items():
            edit = None
            if params and (tagged in (None, index) or "injected-parameters" in cell.metadata.get("tags", ())):
                edit = partial(parameters.override, names=params, also=params if tagged == index else ())
            self._declare(index, cell.source, all_cells, edit)
        self._give(params)

    def _configure(self, text: str) -> None:
        settings = self.session.settings
        for name, value in control.SETTING.findall(text):
            try:
                if name != "mode" and settings.has_trait(name):
                    setattr(settings, name, eval(value, {}))
            except (TraitError, NameError, SyntaxError) as error:
                raise BadOption(f"%config NBGraph.{name} ={value} cannot be used here: {error}") from None

    def _declare(self, index: int, text: str, all_cells: bool, edit: Edit | None) -> None:
        is_node = split_cell(text) is not None
        text = text if is_node else control.without_own_lines(text)
        try:
            if is_node or (all_cells and control.can_be_node(text)):
                self.cells[index] = self.notebook.declare(text, str(index), edit)
                self.notebook.carry_history(self.cells[index])
            elif control.has_code(text) or edit:
                code = Code(text, self.notebook.transform, edit=edit)
                self.cells[index] = self.notebook.place_plain(text, code, str(index), f"#{index + 1}")
        except SyntaxError as error:
            error.filename = f"<cell {index + 1}>"
            raise

    def _give(self, params: Mapping[str, Any]) -> None:
        used = {name for cell in self.cells.values() for name in (*cell.code.binds, *cell.code.clues.reads)}
        values = {}
        for name, value in params.items():
            is_defined = parameters.PREFIX + name in used
            if not is_defined and not any(name in strings.words(cell.text) for cell in self.cells.values()):
                raise BadOption(f"The notebook has no `{name}` to override.{suggestion(name, used)}")
            values[parameters.PREFIX + name if is_defined else name] = value
        self.session.site.namespace.values.update(values)
        self.session.plain.adopt_foreign(values)

    def run(self, names: Sequence[str] = (), **how: Any) -> Plan:
        """Raises a plain cell's error. A node's is in its state."""
        session = self.session
        plan = commands.plan_for(session, names, **how)
        looks = []
        for cell in self._plain_cells(plan):
            shape = cell.code.shape
            if (
                shape.only_looks
                and cell.code.clues.reads & session.graph.writers.keys()
                and not self._has_effect(cell)
            ):
                looks.append(cell)
            elif not self._run_plain(cell, plan) and not plan.keep_going and not plan.only_looks:
                for later in self.cells.values():
                    if later.is_node and later.position > cell.position:
                        later.problem = f"the plain cell {cell.name} above it could not run"
                break
        if plan.keep_going or not self._has_failed():
            body.complete(commands.update(session, plan))
        plan.targets = plan.targets if names else list(session.graph.nodes.values())
        for cell in looks:
            self._run_plain(cell, plan)
        return plan

    @staticmethod
    def _has_effect(cell: Cell) -> bool:
        """False only for cells that surely just show something."""
        shows = ("print", "display", "head", "tail", "describe", "info", "show", "sample")
        return bool(cell.code.magics) or any(called not in shows for _, called in cell.code.shape.bare_calls)

    def _plain_cells(self, plan: Plan) -> list[Cell]:
        """All of them, or else those that the wanted nodes may need."""
        plain = [cell for cell in self.cells.values() if not cell.is_node and cell not in self._done]
        if not (plan.named or plan.only_looks):
            return plain
        targets = plan.targets or self.session.graph.nodes.values()
        wanted = set(reach(targets, lambda cell: cell.parents))
        words: set[str] = set()
        last = max((cell.position for cell in wanted), default=0)
        for cell in reversed(self.cells.values()):
            code = cell.code
            sets_state = code.magics or code.imports or not SETS_STATE.isdisjoint(code.clues.mentions)
            feeds = not words.isdisjoint({*code.binds, *code.shape.changes}) or not words.isdisjoint(
                code.clues.paths
            )
            if cell in wanted or (cell.position < last and (feeds or sets_state or code.shape.assigns_into)):
                wanted.add(cell)
                words.update(strings.words(cell.text), code.clues.paths)
        return [cell for cell in plain if cell in wanted]

    def _run_plain(self, cell: Cell, plan: Plan) -> bool:
        """False if a node that it needs did not come through."""
        session, code = self.session, cell.code
        if not self._update_above(cell, plan):
            return False
        namespace = session.site.namespace.values
        recording = capture.Recording(partial(session.screen.emit, cell))
        chunks = body.compile_body(code, session.shell)
        show = lambda value: recording.add_rich(
            "execute_result", *session.shell.display_formatter.format(value)
        )  # noqa: E731
        record = session.plain.begin(cell, code)
        error: BaseException | None = KeyboardInterrupt()
        capture.begin(recording, session.shell)
        try:
            with as_user_namespace(session.shell, namespace):
                error = body.complete(body.run_chunks(chunks, namespace, show, body.wait_on_own_loop))
            body.flush_figures(session.shell)
        finally:
            capture.end(recording)
            session.plain.end(session.plain.running or record, succeeded=error is None)
        self._done.add(cell)
        cell.error, cell.shown_on_error = error, recording.outputs()
        session.screen.end(cell)
        if error:
            raise error
        return True

    def _update_above(self, cell: Cell, plan: Plan) -> bool:
        session, code = self.session, cell.code
        view = View(session.ledger, cell)
        above = [each for each in session.ledger.unsettled if each.is_node and each.position < cell.position]
        calls = any(isinstance(node, ast.Call) for node in ast.walk(code.tree))
        for _ in range(len(above)):
            inputs, clues = view.gather(code.clues)
            sources = view.unsettled(inputs)
            needed = above if calls and not plan.named else [*sources, *rivals(view, inputs, clues)]
            if not (needed := [each for each in needed if each in above and not each.is_settled]):
                break
            part = replace(plan, targets=needed, named=False, follows=False, asked=set())
            part.force = plan.force and not plan.named
            body.complete(commands.update(session, part))
            plan.was_forced.update(needed if part.force else ())
            above = [each for each in above if each not in needed]
        return not view.unsettled(view.gather(code.clues)[0]) and (plan.keep_going or not self._has_failed())

    def _has_failed(self) -> bool:
        failed = (each for each in self.session.ledger.unsettled if each.state in ("failed", "unknown"))
        return any(each.options.on_error == "stop" for each in failed)

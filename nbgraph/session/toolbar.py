"""What the toolbar's buttons do to a notebook that is being edited."""

from collections.abc import Collection

from nbgraph.engine import commands
from nbgraph.engine.engine import Engine
from nbgraph.engine.plan import SoFar
from nbgraph.errors import UnknownNode
from nbgraph.session.document import Document
from nbgraph.syntax import control
from nbgraph.workers.body import complete


class Toolbar:
    def __init__(self, engine: Engine, document: Document) -> None:
        self._engine, self._document = engine, document
        self._so_far = SoFar()
        """What the present press of Run stale nodes has done, so that no failure is tried twice."""

    def force(self, cell_id: str) -> None:
        document = self._document
        if not document.is_node(document.texts.get(cell_id, "")):
            raise UnknownNode("This cell is not a node, so it runs each time that you run it.")
        document.meet(document.ranks[cell_id])
        cell = self._engine.notebook.editing.declare(document.texts[cell_id], cell_id)
        plan = commands.plan_for(self._engine, [cell.name], force=True)
        plan.follows = self._engine.settings.mode == "auto"
        commands.run(self._engine, plan)

    def catch_up(self, tried: Collection[str]) -> str | None:
        """Run the stale nodes down to a plain cell that has to run, and give its id. `tried` are those given before."""
        document = self._document
        if not tried:
            self._so_far = SoFar()
        end = document.ranks.get(self._next_plain(tried) or "", len(document.ranks))
        above = [each for each in list(document.texts)[:end] if document.is_node(document.texts[each])]
        for cell_id in above:
            if not document.node(cell_id) and (cell_id in document.refusals or not document.has_run(cell_id)):
                document.take(cell_id)
        plan = commands.plan_for(self._engine, keep_going=True, so_far=self._so_far)
        if end < len(document.ranks):
            plan.targets, plan.follows = tuple(filter(None, map(document.node, above))), False
        if plan.targets or plan.follows:
            complete(commands.update(self._engine, plan))
        return self._next_plain(tried)

    def _next_plain(self, tried: Collection[str]) -> str | None:
        """Of those that nodes may need, and of the views."""
        document = self._document
        nodes = [document.ranks[each] for each, text in document.texts.items() if document.is_node(text)]
        for cell_id, text in document.texts.items():
            cell = self._engine.notebook.editing.by_id.get(cell_id)
            is_behind = not document.has_run(cell_id) or (cell and not cell.is_settled and not cell.status.cause)
            is_wanted = not nodes or document.ranks[cell_id] < nodes[-1] or control.VIEW.fullmatch(text)
            if (
                is_behind
                and is_wanted
                and cell_id not in tried
                and control.has_code(text)
                and not document.is_node(text)
            ):
                return cell_id
        return None

    def problems(self, tried: Collection[str]) -> list[str]:
        """What `catch_up` has left undone, by the cell at fault."""
        document = self._document
        found = []
        for cell_id in document.texts:
            node, label = document.node(cell_id), document.label(cell_id)
            if refusal := document.refusals.get(cell_id):
                found.append(f"{label} cannot run: {refusal}")
            elif node and node.state in ("failed", "unknown", "blocked") and not node.status.cause:
                found.append(f"{label} {'failed' if node.state == 'failed' else 'cannot go on'}: {node.status.reason}")
            elif cell_id in tried and not document.has_run(cell_id):
                found.append(f"{label} failed")
        return found

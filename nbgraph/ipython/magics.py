"""`%%node` and `%graph`."""

import time
from pathlib import Path
from typing import Any

from nbgraph.executors.interrupts import interrupts
from nbgraph.ipython.placement import CellScreen
from nbgraph.runtime import commands
from nbgraph.runtime.cell import Cell
from nbgraph.runtime.notebook import Notebook
from nbgraph.runtime.policy import Plan
from nbgraph.runtime.report import Report, explain
from nbgraph.syntax.command import parse_command
from nbgraph.views import lines


class Magics:
    def __init__(self, notebook: Notebook, screen: CellScreen) -> None:
        self._notebook, self._session, self._screen = notebook, notebook.session, screen
        self.report = Report(notebook.session)

    async def node(self, text: str, cell_id: str | None, can_await: bool) -> None:
        with interrupts:
            await self._node(text, cell_id, can_await)

    async def _node(self, text: str, cell_id: str | None, can_await: bool) -> None:
        session = self._session
        commands.refuse_inside_node(session)
        try:
            cell = self._notebook.declare(text, cell_id)
        except BaseException:
            session.notify(at_rest=True)
            raise
        cell.is_unrun = False
        self._notebook.carry_history(cell)
        if session.settings.mode == "declare":
            self._screen.open(cell)
            cell.cached = cell.is_settled
            self._screen.close("")
            return session.notify(at_rest=True)
        plan = Plan([cell], follows=session.settings.mode == "auto", jobs=session.settings.jobs, can_await=can_await)
        cell.cached = True
        await self.perform(plan, cell)
        return commands.raise_for(session, plan, blocked=False)

    async def perform(self, plan: Plan, own: Cell | None = None) -> None:
        session, began, line = self._session, time.monotonic(), ""
        self._screen.open(own)
        try:
            run = await commands.update(session, plan)
            if own is None and not plan.is_automatic:
                said = (
                    lines.summary(run.endings.touched, time.monotonic() - began),
                    lines.troubles(run.endings.touched),
                )
                line = " · ".join(filter(None, said))
            elif own and own.is_settled and (session.ledger.unsettled or len(run.endings.touched) > 1):
                line = lines.troubles(cell for cell in run.endings.touched if cell is not own)
        finally:
            self._screen.close(line)

    async def graph(self, line: str, can_await: bool) -> Any:
        session = self._session
        command, words, flags = parse_command(line)
        if command == "run":
            is_dry, jobs = flags.pop("dry_run", False), flags.pop("j", None)
            plan = commands.plan_for(session, words, jobs, can_await=can_await, **flags)
            if is_dry:
                return print(lines.would_run(commands.dry_run(session, plan)))
        elif command in ("approve", "reject", "resolve"):
            verdict: Any = words[-1] if command == "resolve" else command
            plan = commands.decide(session, words[0], verdict, flags.get("outputs"))
            plan.can_await = can_await
        else:
            commands.refresh(session)
            return getattr(self, f"_{command}")(*words)
        await self.perform(plan)
        return commands.raise_for(session, plan, blocked=command == "run")

    def _show(self) -> None:
        if hasattr(self._session.shell, "kernel"):
            from nbgraph.views.widget import GraphWidget

            return _display(GraphWidget(self.report))
        from nbgraph.views.tree import tree

        return print(tree(self.report.picture()))

    def _steps(self) -> None:
        from nbgraph.views.steps import StepsWidget

        _display(StepsWidget(self.report))

    def _export(self, name: str) -> None:
        from nbgraph.views.export import export

        export(self.report.picture(), Path(name).expanduser())

    def _status(self) -> Any:
        from nbgraph.views import tables

        return tables.status(self.report.picture())

    def _log(self, name: str | None = None) -> Any:
        from nbgraph.views import tables

        cells = [self._session.node(name)] if name else self._session.graph.nodes.values()
        return tables.log(self._session.journal.attempts([each for cell in cells for each in cell.names]))

    def _why(self, name: str) -> None:
        print("\n".join(explain(self._session, self._session.node(name))))

    def _verify(self) -> None:
        differences, left_out = commands.check_against_clean_run(self._session)
        print(lines.verification(differences, left_out, len(self._session.graph.nodes)))

    def _remove(self, name: str) -> None:
        commands.refuse_inside_node(self._session)
        self._notebook.remove(self._session.node(name))
        commands.refresh(self._session)
        self._session.notify(at_rest=True)

    def _cache(self, action: str = "") -> None:
        print(lines.usage(commands.tend_cache(self._session.cache, action)))


def _display(widget: object) -> None:
    from IPython.display import display

    display(widget)

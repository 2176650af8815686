"""`%%node` and `%graph`."""

import time
from pathlib import Path
from typing import Any

from nbgraph.ipython.placement import CellScreen
from nbgraph.session import CellInfo, Plan, Session, interrupts
from nbgraph.syntax.command import parse_command
from nbgraph.views import history, lines
from nbgraph.views.pushing import push


class Magics:
    def __init__(self, session: Session, screen: CellScreen, has_kernel: bool) -> None:
        self._session, self._screen, self._has_kernel = session, screen, has_kernel

    async def node(self, text: str, cell_id: str | None, can_await: bool) -> None:
        session = self._session
        with interrupts:
            cell = session.declare(text, cell_id)
            if session.settings.mode == "declare":
                self._screen.open(cell)
                self._screen.close()
                return session.notify()
            await self.perform(plan := session.plan_for_cell(cell.name, can_await), cell)
            return session.raise_for(plan, blocked=False)

    async def perform(self, plan: Plan, own: CellInfo | None = None) -> None:
        began, summary, others = time.monotonic(), "", []
        self._screen.open(own)
        try:
            touched = await self._session.update(plan)
            if own is None and not plan.is_automatic:
                summary, others = lines.summary(touched, time.monotonic() - began), touched
            elif own and own.is_settled:
                others = [cell for cell in touched if cell != own]
        finally:
            self._screen.close(lambda: " · ".join(filter(None, [summary, lines.troubles(others)])))

    async def graph(self, line: str, can_await: bool) -> Any:
        session = self._session
        command, words, flags = parse_command(line)
        if command == "run":
            is_dry, jobs = flags.pop("dry_run", False), flags.pop("j", None)
            plan = session.plan(words, jobs, can_await=can_await, **flags)
            if is_dry:
                return print(lines.would_run(session.dry_run(plan)))
        elif command in ("accept", "approve", "reject", "resolve"):
            verdict: Any = words[-1] if command == "resolve" else command
            plan = session.plan_after(words[0], verdict, flags.get("outputs"), can_await)
        else:
            session.refresh()
            return getattr(self, f"_{command}")(*words)
        await self.perform(plan)
        return session.raise_for(plan, blocked=command == "run")

    def _show(self) -> None:
        if self._has_kernel:
            from nbgraph.views.widget import GraphWidget

            return _display(GraphWidget(self._session))
        from nbgraph.views.tree import tree

        return print(tree(self._session.picture()))

    def _steps(self) -> None:
        from nbgraph.views.steps import StepsWidget

        _display(StepsWidget(self._session))

    def _export(self, name: str) -> None:
        from nbgraph.views.export import export

        export(self._session.picture(), Path(name).expanduser())

    def _status(self) -> Any:
        from nbgraph.views import tables

        return tables.status(self._session.picture())

    def _log(self, name: str | None = None) -> Any:
        from nbgraph.views import tables

        return tables.log(self._session.attempts(name))

    def _history(self, name: str) -> Any:
        return history.table(self._session.history(name))

    def _diff(self, name: str, *runs: str) -> None:
        print(history.told(self._session.compare(name, *map(int, runs))))

    def _pin(self, name: str, *run: str) -> None:
        print(f"run {self._session.pin(name, *map(int, run))} of `{name}` is pinned")
        self._session.notify()

    def _unpin(self, name: str, *run: str) -> None:
        numbers = self._session.unpin(name, *map(int, run))
        print("\n".join(f"run {each} of `{name}` is no longer pinned" for each in numbers) or "nothing was pinned")
        self._session.notify()

    def _why(self, name: str) -> None:
        print("\n".join(self._session.explain(name)))

    def _verify(self) -> None:
        print(lines.verification(*self._session.verify(), len(self._session.nodes())))

    def _push(self) -> None:
        push(self._session, patience=1.8, can_overwrite=True)

    def _remove(self, name: str) -> None:
        self._session.remove(name)

    def _cache(self, action: str = "") -> None:
        print(lines.usage(self._session.tend_cache(action)))


def _display(widget: object) -> None:
    from IPython.display import display

    display(widget)

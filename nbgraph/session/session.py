"""One notebook in one kernel: the object that the front ends call."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any

from nbgraph.engine import commands
from nbgraph.engine.commands import Verdict
from nbgraph.engine.engine import Engine, Listener
from nbgraph.engine.plan import Plan
from nbgraph.engine.screen import Screen
from nbgraph.engine.settings import NBGraph
from nbgraph.engine.verify import departures_from_plain_run
from nbgraph.notebook.info import CellInfo
from nbgraph.process import process
from nbgraph.session import sharing
from nbgraph.session.batch import Batch
from nbgraph.session.document import Document
from nbgraph.session.following import Following
from nbgraph.session.history.comparison import Comparer
from nbgraph.session.history.past import Past
from nbgraph.session.history.table import Table
from nbgraph.session.picture import Box, Comparison, Details, PastResults, Picture
from nbgraph.session.report import Report
from nbgraph.session.sharing import Shipment
from nbgraph.session.toolbar import Toolbar
from nbgraph.store import home
from nbgraph.store.cache import Cache, Usage
from nbgraph.store.journal import LoggedAttempt
from nbgraph.store.shared.sending import Progress
from nbgraph.syntax.outline import places_of
from nbgraph.tracing.context import diverted
from nbgraph.tracing.namespace import Namespace


class OpenSessions(list["Session"]):
    """Innermost last."""


open_sessions = process.one(OpenSessions)


def tend_cache(action: str, cache: Cache | None = None) -> Usage:
    """`action` is `clear`, `prune` or nothing."""
    if cache is None:
        with closing(Cache(home.cache_folder(), print)) as own:
            return tend_cache(action, own)
    if action:
        cache.clear() if action == "clear" else cache.prune()
    return cache.usage()


class Session:
    """It is also the views' `Controls`."""

    def __init__(
        self,
        shell: Any,
        settings: NBGraph,
        screen: Screen,
        path: Path | None = None,
        *,
        is_terminal: bool = False,
        is_private: bool = False,
    ) -> None:
        """A private one has a namespace of its own, in place of the shell's."""
        namespace = Namespace.private() if is_private else Namespace(shell.user_ns, shell.user_ns_hidden)
        self._engine = engine = Engine(shell, namespace, settings, screen, path, is_terminal)
        self._notebook, self._document = engine.notebook, Document(engine)
        self._following, self._report = Following(engine, self._document), Report(engine, self._document.doubts)
        self._toolbar = Toolbar(engine, self._document)
        self.settings, self.path = settings, path
        self.queued = engine.queued
        """The ids of cells that the user has already asked to run. The front end keeps it."""
        open_sessions.append(self)

    def close(self) -> None:
        open_sessions.remove(self)
        self._notebook.plain.end(succeeded=False)
        self._engine.close()

    # The cells.

    def load(self, document: Any, params: Mapping[str, Any]) -> Batch:
        """Register all of a saved notebook."""
        return Batch(self._engine, document, params)

    def declare(self, text: str, cell_id: str | None) -> CellInfo:
        """A node's cell is being run."""
        return CellInfo(self._following.declare(text, cell_id))

    def begin_plain(
        self, text: str, cell_id: str | None, name: str, warn: Callable[[list[str], CellInfo], None]
    ) -> None:
        """`warn` hears of the stale names that the cell reads, with the node behind the first."""
        if stale := self._following.place_plain(text, cell_id, name):
            warn(list(stale), CellInfo(next(iter(stale.values()))))
        if self._following.plain:
            self._notebook.plain.begin(self._following.plain)

    def end_cell(self, succeeded: bool) -> None:
        self._following.end_cell(succeeded)

    def adopt_namespace(self) -> None:
        """Take all that no cell has written as having been there from the start."""
        self._notebook.plain.adopt_rest()

    def arrange(self, ids: Sequence[str]) -> None:
        self._notebook.editing.arrange(ids)

    def delete(self, ids: Iterable[str]) -> None:
        self._notebook.editing.delete(ids)

    def sync(self, cells: Sequence[tuple[str, str]]) -> None:
        """Every code cell's id and text, in order, whether it has been run or not."""
        self._document.sync(cells)
        self._notebook.show_last_versions()
        self.notify()

    def assume_run(self, cell_id: str, text: str) -> None:
        """Of a cell that ran before nbgraph was loaded."""
        self._document.note_run(cell_id, text)

    def outline(self, cells: Iterable[tuple[str, str, str]]) -> None:
        """Every cell's id, type and text, for the numbers and headings that the views show."""
        self._notebook.places = places_of(cells)

    def start_over(self) -> None:
        """Forget every cell. Their results stay in the cache."""
        self._notebook.editing.remove_all()

    def remove(self, name: str) -> None:
        commands.refuse_inside_node(self._engine)
        self._notebook.editing.remove(self._notebook.node(name))
        self.refresh()
        self.notify()

    # Running.

    def set_batch(self, batch: object) -> None:
        """Runs under the same batch share a timeline. None is no batch."""
        self._engine.batch = batch

    def plan(self, names: Sequence[str] = (), jobs: int | None = None, **how: Any) -> Plan:
        """As `%graph run`."""
        return commands.plan_for(self._engine, names, jobs, **how)

    def plan_for_cell(self, name: str, can_await: bool) -> Plan:
        return self._following.plan_for_cell(self._notebook.node(name), can_await)

    def plan_for_widgets(self) -> Plan | None:
        """For what the widgets that have moved feed, if that is to run unasked."""
        return self._following.plan_for_widgets()

    def plan_after(
        self, name: str, verdict: Verdict, supplied: Mapping[str, str] | None, can_await: bool = False
    ) -> Plan:
        """Record a person's decision, and give the plan that goes on with the run."""
        return replace(commands.decide(self._engine, name, verdict, supplied), can_await=can_await)

    async def update(self, plan: Plan) -> list[CellInfo]:
        """Gives the nodes that were run, restored or found unable to run. Their failures are not raised."""
        return [CellInfo(cell) for cell in await commands.update(self._engine, plan)]

    def raise_for(self, plan: Plan, blocked: bool) -> None:
        """Raise the error that keeps a target from being up to date. With `blocked`, being blocked is one."""
        commands.raise_for(self._engine, plan, blocked)

    def run(self, targets: Sequence[str] = (), *, force: bool = False) -> None:
        commands.run(self._engine, self.plan(targets, force=force))

    def catch_up(self, tried: Collection[str]) -> tuple[str | None, list[str]]:
        """Run stale nodes down to a plain cell that has to run. Gives its id, and what has gone wrong so far."""
        return self._toolbar.catch_up(tried), self._toolbar.problems(tried)

    def force(self, cell_id: str) -> None:
        self._toolbar.force(cell_id)

    def decide(self, name: str, verdict: Verdict, supplied: Mapping[str, str] | None = None) -> None:
        commands.run(self._engine, self.plan_after(name, verdict, supplied), blocked=False)

    def dry_run(self, plan: Plan) -> list[tuple[str, str]]:
        return commands.dry_run(self._engine, plan)

    def verify(self) -> tuple[dict[str, str], dict[str, str]]:
        """What differs when each node runs again with no cache, and what was not run again, by node."""
        return commands.check_against_clean_run(self._engine)

    def tend_cache(self, action: str) -> Usage:
        return tend_cache(action, self._engine.cache)

    def push(
        self, announce: Callable[[Shipment], None], report: Callable[[Progress], None], patience: float
    ) -> Shipment:
        """The shared cache has `patience` seconds to give a first sign of life."""
        return sharing.push(self._engine, announce, report, patience)

    # Looking.

    @property
    def is_running(self) -> bool:
        return self._engine.is_running

    @property
    def is_in_plain_cell(self) -> bool:
        return self._following.plain is not None

    def refresh(self) -> None:
        """Make every state and reason true, without running anything."""
        commands.refresh(self._engine)

    def poll(self) -> None:
        """Tell whoever is watching of what has changed outside."""
        if self._engine.listeners and not self.is_running:
            with diverted():
                self._notebook.poll()
            if self._notebook.statuses.changed:
                self.notify()

    def nodes(self) -> list[CellInfo]:
        return [CellInfo(cell) for cell in self._notebook.graph.nodes.values()]

    def absent_nodes(self) -> dict[str, str]:
        """The ids of the nodes' cells that the graph lacks, each with why."""
        return self._document.absent_nodes()

    def value(self, node: str, name: str, run: int | None = None) -> Any:
        if run is None:
            return commands.value(self._engine, node, name)
        with diverted():
            return Past(self._engine, node).value(run, name)

    def history(self, name: str) -> PastResults:
        with diverted():
            return Table(Past(self._engine, name)).results()

    def compare(self, name: str, first: int | None = None, second: int | None = None) -> Comparison:
        with diverted():
            return Comparer(Past(self._engine, name), first, second).comparison()

    def pin(self, name: str, run: int | None = None) -> int:
        """Gives the run's number."""
        with diverted():
            return Past(self._engine, name).pin(run).number

    def unpin(self, name: str, run: int | None = None) -> list[int]:
        with diverted():
            return [row.number for row in Past(self._engine, name).unpin(run)]

    def picture(self, *, from_log: bool = False) -> Picture:
        """With `from_log`, its timeline is that of the journal's last run, of whichever kernel."""
        picture = self._report.picture()
        return replace(picture, timeline=self._report.logged_timeline()) if from_log else picture

    def box(self, name: str) -> Box | None:
        return self._report.box(name)

    def details(self, name: str) -> Details:
        return self._report.details(name)

    def explain(self, name: str) -> list[str]:
        (first, *rest), cell = self._report.explain(self._notebook.node(name)), self._notebook.node(name)
        remark = sharing.remark(self._engine, cell) if cell.state == "fresh" else ""
        return [first, *[f"  {remark}"] * bool(remark), *rest]

    def attempts(self, name: str | None = None) -> list[LoggedAttempt]:
        cells = [self._notebook.node(name)] if name else self._notebook.graph.nodes.values()
        return self._engine.journal.attempts([each for cell in cells for each in cell.names])

    def departures_from_plain_run(self) -> list[str]:
        return departures_from_plain_run(self._notebook)

    def subscribe(self, listener: Listener) -> Callable[[], None]:
        listeners = self._engine.listeners
        listeners.append(listener)
        return lambda: listeners.remove(listener) if listener in listeners else None

    def subscribe_to_widgets(self, listener: Callable[[], None]) -> None:
        """Hear of each move that a person makes."""
        self._notebook.widget_edits.listeners.append(listener)

    def notify(self) -> None:
        self._engine.notify(at_rest=True)

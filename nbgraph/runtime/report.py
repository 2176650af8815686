"""A notebook as its views see it: pictures, details and reasons."""

from collections.abc import Callable, Mapping, Sequence

from nbgraph.errors import AmbiguousName
from nbgraph.executors.body import complete
from nbgraph.graph.graph import reach
from nbgraph.graph.vertex import is_variable
from nbgraph.resources import files
from nbgraph.resources.observation import diverted
from nbgraph.runtime import commands, log
from nbgraph.runtime.cell import Cell
from nbgraph.runtime.effects.effect import in_question
from nbgraph.runtime.freshness import CODE, SAID, Change, changes_in, describe
from nbgraph.runtime.picture import Box, Details, Edge, PastRun, Picture, Port, Span, Verdict
from nbgraph.runtime.session import Listener, Session
from nbgraph.runtime.view import View

MOST_FILES = 3
"""A node that reads more is drawn with one box for them all."""
MOST_CHANGES = 5


def remark(cell: Cell) -> str:
    """The reason for its state; for a fresh node, what is special about it."""
    if cell.state != "fresh" or not cell.result:
        return cell.reason
    trace = cell.result.trace
    if cell.is_volatile:
        return f"not cached: {trace.volatile or 'it is --always'}"
    unstored = cell.unstored and f"not stored: {cell.unstored}"
    return " · ".join(filter(None, [trace.note, unstored])) or ("cached" if cell.cached else "computed")


def explain(session: Session, cell: Cell) -> list[str]:
    """Why it is as it is, or last ran, and so on down to the first cause."""
    lines = []
    pending, met = [(cell, 0)], {cell}
    while pending:
        each, depth = pending.pop()
        sentence, causes = _one_level(session, each)
        lines.append("  " * min(depth, 12) + sentence)
        pending += [(cause, depth + 1) for cause in reversed(causes) if cause not in met]
        met.update(causes)
    return lines


def _one_level(session: Session, cell: Cell) -> tuple[str, list[Cell]]:
    view = View(session.ledger, cell)
    behind = [parent for parent in cell.parents if not parent.is_settled]
    if cell.state == "stale" and not behind and cell.result and not cell.reason.startswith(("held", "interr")):
        try:
            said, causes = _told(changes_in(view), view)
        except AmbiguousName:
            said, causes = cell.reason, []
        return f"{cell.label} is stale: {said or cell.reason}", causes
    if cell.state != "fresh":
        return f"{cell.label} is {cell.state}: {cell.reason}", behind
    if not cell.is_node:
        return f"{cell.label} was run", []
    said, causes = _told(cell.why, view)
    sentence = f"{cell.label} is fresh. It {'was restored from the cache' if cell.cached else 'last ran'}"
    # Neither a first run nor being forced is a reason for a later restore.
    if said and not (cell.cached and cell.why[0].key in (CODE, SAID) and not cell.why[0].was):
        sentence += f" {'after' if cell.cached else 'because'} {said}"
    extra = remark(cell)
    return sentence + ("" if extra in ("cached", "computed") else f" ({extra})"), causes


def _told(changes: Sequence[Change], view: View) -> tuple[str, list[Cell]]:
    said = [describe(each, view) for each in changes[:MOST_CHANGES]]
    said += [f"{len(changes) - MOST_CHANGES} more"] if len(changes) > MOST_CHANGES else []
    versions = (view.version(each.key) for each in changes)
    return ", and ".join(said), list({each.writer: None for each in versions if each and each.writer})


class Report:
    """The `Controls` of a session."""

    def __init__(self, session: Session) -> None:
        self._session = session

    def picture(self) -> Picture:
        session = self._session
        if not session.is_running and session.ledger.unsettled:
            with diverted():
                if session.plain.has_unsealed_writes:
                    session.plain.settle()
                session.assess()
        nodes = session.graph.nodes.values()
        drawn = set(reach(nodes, lambda cell: cell.parents))
        cells = [cell for cell in session.graph.order if cell in drawn]
        inputs: dict[str, Box] = {}
        edges = [edge for cell in cells for edge in self._edges(cell, inputs)]
        boxes = [*inputs.values(), *map(self._box, cells)]
        return Picture(boxes, edges, list(session.timeline), list(session.refused_cycle))

    def _edges(self, cell: Cell, inputs: dict[str, Box]) -> list[Edge]:
        graph, world = self._session.graph, self._session.world
        carried: dict[Cell, list[str]] = {dep: [] for dep in graph.deps(cell)}
        outside = []
        for key in sorted(cell.reads):
            try:
                sources = graph.consulted(cell, key)
            except AmbiguousName:
                continue
            if key.startswith(("file:", "stat:", "source:")) and not sources and key not in cell.writes:
                outside += (
                    [key.partition(":")[2]]
                    if cell.result and cell.result.trace.reads.get(key, "") not in ("", files.FOLDER)
                    else []
                )
            for source in sources if key not in self._session.ledger.always_read else ():
                label = key.partition("@")[0] if is_variable(key) else world.describe(key) or key
                carried.setdefault(source, []).append(label)
        edges = [
            Edge(source.name, cell.name, "declared" if source in graph.deps(cell) else "inferred", tuple(names))
            for source, names in carried.items()
        ]
        after = filter(None, map(graph.node, cell.options.after))
        edges += [Edge(source.name, cell.name, "after") for source in after if source not in carried]
        names = [files.shown(path) for path in outside]
        for name in names if len(names) <= MOST_FILES else [f"{names[0]} and {len(names) - 1} more"]:
            name = f"./{name}" if name in graph.nodes else name
            inputs.setdefault(name, Box(name, "file", "fresh"))
            edges.append(Edge(name, cell.name, "file"))
        return edges

    def box(self, name: str) -> Box | None:
        cell = self._session.graph.nodes.get(name)
        return self._box(cell) if cell else None

    def _box(self, cell: Cell) -> Box:
        seconds = cell.result.trace.seconds if cell.result and cell.is_node and not cell.skipped else None
        return Box(
            cell.name,
            "node" if cell.is_node else "plain",
            cell.state,
            remark(cell) if cell.is_node else cell.reason,
            cell.id,
            seconds,
            seconds if seconds is not None else cell.usual_seconds,
            cell.cached and cell.state == "fresh",
            cell.started if cell.state == "running" else None,
            cell.progress,
            sum(version.saved.size for version in cell.versions.values()),
            cell.attempts,
            cell.code.shape.only_imports,
            cell.inner,
        )

    def details(self, name: str) -> Details:
        session = self._session
        cell = session.graph.node(name) or next((each for each in session.graph.order if each.name == name), None)
        if cell is None:
            return Details()
        view = View(session.ledger, cell)
        inputs = log.summaries({key: view.version(key) for key in sorted(cell.reads)})
        attempts = session.journal.attempts(cell.names, 10) if cell.is_node else []
        previews = cell.approval.previews if cell.approval and cell.state == "waiting" else {}
        effect = in_question(cell)
        return Details(
            explain(session, cell),
            [Port(*summary, previews.get(summary[0], "")) for summary in inputs],
            [Port(*summary) for summary in log.summaries(cell.versions)],
            f"{type(cell.error).__name__}: {cell.error}" if cell.error and cell.state != "unknown" else "",
            [PastRun(each.start, each.end - each.start, each.outcome, each.place) for each in attempts],
            effect.wanted if effect else (),
        )

    def logged_timeline(self) -> list[Span]:
        """The last attempts in the journal that follow one another without a pause."""
        spans: list[Span] = []
        for each in reversed(self._session.journal.attempts(list(self._session.graph.nodes), 10_000)):
            if spans and each.end < min(span.start for span in spans[-64:]) - 1:
                break
            spans.append(Span(each.label, each.node, each.start, each.end, each.outcome, each.place))  # type: ignore[arg-type]
        return spans[::-1]

    def subscribe(self, listener: Listener) -> Callable[[], None]:
        listeners = self._session.listeners
        listeners.append(listener)
        return lambda: listeners.remove(listener) if listener in listeners else None

    def run(self, targets: Sequence[str] = (), *, force: bool = False) -> None:
        commands.run(self._session, targets, force=force)

    def decide(self, name: str, verdict: Verdict, supplied: Mapping[str, str] | None = None) -> None:
        plan = commands.decide(self._session, name, verdict, supplied)
        complete(commands.update(self._session, plan))
        commands.raise_for(self._session, plan, blocked=False)

"""A notebook as its views see it: pictures, details and reasons."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import lru_cache

from nbgraph.durations import duration
from nbgraph.engine import log
from nbgraph.engine.effects.effect import in_question
from nbgraph.engine.engine import Engine
from nbgraph.errors import AmbiguousName
from nbgraph.notebook.cell import Cell, writer_of
from nbgraph.notebook.freshness import OF_A_READ, OF_A_WRITE, changes_in
from nbgraph.reasons import Reason, Why
from nbgraph.resources import files
from nbgraph.resources.key import Key
from nbgraph.resources.variables import variables_of
from nbgraph.session.picture import Box, Details, Edge, Line, PastRun, Picture, Port, Span
from nbgraph.tracing.context import diverted
from nbgraph.tracing.trace import SlowLine
from nbgraph.traversal import reach

MOST_FILES = 3
"""A node that reads more is drawn with one box for them all."""
MOST_CHANGES = 5
SINCE_A_RESULT = (*OF_A_READ, *OF_A_WRITE, Why.CODE_CHANGED, Why.EXPIRED)
"""Neither a first run nor being forced is a reason for a later restore, and these are."""
_inner_picture = lru_cache(32)(Picture.from_json)


def _remark(cell: Cell) -> str:
    """What is special about a fresh node, if anything."""
    assert cell.result
    trace, unstored = cell.result.trace, cell.last_run.unstored
    if cell.is_volatile:
        return f"not cached: {trace.volatile or 'it is --always'}"
    unfollowed = [f"not cached: {trace.unfollowed}"] if trace.unfollowed and cell.runs_when_asked else []
    return " · ".join([*unfollowed, *map(str, trace.notes), *([f"not stored: {unstored}"] if unstored else [])])


def _reason(cell: Cell) -> str:
    if cell.is_node and cell.state == "fresh" and cell.result:
        return _remark(cell) or ("cached" if cell.last_run.cached else "computed")
    return str(cell.status.reason or "")


def _is_due(cell: Cell) -> bool:
    cause = cell.status.cause or cell
    return cell.is_node and cause.state in ("stale", "failed", "blocked") and not cause.options.manual


def _fate(line: SlowLine, is_cached: bool) -> str:
    ran = line.times - line.restored
    if line.not_kept:
        return f"runs each time, since it {line.not_kept}"
    if is_cached:
        return "is stored"
    if not ran:
        return "was restored" + (f" {line.times} times" if line.times > 1 else "")
    how_often = f" {ran} of {line.times} times" if line.restored else f" {ran} times" if ran > 1 else ""
    return f"ran{how_often}" + (f" because {_listed(line.changes)}" if line.changes else "")


def _listed(changes: Sequence[Reason]) -> str:
    more = [f"{len(changes) - MOST_CHANGES} more"] if len(changes) > MOST_CHANGES else []
    return ", and ".join([*map(str, changes[:MOST_CHANGES]), *more])


def _slow_lines(cell: Cell) -> list[Line]:
    last = cell.last_run
    is_cached = last.cached and not cell.partial
    return [Line(each.line, each.label, each.seconds, _fate(each, is_cached)) for each in last.lines]


class Report:
    def __init__(self, engine: Engine, find_doubts: Callable[[], dict[Cell, Reason]] = dict) -> None:
        self._engine, self._notebook, self._graph = engine, engine.notebook, engine.notebook.graph
        self._find_doubts = find_doubts
        self._doubts: dict[Cell, Reason] = {}

    def _doubt(self, cell: Cell) -> Reason | None:
        """Why a node that the kernel holds as fresh is shown as stale, if it is."""
        return cell.unclean or self._doubts.get(cell) if cell.is_node and cell.state == "fresh" else None

    def explain(self, cell: Cell, with_lines: bool = True) -> list[str]:
        """Why it is as it is, or last ran, and so on down to the first cause."""
        lines = []
        pending, met = [(cell, 0)], {cell}
        while pending:
            each, depth = pending.pop()
            sentence, causes = self._why_fresh(each) if each.state == "fresh" else self._why_not_fresh(each)
            lines.append("  " * min(depth, 12) + sentence)
            for line in _slow_lines(cell) if with_lines and each is cell and cell.state == "fresh" else ():
                lines.append(f"  line {line.number} ({line.label}, {duration(line.seconds)}) {line.fate}")
            pending += [(cause, depth + 1) for cause in reversed(causes) if cause not in met]
            met.update(causes)
        return lines

    def _why_not_fresh(self, cell: Cell) -> tuple[str, list[Cell]]:
        said, causes = "", [parent for parent in cell.parents if not parent.is_settled]
        if cell.state == "stale" and not causes and cell.result and not cell.status.was_stopped:
            with suppress(AmbiguousName):
                said, causes = self._told(cell, changes_in(self._notebook.scope(cell)))
        return f"{cell.label} is {cell.state}: {said or _reason(cell)}", causes

    def _why_fresh(self, cell: Cell) -> tuple[str, list[Cell]]:
        if not cell.is_node:
            return f"{cell.label} was run", []
        if doubt := self._doubt(cell):
            return f"{cell.label} is stale: {doubt}", [each for each in cell.parents if each.unclean]
        cached, why = cell.last_run.cached, cell.last_run.why
        said, causes = self._told(cell, why)
        sentence = f"{cell.label} is fresh. It {'was restored from the cache' if cached else 'last ran'}"
        if said and not cached and why[0].why is Why.NEW_CODE_OR_INPUTS:
            sentence += " because the cache had no result for this code and these inputs"
        elif said and (not cached or why[0].why in SINCE_A_RESULT):
            sentence += f" {'after' if cached else 'because'} {said}"
        return f"{sentence} ({remark})" if (remark := _remark(cell)) else sentence, causes

    def _told(self, cell: Cell, changes: Sequence[Reason]) -> tuple[str, list[Cell]]:
        """In words, and the cells that made them."""
        scope = self._notebook.scope(cell)
        writers = (writer_of(scope.version(each.subject)) for each in changes if each.why in OF_A_READ)
        return _listed(changes), list(dict.fromkeys(filter(None, writers)))

    def picture(self) -> Picture:
        notebook = self._notebook
        if not self._engine.is_running and notebook.statuses.unsettled:
            with diverted():
                if notebook.plain.has_unsealed_writes:
                    notebook.plain.settle()
                notebook.assessment.assess_all()
        if not self._engine.is_running:
            self._doubts = self._find_doubts()
        drawn = set(reach(self._graph.nodes.values(), lambda cell: cell.parents))
        cells = [cell for cell in self._graph.order if cell in drawn]
        edges = [edge for cell in cells for edge in self._edges(cell)]
        inputs = dict.fromkeys(edge.source for edge in edges if edge.kind == "file")
        boxes = [*(Box(name, "file", "fresh") for name in inputs), *map(self._box, cells)]
        timeline = [Span(*timing) for timing in self._engine.timeline]
        return Picture(boxes, edges, timeline, list(notebook.editing.refused_cycle))

    def _edges(self, cell: Cell) -> list[Edge]:
        graph, deps = self._graph, self._graph.deps(cell)
        carried: dict[Cell, list[str]] = {dep: [] for dep in deps}
        outside = []
        for key in sorted(cell.reads - graph.always_read, key=lambda key: (not key.kind.is_variable, repr(key))):
            with suppress(AmbiguousName):
                sources = graph.consulted(cell, key)
                for source in sources:
                    carried.setdefault(source, []).append(key.name if key.kind.is_variable else str(key))
                if key.kind.is_drawn and not sources and self._is_input_file(cell, key):
                    outside.append(str(key))
        edges = [
            Edge(source.name, cell.name, "declared" if source in deps else "inferred", tuple(names))
            for source, names in carried.items()
        ]
        after = filter(None, map(graph.node, cell.options.after))
        edges += [Edge(source.name, cell.name, "after") for source in after if source not in carried]
        names = outside if len(outside) <= MOST_FILES else [f"{outside[0]} and {len(outside) - 1} more"]
        return edges + [Edge(f"./{name}" if name in graph.nodes else name, cell.name, "file") for name in names]

    @staticmethod
    def _is_input_file(cell: Cell, key: Key) -> bool:
        digest = cell.result.trace.reads.get(key, "") if cell.result else ""
        return key not in cell.writes and digest not in ("", files.FOLDER)

    def box(self, name: str) -> Box | None:
        cell = self._graph.nodes.get(name)
        return self._box(cell) if cell else None

    def _box(self, cell: Cell) -> Box:
        last, doubt = cell.last_run, self._doubt(cell)
        seconds = cell.result.trace.seconds if cell.result and cell.is_node and not cell.skipped else None
        return Box(
            cell.name,
            "node" if cell.is_node else "plain",
            "stale" if doubt else cell.state,
            str(doubt or _reason(cell)),
            cell.id,
            seconds,
            seconds if seconds is not None else last.seconds,
            last.cached and cell.state == "fresh",
            last.started if cell.state == "running" else None,
            last.progress,
            sum(version.saved.size for version in cell.versions.values()),
            last.attempts,
            cell.code.shape.only_imports,
            _inner_picture(last.inner) if last.inner else None,
            bool(cell.options.name),
            cell.source.text,
            *self._notebook.places.get(cell.id or "", (0, "")),
            cell.is_node and cell.code.shape.only_looks,
            _is_due(cell),
        )

    def details(self, name: str) -> Details:
        engine = self._engine
        cell = self._graph.node(name) or next((each for each in self._graph.order if each.name == name), None)
        if cell is None:
            return Details()
        scope, error = self._notebook.scope(cell), cell.last_run.error
        keys = sorted((key for key in cell.reads if key.kind.is_variable), key=repr)
        inputs = log.summaries({f"{key.name}@{key.part}".removesuffix("@"): scope.version(key) for key in keys})
        attempts = engine.journal.attempts(cell.names, 10) if cell.is_node else []
        request = engine.approvals.get(cell)
        is_rejected = bool(request and request.is_rejected and cell.state == "skipped")
        request = request if is_rejected or cell.state == "waiting" else None
        effect = in_question(engine, cell)
        return Details(
            self.explain(cell, with_lines=False),
            [Port(*summary, request.previews.get(summary[0], "") if request else "") for summary in inputs],
            [Port(*summary) for summary in log.summaries(variables_of(cell.versions))],
            f"{type(error).__name__}: {error}" if error and cell.state != "unknown" else "",
            [PastRun(each.start, each.end - each.start, each.outcome, each.place) for each in attempts],
            effect.wanted if effect else (),
            _slow_lines(cell),
            bool(cell.partial and cell.status == cell.partial.status),
            is_rejected,
        )

    def logged_timeline(self) -> list[Span]:
        """The last attempts in the journal that follow one another without a pause."""
        spans: list[Span] = []
        for each in reversed(self._engine.journal.attempts(list(self._graph.nodes), 10_000)):
            if spans and each.end < min(span.start for span in spans[-64:]) - 1:
                break
            outcome = "computed" if each.outcome == "resumed" else each.outcome
            spans.append(Span(each.label.removesuffix("[]"), each.node, each.start, each.end, outcome, each.place))  # type: ignore[arg-type]
        return spans[::-1]

"""How long things took, and would take, by rehearsing the real scheduler."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

from nbgraph.durations import duration
from nbgraph.scheduler.messages import Task
from nbgraph.scheduler.rehearsal import rehearse
from nbgraph.session import Box, Picture, Span
from nbgraph.views.words import counted

MOST_ROWS = 200


def usual_cost(box: Box) -> float | None:
    return box.usual_seconds if box.usual_seconds is not None else box.seconds


def tasks_of(picture: Picture, costs: Mapping[str, float]) -> list[Task]:
    """A task for each node in `costs`, which waits for the others also through a file or a plain cell."""
    parents = defaultdict(list)
    for edge in picture.edges:
        parents[edge.target].append(edge.source)
    conduits = {box.name for box in picture.boxes if box.kind != "node"}
    tasks = []
    for rank, box in enumerate(picture.boxes):
        if box.name in costs:
            direct = parents[box.name]
            indirect = [name for parent in direct if parent in conduits for name in parents[parent]]
            needs = [name for name in dict.fromkeys(direct + indirect) if name in costs and name != box.name]
            tasks.append(Task(box.name, needs, rank, costs[box.name]))
    return tasks


def finish_time(tasks: Sequence[Task], jobs: int) -> float:
    return max(moment.clock for moment in rehearse(tasks, jobs))


def critical_path(tasks: Sequence[Task]) -> tuple[list[str], float]:
    """The chain that no number of workers can shorten, and its seconds."""
    ended = {moment.finished: moment.clock for moment in rehearse(tasks, len(tasks)) if moment.finished}
    order = {name: turn for turn, name in enumerate(ended)}
    needs = {task.name: task.needs for task in tasks}
    path: list[str] = []
    before: Sequence[str] = list(ended)
    while before:
        path.append(max(before, key=order.__getitem__))
        before = needs[path[-1]]
    return path[::-1], max(ended.values(), default=0)


def outlook(picture: Picture) -> str:
    """What running the stale nodes one at a time is expected to take. Empty when none is stale."""
    due = [box for box in picture.boxes if box.is_due]
    known = [cost for box in due if (cost := usual_cost(box)) is not None]
    shown = counted(count, "node") if (count := sum(not box.only_imports for box in due)) else "imports" * bool(due)
    if sum(known) < 0.001:
        return shown
    return f"{shown} · {'about' if len(known) == len(due) else 'over'} {duration(sum(known))}"


def fates(picture: Picture) -> dict[str, str]:
    """What the last run did with each node that is fresh."""
    found = {box.name: "spared" for box in picture.boxes if box.kind == "node" and box.state == "fresh"}
    for span in picture.timeline:
        if span.node in found and found[span.node] != "ran":
            found[span.node] = "restored" if span.outcome == "cached" else "ran"
    return found if picture.timeline else {}


def timeline(picture: Picture) -> dict[str, Any]:
    """The last run as rows of name, node, start, seconds, outcome and label."""
    spans = sorted(picture.timeline, key=lambda span: span.start)
    if not spans:
        return {}
    origin = spans[0].start
    extents: dict[str, float] = {}
    firsts: dict[str, float] = {}
    for span in spans:
        first = firsts.setdefault(span.node, span.start)
        extents[span.node] = max(extents.get(span.node, 0), span.end - first)
    path, seconds = critical_path(tasks_of(picture, extents))
    total = max(span.end for span in spans) - origin
    longest = sorted(spans, key=lambda span: span.start - span.end)[:MOST_ROWS]
    return {
        "rows": [_row(span, origin) for span in sorted(longest, key=lambda span: span.start)],
        "omitted": len(spans) - len(longest),
        "seconds": total,
        "critical": path,
        "facts": [
            ["Last run", duration(total)],
            ["Critical path", duration(seconds)],
            ["Saved by the cache", duration(sum(span.saved for span in spans))],
        ],
    }


def _row(span: Span, origin: float) -> list[str | float]:
    seconds = span.end - span.start
    label = f"saved {duration(span.saved)}" if span.outcome == "cached" else duration(seconds)
    if span.outcome in ("failed", "cancelled"):
        label = f"{span.outcome} · {label}"
    return [span.name, span.node, round(span.start - origin, 4), round(seconds, 4), span.outcome, label]

"""The short lines of text that nbgraph puts under cells and in logs."""

from collections.abc import Iterable

from nbgraph.runtime.cell import Cell
from nbgraph.store.cache import Usage
from nbgraph.views.words import duration, size

MOST_NAMED = 6


def node_line(cell: Cell, is_own: bool) -> str:
    """What to say under a node's cell. Nothing, if it has just run there like any cell."""
    note, cell.note = cell.note, ""
    if cell.state != "fresh" or not cell.result:
        said = "" if cell.state in ("failed", "unknown") else f"{cell.state} · {cell.reason}".removeprefix("stale · ")
    elif cell.cached:
        said = restored(cell)
    else:
        trace = cell.result.trace
        note = note or (f"not cached · {trace.once}" if "restart" in trace.once else "")
        volatile = f"not cached · {trace.volatile}" if cell.is_volatile and trace.volatile else ""
        took = "" if is_own else f"updated in {duration(trace.seconds)}"
        said = " · ".join(filter(None, [took, volatile or unstored(cell), trace.note]))
    return " · ".join(filter(None, [said, note]))


def restored(cell: Cell) -> str:
    assert cell.result
    trace = cell.result.trace
    return (
        f"done before · {trace.note}"
        if cell.options.effect and trace.note
        else f"cached · saved {duration(trace.seconds)}"
    )


def unstored(cell: Cell) -> str:
    return cell.unstored and f"not stored · {cell.unstored}"


def troubles(cells: Iterable[Cell]) -> str:
    """The nodes that failed, are blocked, wait or were held, with the reason for the first of each kind."""
    groups: dict[str, list[Cell]] = {}
    cells = sorted(cells, key=lambda cell: cell.position)
    for cell in cells:
        is_held = cell.state == "stale" and cell.reason.startswith("held") and "about to run" not in cell.reason
        if cell.is_node and (is_held or cell.state in ("failed", "unknown", "blocked", "waiting")):
            groups.setdefault("held" if is_held else cell.state, []).append(cell)
    parts = []
    for state, group in groups.items():
        names = ", ".join(cell.name for cell in group[:MOST_NAMED])
        more = f" and {len(group) - MOST_NAMED} more" if len(group) > MOST_NAMED else ""
        parts.append(f"{state}: {names}{more} ({group[0].reason.removeprefix('held: ')})")
    for cell in cells:
        if cell.options.effect and cell.state == "fresh" and cell.result and cell.result.trace.note:
            parts.append(f"{cell.name}: {cell.result.trace.note}")
    return " · ".join(parts)


def summary(cells: Iterable[Cell], seconds: float) -> str:
    done = [cell for cell in cells if cell.state == "fresh"]
    cached = sum(cell.cached for cell in done)
    counts = [f"{count} {what}" for count, what in ((len(done) - cached, "ran"), (cached, "cached")) if count]
    return f"{', '.join(counts)} in {duration(seconds)}" if counts else "nothing ran"


def verification(differences: dict[str, str], left_out: dict[str, str], total: int) -> str:
    lines = [f"{name} {how}" for name, how in differences.items()]
    lines.append(f"{total - len(left_out) - len(differences)} of {total - len(left_out)} nodes equal a clean run")
    if left_out:
        lines.append("not run again: " + ", ".join(f"{name} ({why})" for name, why in left_out.items()))
    return "\n".join(lines)


def would_run(steps: list[tuple[Cell, str]]) -> str:
    return "\n".join(f"{cell.name}: {reason}" for cell, reason in steps) or "nothing would run"


def status(rows: dict[str, dict[str, object]]) -> str:
    width = max(map(len, rows), default=0)
    return "\n".join(f"{name:<{width}}  {row['state']:<7}  {row['reason']}" for name, row in rows.items())


def usage(cache: Usage) -> str:
    return f"{cache.traces:,} results, {size(cache.size)} of {size(cache.limit)}, in {cache.folder}"

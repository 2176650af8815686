"""The short lines of text that nbgraph puts under cells and in logs."""

from collections.abc import Iterable

from nbgraph.durations import duration
from nbgraph.reasons import Why
from nbgraph.session import CellInfo, Usage
from nbgraph.views.words import size

MOST_NAMED = 6
MOST_STEPS = 3


def node_line(cell: CellInfo, is_own: bool) -> str:
    """What to say under a node's cell. Nothing, if it has just run there like any cell."""
    note = cell.take_note()
    if (state := cell.state) in ("failed", "unknown"):
        said = ""
    elif state != "fresh":
        said = cell.reason if state == "stale" else f"{state} · {cell.reason}"
    elif cell.unclean:
        said = f"stale · {cell.unclean}"
    elif cell.is_accepted:
        said = " · ".join(filter(None, [restored(cell) if cell.cached else unstored(cell), cell.notes]))
    elif cell.cached:
        said = restored(cell)
    else:
        volatile = f"not cached · {cell.volatile}" if cell.volatile else ""
        is_ordinary = is_own and not any(line.restored for line in cell.lines)
        ran = "" if is_ordinary else took(cell, "ran" if is_own else "updated")
        said = " · ".join(filter(None, [ran, volatile or unstored(cell), cell.notes]))
    return " · ".join(filter(None, [said, note]))


def restored(cell: CellInfo) -> str:
    return (
        f"done before · {cell.notes}" if cell.is_effect and cell.notes else f"cached · saved {duration(cell.seconds)}"
    )


def took(cell: CellInfo, verb: str) -> str:
    lines = sorted((line for line in cell.lines if line.restored), key=lambda line: -line.saved)
    labels = dict.fromkeys(line.label + (f" ×{line.restored}" if line.restored > 1 else "") for line in lines)
    more = f" and {len(labels) - MOST_STEPS} more" if len(labels) > MOST_STEPS else ""
    named = ", ".join(list(labels)[:MOST_STEPS]) + more
    saved = sum(line.saved for line in lines)
    return f"{verb} in {duration(cell.seconds - saved)}" + f" · {named} restored, saved {duration(saved)}" * bool(lines)


def unstored(cell: CellInfo) -> str:
    return f"not stored · {cell.unstored}" if cell.unstored else ""


def troubles(cells: Iterable[CellInfo]) -> str:
    """The nodes that failed, are blocked, wait or were held, with the reason for the first of each kind."""
    groups: dict[str, list[CellInfo]] = {}
    cells = sorted(cells, key=lambda cell: cell.position)
    for cell in cells:
        is_held = cell.hold is not None and cell.hold.why is not Why.QUEUED
        if cell.is_node and (is_held or cell.state in ("failed", "unknown", "blocked", "waiting")):
            groups.setdefault("held" if is_held else cell.state, []).append(cell)
    parts = []
    for state, group in groups.items():
        parts.append(f"{state}: {_named([cell.name for cell in group])} ({group[0].hold or group[0].reason})")
    if remade := [cell.name for cell in cells if cell.was_remade and cell.state == "fresh"]:
        parts.append(f"ran again for their values: {_named(remade)}")
    if unclean := [cell for cell in cells if cell.unclean and cell.state == "fresh"]:
        parts.append(f"stale: {_named([cell.name for cell in unclean])} ({unclean[0].unclean})")
    for cell in cells:
        if cell.is_effect and cell.state == "fresh" and cell.notes:
            parts.append(f"{cell.name}: {cell.notes}")
    return " · ".join(parts)


def _named(names: list[str]) -> str:
    return ", ".join(names[:MOST_NAMED]) + (f" and {len(names) - MOST_NAMED} more" if len(names) > MOST_NAMED else "")


def summary(cells: Iterable[CellInfo], seconds: float) -> str:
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


def would_run(nodes: list[tuple[str, str]]) -> str:
    return "\n".join(f"{name}: {reason}" for name, reason in nodes) or "nothing would run"


def status(rows: dict[str, dict[str, object]]) -> str:
    width = max(map(len, rows), default=0)
    return "\n".join(f"{name:<{width}}  {row['state']:<7}  {row['reason']}" for name, row in rows.items())


def usage(cache: Usage) -> str:
    pinned = f" ({cache.pinned:,} pinned)" if cache.pinned else ""
    return f"{cache.traces:,} results{pinned}, {size(cache.size)} of {size(cache.limit)}, in {cache.folder}"

"""How a box looks: one colour, icon and caption for each state, shared by every view."""

import re
from dataclasses import dataclass
from typing import NotRequired, TypedDict

from nbgraph.durations import duration
from nbgraph.session import Box, may_hold_a_secret
from nbgraph.syntax.gist import gist
from nbgraph.views.words import counted

STRING = re.compile(r"""(['"])(?:\\.|(?!\1).)*\1""")
TOKEN = re.compile(r"""(['"])(?:[\w+=-]*(?=[^\W_]*\d)[^\W_]{16}[\w+=-]*|\w+://[^'"]*[@?][^'"]*)\1""")


@dataclass(frozen=True)
class Look:
    colour: str
    """A middle tone, which reads on light and dark backgrounds alike."""
    glyph: str
    icon: str
    """An SVG path to stroke, within 6 units of the origin."""


LOOKS = {
    "fresh": Look("#1f9d5b", "✓", "M-4 0l3 3 5-6"),
    "cached": Look("#0e9aa7", "≡", "M-4-3.5h8M-4 0h8M-4 3.5h8"),
    "stale": Look("#d98a0b", "↻", "M4 1.5A4.2 4.2 0 1 1 3.6-2.2M4.2-5v3.2h-3.2"),
    "running": Look("#3b76f0", "▶", "M4.5 0A4.5 4.5 0 1 1 0-4.5"),
    "failed": Look("#e0454b", "✗", "M-3.3-3.3l6.6 6.6m0-6.6l-6.6 6.6"),
    "blocked": Look("#b0693c", "⊘", "M-4 0h8"),
    "skipped": Look("#8590a2", "»", "M-4-3.5l3.5 3.5-3.5 3.5M1-3.5l3.5 3.5-3.5 3.5"),
    "waiting": Look("#9560e8", "‖", "M-2-3.5v7M2-3.5v7"),
    "unknown": Look("#d6479b", "?", "M-2.6-2.2A2.6 2.6 0 1 1 0 .4v.8M0 4.4v.1"),
    "file": Look("#6b7a90", "▤", "M-3.5-4.5h4l3 3v6h-7z"),
    "plain": Look("#6b7a90", "□", "M-1.5-4h-2.5v8h2.5M1.5-4h2.5v8h-2.5"),
    # The teaching view's phases before a start.
    "pending": Look("#8590a2", "·", "M0-4v4l3 2"),
    "ready": Look("#d98a0b", "▷", "M-2-4l6 4-6 4z"),
}


class Face(TypedDict):
    """All that can change about a drawn box without a new layout."""

    look: str
    caption: str
    reason: NotRequired[str]
    cell: NotRequired[str]
    started: NotRequired[float]
    usual: NotRequired[float]
    progress: NotRequired[tuple[int, int]]
    degree: NotRequired[int]
    fate: NotRequired[str]
    folded: NotRequired[list[tuple[str, str, "Face"]]]
    """The name, line of code and face of each cell that is folded into it."""


def look_of(box: Box) -> str:
    if box.kind != "node":
        return box.kind
    return "cached" if box.state == "fresh" and box.cached else box.state


def caption_of(box: Box) -> str:
    if box.kind != "node":
        return "file" if box.kind == "file" else "plain cell"
    parts = [("cached" if box.cached else "computed") if box.state == "fresh" else box.state]
    if box.state == "fresh" and box.seconds is not None:
        parts.append(duration(box.seconds))
    elif box.state == "stale" and box.usual_seconds is not None:
        parts.append(f"usually {duration(box.usual_seconds)}")
    elif box.state == "failed" and box.attempts > 1:
        parts.append(counted(box.attempts, "attempt"))
    if box.progress:
        done, total = box.progress
        parts.append(f"×{done:,}" if box.state == "fresh" else f"{done:,}/{total:,}")
    return " · ".join(parts)


def line_of(box: Box) -> str:
    return "" if box.is_named else _without_secrets(gist(box.code))


def _without_secrets(line: str) -> str:
    """A picture is passed on without its notebook."""
    return (STRING if may_hold_a_secret(STRING.sub("", line)) else TOKEN).sub("'…'", line)


def face_of(box: Box) -> Face:
    cell = f"cell {box.number} · " if box.number and not box.is_named else ""
    face = Face(look=look_of(box), caption=cell + caption_of(box))
    if box.folded:
        face["folded"] = [(each.name, line_of(each), face_of(each)) for each in box.folded]
    if box.reason:
        face["reason"] = box.reason
    if box.cell_id:
        face["cell"] = box.cell_id
    if box.state == "running":
        if box.started is not None:
            face["started"] = box.started
        if box.usual_seconds is not None:
            face["usual"] = box.usual_seconds
        if box.progress:
            face["progress"] = box.progress
    return face

"""`%graph export`: the picture as a file."""

import json
from collections.abc import Callable
from html import escape
from pathlib import Path

from graphviz import Digraph

from nbgraph.errors import BadOption
from nbgraph.session import Picture, Span
from nbgraph.views.faces import LOOKS, caption_of, look_of
from nbgraph.views.outline import outline_of, to_draw
from nbgraph.views.ranks import AGraph
from nbgraph.views.svg import still
from nbgraph.views.words import printable

DOT_LINES = {"declared": "solid", "inferred": "dashed", "after": "dotted", "file": "dashed", "refused": "bold"}
MERMAID_LINES = {"declared": "-->", "inferred": "-.->", "after": "--o", "file": "-.->", "refused": "--x"}


def export(picture: Picture, path: Path) -> None:
    write = FORMATS.get(path.suffix.lower())
    if write is None:
        raise BadOption(f"`{path.name}` names no format. End it with one of {', '.join(FORMATS)}.")
    content = write(to_draw(picture))
    try:
        path.write_bytes(content.encode() if isinstance(content, str) else content)
    except OSError as error:
        raise BadOption(f"`{path}` cannot be written: {error.strerror}. Choose another path.") from None


def dot(picture: Picture) -> str:
    graph = Digraph(
        "nbgraph",
        graph_attr={"rankdir": "LR", "pad": "0.25"},
        node_attr={"shape": "box", "style": "rounded,filled", "fontname": "Helvetica", "margin": "0.2,0.1"},
        edge_attr={"fontname": "Helvetica", "fontsize": "10", "fontcolor": "#5c6778", "arrowsize": "0.7"},
    )
    for number, box in enumerate(picture.boxes):
        colour = LOOKS[look_of(box)].colour
        label = f'<<b>{_dot_text(box.name)}</b><br/><font point-size="10">{_dot_text(caption_of(box))}</font>>'
        shape = "note" if box.kind == "file" else None
        graph.node(f"n{number}", label, color=colour, fillcolor=f"{colour}18", shape=shape)
    for link in outline_of(picture).links:
        names = f"<{_dot_text(', '.join(link.names))}>" if link.names else None
        colour = LOOKS["failed" if link.kind == "refused" else "skipped"].colour
        graph.edge(f"n{link.source}", f"n{link.target}", names, style=DOT_LINES[link.kind], color=colour)
    return str(graph.source)


def _dot_text(text: str) -> str:
    # Graphviz expands \N and its kin even in an HTML-like label.
    return escape(printable(text)).replace("\\", "\\\\")


def png(picture: Picture) -> bytes:
    if AGraph is None:
        raise BadOption("A .png needs pygraphviz, which is not installed. Install it, or export an .svg.")
    graph = AGraph(string=dot(picture))
    # The size, in inches, keeps a large graph within what Cairo can allocate.
    graph.graph_attr.update(dpi="144", size="56,56")
    graph.layout("dot")
    return bytes(graph.draw(format="png"))


def mermaid(picture: Picture) -> str:
    lines = ["flowchart LR"]
    for number, box in enumerate(picture.boxes):
        label = f'"{_mermaid_text(box.name)}<br>{_mermaid_text(caption_of(box))}"'
        shape = f"[/{label}/]" if box.kind == "file" else f"({label})"
        lines.append(f"n{number}{shape}:::{look_of(box)}")
    for link in outline_of(picture).links:
        names = f'|"{_mermaid_text(", ".join(link.names))}"|' if link.names else ""
        lines.append(f"n{link.source} {MERMAID_LINES[link.kind]}{names} n{link.target}")
    for look in dict.fromkeys(map(look_of, picture.boxes)):
        lines.append(f"classDef {look} stroke:{LOOKS[look].colour},fill:{LOOKS[look].colour}18")
    return "\n    ".join(lines) + "\n"


def _mermaid_text(text: str) -> str:
    """Mermaid reads HTML, Markdown and directives inside quotes, so punctuation goes by number."""
    return "".join(c if c.isalnum() or c in " ,./·×" else f"#{ord(c)};" for c in printable(text))


def chrome_trace(picture: Picture) -> str:
    """Spans that overlap get lanes of their own, since a trace viewer would nest them."""
    spans = sorted(picture.timeline, key=lambda span: span.start)
    lanes: list[Span] = []
    events: list[dict[str, object]] = []
    for span in spans:
        free = (n for n, last in enumerate(lanes) if last.place == span.place and last.end <= span.start)
        lane = next(free, len(lanes))
        where = {"pid": 1, "tid": lane + 1}
        if lane == len(lanes):
            events.append({"name": "thread_name", "ph": "M", **where, "args": {"name": span.place}})
        lanes[lane : lane + 1] = [span]
        times = {"ts": round((span.start - spans[0].start) * 1e6), "dur": round((span.end - span.start) * 1e6)}
        args = {"node": span.node, "outcome": span.outcome, "saved_seconds": span.saved}
        events.append({"name": span.name, "cat": span.outcome, "ph": "X", **times, **where, "args": args})
    return json.dumps({"traceEvents": events, "displayTimeUnit": "ms"}, indent=1)


FORMATS: dict[str, Callable[[Picture], str | bytes]] = {
    ".svg": still,
    ".png": png,
    ".dot": dot,
    ".mmd": mermaid,
    ".json": chrome_trace,
}

"""The graph as text, for terminals."""

from collections import defaultdict

from nbgraph.session import Box, Picture
from nbgraph.views.faces import LOOKS, caption_of, look_of
from nbgraph.views.outline import outline_of
from nbgraph.views.ranks import depths
from nbgraph.views.words import printable

DEEPEST = 12


def tree(picture: Picture) -> str:
    """Each box once, under its deepest parent, with its other parents named beside it."""
    if not picture.boxes:
        return "No nodes yet. Start a cell with %%node."
    boxes = picture.boxes
    edges = [(link.source, link.target) for link in outline_of(Picture(boxes, picture.edges)).links]
    depth = depths(len(boxes), edges)
    parents, children = defaultdict(list), defaultdict(list)
    for source, target in edges:
        parents[target].append(source)
    roots = []
    for card in range(len(boxes)):
        above = [parent for parent in parents[card] if depth[parent] < depth[card]]
        # A long chain starts again at the margin, or it would run off the screen.
        if above and depth[card] % DEEPEST:
            parent = max(above, key=lambda parent: (depth[parent], parent))
            parents[card].remove(parent)
            children[parent].append(card)
        else:
            roots.append(card)

    lines: list[str] = []

    def add(card: int, branch: str, indent: str) -> None:
        others = ", ".join(boxes[parent].name for parent in parents[card])
        source = f"  ({'also ' if branch else ''}from {others})" if others else ""
        lines.append(printable(branch + _line(boxes[card]) + source))
        if inner := boxes[card].inner:
            lines.extend(f"{indent}┆ {line}" for line in tree(inner).splitlines())
        for child in children[card]:
            last = child == children[card][-1]
            add(child, indent + ("└─ " if last else "├─ "), indent + ("   " if last else "│  "))

    for root in roots:
        add(root, "", "")
    if picture.refused_cycle:
        lines.append(printable(f"Refused cycle: {' → '.join(picture.refused_cycle)}"))
    return "\n".join(lines)


def _line(box: Box) -> str:
    reason = f": {' '.join(box.reason.split())}" if box.reason and box.state != "fresh" else ""
    return f"{LOOKS[look_of(box)].glyph} {box.name}  {caption_of(box)}{reason}"

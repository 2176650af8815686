"""Placing cards in ranks. Positions are `along` the flow and `across` it, whichever way it is drawn."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from statistics import fmean

from graphviz import Digraph

try:
    from pygraphviz import AGraph as AGraph
except ImportError:  # It has no wheel for some systems.
    AGraph = None

Ends = tuple[int, int]
Point = tuple[float, float]
POINTS_PER_INCH = 72
# dot adds a hidden vertex wherever an edge crosses a rank, and slows faster than their number grows.
MOST_CROSSINGS_FOR_DOT = 1500


@dataclass
class Ranking:
    rank: list[int]
    across: list[float]
    """Of each card's centre."""
    lanes: dict[Ends, list[float]] = field(default_factory=dict)
    """Where an edge crosses each rank between its ends."""


def depths(count: int, edges: Sequence[Ends]) -> list[int]:
    """The longest path to each card. Edges that close a cycle are ignored."""
    children: list[list[int]] = [[] for _ in range(count)]
    degree = [0] * count
    for source, target in edges:
        children[source].append(target)
        degree[target] += 1
    depth, placed = [0] * count, [False] * count
    for first in [*(card for card in range(count) if not degree[card]), *range(count)]:
        stack = [] if placed[first] else [first]
        while stack:
            card = stack.pop()
            placed[card] = True
            for child in children[card]:
                if not placed[child]:
                    depth[child] = max(depth[child], depth[card] + 1)
                    degree[child] -= 1
                    if not degree[child]:
                        stack.append(child)
    return depth


def arrange(breadths: Sequence[float], edges: Sequence[Ends], depth: list[int], gap: float) -> Ranking:
    """`edges` must all lead to a greater `depth`."""
    if AGraph is None or sum(depth[target] - depth[source] for source, target in edges) > MOST_CROSSINGS_FOR_DOT:
        return _by_averages(breadths, edges, depth, gap)
    return _by_dot(breadths, edges, gap)


def _by_dot(breadths: Sequence[float], edges: Sequence[Ends], gap: float) -> Ranking:
    # Cards go by number and have no label, so no user's text reaches Graphviz and no font is loaded.
    dot = Digraph(
        graph_attr={"nodesep": f"{gap / POINTS_PER_INCH:.3f}", "ranksep": "1", "nslimit": "20"},
        node_attr={"label": "", "shape": "box", "fixedsize": "true", "height": "1"},
        edge_attr={"arrowhead": "none"},
    )
    for card, breadth in enumerate(breadths):
        dot.node(str(card), width=f"{breadth / POINTS_PER_INCH:.3f}")
    dot.edges((str(source), str(target)) for source, target in edges)
    graph = AGraph(string=dot.source)
    graph.layout("dot")
    centres = [_point(graph.get_node(str(card)).attr["pos"]) for card in range(len(breadths))]
    levels = sorted({y for _, y in centres}, reverse=True)
    rank_at = {level: rank for rank, level in enumerate(levels)}
    ranking = Ranking([rank_at[y] for _, y in centres], [x for x, _ in centres])
    for source, target in edges:
        crossed = levels[ranking.rank[source] + 1 : ranking.rank[target]]
        if crossed and (spline := graph.get_edge(str(source), str(target)).attr["pos"]):
            ranking.lanes[source, target] = _crossings([_point(text) for text in spline.split()], crossed)
    graph.close()
    return ranking


def on_bezier(points: list[Point], t: float) -> Point:
    (x0, y0), (x1, y1), (x2, y2), (x3, y3) = points
    a, b, c, d = (1 - t) ** 3, 3 * t * (1 - t) ** 2, 3 * t * t * (1 - t), t**3
    return a * x0 + b * x1 + c * x2 + d * x3, a * y0 + b * y1 + c * y2 + d * y3


def _point(text: str) -> Point:
    x, y = text.split(",")[-2:]
    return float(x), float(y)


def _crossings(spline: list[Point], levels: list[float]) -> list[float]:
    """The x at which a falling chain of cubic Béziers passes each level."""
    samples = [spline[0]]
    for start in range(0, len(spline) - 3, 3):
        samples += [on_bezier(spline[start : start + 4], step / 12) for step in range(1, 13)]
    found: list[float] = []
    for (x0, y0), (x1, y1) in pairwise(samples):
        while len(found) < len(levels) and y1 <= (level := levels[len(found)]):
            found.append(x0 + (x1 - x0) * (y0 - level) / (y0 - y1) if y0 > y1 else x1)
    return found


def _by_averages(breadths: Sequence[float], edges: Sequence[Ends], depth: list[int], gap: float) -> Ranking:
    """Each card as near as it can be to the middle of its parents, in time that follows the graph's size."""
    parents, rows = defaultdict(list), defaultdict(list)
    for source, target in edges:
        parents[target].append(source)
    for card, rank in enumerate(depth):
        rows[rank].append(card)
    across = [0.0] * len(depth)
    for _, row in sorted(rows.items()):
        wanted = {card: fmean([across[parent] for parent in parents[card]] or [0]) for card in row}
        edge = float("-inf")
        for card in sorted(row, key=wanted.__getitem__):
            across[card] = max(wanted[card], edge + breadths[card] / 2)
            edge = across[card] + breadths[card] / 2 + gap
        drift = fmean(across[card] - wanted[card] for card in row)
        for card in row:
            across[card] -= drift
    return Ranking(depth, across)

"""From an outline to rectangles, curves and labels."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import accumulate, groupby, pairwise

from nbgraph.views.columns import GUTTER, in_columns
from nbgraph.views.outline import Card, Link, Outline
from nbgraph.views.ranks import Ends, Point, Ranking, arrange, depths, on_bezier
from nbgraph.views.words import columns, shortened

CARD_HEIGHT = 48
NAME_PITCH, LABEL_PITCH, LABEL_HEIGHT = 7.9, 6.4, 16
MARGIN, ARROW, DETOUR = 24, 7, 44
TYPICAL_VIEW = (960, 520)
LONGEST_NAME, LONGEST_LINE, LINE_PITCH = 28, 31, 7.25
HEADING_HEIGHT = 26
LONG_NOTEBOOK = range(10, 400)
"""So many cards, of cells without names, are set in columns even where there are no headings."""


@dataclass(frozen=True)
class Frame:
    title: str
    x: float
    y: float
    width: float


@dataclass(frozen=True)
class Route:
    curve: list[Point]
    """A start, then two controls and an end for each cubic Bézier."""
    label: str
    label_at: Point
    crowded: bool
    """Whether the label would cover or repeat another, so that it is shown only on demand."""


@dataclass(frozen=True)
class Band:
    """The cards under one heading."""

    title: str
    top: float
    bottom: float


@dataclass(frozen=True)
class Layout:
    frames: list[Frame]
    routes: list[Route]
    width: float = 0
    height: float = 0
    bands: Sequence[Band] = ()


@lru_cache(maxsize=8)
def lay_out(outline: Outline) -> Layout:
    if not outline.cards:
        return Layout([], [])
    grid = Grid(outline)
    spots = LabelSpots()
    routes, labelled = [], set()
    for link in outline.links:
        curve, label = [grid.turned(point) for point in grid.curve(link)], _label(link)
        is_repeat = (link.source, link.names) in labelled
        at, is_crowded = (on_bezier(curve[-4:], 0.5), True) if is_repeat else spots.claim(label, curve)
        labelled.update([] if is_crowded else [(link.source, link.names)])
        routes.append(Route(curve, label, at, is_crowded))
    frames = [grid.frame(card) for card in range(len(outline.cards))]
    corners = [(frame.x + frame.width, frame.y + CARD_HEIGHT) for frame in frames]
    points = corners + [point for route in routes for point in route.curve]
    width, height = (max(axis) + MARGIN for axis in zip(*points, strict=True))
    return Layout(frames, routes, width, height, grid.bands())


def label_width(label: str) -> float:
    return columns(label) * LABEL_PITCH + 10


def _label(link: Link) -> str:
    if len(whole := ", ".join(link.names)) <= 14:
        return whole
    first, *rest = link.names
    return f"{shortened(first, 11)} +{len(rest)}" if rest else shortened(first, 14)


def _title(card: Card) -> str:
    if not card.line:
        return shortened(card.name, LONGEST_NAME)
    return card.line if len(card.line) <= LONGEST_LINE else f"{card.line[: LONGEST_LINE - 1]}…"


def _card_width(card: Card, title: str) -> int:
    least = 164 + 32 * card.counts + 48 * bool(card.line)
    return 2 * round(max(least, 56 + columns(title) * (LINE_PITCH if card.line else NAME_PITCH)) / 2)


def _sections(cards: Sequence[Card], edges: Sequence[Ends]) -> list[tuple[str, list[int]]]:
    """The cards under each heading, if the notebook is one to set in columns."""
    runs = groupby(range(len(cards)), lambda card: cards[card].heading)
    sections = [(heading, list(members)) for heading, members in runs]
    has_headings = len({card.heading for card in cards} - {""}) > 1 and len(cards) < LONG_NOTEBOOK.stop
    is_long = len(cards) in LONG_NOTEBOOK and any(card.line for card in cards)
    return sections if (has_headings or is_long) and all(source < target for source, target in edges) else []


class Grid:
    """Cards in ranks, flowing to the right or downwards: whichever can be shown larger."""

    def __init__(self, outline: Outline) -> None:
        self.titles = list(map(_title, outline.cards))
        self.widths = list(map(_card_width, outline.cards, self.titles))
        edges = [(link.source, link.target) for link in outline.links]
        self._sections = _sections(outline.cards, edges)
        if self._sections:
            self.widths = [max(self.widths)] * len(self.widths)
        depth = depths(len(self.titles), edges)
        room = max([52, *(label_width(_label(link)) + 30 for link in outline.links)])
        self.sideways = not self._sections and self._fits_better_sideways(depth, room)
        heights = [CARD_HEIGHT] * len(depth)
        self.lengths, self.breadths = (self.widths, heights) if self.sideways else (heights, self.widths)
        if self._sections:
            numbers = [number for number, (_, cards) in enumerate(self._sections) for _ in cards]
            self.ranking, room = in_columns(numbers, edges, self.widths[0]), GUTTER
        else:
            forward = [(source, target) for source, target in edges if depth[source] < depth[target]]
            self.ranking, room = arrange(self.breadths, forward, depth, gap=22), room if self.sideways else 56
        self.starts, self.ends = self._ranks(room)
        self.shift = MARGIN - self._least_across(self.ranking)

    def bands(self) -> list[Band]:
        rank = self.ranking.rank
        return [
            Band(heading, self.starts[rank[cards[0]]] - HEADING_HEIGHT - 8, max(self.ends[rank[c]] for c in cards) + 12)
            for heading, cards in self._sections
            if heading
        ]

    def _fits_better_sideways(self, depth: list[int], room: float) -> bool:
        ranks, widest = max(depth) + 1, max(Counter(depth).values())
        width = sum(self.widths) / len(depth)
        wide, high = TYPICAL_VIEW
        sideways = min(wide / (ranks * (width + room) - room), high / (widest * (CARD_HEIGHT + 22)), 0.85)
        return sideways >= min(wide / (widest * (width + 22)), high / (ranks * (CARD_HEIGHT + 56)), 0.85)

    def _ranks(self, room: float) -> tuple[list[float], list[float]]:
        lengths = [0] * (max(self.ranking.rank) + 1)
        for rank, length in zip(self.ranking.rank, self.lengths, strict=True):
            lengths[rank] = max(lengths[rank], length)
        steps = [float(MARGIN), *(length + room for length in lengths[:-1])]
        for heading, cards in self._sections:
            steps[self.ranking.rank[cards[0]]] += HEADING_HEIGHT * bool(heading)
        starts = list(accumulate(steps))
        return starts, [start + length for start, length in zip(starts, lengths, strict=True)]

    def _least_across(self, ranking: Ranking) -> float:
        sides = [centre - breadth / 2 for centre, breadth in zip(ranking.across, self.breadths, strict=True)]
        return min(sides + [across for lane in ranking.lanes.values() for across in lane])

    def turned(self, point: Point) -> Point:
        along, across = point
        return (along, across + self.shift) if self.sideways else (across + self.shift, along)

    def frame(self, card: int) -> Frame:
        corner = self.starts[self.ranking.rank[card]], self.ranking.across[card] - self.breadths[card] / 2
        return Frame(self.titles[card], *self.turned(corner), self.widths[card])

    def curve(self, link: Link) -> list[Point]:
        first, last = self.ranking.rank[link.source], self.ranking.rank[link.target]
        if last <= first:
            return self._detour(link)
        leave, arrive = self.ranking.across[link.source], self.ranking.across[link.target]
        stops = [(self.starts[first] + self.lengths[link.source], leave)]
        if stops[0][0] < self.ends[first]:
            stops.append((self.ends[first], leave))
        for rank, across in enumerate(self.ranking.lanes.get((link.source, link.target), ()), first + 1):
            # Small steps are ironed out, so that a long edge runs straight.
            across = next((near for near in (stops[-1][1], arrive) if abs(near - across) < 9), across)
            if len(stops) > 1 and stops[-2][1] == stops[-1][1] == across:
                stops[-1] = (self.ends[rank], across)
            else:
                stops += [(self.starts[rank], across), (self.ends[rank], across)]
        stops.append((self.starts[last] - ARROW, arrive))
        curve = stops[:1]
        for (along0, across0), (along1, across1) in pairwise(stops):
            middle = (along0 + along1) / 2
            curve += [(middle, across0), (middle, across1), (along1, across1)]
        return curve

    def _detour(self, link: Link) -> list[Point]:
        """An edge that closes a cycle goes back round the side of the cards."""
        (along0, across0), (along1, across1) = self._side(link.source, 12), self._side(link.target, -12)
        outside = max(across0, across1) + DETOUR + abs(along0 - along1) / 16
        return [(along0, across0), (along0, outside), (along1, outside), (along1, across1 + ARROW)]

    def _side(self, card: int, offset: float) -> Point:
        along = self.starts[self.ranking.rank[card]] + self.lengths[card] / 2 + offset
        return along, self.ranking.across[card] + self.breadths[card] / 2


class LabelSpots:
    """The places that labels have taken, in buckets so that each search is local."""

    BUCKET = 128

    def __init__(self) -> None:
        self._taken: defaultdict[tuple[int, int], list[tuple[float, float, float]]] = defaultdict(list)

    def claim(self, label: str, curve: list[Point]) -> tuple[Point, bool]:
        """A spot on the curve's last bend, and whether it overlaps another label."""
        width = label_width(label)
        for t in (0.5, 0.68, 0.32) if label else ():
            x, y = on_bezier(curve[-4:], t)
            column, row = int(x // self.BUCKET), int(y // self.BUCKET)
            near = (spot for i in (-1, 0, 1) for j in (-1, 0, 1) for spot in self._taken[column + i, row + j])
            if all(abs(x - x2) > (width + w2) / 2 or abs(y - y2) > LABEL_HEIGHT for x2, y2, w2 in near):
                self._taken[column, row].append((x, y, width))
                return (x, y), False
        return on_bezier(curve[-4:], 0.5), True

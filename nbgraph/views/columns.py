"""Placing the cards of a long notebook in a few columns, section under section, so that it reads like the notebook.

An edge that skips a row runs down a gutter between the columns, in one lane with the others from its source.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence
from statistics import fmean

from nbgraph.views.ranks import Ends, Ranking

COLUMNS, GUTTER, LANE = 3, 40, 7
LANES = (0, -1, 1, -2, 2)


def in_columns(sections: Sequence[int], edges: Sequence[Ends], width: float) -> Ranking:
    """`sections` has each card's, and never falls. `edges` must all lead to a later card."""
    parents = defaultdict(list)
    for source, target in edges:
        parents[target].append(source)
    rows: list[int] = []
    columns: list[int] = []
    taken: defaultdict[int, set[int]] = defaultdict(set)
    top = 0
    for card, section in enumerate(sections):
        if card and section != sections[card - 1]:
            top = max(rows) + 1
        row = max([top, *(rows[parent] + 1 for parent in parents[card])])
        while len(taken[row]) == COLUMNS:
            row += 1
        wanted = fmean([columns[parent] for parent in parents[card] if rows[parent] == row - 1] or [0])
        column = min(set(range(COLUMNS)) - taken[row], key=lambda free: (abs(free - wanted), free))
        taken[row].add(column)
        rows.append(row)
        columns.append(column)
    ranking = Ranking(rows, [column * (width + GUTTER) for column in columns])
    _lay_lanes(ranking, [ends for ends in edges if rows[ends[1]] > rows[ends[0]] + 1], columns, width)
    return ranking


def _lay_lanes(ranking: Ranking, edges: Sequence[Ends], columns: Sequence[int], width: float) -> None:
    targets = defaultdict(list)
    for source, target in edges:
        targets[source].append(target)
    traffic: Counter[tuple[float, int]] = Counter()
    for source, ends in targets.items():
        first = ranking.rank[source]
        crossed = range(first + 1, max(ranking.rank[target] for target in ends))
        sides = (1,) if columns[source] == 0 else (-1,) if columns[source] == COLUMNS - 1 else (-1, 1)
        choices = [
            ranking.across[source] + side * (width + GUTTER) / 2 + lane * LANE for lane in LANES for side in sides
        ]
        across = min(choices, key=lambda lane: sum(traffic[lane, row] for row in crossed))
        traffic.update((across, row) for row in crossed)
        for target in ends:
            ranking.lanes[source, target] = [across] * (ranking.rank[target] - first - 1)

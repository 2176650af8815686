"""The part of a picture that decides its layout: what is drawn, without any state."""

from dataclasses import dataclass, replace
from itertools import pairwise

from nbgraph.session import Box, Picture
from nbgraph.views.faces import line_of


@dataclass(frozen=True)
class Card:
    name: str
    group: bool = False
    counts: bool = False
    """Whether its caption needs room for a count of branches."""
    line: str = ""
    """Of its code, in place of a name that nobody gave."""
    heading: str = ""
    folded: int = 0


@dataclass(frozen=True)
class Link:
    """Every edge between two cards, which are given by index."""

    source: int
    target: int
    kind: str
    names: tuple[str, ...] = ()


@dataclass(frozen=True)
class Outline:
    cards: tuple[Card, ...] = ()
    links: tuple[Link, ...] = ()


STRONGEST_FIRST = ("refused", "declared", "after", "inferred", "file")


def outline_of(picture: Picture) -> Outline:
    index = {box.name: number for number, box in enumerate(picture.boxes)}
    edges = [(edge.source, edge.target, str(edge.kind), edge.names) for edge in picture.edges]
    edges += [(source, target, "refused", ()) for source, target in pairwise(picture.refused_cycle)]
    links: dict[tuple[int, int], Link] = {}
    for source, target, kind, names in edges:
        if source in index and target in index:
            ends = index[source], index[target]
            if twin := links.get(ends):
                kind = min(kind, twin.kind, key=STRONGEST_FIRST.index)
                names = tuple(dict.fromkeys(twin.names + names))
            links[ends] = Link(*ends, kind, names)
    cards = (
        Card(box.name, box.inner is not None, box.progress is not None, line_of(box), box.heading, len(box.folded))
        for box in picture.boxes
    )
    return Outline(tuple(cards), tuple(links[ends] for ends in sorted(links)))


def to_draw(picture: Picture, *, imports: bool = True) -> Picture:
    """Adds the nodes that a refused cycle would have made, and leaves out those that only import."""
    known = {box.name for box in picture.boxes}
    refused = [
        Box(name, state="blocked", reason="refused, since it would close a cycle")
        for name in dict.fromkeys(picture.refused_cycle)
        if name not in known
    ]
    boxes = [
        box
        for box in picture.boxes
        if imports or not box.only_imports or box.folded or box.state == "failed" or box.name in picture.refused_cycle
    ]
    # A cell of imports that is there for the cells folded into it would have an edge to nearly every card.
    quiet = {box.name for box in boxes if box.only_imports and box.folded and not imports}
    edges = [edge for edge in picture.edges if edge.source not in quiet]
    return replace(picture, boxes=[*(boxes or picture.boxes), *refused], edges=edges)

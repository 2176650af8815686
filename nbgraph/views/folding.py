"""Folding the cells that only look at a value into the card of the node that made it."""

from collections import defaultdict
from dataclasses import replace

from nbgraph.session import Box, Picture
from nbgraph.traversal import reach


def fold(picture: Picture) -> Picture:
    boxes = {box.name: box for box in picture.boxes}
    order = {name: place for place, name in enumerate(boxes)}
    parents = defaultdict(list)
    for edge in picture.edges:
        parents[edge.target].append(edge.source)
    sources = {edge.source for edge in picture.edges}
    folded: defaultdict[str, list[Box]] = defaultdict(list)
    for name, box in list(boxes.items()):
        if box.only_looks and not box.is_named and box.state != "failed" and name not in sources and parents[name]:
            inputs = [each for each in parents[name] if not boxes[each].only_imports] or parents[name]
            host = max(inputs, key=order.__getitem__)
            # One that brings two branches together says something about the graph.
            if boxes[host].kind == "node" and (
                len(inputs) == 1 or set(inputs) <= set(reach([host], parents.__getitem__))
            ):
                folded[host].append(boxes.pop(name))
    return replace(
        picture, boxes=[replace(box, folded=folded[name]) if name in folded else box for name, box in boxes.items()]
    )

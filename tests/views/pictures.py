"""Made-up pictures, and a notebook that holds one."""

import random
from dataclasses import dataclass, field

from nbgraph.session import Box, Details, Edge, Picture

HOSTILE = "<b a='1'>\"&]\\N`x`%%{\x07"


def diamond():
    costs = {"a": 1, "b": 5, "c": 2, "d": 1}
    edges = [Edge(source, target, "declared", (f"{source}_out",)) for source, target in ("ab", "ac", "bd", "cd")]
    return Picture([Box(name, usual_seconds=cost) for name, cost in costs.items()], edges)


def generated(count, reach=8):
    draw = random.Random(count)
    states = ["fresh"] * 6 + ["stale", "stale", "failed", "skipped", "blocked", "waiting"]
    boxes = [
        Box(f"step_{n}", state=draw.choice(states), seconds=draw.random() * 3, cached=draw.random() < 0.4)
        for n in range(count)
    ]
    pairs = {(draw.randrange(max(0, n - reach), n), n) for n in range(1, count) for _ in range(draw.choice([1, 1, 2]))}
    kinds = ["declared", "inferred"]
    return Picture(boxes, [Edge(f"step_{a}", f"step_{b}", draw.choice(kinds), (f"df{a}",)) for a, b in sorted(pairs)])


@dataclass
class Holder:
    held: Picture
    listeners: list = field(default_factory=list)

    def picture(self):
        return self.held

    def box(self, name):
        return next((box for box in self.held.boxes if box.name == name), None)

    def details(self, name):
        return Details()

    def subscribe(self, listener):
        self.listeners.append(listener)
        return lambda: self.listeners.remove(listener)

    def become(self, picture):
        self.held = picture
        for listener in self.listeners:
            listener([box.name for box in picture.boxes], True)

"""`__subclasses__()` as a clean run would answer it: without edited classes, or those of the cells below."""

from collections.abc import Iterable
from typing import Any

from nbgraph.tracing.patches import Patches
from nbgraph.traversal import reach
from nbgraph.values.version import Version

ASKED = ".__subclasses__"


def hide_others(inputs: Iterable[Version], patches: Patches) -> None:
    """`inputs` are all the variables above the cell."""
    ranks: dict[int, tuple[float, int]] = {}
    bases = []
    for version in inputs:
        writer: Any = version.writer
        names = getattr(getattr(writer, "code", None), "binds", ())
        rank = getattr(writer, "position", 0), names.index(version.name) if version.name in names else 0
        for cls in (each for each in (version.value, *version.parts.values()) if isinstance(each, type)):
            ranks[id(cls)] = min(rank, ranks.get(id(cls), rank))
            bases += [cls] if cls.__module__ == "__main__" else []
    present = set(map(id, reach(bases, type.__subclasses__)))

    def subclasses(cls: type) -> list[type]:
        every: list[type] = type.__subclasses__(cls)
        seen = (each for each in every if id(each) in ranks or id(each) not in present)
        return sorted(seen, key=lambda each: ranks.get(id(each), (float("inf"), 0)))

    for cls in dict.fromkeys(bases):
        if "__subclasses__" not in vars(cls):
            patches.replace(cls, "__subclasses__", classmethod(subclasses))

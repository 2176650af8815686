"""networkx: a graph caches its views as they are read."""

from functools import cached_property
from typing import Any

from nbgraph.library import Library
from nbgraph.values.walk import Walk


def _parts_of(graph: Any, kind: str, name: str, keys: list[Any]) -> dict[Any, Any] | None:
    """Only its size, unless it is a view, whose filters are the user's code."""
    is_count = kind == "len" or (kind == "method" and name in ("number_of_nodes", "order") and not keys)
    nodes = getattr(graph, "__dict__", {}).get("_node")
    return {None: len(nodes)} if is_count and type(nodes) is dict and name not in vars(graph) else None


library = Library("networkx", is_understood=True, parts_of=_parts_of)


@library.reduces("Graph")
def reduce_graph(graph: Any, walk: Walk) -> Any:
    maker, arguments, state, *_ = walk.standard(graph)
    cls = type(graph)
    kept = {k: v for k, v in state.items() if not isinstance(getattr(cls, k, None), cached_property)}
    return maker, arguments, kept | {"__networkx_cache__": {}}

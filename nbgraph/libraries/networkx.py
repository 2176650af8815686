"""networkx: a graph caches its views as they are read."""

from functools import cached_property
from typing import Any

from nbgraph.library import Library
from nbgraph.values.walk import Walk

library = Library("networkx", is_understood=True)


@library.reduces("Graph")
def reduce_graph(graph: Any, walk: Walk) -> Any:
    maker, arguments, state, *_ = walk.standard(graph)
    cls = type(graph)
    kept = {k: v for k, v in state.items() if not isinstance(getattr(cls, k, None), cached_property)}
    return maker, arguments, kept | {"__networkx_cache__": {}}

"""statsmodels: what results work out as they are read is no change."""

from typing import Any

from nbgraph.library import Library
from nbgraph.values.walk import Walk

library = Library("statsmodels", is_understood=True, fills_caches=True)


@library.reduces("Results", "ModelData")
def reduce_results(results: Any, walk: Walk) -> Any:
    maker, arguments, state, *_ = walk.standard(results)
    if walk.watching():
        state = {name: value for name, value in state.items() if name not in ("_cache", "diagn")}
    return maker, arguments, state

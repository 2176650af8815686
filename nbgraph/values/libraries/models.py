"""SciPy, statsmodels and scikit-learn: what they note down as they are read is no change."""

from typing import Any

from nbgraph.values.walk import Walk, handles

KNOWN_ORDER = ("_has_canonical_format", "_has_sorted_indices")


@handles("scipy._spbase")
def reduce_sparse(matrix: Any, walk: Walk) -> Any:
    reduction = walk.standard(matrix)
    if len(reduction) < 3 or not isinstance(reduction[2], dict):
        return reduction
    return (*reduction[:2], {k: v for k, v in reduction[2].items() if k not in KNOWN_ORDER}, *reduction[3:])


@handles("statsmodels.Results", "statsmodels.ModelData")
def reduce_results(results: Any, walk: Walk) -> Any:
    maker, arguments, state, *_ = walk.standard(results)
    if walk.watching():
        state = {name: value for name, value in state.items() if name not in ("_cache", "diagn")}
    return maker, arguments, state


@handles("sklearn.BinaryTree64", "sklearn.BinaryTree32")
def reduce_tree(tree: Any, walk: Walk) -> Any:
    maker, arguments, state, *_ = walk.standard(tree)
    return maker, arguments, (*state[:7], 0, 0, 0, 0, *state[11:])  # Its counts of searches.

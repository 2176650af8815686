"""SciPy: what a sparse matrix notes down as it is read is no change."""

from typing import Any

from nbgraph.library import Library, Words
from nbgraph.values.walk import Walk

KNOWN_ORDER = ("_has_canonical_format", "_has_sorted_indices")

library = Library(
    "scipy",
    is_understood=True,
    unfollowed=r"(set_global|register)_backend",
    words=Words(draws={".rvs"}),
    has_shapes=True,
)


@library.reduces("_spbase")
def reduce_sparse(matrix: Any, walk: Walk) -> Any:
    reduction = walk.standard(matrix)
    if len(reduction) < 3 or not isinstance(reduction[2], dict):
        return reduction
    return (*reduction[:2], {k: v for k, v in reduction[2].items() if k not in KNOWN_ORDER}, *reduction[3:])

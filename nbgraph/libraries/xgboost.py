"""XGBoost: a DMatrix refuses to be pickled, but tells what it holds."""

from typing import Any

from nbgraph.library import Library
from nbgraph.values import rebuild
from nbgraph.values.digests import digest_bytes
from nbgraph.values.walk import Walk

NUMBERS = ("label", "weight", "base_margin", "label_lower_bound", "label_upper_bound", "feature_weights")

library = Library("xgboost")


@library.reduces("DMatrix")
def reduce_matrix(matrix: Any, walk: Walk) -> Any:
    if type(matrix).__name__ != "DMatrix" or "c" in (matrix.feature_types or ()):
        return walk.give_up(matrix)  # Its quantiles, or its categories' names, cannot be asked for.
    data = matrix.get_data()
    arrays = (
        data.data,
        data.indices,
        data.indptr,
        *map(matrix.get_float_info, NUMBERS),
        matrix.get_uint_info("group_ptr"),
    )
    walk.refusing.append(matrix)
    columns = data.shape, tuple(matrix.feature_names or ()), tuple(matrix.feature_types or ())
    return rebuild.unrestorable, (*columns, *(digest_bytes(each.tobytes()) for each in arrays))

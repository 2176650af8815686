"""Plans and datasets that read their files later. They look the same after a file has changed."""

from typing import Any

from nbgraph.values.walk import Walk, handles


@handles(
    "polars.LazyFrame",
    "pyarrow.Dataset",
    "pyarrow.Fragment",
    "xarray.FileManager",
    "dask.DaskMethodsMixin",
)
def reduce_lazy(plan: Any, walk: Walk) -> Any:
    walk.lazy = True
    return walk.standard(plan)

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
    walk.lazy = walk.hides_code = True
    return walk.standard(plan)


@handles("polars.Expr")
def reduce_expression(expression: Any, walk: Walk) -> Any:
    walk.hides_code = True
    return walk.standard(expression)


@handles("xarray.Dataset", "xarray.DataArray", "xarray.Variable")
def reduce_labelled(labelled: Any, walk: Walk) -> Any:
    labelled.attrs, labelled.encoding  # noqa: B018  (each is made on first use, which would look like a change)
    return walk.standard(labelled)

"""Plans and datasets that read their files later. They look the same after a file has changed."""

from typing import Any

from nbgraph.values.encoding import Encoder, encodes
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
    return reduce_expression(plan, walk)


@handles("polars.Expr")
def reduce_expression(expression: Any, walk: Walk) -> Any:
    """polars pickles a Python function by itself, together with the globals that it has at the time."""
    reduction = walk.standard(expression)
    has_function = any(isinstance(part, bytes) and b"cloudpickle" in part for part in reduction)
    return walk.give_up(expression) if has_function else reduction


@handles("xarray.Dataset", "xarray.DataArray", "xarray.Variable")
def reduce_labelled(labelled: Any, walk: Walk) -> Any:
    labelled.attrs, labelled.encoding  # noqa: B018  (each is made on first use, which would look like a change)
    return walk.standard(labelled)


@encodes("pyarrow.Table", "pyarrow.RecordBatch")
def encode_table(table: Any, encoder: Encoder) -> Any:
    named = zip(table.column_names, table.columns, strict=True)
    return ["table", [["column", name, encoder.each(column.to_pylist())] for name, column in named]]

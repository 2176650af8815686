"""polars: long columns of numbers go out of band, as the memory that they are."""

import sys
from typing import Any

from nbgraph.values.constructors import constructor
from nbgraph.values.encoding import Encoder, encodes
from nbgraph.values.libraries.lazy import reduce_expression  # noqa: F401  (it registers polars' plans)
from nbgraph.values.walk import Walk, handles

LONG = 10_000


@constructor("polars_frame")
def frame(columns: list[Any]) -> Any:
    import polars

    return polars.DataFrame([polars.Series(*each) if isinstance(each, tuple) else each for each in columns])


@handles("polars.DataFrame")
def reduce_frame(table: Any, walk: Walk) -> Any:
    if table.height < LONG or type(table) is not sys.modules["polars"].DataFrame:
        return walk.standard(table)
    return frame, ([_column(column) for column in table.get_columns()],)


def _column(column: Any) -> Any:
    from nbgraph.values.libraries.arrays import Detached

    is_plain = str(column.dtype).startswith(("Int", "UInt", "Float")) and not str(column.dtype).endswith("128")
    return (column.name, Detached(column.to_numpy())) if is_plain and not column.null_count() else column


@encodes("polars.Series")
def encode_series(column: Any, encoder: Encoder) -> Any:
    return ["column", column.name, encoder.each(column.to_list())]


@encodes("polars.DataFrame")
def encode_frame(table: Any, encoder: Encoder) -> Any:
    return ["table", encoder.each(table.get_columns())]

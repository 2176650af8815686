"""pandas: how a frame's columns lie in its blocks, and storing an array as a view of one."""

import sys
from typing import Any

from nbgraph.libraries import _array_memory as arrays
from nbgraph.values.constructors import constructor
from nbgraph.values.rebuild import CannotRestore

LONG_COLUMN = 512 * 1024


FEW_COLUMNS = 64
"""Past this, a block for each column would make pandas warn of a fragmented frame."""


def _block_of(table: Any, column: int) -> tuple[Any, int]:
    """The array that holds this column, and the address where the column starts."""
    manager = table._mgr
    if table.ndim == 1:
        return (values := manager.blocks[0].values), values.ctypes.data
    values = manager.blocks[manager.blknos[column]].values
    return values, values[manager.blklocs[column]].ctypes.data


@constructor("pandas_column_view")
def column_view(table: Any, column: int, layout: Any, offset: int, *geometry: Any) -> Any:
    values, start = _block_of(table, column)
    if layout != _layout(values, is_one_column=len(layout) == 1):
        raise CannotRestore("the frame is laid out differently")
    return arrays.view(values, start - values.ctypes.data + offset, *geometry)


def _layout(values: Any, is_one_column: bool) -> tuple[Any, ...]:
    return values.strides[-1:] if is_one_column else (values.shape, values.strides)


def reduce_as_view(array: Any, table: Any) -> Any:
    """For an array such as `df["a"].to_numpy()`, which changes when the frame is changed in place."""
    import numpy as np

    low, high = arrays.bounds(array)
    for block in table._mgr.blocks:
        values = block.values
        if type(values) is np.ndarray and values.nbytes and arrays.can_hold(values, array):
            start, end = arrays.bounds(values)
            if start <= low and high <= end:
                rows = values if values.ndim == 2 else [values]
                holders = [row for row in range(len(rows[:FEW_COLUMNS])) if arrays.overlap(rows[row], array)]
                is_one_column = len(holders) == 1 and len(rows) <= FEW_COLUMNS
                if not holders or (not is_one_column and table.shape[1] <= FEW_COLUMNS and splits(values, False, True)):
                    return None
                column = int(block.mgr_locs.as_array[holders[0]]) if values.ndim == 2 else 0
                _, (_, offset, *geometry) = arrays.reduce_as_view(array, rows[holders[0]])
                return column_view, (table, column, _layout(values, is_one_column), offset, *geometry)
    return None


def has_long_rows(values: Any) -> bool:
    is_plain = type(values) is sys.modules["numpy"].ndarray and values.flags.c_contiguous
    return is_plain and len(values) > 1 and values.nbytes >= LONG_COLUMN * len(values)


def splits(values: Any, digesting: bool, copies_on_write: bool) -> bool:
    if values.nbytes < LONG_COLUMN * len(values):
        return digesting and copies_on_write
    return copies_on_write and getattr(values, "_ndarray", values)[:1].flags.c_contiguous


class Frames:
    """As holders of arrays."""

    def among(self, parts: list[Any]) -> list[Any] | None:
        pandas = sys.modules.get("pandas")
        return [part for part in parts if isinstance(part, pandas.DataFrame | pandas.Series)] if pandas else None

    def reduce_as_view(self, array: Any, holder: Any) -> Any:
        return reduce_as_view(array, holder)


arrays.HOLDERS.append(Frames())

"""pandas: frames are stored by column and digested without their block layout; each option is a resource."""

import importlib
import re
import sys
import warnings
from collections.abc import Iterable
from pickle import PickleBuffer
from typing import Any

from nbgraph.libraries import _array_memory as arrays
from nbgraph.libraries._array_memory import Detached
from nbgraph.libraries._frame_memory import FEW_COLUMNS, has_long_rows, splits
from nbgraph.libraries.numpy import unequal
from nbgraph.library import Library, Words
from nbgraph.resources.key import Versioned
from nbgraph.syntax import strings
from nbgraph.tracing.context import current
from nbgraph.tracing.patches import Patches, hidden
from nbgraph.values.constructors import constructor
from nbgraph.values.encoding import Encoder
from nbgraph.values.walk import Walk

library = Library(
    "pandas",
    words=Words(
        sets_state={".set_option"},
        draws={".sample"},
        plots={".plot", ".hist", ".boxplot", ".scatter_matrix"},
        parses_dates={"Timestamp", "to_datetime", "Period", "date_range", "bdate_range"},
        evaluates_marked={"query"},
        evaluates_anything={"pd.eval", "eval"},
        shows={"head", "tail", "describe", "info", "plot", "hist"},
        computes=strings.words(
            """DataFrame Series concat merge read_csv read_parquet to_datetime corr count describe drop dropna fillna
            head info isna notna quantile rename reset_index set_index sort_index sort_values tail value_counts"""
        ),
        queries={".read_sql", ".read_sql_query", ".read_sql_table"},
        uploads={".to_sql"},
        tables={"DataFrame", "Series", "Index"},
    ),
    unchanging=("_libs", ":ExtensionDtype", ":NAType", ":_Timestamp", ":_Timedelta", ":NaTType"),
    is_understood=True,
    unfollowed=r"(de)?register_\w+|read_clipboard|to_clipboard",
    followed_holders=("DictWrapper",),
    has_shapes=True,
    holds_only_data=True,
    fills_caches=True,
    names_in_compiled=("pandas.core.computation", re.compile(r"__pd_eval_local_(\w+)").findall),
    format_1_module="nbgraph.values.libraries.frames",
)
library.reads("read_parquet read_feather read_orc read_spss")
library.opens("HDFStore.__init__")

BOOKKEEPING = {"_mgr", "_flags", "_item_cache", "_is_copy", "_cacher", "_cache"}


class Apart:
    """Pickles as its index or extension array, but is shared with nothing."""

    __slots__ = ("value",)

    def __init__(self, value: Any) -> None:
        self.value = value


@constructor("pandas_frame")
def frame(cls: Any, blocks: list[tuple[Any, Any]], axes: list[Any]) -> Any:
    import numpy as np
    from pandas._libs.internals import BlockPlacement
    from pandas.core.internals.blocks import new_block
    from pandas.core.internals.managers import BlockManager

    made = [new_block(values, BlockPlacement(np.asarray(at, np.intp)), ndim=2) for values, at in blocks]
    return _around(cls, BlockManager(tuple(made), axes))


@constructor("pandas_series")
def series(cls: Any, values: Any, index: Any) -> Any:
    from pandas._libs.internals import BlockPlacement
    from pandas.core.internals.blocks import new_block
    from pandas.core.internals.managers import SingleBlockManager

    block = new_block(values, BlockPlacement(slice(0, len(index))), ndim=1)
    return _around(cls, SingleBlockManager(block, index))


def _around(cls: Any, manager: Any) -> Any:
    import pandas as pd

    table = cls.__new__(cls)
    pd.core.generic.NDFrame.__init__(table, manager)
    return table


@constructor("pandas_set_state")
def set_state(table: Any, state: tuple[dict[str, Any], bool]) -> None:
    vars(table).update(state[0])
    table.flags.allows_duplicate_labels = state[1]


def _apart(value: Any) -> Any:
    """Frames that share memory under copy-on-write must not come back sharing it unawares."""
    kind, pd = type(value), sys.modules["pandas"]
    if kind is sys.modules["numpy"].ndarray:
        return Detached(value)
    if kind in (tuple, list):
        return kind(map(_apart, value))
    if kind is dict:
        return {key: _apart(item) for key, item in value.items() if key != "_cache"}
    return Apart(value) if isinstance(value, pd.Index | pd.api.extensions.ExtensionArray) else value


@constructor("pandas_range")
def range_index(labels: range, name: Any) -> Any:
    return importlib.import_module("pandas").RangeIndex.from_range(labels, name)


@constructor("pandas_labels")
def text_index(labels: tuple[str, ...], name: Any, has_na: bool) -> Any:
    pd = importlib.import_module("pandas")
    dtype = pd.StringDtype("pyarrow") if has_na else pd.StringDtype("pyarrow", float("nan"))
    return pd.Index(list(labels), dtype, name=name)


@library.reduces("Index")
def reduce_index(index: Any, walk: Walk) -> Any:
    """The two kinds that most frames have take a shorter way, since a value may hold thousands of frames."""
    pd = sys.modules["pandas"]
    if type(index) is pd.RangeIndex:
        return range_index, (index._range, index._name)
    if type(index) is pd.Index and type(dtype := index.dtype) is pd.StringDtype and len(index) <= FEW_COLUMNS:
        labels = getattr(index._data, "_pa_array", None)
        if labels is not None and not labels.null_count and dtype.storage == "pyarrow":
            return text_index, (tuple(labels.to_pylist()), index._name, dtype.na_value is pd.NA)
    return reduce_inside(index, walk)


@library.reduces("CategoricalDtype")
def reduce_inside(value: Any, walk: Walk) -> Any:
    reduction = _reduce_extension(value, walk)
    return (reduction[0], *map(_apart, reduction[1:3]), *reduction[3:])


@library.reduces("nbgraph.Apart")
def reduce_apart(apart: Apart, walk: Walk) -> Any:
    maker, arguments, *rest = reduce_inside(apart.value, walk)
    # Pickle insists that `__newobj__` makes an object of the class that it was given.
    return (new if maker.__name__ == "__newobj__" else maker, arguments, *rest)


@constructor("pandas_new")
def new(cls: Any, *arguments: Any) -> Any:
    return cls.__new__(cls, *arguments)


@library.reduces("ExtensionArray", "ExtensionDtype")
def _reduce_extension(value: Any, walk: Walk) -> Any:
    from pandas._libs.arrays import NDArrayBacked

    chunks = getattr(value, "_pa_array", None)
    if chunks is not None and str(chunks.type) in ("string", "large_string") and walk.digesting():
        return list, ((value.dtype, *_canonical_text(chunks)),)
    if chunks is not None and chunks.num_chunks == 1 and chunks.get_total_buffer_size() < 1.1 * chunks.nbytes:
        # pandas would copy the column, to cut off what a slice hides.
        return new, (type(value),), _uncached(vars(value)) | {"_pa_array": chunks.chunk(0)}
    reduction = walk.standard(value)
    if isinstance(value, NDArrayBacked) and isinstance(reduction[2], tuple):
        dtype, values, *more = reduction[2]
        return *reduction[:2], (dtype, values, _uncached(more[0] if more else {}))
    if len(reduction) > 2 and isinstance(reduction[2], dict):
        return (*reduction[:2], _uncached(reduction[2]), *reduction[3:])
    return reduction


def _uncached(state: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in state.items() if name != "_cache"}


def _canonical_text(chunks: Any) -> list[Any]:
    """Arrow has many layouts for the same strings: in chunks, padded, sliced, with anything behind a null."""
    import numpy as np

    text = chunks.chunk(0) if chunks.num_chunks == 1 else chunks.combine_chunks()
    if not len(text):
        return []
    nulls = [np.packbits(text.is_null().to_numpy(zero_copy_only=False))] if text.null_count else []
    text = text.fill_null("") if nulls else text
    _, offsets, data = text.buffers()
    ends = np.frombuffer(offsets, "i8" if str(text.type) == "large_string" else "i4")[text.offset :][: len(text) + 1]
    letters = np.frombuffer(data or b"", "u1")[ends[0] : ends[-1]]
    pieces: list[Any] = [*nulls, ends - ends[0] if ends[0] else ends, letters]
    # Read-only, as some are already: a pickle tells the two kinds apart.
    return [PickleBuffer(memoryview(piece).toreadonly()) for piece in pieces]


@library.reduces("DataFrame", "Series")
def reduce_frame(table: Any, walk: Walk) -> Any:
    manager, cls = table._mgr, type(table)
    copies_on_write = _copies_on_write()
    wrap = _apart if copies_on_write else lambda values: values
    own = {k: v for k, v in vars(table).items() if k not in BOOKKEEPING and (k[0] == "_" or not hasattr(cls, k))}
    state = own, table.flags.allows_duplicate_labels
    if table.ndim == 1:
        return series, (cls, wrap(manager.blocks[0].values), manager.axes[0]), state, None, None, set_state
    digesting, blocks, is_narrow = walk.digesting(), [], len(manager.axes[0]) <= FEW_COLUMNS
    for block in manager.blocks:
        values, places = block.values, block.mgr_locs.as_array.tolist()
        if values.ndim == 2 and is_narrow and splits(values, digesting, copies_on_write):
            blocks += [(_apart(values[row : row + 1]), [place]) for row, place in enumerate(places)]
        else:
            if not copies_on_write and is_narrow and has_long_rows(values):
                arrays.ArrayMemory.of(walk).by_row.add(id(values))  # Code can tell that it is one block.
            blocks.append((wrap(values), places))
    blocks.sort(key=lambda block: block[1][:1])
    return frame, (cls, blocks, list(manager.axes)), state, None, None, set_state


def _copies_on_write() -> bool:
    pandas = sys.modules["pandas"]
    return int(pandas.__version__.partition(".")[0]) > 2 or pandas.options.mode.copy_on_write is True


def _parts_of(table: Any, kind: str, name: str, keys: list[Any]) -> dict[Any, Any] | None:
    """Columns, each with the index."""
    if type(table) is not sys.modules["pandas"].DataFrame:
        return None
    if kind == "len":
        return {None: len(table)}
    columns = table.columns
    if kind == "attribute" and not hasattr(type(table), name) and name not in vars(table):
        keys = [name]
    elif kind != "item":
        return None
    is_several = type(keys[0]) is list
    wanted = keys[0] if is_several else keys
    are_names = wanted and all(type(each) in (str, int) for each in wanted)
    is_by_name = type(columns).__name__ in ("Index", "RangeIndex") and columns.is_unique
    if not (are_names and is_by_name and all(each in columns for each in wanted)):
        return None
    if not is_several:
        return {wanted[0]: table[wanted[0]]}
    return {each: table[each] for each in wanted} | {None: (str(columns.dtype), columns.name)}


def _can_refill(old: Any, new: Any, neighbours: Iterable[Any]) -> bool:
    """It gets new blocks. An array over the old ones, as `to_numpy` gives, might have changed with them."""
    pandas, ndarray = sys.modules["pandas"], sys.modules["numpy"].ndarray
    if not (type(old) is type(new) and type(old) in (pandas.DataFrame, pandas.Series) and _copies_on_write()):
        return False
    blocks = [getattr(block.values, "_ndarray", block.values) for block in old._mgr.blocks]
    views = (each for each in neighbours if type(each) is ndarray)
    return not any(arrays.overlap(view, block) for view in views for block in blocks if type(block) is ndarray)


def _refill(old: Any, new: Any) -> bool:
    if fits := _can_refill(old, new, ()):
        old._update_inplace(new)
    return fits


library.parts_of, library.refill, library.can_refill = _parts_of, _refill, _can_refill


def _unequal(old: Any, new: Any) -> tuple[int, int] | None:
    """Rows are paired by their labels, where those tell them apart."""
    if not isinstance(old, sys.modules["pandas"].Series):
        return None
    if old.index.is_unique and new.index.is_unique and not old.index.equals(new.index):
        old, new = old.align(new, join="inner")
    if len(old) != len(new):
        return 0, 0
    is_numpy = all(getattr(each.dtype, "char", "O") != "O" for each in (old, new))
    return unequal(*(each.to_numpy() if is_numpy else each.to_numpy(object, na_value=None) for each in (old, new)))


library.unequal = _unequal
library.columns_of = lambda table: dict(table.items()) if isinstance(table, sys.modules["pandas"].DataFrame) else None


@library.reduces("BaseGroupBy", "BaseGrouper", "Grouping")
def reduce_grouping(grouping: Any, walk: Walk) -> Any:
    """Without what reading it has cached."""
    return new, (type(grouping),), _uncached(vars(grouping))


def _encode_column(column: Any, encoder: Encoder) -> Any:
    """By its values: what holds text, and how a gap is marked, differ between versions of pandas."""
    import numpy as np
    import pandas as pd

    if isinstance(column.dtype, pd.DatetimeTZDtype):
        return ["utc", encoder.encode(np.asarray(column.array.tz_convert("UTC").tz_localize(None)))]
    if isinstance(column.dtype, np.dtype) and column.dtype.kind != "O":
        return encoder.encode(column.to_numpy())
    values = np.array(column.astype(object), object)
    values[np.asarray(column.isna())] = None
    return encoder.encode(values)


@library.encodes("Index")
def encode_index(index: Any, encoder: Encoder) -> Any:
    levels = [_encode_column(index.get_level_values(level), encoder) for level in range(index.nlevels)]
    return ["index", encoder.each(index.names), levels]


@library.encodes("Series")
def encode_series(column: Any, encoder: Encoder) -> Any:
    return ["series", encoder.each([column.name, column.index]), _encode_column(column, encoder)]


@library.encodes("DataFrame")
def encode_frame(table: Any, encoder: Encoder) -> Any:
    columns = [_encode_column(column, encoder) for _, column in table.items()]
    return ["frame", encoder.each([table.columns, table.index]), columns]


@library.encodes("Period", "Interval", "NAType")
def encode_label(label: Any, encoder: Encoder) -> Any:
    return ["label", str(label)]


class OptionGroup(dict[str, Any]):
    """One level of pandas' nested options, which reports each option that is used."""

    prefix = ""
    touched: set[str]

    @hidden
    def __getitem__(self, name: str) -> Any:
        value = dict.__getitem__(self, name)
        if type(value) is not OptionGroup and (seen := current()):
            seen.read_state(PandasOptions.key(self.prefix + name))
        return value

    @hidden
    def __setitem__(self, name: str, value: Any) -> None:
        if seen := current():
            seen.assign_state(PandasOptions.key(self.prefix + name))
        dict.__setitem__(self, name, value)
        vars(self).get("touched", set()).add(self.prefix + name)


class PandasOptions(Versioned):
    prefix = module = "pandas"
    description = "pandas' option {}"

    def watch(self, module: Any, patches: Patches) -> None:
        self._config = sys.modules["pandas._config.config"]
        self._touched: set[str] = set(self._config._registered_options)
        """Those that may not be at their defaults."""
        self._convert(self._config._global_config, "")
        patches.on_undo(lambda: self._convert(self._config._global_config, None))

    def _convert(self, level: dict[str, Any], prefix: str | None) -> None:
        """With no prefix, back into plain dicts."""
        for name, value in dict.items(level):
            if isinstance(value, dict):
                group: Any = dict(dict.items(value)) if prefix is None else OptionGroup(value)
                if prefix is not None:
                    group.prefix, group.touched = f"{prefix}{name}.", self._touched
                self._convert(group, getattr(group, "prefix", None))
                dict.__setitem__(level, name, group)

    def altered(self) -> dict[str, Any]:
        if not self._touched:
            return {}
        known = self._config._registered_options
        found = {name: now for name in self._touched if name in known and (now := self.get(name)) != known[name].defval}
        self._touched.intersection_update(found)
        return found

    def get(self, name: str) -> Any:
        value = self._config._global_config
        for part in name.split("."):
            value = dict.__getitem__(value, part)
        return value

    def put(self, name: str, value: Any) -> None:
        with warnings.catch_warnings(action="ignore"):
            importlib.import_module("pandas").set_option(name, value)

    def reset(self, name: str) -> None:
        self.put(name, self._config._registered_options[name].defval)


def _format_as_in_a_kernel(pandas: Any) -> None:
    """It fits tables to the terminal where there is no kernel, but output made there is shown in notebooks."""
    registered = pandas._config.config._registered_options
    registered["display.max_columns"] = registered["display.max_columns"]._replace(defval=20)
    pandas.set_option("display.max_columns", 20)


library.without_kernel = _format_as_in_a_kernel

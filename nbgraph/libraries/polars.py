"""polars: long columns of numbers go out of band, and a lazy plan stands for the files that it will read."""

import operator
import sys
from functools import cache, partial
from importlib.util import find_spec
from pickle import PickleBuffer
from typing import Any

from nbgraph.libraries._array_memory import Detached
from nbgraph.library import Library, Words
from nbgraph.resources.generators import Entropy
from nbgraph.resources.setups import Setup
from nbgraph.tracing.observation import Observation
from nbgraph.tracing.patches import Patches
from nbgraph.tracing.readers import runs_sql
from nbgraph.values.constructors import constructor
from nbgraph.values.digests import digest_bytes
from nbgraph.values.encoding import Encoder
from nbgraph.values.plans import reduce_expression, reduce_lazy
from nbgraph.values.walk import Walk

LONG = 10_000
FORMATS = ("csv", "parquet", "ipc", "ipc_stream", "json", "ndjson", "avro", "excel", "ods", "delta", "lines")

library = Library(
    "polars",
    words=Words(tables={"DataFrame", "Series"}, queries={".read_database"}, uploads={".write_database"}),
    is_understood=True,
    unfollowed=r"Config|set_random_seed|(en|dis)able_string_cache|register_\w+",
    has_shapes=True,
    clear_setup=lambda: sys.modules["polars"].Config.restore_defaults(),
    format_1_module="nbgraph.values.libraries.columns",
)
library.reads(" ".join(f"read_{name} scan_{name} read_{name}_schema" for name in FORMATS), optional=True)
library.writes(" ".join(f"DataFrame.write_{name} LazyFrame.sink_{name}" for name in FORMATS), optional=True)


@library.on_import()
def watch_sql(polars: Any, patches: Patches) -> None:
    patches.spy(polars.SQLContext, "execute", runs_sql)


@library.on_import()
def watch_draws(polars: Any, patches: Patches) -> None:
    for owner in (polars.DataFrame, polars.Series, polars.Expr):
        for name in {"sample", "shuffle"} & vars(owner).keys():
            patches.spy(owner, name, partial(_draws, name))


def _draws(name: str, seen: Observation, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
    seed = kwargs.get("seed", args[1] if name == "shuffle" and args[1:] else None)
    if seed is not None:
        return
    if any(name.startswith("set_random_seed") for name in seen.world[Setup].in_force[library.name]):
        seen.configured.add(library.name)  # Its generator cannot be saved, so the draws are made again in order.
    else:
        seen.read_state(Entropy.key())


@constructor("polars_frame")
def frame(columns: list[Any]) -> Any:
    import polars

    return polars.DataFrame([polars.Series(*each) if isinstance(each, tuple) else each for each in columns])


@library.reduces("DataFrame")
def reduce_frame(table: Any, walk: Walk) -> Any:
    if table.height < LONG or type(table) is not sys.modules["polars"].DataFrame:
        return walk.standard(table)
    return frame, ([_column(column) for column in table.get_columns()],)


@constructor("polars_column")
def column_from(state: Any) -> Any:
    import polars

    (column := polars.Series()).__setstate__(bytes(state))
    return column


@constructor("polars_text")
def column_of_text(name: str, text: Any) -> Any:
    import polars

    return polars.Series(name, text)


@cache
def _has_arrow() -> bool:
    return hasattr(sys.modules["polars"], "CompatLevel") and find_spec("pyarrow") is not None


@library.reduces("Series")
def reduce_column(column: Any, walk: Walk) -> Any:
    if len(column) < LONG or type(column) is not sys.modules["polars"].Series or column.dtype.is_object():
        return walk.standard(column)
    if not walk.digesting():
        if str(column.dtype) == "String" and column.n_chunks() == 1 and _has_arrow():
            text = column.to_arrow(compat_level=sys.modules["polars"].CompatLevel.newest())  # With no copy.
            if text.get_total_buffer_size() < 1.5 * text.nbytes:
                return column_of_text, (column.name, text)
        return column_from, (PickleBuffer(column.__getstate__()),)
    # However it is cut into chunks, and whatever stands behind a null.
    nulls, physical = column.is_null().to_numpy() if column.null_count() else None, column.to_physical()
    if str(column.dtype) == "String":
        pieces: tuple[Any, ...] = column.str.len_bytes().fill_null(0).to_numpy(), column.str.join("").cast(bytes).item()
    elif str(physical.dtype) == "Boolean" or (
        _is_plain(physical) and not str(column.dtype).startswith(("Cat", "Enum"))
    ):
        pieces = (physical.fill_null(strategy="zero").to_numpy(),)
    else:
        pieces = (column.rechunk().__getstate__(),)
    raw = (each if isinstance(each, bytes) else each.view("u1") for each in (nulls, *pieces) if each is not None)
    return list, ((column.name, str(column.dtype), *map(digest_bytes, raw)),)


def _is_plain(column: Any) -> bool:
    return str(column.dtype).startswith(("Int", "UInt", "Float")) and not str(column.dtype).endswith("128")


def _column(column: Any) -> Any:
    return (column.name, Detached(column.to_numpy())) if _is_plain(column) and not column.null_count() else column


def _parts_of(table: Any, kind: str, name: str, keys: list[Any]) -> dict[Any, Any] | None:
    if type(table) is not sys.modules["polars"].DataFrame:
        return None
    if kind == "len" or (kind, name) == ("attribute", "height"):
        return {None: table.height}
    wanted = [each for key in keys for each in (key if type(key) is list else [key])]
    takes_columns = kind == "item" or (kind == "method" and name in ("select", "get_column"))
    # A name may also be a pattern.
    are_names = wanted and all(type(each) is str and each[:1] not in "^*" and each in table for each in wanted)
    return {each: table.select(each) for each in wanted} if takes_columns and are_names else None


def _unequal(old: Any, new: Any) -> tuple[int, int] | None:
    if not isinstance(old, sys.modules["polars"].Series):
        return None
    if len(old) != len(new):
        return 0, 0
    if old.dtype != new.dtype or old.dtype.is_nested():
        return sum(map(operator.ne, old.to_list(), new.to_list())), len(old)
    return old.ne_missing(new).sum(), len(old)


library.parts_of, library.unequal = _parts_of, _unequal
library.columns_of = lambda table: table.to_dict() if isinstance(table, sys.modules["polars"].DataFrame) else None
library.reduces("Expr")(reduce_expression)
library.reduces("LazyFrame")(reduce_lazy)


@library.encodes("Series")
def encode_series(column: Any, encoder: Encoder) -> Any:
    return ["column", column.name, encoder.each(column.to_list())]


@library.encodes("DataFrame")
def encode_frame(table: Any, encoder: Encoder) -> Any:
    return ["table", encoder.each(table.get_columns())]

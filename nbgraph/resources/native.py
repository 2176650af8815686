"""Libraries that open files and connections outside Python, where no audit event is raised."""

import os
import re
import sys
from functools import partial
from types import ModuleType
from typing import Any

from nbgraph.resources import file_use
from nbgraph.resources.observation import Observation, current
from nbgraph.resources.patches import Patches
from nbgraph.resources.places import HIDDEN
from nbgraph.syntax import strings

POLARS_FORMATS = "csv parquet ipc ipc_stream json ndjson avro excel ods delta lines"
PATH_TAKERS = {
    "pandas": {"r": "read_parquet read_feather read_orc read_spss", "m": "HDFStore.__init__"},
    "pyarrow": {"r": "input_stream", "w": "output_stream", "m": "memory_map"},
    "pyarrow.csv": {"r": "read_csv open_csv", "w": "write_csv"},
    "pyarrow.json": {"r": "read_json open_json"},
    "pyarrow.orc": {"r": "ORCFile.__init__", "w": "ORCWriter.__init__"},
    "pyarrow.feather": {"r": "read_table read_feather", "w": "write_feather"},
    "pyarrow.ipc": {"r": "open_file open_stream", "w": "new_file new_stream"},
    "pyarrow.dataset": {"r": "dataset", "w": "write_dataset"},
    "pyarrow.parquet": {
        "r": "read_table read_pandas read_schema ParquetFile.__init__ ParquetDataset.__init__",
        "w": "ParquetWriter.__init__ write_to_dataset",
    },
    "polars": {
        "r": " ".join(f"read_{name} scan_{name} read_{name}_schema" for name in POLARS_FORMATS.split()),
        "w": " ".join(f"DataFrame.write_{name} LazyFrame.sink_{name}" for name in POLARS_FORMATS.split()),
    },
    "h5py": {"m": "File.__init__"},
    "xarray": {
        "r": "open_dataset open_dataarray open_mfdataset open_zarr load_dataset load_dataarray open_datatree",
        "w": "Dataset.to_netcdf DataArray.to_netcdf Dataset.to_zarr",
    },
    "cv2": {"r": "imread imreadmulti", "w": "imwrite imwritemulti"},
    "pyogrio.raw": {"r": "read read_arrow", "w": "write"},
    "rasterio": {"m": "open"},
    "soundfile": {"m": "SoundFile.__init__"},
    "torch": {"w": "save"},
    "lxml.etree": {"r": "parse"},
    "safetensors.torch": {"r": "load_file", "w": "save_file"},
}
"""By module, the callables that `r`ead or `w`rite the first path that they get, or that take a `m`ode."""

CONNECTORS = {
    "connectorx": "read_sql",
    "grpc": "insecure_channel secure_channel",
    "adbc_driver_manager.dbapi": "Connection.__init__",
}
"""Besides these, any module with a `connect` that follows the Python database API."""

DUCKDB_SQL = ("sql", "query", "execute", "executemany", "from_query")
DUCKDB_READERS = ("read_csv", "read_parquet", "read_json", "from_csv_auto", "from_parquet")
DUCKDB_WRITERS = ("to_csv", "to_parquet", "write_csv", "write_parquet")
CHANGES_DATABASE = re.compile(r"(?i)(^|;)\s*(create|insert|update|delete|drop|alter|attach|set|load|install)\b")
_CALL = compile("__original(*__args, **__kwargs)", HIDDEN, "eval")


def _paths(args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[list[Any], tuple[Any, ...]]:
    """The first argument that is a path or a list of them, and the arguments after it."""
    named = [value for name, value in kwargs.items() if re.search("path|file|source|where|dir$|^name|^f$", name)]
    for index, value in enumerate([*args[:2], *named]):
        paths = list(value) if isinstance(value, list | tuple) else [value]
        if paths and all(isinstance(path, str | os.PathLike) for path in paths):
            return paths, args[index + 1 :]
    return [], ()


def _takes_path(mode: str, seen: Observation, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
    paths, rest = _paths(args, kwargs)
    if mode == "m":
        given = kwargs.get("mode", rest[0] if rest and isinstance(rest[0], str) else None)
        mode = "u" if given is None else "r" if given in ("r", "rb") else "w" if given[0] in "wx" else "u"
    for path in paths:
        file_use.use(seen, path, mode)


def _spy_on(patches: Patches, module: ModuleType, names: str, spy: Any) -> None:
    for dotted in names.split():
        holder, _, name = dotted.rpartition(".")
        owner = getattr(module, holder, None) if holder else module
        if name in getattr(owner, "__dict__", ()):
            patches.spy(owner, name, spy)


def _connects(seen: Observation, *_: Any) -> None:
    seen.reach_outside("an outside connection")


def watch_driver(patches: Patches, module: ModuleType) -> None:
    scope = getattr(module, "__dict__", {})
    is_embedded = module.__name__.lstrip("_").startswith(("sqlite3", "duckdb"))
    if "apilevel" in scope and callable(scope.get("connect")) and not is_embedded:
        patches.spy(module, "connect", _connects)


def _sql(seen: Observation, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
    given = [*args, *kwargs.values()]
    sql = next((value for value in given if isinstance(value, str)), "")
    seen.names.update(strings.SQL_TABLE.findall(sql))
    if args and args[0] is sql and "connection" not in kwargs and CHANGES_DATABASE.search(sql):
        seen.configured.add("duckdb")
    lists = [
        value.values() if isinstance(value, dict) else value for value in given if type(value) in (list, tuple, dict)
    ]
    parameters = [os.fspath(item) for items in lists for item in items if isinstance(item, str | os.PathLike)]
    for text in (*strings.quoted(sql), *parameters[:100]):
        if re.search(rf"(?i)\bto\s+'{re.escape(text)}'", sql):
            file_use.use(seen, text, "w")
        elif re.search(rf"(?i)\battach\s+(database\s+)?'{re.escape(text)}'", sql):
            file_use.use_database(seen, text)
        elif strings.PATH.fullmatch(text) or (re.search(r"\w/", text) and re.search(r"(?i)read_|glob", sql)):
            file_use.use(seen, text, "r")


def _duckdb_connect(seen: Observation, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
    database = os.fspath(args[0] if args else kwargs.get("database", ""))
    if database.startswith("md:"):
        _connects(seen)
    elif database and not database.startswith(":"):
        file_use.use_database(seen, database, read_only=bool(kwargs.get("read_only")))


def _spy_in_callers_frame(patches: Patches, owner: Any, name: str) -> None:
    """DuckDB looks for tables among the variables of the frame that calls it, so ours must have those."""
    original = getattr(owner, name)

    def wrapper(*args: Any, **kwargs: Any) -> Any:
        if seen := current():
            _sql(seen, args, kwargs)
        caller = sys._getframe(1)
        local = {} if caller.f_locals is caller.f_globals else dict(caller.f_locals)
        return eval(_CALL, caller.f_globals, local | {"__original": original, "__args": args, "__kwargs": kwargs})

    patches.wrap(owner, name, wrapper)


def _watch_duckdb(patches: Patches, duckdb: Any) -> None:
    for owner in (duckdb, duckdb.DuckDBPyConnection):
        for name in DUCKDB_SQL:
            if hasattr(owner, name):
                _spy_in_callers_frame(patches, owner, name)
        _spy_on(patches, owner, " ".join(DUCKDB_READERS), partial(_takes_path, "r"))
    _spy_on(patches, duckdb.DuckDBPyRelation, " ".join(DUCKDB_WRITERS), partial(_takes_path, "w"))
    patches.spy(duckdb, "connect", _duckdb_connect)
    patches.spy(duckdb, "register", lambda seen, *_: seen.configured.add("duckdb"))


def _watch_polars_sql(patches: Patches, polars: Any) -> None:
    _spy_on(patches, polars, "SQLContext.execute", _sql)


def install(patches: Patches) -> None:
    for name, modes in PATH_TAKERS.items():
        for mode, names in modes.items():
            patches.when_imported(name, partial(_spy_on, patches, names=names, spy=partial(_takes_path, mode)))
    for name, names in CONNECTORS.items():
        patches.when_imported(name, partial(_spy_on, patches, names=names, spy=_connects))
    patches.when_imported("polars", partial(_watch_polars_sql, patches))
    patches.when_imported("duckdb", partial(_watch_duckdb, patches))
    for module in list(sys.modules.values()):
        if type(module) is ModuleType:
            watch_driver(patches, module)

"""Arrow: its values cannot change, its readers are native, and so are its file systems for remote stores."""

from collections.abc import Collection
from functools import partial
from typing import Any

from nbgraph.library import Library
from nbgraph.process import process
from nbgraph.reasons import Why
from nbgraph.resources.remote import RemoteObject
from nbgraph.tracing import readers
from nbgraph.tracing.observation import Observation
from nbgraph.values.encoding import Encoder
from nbgraph.values.plans import reduce_lazy, reduce_remote
from nbgraph.values.walk import Walk

library = Library(
    "pyarrow",
    is_understood=True,
    unfollowed=r"OSFile|\w+FileSystem|flight|(un)?register_\w+",
    unchanging=("pyarrow",),
    has_shapes=True,
)
library.reads("input_stream")
library.writes("output_stream")
library.opens("memory_map")
library.reads("read_csv open_csv", "pyarrow.csv")
library.writes("write_csv", "pyarrow.csv")
library.reads("read_json open_json", "pyarrow.json", optional=True)
library.reads("ORCFile.__init__", "pyarrow.orc")
library.writes("ORCWriter.__init__", "pyarrow.orc")
library.reads("read_table read_feather", "pyarrow.feather")
library.writes("write_feather", "pyarrow.feather")
library.reads("open_file open_stream", "pyarrow.ipc")
library.writes("new_file new_stream", "pyarrow.ipc")
library.reads("dataset", "pyarrow.dataset")
library.writes("write_dataset", "pyarrow.dataset")
library.reads("read_table read_pandas read_schema ParquetFile.__init__ ParquetDataset.__init__", "pyarrow.parquet")
library.writes("ParquetWriter.__init__ write_to_dataset", "pyarrow.parquet")
THROUGH_A_FILE_SYSTEM = {".open_input_file", ".open_input_stream", ".open_output_stream", ".open_append_stream"}
THROUGH_A_FILE_SYSTEM |= {".get_file_info", ".copy_file", ".copy_files", ".delete_file", ".delete_dir", ".create_dir"}


class FileSystems(dict[str, Any]):
    """The last that was met for each remote store. It has the credentials, which are never stored."""


file_systems = process.one(FileSystems)


def _is_remote(system: Any) -> bool:
    """One that wraps fsspec's is followed there."""
    if system is None or system.type_name == "local" or system.type_name.startswith("py::"):
        return False
    return _is_remote(system.base_fs) if system.type_name == "subtree" else True


def _store_of(system: Any) -> str:
    options = next((each for each in system.__reduce__()[1] if isinstance(each, dict)), {})
    file_systems[
        store := f"{system.type_name} {options.get('endpoint_override', getattr(system, 'base_path', ''))}"
    ] = system
    return store


def _tag(system: Any, path: str) -> str | None:
    with system.open_input_file(path) as file:
        tag = file.metadata().get("ETag")
    return tag.decode() if tag else None


def _takes_paths(seen: Observation, system: Any, paths: list[Any], mode: str) -> bool:
    if not _is_remote(system):
        return False
    for path in map(str, paths) if mode == "r" and paths else ():
        readers.reads_remote(seen, RemoteObject.at(library.name, _store_of(system), path), partial(_tag, system), path)
    if mode != "r" or not paths:
        seen.reach_outside(Why.NETWORK)
    return True


@library.reduces("FileSystem")
def reduce_file_system(system: Any, walk: Walk) -> Any:
    if _is_remote(system):
        _store_of(system)
    return walk.standard(system)


@library.reduces("Dataset", "Fragment")
def reduce_dataset(dataset: Any, walk: Walk) -> Any:
    return (reduce_remote if _is_remote(getattr(dataset, "filesystem", None)) else reduce_lazy)(dataset, walk)


def _reaches_outside(mentions: Collection[str]) -> bool:
    is_named = any(word.endswith("FileSystem") and "Local" not in word for word in mentions)
    return not THROUGH_A_FILE_SYSTEM.isdisjoint(mentions) and (is_named or bool(file_systems))


library.takes_paths, library.reaches_outside = _takes_paths, _reaches_outside
library.find_store = lambda store: partial(_tag, file_systems[store]) if store in file_systems else None


@library.encodes("Table", "RecordBatch")
def encode_table(table: Any, encoder: Encoder) -> Any:
    named = zip(table.column_names, table.columns, strict=True)
    return ["table", [["column", name, encoder.each(column.to_pylist())] for name, column in named]]

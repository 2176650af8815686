"""Arrow: its values cannot change, and its readers are native."""

from typing import Any

from nbgraph.library import Library
from nbgraph.values.encoding import Encoder
from nbgraph.values.plans import reduce_lazy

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
library.reduces("Dataset", "Fragment")(reduce_lazy)


@library.encodes("Table", "RecordBatch")
def encode_table(table: Any, encoder: Encoder) -> Any:
    named = zip(table.column_names, table.columns, strict=True)
    return ["table", [["column", name, encoder.each(column.to_pylist())] for name, column in named]]

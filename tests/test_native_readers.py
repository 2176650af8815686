"""Libraries that open files outside Python, each with a path that only exists at run time."""

import pytest

IMPORTS = """\
import sqlite3, cv2, duckdb, h5py, numpy as np, pandas as pd, polars as pl, pyarrow as pa, xarray as xr
import pyarrow.csv, pyarrow.dataset, pyarrow.feather, pyarrow.parquet
from contextlib import closing
from pathlib import Path
from PIL import Image
def at(stem, ending):
    return str(Path("data") / f"{stem}.{ending}")
"""
FRAME, TABLE, PIXEL = "pd.DataFrame({'v': [n]})", "pa.table({'v': [n]})", "np.full((1, 1), n, 'u1')"
FORMATS = {
    "pandas_csv": ("csv", f"{FRAME}.to_csv(path)", "pd.read_csv(path).v[0]"),
    "pandas_parquet": ("parquet", f"{FRAME}.to_parquet(path)", "pd.read_parquet(path).v[0]"),
    "pandas_feather": ("feather", f"{FRAME}.to_feather(path)", "pd.read_feather(path).v[0]"),
    "arrow_csv": ("csv", f"pa.csv.write_csv({TABLE}, path)", "pa.csv.read_csv(path)['v'][0].as_py()"),
    "arrow_parquet": ("pq", f"pa.parquet.write_table({TABLE}, path)", "pa.parquet.read_table(path)['v'][0].as_py()"),
    "arrow_folder": (
        "d",
        f"pa.dataset.write_dataset({TABLE}, path, format='ipc', existing_data_behavior='overwrite_or_ignore')",
        "pa.dataset.dataset(path, format='ipc').to_table()['v'][0].as_py()",
    ),
    "polars_csv": ("csv", "pl.DataFrame({'v': [n]}).write_csv(path)", "pl.read_csv(Path(path))['v'][0]"),
    "polars_lazy": ("pq", "pl.LazyFrame({'v': [n]}).sink_parquet(path)", "pl.scan_parquet([path]).collect()['v'][0]"),
    "duckdb_sql": (
        "parquet",
        "duckdb.sql(f\"copy (select {n} v) to '{path}'\")",
        "duckdb.sql(f\"select v from '{path}'\").fetchall()[0][0]",
    ),
    "duckdb_parameter": (
        "csv",
        "duckdb.sql(f'select {n} v').write_csv(path)",
        "duckdb.connect().execute('select v from read_csv(?)', [path]).fetchone()[0]",
    ),
    "sqlite": (
        "db",
        "with closing(sqlite3.connect(path)) as c: c.execute(f'pragma user_version = {n}')",
        "sqlite3.connect(path).execute('pragma user_version').fetchone()[0]",
    ),
    "numpy": ("npy", "np.save(path, [n])", "np.load(path, mmap_mode='r')[0]"),
    "numpy_raw": ("bin", f"{PIXEL}.tofile(path)", "np.fromfile(path, 'u1')[0]"),
    "h5py": ("h5", "with h5py.File(path, 'w') as h: h['v'] = n", "h5py.File(path, 'r')['v'][()]"),
    "xarray": ("nc", "xr.Dataset({'v': n}).to_netcdf(path)", "xr.load_dataset(path).v"),
    "pillow": ("png", f"Image.fromarray({PIXEL}).save(path)", "Image.open(path).getpixel((0, 0))"),
    "opencv": ("png", f"cv2.imwrite(path, {PIXEL})", "cv2.imread(path)[0, 0, 0]"),
}


def writer(name):
    ending, write, _ = FORMATS[name]
    return f"path = at({name!r}, {ending!r})\n{write}\ndel path"


def add_readers(notebook):
    for name, (ending, _, read) in FORMATS.items():
        notebook.run(f"%%node read_{name}\n{name}_ = (lambda path: int({read}))(at({name!r}, {ending!r}))")


def values(notebook):
    return {name: notebook[f"{name}_"] for name in FORMATS}


@pytest.mark.slow
def test_a_file_that_something_else_changes_reaches_its_reader(open_notebook):
    notebook, other = open_notebook(), open_notebook("other.ipynb", extension=False)
    (notebook.folder / "data").mkdir()
    writers = "\n".join(map(writer, FORMATS))
    other.run(f"{IMPORTS}\nn = 1\n{writers}")
    notebook.run(f"%%node imports\n{IMPORTS}")
    add_readers(notebook)
    notebook.restart()
    assert {name.split("_")[1] for name in notebook.ran} == {"duckdb", "h5py", "opencv", "xarray"}  # Not understood.

    other.run(f"n = 2\n{writers}")
    notebook.ask("%graph run")

    assert values(notebook) == dict.fromkeys(FORMATS, 2)


@pytest.mark.slow
def test_a_file_that_a_node_writes_is_an_edge(notebook):
    (notebook.folder / "data").mkdir()
    notebook.run(f"%%node imports\n{IMPORTS}")
    notebook.run("%%node n\nn = 1")
    for name in FORMATS:
        notebook.run(f"%%node write_{name} --keep\n{writer(name)}")
    add_readers(notebook)

    for n in (2, 1):
        notebook.run(f"%%node n\nn = {n}")
        assert values(notebook) == dict.fromkeys(FORMATS, n)


@pytest.mark.slow
def test_a_lazy_plan_carries_its_files(notebook):
    notebook.write("t.csv", "v\n1\n")
    notebook.run("%%node scan\nimport polars as pl\nplan = pl.scan_csv('t' + '.csv')")
    notebook.run("%%node narrow\nnarrow = plan.select('v')")
    notebook.run("%%node collect\nv = narrow.collect().item()")

    notebook.write("t.csv", "v\n2\n")
    notebook.restart()

    assert notebook["v"] == 2


@pytest.mark.slow
def test_duckdbs_default_connection_is_rewound(notebook):
    notebook.run("%%node make\nimport duckdb\nduckdb.sql('create table t as select 1 v')")
    notebook.run("%%node add\nduckdb.sql('insert into t values (5)')")
    notebook.run("%%node total\ntotal = duckdb.sql('select sum(v) from t').fetchall()[0][0]")

    notebook.run("%%node add\nduckdb.sql('insert into t values (6)')")

    assert notebook["total"] == 7

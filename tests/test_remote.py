"""Objects in S3, on moto's server."""

import pytest

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("s3")]

IMPORTS = "import pandas as pd, polars as pl, pyarrow.dataset, pyarrow.fs, pyarrow.parquet as pq, s3fs"
ARROW = "fs = pyarrow.fs.S3FileSystem(endpoint_override={url!r}, region='us-east-1')"
FOLLOWED = {
    "a URL": ("", "pd.read_csv('s3://data/t.csv').v[0]"),
    "fsspec": ("fs = s3fs.S3FileSystem()", "pd.read_parquet('data/t.parquet', filesystem=fs).v[0]"),
    "fsspec with options": ("fs = s3fs.S3FileSystem(endpoint_url={url!r})", "fs.cat('data/t.csv').split()[1]"),
    "pyarrow": (ARROW, "pq.read_table('data/t.parquet', filesystem=fs)['v'][0].as_py()"),
    "pandas through pyarrow": (ARROW, "pd.read_parquet('data/t.parquet', filesystem=fs).v[0]"),
}
VOLATILE = {
    "a polars plan": ("plan = pl.scan_parquet('s3://data/t.parquet')", "plan.collect()['v'][0]"),
    "a dataset": (
        f"{ARROW}\nrows = pyarrow.dataset.dataset('data/t.parquet', filesystem=fs)",
        "rows.to_table()['v'][0].as_py()",
    ),
    "a stream": (ARROW, "fs.open_input_stream('data/t.csv').read().split()[1]"),
    "a listing": ("fs = s3fs.S3FileSystem()", "fs.cat(fs.glob('data/*.csv')[0]).split()[1]"),
}


@pytest.mark.parametrize("way", FOLLOWED | VOLATILE)
def test_a_changed_object_is_read_again_and_one_with_its_old_tag_is_not(open_notebook, bucket, way):
    opening, reading = (FOLLOWED | VOLATILE)[way]
    source = f"%%node read\nvalue = slow('read', int({reading}))"
    bucket.put(1)
    notebook = open_notebook(env=bucket.env)
    notebook.run(f"%%node open\n{IMPORTS}\n{opening.format(url=bucket.url)}", ticks=False)
    notebook.run(source, ticks=False)

    notebook.restart()
    assert (notebook.ran, notebook["value"]) == (["read"] * (way in VOLATILE), 1)

    bucket.put(2)
    notebook.run(source, ticks=False)
    assert notebook["value"] == 2

    bucket.put(3)
    notebook.restart()
    assert notebook["value"] == 3

"""Objects in S3, on moto's server."""

import io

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


class Bucket:
    def __init__(self, url):
        import boto3

        self.url = url
        self.env = {"AWS_ENDPOINT_URL": url, "AWS_REGION": "us-east-1", "AWS_ALLOW_HTTP": "true"}
        self.env |= {"AWS_ACCESS_KEY_ID": "moto-id", "AWS_SECRET_ACCESS_KEY": "moto-key-1234"}
        self.env |= {"AWS_EC2_METADATA_DISABLED": "true", "NO_PROXY": "127.0.0.1", "no_proxy": "127.0.0.1"}
        keys = {"aws_access_key_id": "moto-id", "aws_secret_access_key": "moto-key-1234"}
        self._client = boto3.client("s3", "us-east-1", endpoint_url=url, **keys)
        self._client.create_bucket(Bucket="data")

    def put(self, value):
        import pandas as pd

        pd.DataFrame({"v": [value]}).to_parquet(buffer := io.BytesIO())
        self._client.put_object(Bucket="data", Key="t.parquet", Body=buffer.getvalue())
        self._client.put_object(Bucket="data", Key="t.csv", Body=f"v\n{value}\n".encode())


@pytest.fixture(scope="module")
def bucket():
    server = pytest.importorskip("moto.server").ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    yield Bucket(f"http://127.0.0.1:{server.get_host_and_port()[1]}")
    server.stop()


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

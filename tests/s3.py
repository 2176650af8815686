"""A bucket on moto's S3 server."""

import io


class Bucket:
    def __init__(self, url):
        import boto3

        self.url = url
        self.env = {"AWS_ENDPOINT_URL": url, "AWS_REGION": "us-east-1", "AWS_ALLOW_HTTP": "true"}
        self.env |= {"AWS_ACCESS_KEY_ID": "moto-id", "AWS_SECRET_ACCESS_KEY": "moto-key-1234"}
        self.env |= {"AWS_EC2_METADATA_DISABLED": "true", "NO_PROXY": "127.0.0.1", "no_proxy": "127.0.0.1"}
        keys = {"aws_access_key_id": "moto-id", "aws_secret_access_key": "moto-key-1234"}
        self.client = boto3.client("s3", "us-east-1", endpoint_url=url, **keys)
        self.client.create_bucket(Bucket="data")

    def put(self, value):
        import pandas as pd

        pd.DataFrame({"v": [value]}).to_parquet(buffer := io.BytesIO())
        self.client.put_object(Bucket="data", Key="t.parquet", Body=buffer.getvalue())
        self.client.put_object(Bucket="data", Key="t.csv", Body=f"v\n{value}\n".encode())

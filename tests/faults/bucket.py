"""The site's files in a bucket on Ceph, in place of a folder."""

from contextlib import contextmanager

from tests.faults.volume import Files
from tests.support import s3_servers

HAS_CEPH = (s3_servers.UNPACKED / "usr/bin/radosgw").exists()
_NAME, _PREFIX = "faults", "up/"


class BucketVolume(Files):
    address = f"s3://{_NAME}/{_PREFIX}"

    def __init__(self, server):
        import boto3

        keys = {"aws_access_key_id": server.access_key, "aws_secret_access_key": s3_servers.SECRET}
        self._client = boto3.Session(region_name="us-east-1", **keys).client("s3", endpoint_url=server.endpoint)
        self._client.create_bucket(Bucket=_NAME)
        self._contents = {}  # by ETag
        self.variables = {name.upper(): value for name, value in keys.items()} | {
            "AWS_ENDPOINT_URL": server.endpoint,
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_CONFIG_FILE": "/dev/null",
            "AWS_SHARED_CREDENTIALS_FILE": "/dev/null",
            "FAULTS_ROOT": f"/{_NAME}",
        }

    def write(self, path, content, modified=None):
        """A bucket dates its objects itself."""
        self._client.put_object(Bucket=_NAME, Key=_PREFIX + path, Body=content)

    rot = write

    def copy_date(self, path, copy):
        pass

    def date(self, path):
        return self._client.head_object(Bucket=_NAME, Key=_PREFIX + path)["LastModified"]

    def remove(self, path):
        self._client.delete_object(Bucket=_NAME, Key=_PREFIX + path)

    def everything(self):
        pages = self._client.get_paginator("list_objects_v2").paginate(Bucket=_NAME)
        entries = [entry for page in pages for entry in page.get("Contents", ())]
        for entry in entries:
            if entry["ETag"] not in self._contents:
                self._contents[entry["ETag"]] = self._client.get_object(Bucket=_NAME, Key=entry["Key"])["Body"].read()
        return {entry["Key"].removeprefix(_PREFIX): self._contents[entry["ETag"]] for entry in entries}


@contextmanager
def bucket_volume():
    with s3_servers.ceph() as server:
        yield BucketVolume(server)

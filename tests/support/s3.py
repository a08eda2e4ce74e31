"""Buckets on moto's server, and listing pages for the answers that moto never gives."""

import logging
import uuid
from urllib.parse import quote

import boto3
import pytest


def environment(endpoint):
    return {
        "AWS_ENDPOINT_URL": endpoint,
        "AWS_ACCESS_KEY_ID": "test-access-key",
        "AWS_SECRET_ACCESS_KEY": "test-secret-key",
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
    }


def point_at(monkeypatch, endpoint):
    for name, value in environment(endpoint).items():
        monkeypatch.setenv(name, value)


def listing_page(keys, token=None, truncated=None):
    """A ListObjectsV2 answer, with old objects of one byte each."""
    entries = "".join(
        f"<Contents><Key>{quote(key)}</Key><LastModified>2020-01-02T03:04:05.000Z</LastModified>"
        f'<ETag>"0cc175b9c0f1b6a831c399e269772661"</ETag><Size>1</Size><StorageClass>STANDARD</StorageClass></Contents>'
        for key in keys
    )
    more = str(token is not None if truncated is None else truncated).lower()
    follow = "" if token is None else f"<NextContinuationToken>{token}</NextContinuationToken>"
    return (
        '<ListBucketResult xmlns="http://s3.amazonaws.com/doc/2006-03-01/"><EncodingType>url</EncodingType>'
        f"<IsTruncated>{more}</IsTruncated>{follow}{entries}</ListBucketResult>"
    ).encode()


class Bucket:
    def __init__(self, endpoint):
        self.endpoint, self.name = endpoint, f"media-{uuid.uuid4().hex[:12]}"
        self.client = boto3.Session().client("s3", endpoint_url=endpoint)
        self.client.create_bucket(Bucket=self.name)

    def put(self, *keys, body=b"x", **options):
        for key in keys:
            self.client.put_object(Bucket=self.name, Key=key, Body=body, **options)

    def get(self, key):
        return self.client.get_object(Bucket=self.name, Key=key)

    def keys(self):
        return sorted(entry["Key"] for entry in self.client.list_objects_v2(Bucket=self.name).get("Contents", ()))

    def config(self, options="grace = '0s'"):
        return f"registry.docs.files = {{ root = 's3://{self.name}/up', column = 'path', {options} }}"


@pytest.fixture(scope="session")
def moto_endpoint():
    from moto.server import ThreadedMotoServer

    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    yield f"http://127.0.0.1:{server.get_host_and_port()[1]}"
    server.stop()


@pytest.fixture
def bucket(moto_endpoint, monkeypatch):
    point_at(monkeypatch, moto_endpoint)
    return Bucket(moto_endpoint)

"""Buckets on real servers. moto and hand-made listing pages stand in only for what those cannot show."""

import json
import logging
import shutil
import uuid
from bisect import bisect_left, bisect_right
from contextlib import ExitStack, contextmanager
from functools import cache
from types import SimpleNamespace
from urllib.parse import parse_qsl, quote, unquote, urlsplit

import boto3
import pytest

from tests.support import s3_servers


def environment(endpoint, access_key="test-access-key"):
    return {
        "AWS_ENDPOINT_URL": endpoint,
        "AWS_ACCESS_KEY_ID": access_key,
        "AWS_SECRET_ACCESS_KEY": s3_servers.SECRET,
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
    }


def point_at(monkeypatch, endpoint, access_key="test-access-key"):
    for name, value in environment(endpoint, access_key).items():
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


class KeyServer:
    """Answers for a read-only bucket of old objects of one byte. Its `keys` are sorted."""

    def __init__(self, keys, page_size=1000):
        self.keys, self.page_size, self.requests = keys, page_size, []
        self._present = set(keys)

    def __call__(self, method, path, *_):
        url = urlsplit(path)
        query = dict(parse_qsl(url.query))
        self.requests.append((method, query))
        if method == "HEAD":
            is_present = unquote(url.path).split("/", 2)[2] in self._present
            return (200, b"x", {"Last-Modified": "Thu, 02 Jan 2020 03:04:05 GMT"}) if is_present else (404, b"")
        if "list-type" not in query:  # asked for earlier versions or unfinished uploads, of which there are none
            return 200, b"<Result><IsTruncated>false</IsTruncated></Result>"
        prefix = query.get("prefix", "")
        first = max(bisect_left(self.keys, prefix), bisect_right(self.keys, query.get("start-after", "")))
        start, stop = int(query.get("continuation-token", first)), bisect_left(self.keys, prefix + "\U0010ffff")
        end = min(start + min(int(query.get("max-keys", 1000)), self.page_size), stop)
        return 200, listing_page(self.keys[start:end], end if end < stop else None)


class Bucket:
    """A new bucket. Its client is the site's own, and stays the owner's whoever Stocktake connects as."""

    def __init__(self, server, **options):
        self.server, self.endpoint, self.name = server, server.endpoint, f"media-{uuid.uuid4().hex[:12]}"
        self.client = _client(server.endpoint, server.access_key)
        self.client.create_bucket(Bucket=self.name, **options)

    def put(self, *keys, body=b"x", **options):
        for key in keys:
            self.client.put_object(Bucket=self.name, Key=key, Body=body, **options)

    def begin_upload(self, key, body):
        upload = {"Bucket": self.name, "Key": key}
        upload["UploadId"] = self.client.create_multipart_upload(**upload)["UploadId"]
        return upload, self.client.upload_part(**upload, PartNumber=1, Body=body)["ETag"]

    def put_in_parts(self, key, body=b"x"):
        upload, etag = self.begin_upload(key, body)
        self.client.complete_multipart_upload(**upload, MultipartUpload={"Parts": [{"PartNumber": 1, "ETag": etag}]})

    def get(self, key):
        return self.client.get_object(Bucket=self.name, Key=key)

    def read(self, key):
        return self.get(key)["Body"].read()

    def delete(self, key):
        self.client.delete_object(Bucket=self.name, Key=key)

    def keys(self):
        return sorted(entry["Key"] for entry in self.client.list_objects_v2(Bucket=self.name).get("Contents", ()))

    def keep_versions(self):
        self.client.put_bucket_versioning(Bucket=self.name, VersioningConfiguration={"Status": "Enabled"})

    def versions(self):
        """The key of each version that takes space."""
        return sorted(each["Key"] for each in self.client.list_object_versions(Bucket=self.name).get("Versions", ()))

    def is_public(self, key):
        return "AllUsers" in str(self.client.get_object_acl(Bucket=self.name, Key=key)["Grants"])

    def connect_as_guest(self, monkeypatch, *statements):
        """On Ceph. Each statement is an effect, actions, a key pattern or "" for the bucket, and maybe a condition."""
        policy = [
            {
                "Effect": effect,
                "Principal": {"AWS": ["arn:aws:iam:::user/guest"]},
                "Action": [f"s3:{action}" for action in actions.split()],
                "Resource": [f"arn:aws:s3:::{self.name}/{keys}".rstrip("/")],
                **({"Condition": condition[0]} if condition else {}),
            }
            for effect, actions, keys, *condition in statements
        ]
        self.client.put_bucket_policy(
            Bucket=self.name, Policy=json.dumps({"Version": "2012-10-17", "Statement": policy})
        )
        point_at(monkeypatch, self.endpoint, "guest")

    def config(self, options="grace = '0s'"):
        return f"registry.docs.files = {{ root = 's3://{self.name}/up', column = 'path', {options} }}"


@cache
def _client(endpoint, access_key):
    keys = {"aws_access_key_id": access_key, "aws_secret_access_key": s3_servers.SECRET}
    return boto3.Session(**keys, region_name="us-east-1").client("s3", endpoint_url=endpoint)


@contextmanager
def _moto():
    from moto.server import ThreadedMotoServer

    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    yield SimpleNamespace(endpoint=f"http://127.0.0.1:{server.get_host_and_port()[1]}", access_key="owner")
    server.stop()


@cache
def _running(kind, pytest_config):
    """Each server starts when it is first needed, and stops when the tests end."""
    if kind != "moto" and not s3_servers.UNPACKED.exists():
        give_up = pytest.fail if shutil.which("apt-get") else pytest.skip
        give_up("Ceph and Swift are not in .tools/servers. Where there is apt-get, scripts/test puts them there.")
    stack = ExitStack()
    pytest_config.add_cleanup(stack.close)
    return stack.enter_context({"ceph": s3_servers.ceph, "swift": s3_servers.swift, "moto": _moto}[kind]())


def new_bucket(request, kind="ceph"):
    """A bucket on "ceph", "swift" or "moto", with the environment pointed at that server."""
    server = _running(kind, request.config)
    point_at(request.getfixturevalue("monkeypatch"), server.endpoint, server.access_key)
    return Bucket(server)


@pytest.fixture
def bucket(request):
    """On Ceph, unless the test is marked with `on`."""
    return new_bucket(request, getattr(request, "param", "ceph"))


def on(*kinds):
    servers = [pytest.param(kind, marks=[pytest.mark.slow] if kind == "swift" else []) for kind in kinds]
    return pytest.mark.parametrize("bucket", servers, indirect=True)

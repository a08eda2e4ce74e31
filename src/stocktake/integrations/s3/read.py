"""A prefix in a bucket of S3, or of a store that speaks its protocol."""

import hashlib
import re
import struct
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from typing import TYPE_CHECKING
from urllib.parse import unquote

from stocktake.errors import ConfigError, Unreadable, import_extra
from stocktake.integrations.file_store import URL_START, FileFacts, Inspector

if TYPE_CHECKING:
    from mypy_boto3_s3 import S3Client

MAX_KEY_BYTES = 1024
# A key may hold NUL, and a unit may not. Keys are valid UTF-8, so its two-byte form is free to stand for it.
_NUL = b"\xc0\x80".decode(errors="surrogateescape")
_AWS_URL = re.compile(r"https?://(?:([^/]+)\.)?s3(?:[.-][a-z0-9-]+){0,2}\.amazonaws\.com(?:\.cn)?/([^?#]*)")
_REWRITTEN_ON_THE_WAY = re.compile(r"(?:\A|/)\.{0,2}/|(?:\A|/)\.{1,2}\Z")  # proxies tidy such a URL into another
_FEW_LOOKS = 50
_OBJECTS_ASSUMED = 500_000  # until a listing has counted them; cleanup makes none first
_OBJECTS_LISTED_PER_LOOK = 100  # a page of 1,000 objects takes about as long as ten HEAD requests

_Object = tuple[str, int, int]  # path, size, whole seconds: HEAD tells no finer time


class S3Store:
    def __init__(self, root: str) -> None:
        self.bucket, _, prefix = root[len("s3://") :].partition("/")
        if not re.fullmatch(r"[\w.-]{1,255}", self.bucket, re.ASCII):
            raise ConfigError("An S3 root is written s3://bucket/prefix. Credentials belong in AWS's own variables.")
        import_extra("boto3", "s3")
        self._prefix = prefix.removesuffix("/") + "/" if prefix else ""
        self.location = f"s3://{self.bucket}/{self._prefix}"
        self._listed = _OBJECTS_ASSUMED
        self._has_urls_as_keys = False

    @cached_property
    def client(self) -> "S3Client":
        from stocktake.integrations.s3.client import new_client

        return new_client()

    def key(self, path: str) -> str:
        return self._prefix + path.replace(_NUL, "\0")

    def listing(self, may_skip: Callable[[str], bool]) -> Iterator[tuple[str, str]]:
        listed = 0
        for path, size, _ in self._objects():
            listed += 1
            if "://" in path:
                self._has_urls_as_keys = True
            is_folder_marker = not path or (size == 0 and path.endswith(("/", "_$folder$")))
            if not is_folder_marker:
                yield path, str(size)
        self._listed = listed

    def _objects(self, start: str = "", page_size: int = 1000) -> Iterator[_Object]:
        """Every object whose path begins with `start`, in no order."""
        from stocktake.integrations.s3.client import translated

        prefix, tokens = self.key(start), set[str]()
        with translated(f"list {self.location}"):
            paginator = self.client.get_paginator("list_objects_v2")
            for page in paginator.paginate(Bucket=self.bucket, Prefix=prefix, PaginationConfig={"PageSize": page_size}):
                token = page.get("NextContinuationToken", "")
                # The paginator takes a truncated page without a token, or any page of HTML, for the end.
                if "IsTruncated" not in page or (page["IsTruncated"] and (not token or token in tokens)):
                    raise Unreadable(f"the listing of {self.location} was cut off")
                tokens.add(token)
                for entry in page.get("Contents", ()):
                    if not entry.get("Key", "").startswith(prefix) or not {"Size", "LastModified"} <= entry.keys():
                        raise Unreadable(f"the listing of {self.location} is not what was asked for")
                    path = entry["Key"][len(self._prefix) :].replace("\0", _NUL)
                    yield path, entry["Size"], int(entry["LastModified"].timestamp())

    def inspector(self, expected: int) -> Inspector:
        if expected <= max(_FEW_LOOKS, self._listed // _OBJECTS_LISTED_PER_LOOK):
            return self.inspect
        return _Relisting(self._objects()).inspect

    def inspect(self, path: str) -> FileFacts | None:
        from botocore.exceptions import ClientError

        from stocktake.integrations.s3.client import status, translated

        key = self.key(path)
        if len(key.encode(errors="replace")) > MAX_KEY_BYTES:
            return None
        with translated(f"read {self.location}{path}"):
            try:
                if key.isprintable() and not _REWRITTEN_ON_THE_WAY.search(key):
                    head = self.client.head_object(Bucket=self.bucket, Key=key)
                    return _facts(path, head["ContentLength"], int(head["LastModified"].timestamp()))
            except ClientError as error:
                if status(error) == 404:
                    return None
                # A role that may only list, or an object under a customer's key, still shows in a listing.
                if status(error) not in (400, 403):
                    raise
        return next((_facts(*found) for found in self._objects(path) if found[0] == path), None)

    def path_of(self, value: str) -> str | None:
        if not URL_START.match(value):
            return value
        address = self._address(value)
        if address is None:
            return value if self._has_urls_as_keys else None
        return address[len(self.location) :] or None if address.startswith(self.location) else None

    def addresses_of(self, value: str) -> list[str]:
        address = self._address(value) if URL_START.match(value) else None
        return [self.location + value, address] if address else [self.location + value]

    def has_links(self) -> bool:
        return False

    def _address(self, url: str) -> str | None:
        """The s3:// form of an object's URI, or of its URL at AWS or at the configured endpoint."""
        scheme, _, rest = url.partition("://")
        if scheme.lower() in ("s3", "s3a"):
            return f"s3://{rest}"
        if found := _AWS_URL.match(url):
            return f"s3://{found[1] + '/' if found[1] else ''}{unquote(found[2])}".replace("\0", _NUL)
        if url.startswith(self._endpoint):
            return f"s3://{unquote(url[len(self._endpoint) :].partition('?')[0])}".replace("\0", _NUL)
        return None

    @cached_property
    def _endpoint(self) -> str:
        from stocktake.integrations.s3.client import translated

        with translated(f"reach {self.location}"):
            return self.client.meta.endpoint_url.rstrip("/") + "/"

    def require_mounted(self, marker: str | None) -> None:
        next(self._objects(page_size=1), None)  # HEAD cannot tell a missing bucket from a missing object
        if marker and self.inspect(marker.removeprefix("./")) is None:
            raise Unreadable(f"the marker {marker} is missing from {self.location}; is this the right bucket?")


def _facts(path: str, size: int, modified: int) -> FileFacts:
    return FileFacts(size, modified, modified, path)


class _Relisting:
    """A second listing, held in 30 bytes an object however long the keys are."""

    _FACTS = struct.Struct("qq")

    def __init__(self, objects: Iterable[_Object]) -> None:
        self._shards: defaultdict[bytes, bytearray] = defaultdict(bytearray)
        for path, size, modified in objects:
            shard, digest = self._digest(path)
            self._shards[shard] += digest + self._FACTS.pack(size, modified)

    def inspect(self, path: str) -> FileFacts | None:
        shard, digest = self._digest(path)
        records = self._shards.get(shard, b"")
        start = records.find(digest)
        return None if start < 0 else _facts(path, *self._FACTS.unpack_from(records, start + len(digest)))

    @staticmethod
    def _digest(path: str) -> tuple[bytes, bytes]:
        digest = hashlib.blake2b(path.encode(errors="surrogatepass"), digest_size=16).digest()
        return digest[:2], digest[2:]

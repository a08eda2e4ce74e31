"""The listings of a prefix: its objects, their versions, and unfinished uploads."""

import re
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

from botocore.exceptions import ClientError

from stocktake.core.errors import ConfigError, Unreadable
from stocktake.integrations.s3.client import Pace, new_client, status, translated
from stocktake.integrations.s3.ranges import KeyRange, Page, RangeListing, RangesUnusable

if TYPE_CHECKING:
    from mypy_boto3_s3 import S3Client

MAX_KEY_BYTES = 1024
# A key may hold NUL, and a unit may not. Keys are valid UTF-8, so its two-byte form is free to stand for it.
NUL = b"\xc0\x80".decode(errors="surrogateescape")
# Ceph echoes the prefix unescaped, and then its answer is no XML.
_FROM_A_CONTROL_CHARACTER = re.compile("[\x00-\x1f\ufffe\uffff].*", re.DOTALL)


class Listed(NamedTuple):
    path: str
    size: int
    modified: int  # whole seconds, because HEAD tells no finer time
    etag: str


class ListedVersion(NamedTuple):
    path: str
    id: str
    size: int
    modified: float
    is_current: bool
    is_delete_marker: bool
    etag: str


class UploadsUnknown(Exception):
    """The store's list of unfinished uploads is empty whether or not there are any."""


class Bucket:
    """Takes and gives paths below the root's prefix. Each listing has the paths that begin with its `start`."""

    def __init__(self, root: str) -> None:
        self.name, _, prefix = root[len("s3://") :].partition("/")
        if not re.fullmatch(r"[\w.-]{1,255}", self.name, re.ASCII):
            raise ConfigError("An S3 root is written s3://bucket/prefix. Credentials belong in AWS's own variables.")
        self.prefix = prefix.removesuffix("/") + "/" if prefix else ""
        self.location = f"s3://{self.name}/{self.prefix}"
        self.is_directory_bucket = self.name.endswith("--x-s3")  # AWS reserves this ending for them
        self.pace = Pace()
        self._is_ordered = not self.is_directory_bucket

    @cached_property
    def client(self) -> "S3Client":
        with translated(f"reach {self.location}"):
            client = new_client()
        self.pace.watch(client)
        return client

    def key(self, path: str) -> str:
        return self.prefix + path.replace(NUL, "\0")

    def can_hold(self, path: str) -> bool:
        try:
            return len(self.key(path).encode()) <= MAX_KEY_BYTES
        except UnicodeEncodeError:  # a name from a disk that is not UTF-8
            return False

    def about(self, path: str, version: str | None = None) -> dict[str, Any]:
        """The parameters that name an object in a request."""
        return {"Bucket": self.name, "Key": self.key(path)} | ({"VersionId": version} if version else {})

    def objects(self, start: str = "", **options: Any) -> Iterator[Listed]:
        """In no order. Only a plain listing, without `options`, is split into ranges."""

        def fetch(key_range: KeyRange) -> Page:
            answer = self._page(start, key_range, options)
            entries = answer.get("Contents", [])
            return Page([entry["Key"] for entry in entries], entries, _next_token(answer))

        listing = RangeListing(fetch, self.pace, is_ordered=self._is_ordered and not options)
        for path, entry in self._wanted(start, listing.entries()):
            if "Size" not in entry:
                raise Unreadable(f"the listing of {self.location} is not what was asked for")
            yield Listed(path, entry["Size"], int(entry["LastModified"].timestamp()), entry["ETag"])
        if not options:
            self._is_ordered = listing.is_ordered

    def folders(self, start: str) -> Iterator[str]:
        whole = KeyRange()
        while True:
            answer = self._page(start, whole, {"Delimiter": "/"})
            yield from (path for path, _ in self._wanted(start, answer.get("CommonPrefixes", ()), "Prefix"))
            whole.token = _next_token(answer)
            if not whole.token:
                return

    def versions(self, start: str) -> Iterator[ListedVersion]:
        """Each path's versions come newest first. It lets `ClientError` through, since many roles may not ask."""
        pages = self.client.get_paginator("list_object_versions").paginate(Bucket=self.name, Prefix=self._asked(start))
        for page in pages:
            for kind, is_marker in (("Versions", False), ("DeleteMarkers", True)):
                for path, entry in self._wanted(start, page.get(kind, ())):
                    modified, is_current = entry["LastModified"].timestamp(), entry.get("IsLatest", False)
                    size, etag = entry.get("Size", 0), entry.get("ETag", "")
                    yield ListedVersion(path, entry["VersionId"], size, modified, is_current, is_marker, etag)

    def uploads(self, start: str = "") -> Iterator[tuple[dict[str, Any], float]]:
        """The parameters that name each unfinished multipart upload, and when it began. As `versions` on errors."""
        pages = self.client.get_paginator("list_multipart_uploads").paginate(
            Bucket=self.name, Prefix=self._asked(start)
        )
        for page in pages:
            # MinIO lists the uploads of one exact key, and answers a prefix with none.
            is_minio = page["ResponseMetadata"]["HTTPHeaders"].get("server", "").lower().startswith("minio")
            if is_minio and not page.get("Uploads"):
                raise UploadsUnknown
            for path, entry in self._wanted(start, page.get("Uploads", ())):
                yield self.about(path) | {"UploadId": entry["UploadId"]}, entry["Initiated"].timestamp()

    def _page(self, start: str, key_range: KeyRange, options: Mapping[str, Any]) -> Any:
        request = {"Bucket": self.name, "Prefix": self._asked(start), **options}
        if key_range.token:
            request["ContinuationToken"] = key_range.token
        elif key_range.after:
            request["StartAfter"] = key_range.after
        with translated(f"list {self.location}"):
            try:
                answer = self.client.list_objects_v2(**request)
            except ClientError as error:
                if "StartAfter" in request and status(error) in (400, 501):
                    raise RangesUnusable from None
                raise
        token = answer.get("NextContinuationToken", "")
        # botocore takes any page of HTML for an empty listing.
        if "IsTruncated" not in answer or (answer["IsTruncated"] and (not token or token in key_range.tokens)):
            raise Unreadable(f"the listing of {self.location} was cut off")
        key_range.tokens.add(token)
        return answer

    def _asked(self, start: str) -> str:
        """The longest prefix that the store takes for `start`."""
        prefix = _FROM_A_CONTROL_CHARACTER.sub("", self.key(start))
        return prefix[: prefix.rfind("/") + 1] if self.is_directory_bucket else prefix

    def _wanted(self, start: str, entries: Any, field: str = "Key") -> Iterator[tuple[str, Any]]:
        wanted, asked = self.key(start), self._asked(start)
        for entry in entries:
            key = entry.get(field, "")
            if key.startswith(wanted):
                yield key[len(self.prefix) :].replace("\0", NUL), entry
            elif not key.startswith(asked):
                raise Unreadable(f"the listing of {self.location} is not what was asked for")


def _next_token(answer: Any) -> str | None:
    return answer["NextContinuationToken"] if answer["IsTruncated"] else None

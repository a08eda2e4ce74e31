"""The listings of a prefix: its objects, their versions, and unfinished uploads."""

import re
from collections.abc import Iterator
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

from stocktake.errors import ConfigError, Unreadable
from stocktake.integrations.s3.client import new_client, translated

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


class Bucket:
    """Takes and gives paths below the root's prefix. Each listing has the paths that begin with its `start`."""

    def __init__(self, root: str) -> None:
        self.name, _, prefix = root[len("s3://") :].partition("/")
        if not re.fullmatch(r"[\w.-]{1,255}", self.name, re.ASCII):
            raise ConfigError("An S3 root is written s3://bucket/prefix. Credentials belong in AWS's own variables.")
        self.prefix = prefix.removesuffix("/") + "/" if prefix else ""
        self.location = f"s3://{self.name}/{self.prefix}"
        self.is_directory_bucket = self.name.endswith("--x-s3")  # AWS reserves this ending for them

    @cached_property
    def client(self) -> "S3Client":
        with translated(f"reach {self.location}"):
            return new_client()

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
        for page in self._object_pages(start, **options):
            for path, entry in self._wanted(start, page.get("Contents", ())):
                if "Size" not in entry or "LastModified" not in entry:
                    raise Unreadable(f"the listing of {self.location} is not what was asked for")
                yield Listed(path, entry["Size"], int(entry["LastModified"].timestamp()), entry.get("ETag", ""))

    def folders(self, start: str) -> Iterator[str]:
        for page in self._object_pages(start, Delimiter="/"):
            yield from (path for path, _ in self._wanted(start, page.get("CommonPrefixes", ()), "Prefix"))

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
            for path, entry in self._wanted(start, page.get("Uploads", ())):
                yield self.about(path) | {"UploadId": entry["UploadId"]}, entry["Initiated"].timestamp()

    def _object_pages(self, start: str, **options: Any) -> Iterator[Any]:
        tokens = set[str]()
        with translated(f"list {self.location}"):
            paginator = self.client.get_paginator("list_objects_v2")
            for page in paginator.paginate(Bucket=self.name, Prefix=self._asked(start), **options):
                token = page.get("NextContinuationToken", "")
                # The paginator takes a truncated page without a token, or any page of HTML, for the end.
                if "IsTruncated" not in page or (page["IsTruncated"] and (not token or token in tokens)):
                    raise Unreadable(f"the listing of {self.location} was cut off")
                tokens.add(token)
                yield page

    def _asked(self, start: str) -> str:
        return _FROM_A_CONTROL_CHARACTER.sub("", self.key(start))

    def _wanted(self, start: str, entries: Any, field: str = "Key") -> Iterator[tuple[str, Any]]:
        wanted, asked = self.key(start), self._asked(start)
        for entry in entries:
            key = entry.get(field, "")
            if key.startswith(wanted):
                yield key[len(self.prefix) :].replace("\0", NUL), entry
            elif not key.startswith(asked):
                raise Unreadable(f"the listing of {self.location} is not what was asked for")

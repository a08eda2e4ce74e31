"""Reads a prefix in a bucket."""

import math
import re
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, closing, contextmanager, suppress
from datetime import timedelta
from functools import cached_property
from typing import Any, NamedTuple

from botocore.exceptions import ClientError

from stocktake.core.config.settings import Config
from stocktake.core.errors import Unreadable
from stocktake.core.packing import Keyed, batches
from stocktake.core.text import plural, rough_size
from stocktake.integrations.file_store import (
    URL_START,
    Content,
    FileAbsent,
    FileFacts,
    FileStore,
    FileUnreadable,
    Inspector,
    Remarks,
    Version,
    Versions,
)
from stocktake.integrations.s3.bucket import Bucket, Listed, UploadsUnknown
from stocktake.integrations.s3.client import explained, is_overload, status, translated

# AWS dates an object that was uploaded in parts from the start of the upload, and does not tell when that ended.
LONGEST_UPLOAD = timedelta(days=1)
_AWS_URL = re.compile(r"https?://(?:([^/]+)\.)?s3(?:[.-][a-z0-9-]+){0,2}\.amazonaws\.com(?:\.cn)?/(.*)", re.DOTALL)
_REWRITTEN_ON_THE_WAY = re.compile(r"(?:\A|/)\.{0,2}/|(?:\A|/)\.{1,2}\Z")  # proxies tidy such a URL into another
_MD5_ETAG = re.compile(r'"?([0-9a-fA-F]{32})"?')
_FEW_LOOKS = 50
_LOOKS_IN_A_BATCH = 2000
_OBJECTS_ASSUMED = 500_000  # until a listing has counted them; cleanup makes none first
_OBJECTS_LISTED_PER_LOOK = 100  # a page of 1,000 objects takes about as long as ten HEAD requests
_UPLOADS_MEASURED = 200  # each costs a request


class _Entry(NamedTuple):
    """What a listing says of an object, in fields of fixed width."""

    size: int
    modified: int
    md5: bytes  # zeros where the ETag does not look like one
    came_in_parts: bool

    @classmethod
    def of(cls, listed: Listed) -> "_Entry":
        found = _MD5_ETAG.fullmatch(listed.etag)
        return cls(listed.size, listed.modified, bytes.fromhex(found[1]) if found else bytes(16), "-" in listed.etag)


class S3Store(FileStore):
    scheme = "s3"
    reading_is_paid = True

    def __init__(self, root: str, config: Config) -> None:
        self.bucket = Bucket(root)
        self.location = self.bucket.location
        self._listed = _OBJECTS_ASSUMED
        self._has_urls_as_keys = False
        self.versions = None if self.bucket.is_directory_bucket else _EarlierVersions(self)

    def listing(self, may_skip: Callable[[str], bool]) -> Iterator[tuple[str, str]]:
        count = 0
        for listed in self.bucket.objects():
            count += 1
            if "://" in listed.path:
                self._has_urls_as_keys = True
            if not _is_folder_marker(listed):
                yield listed.path, str(listed.size)
        self._listed = count

    def files_under(self, folder: str) -> Iterator[str]:
        return (listed.path for listed in self.bucket.objects(folder) if not _is_folder_marker(listed))

    def folders_in(self, folder: str) -> list[str]:
        return sorted(path[len(folder) : -1] for path in self.bucket.folders(folder))

    def inspector(self, expected: int) -> Inspector:
        if expected <= max(_FEW_LOOKS, self._listed // _OBJECTS_LISTED_PER_LOOK):
            return _SideBySide(self)
        entries = Keyed(_Entry, ((listed.path, _Entry.of(listed)) for listed in self.bucket.objects()))
        return Inspector(lambda path: self._facts(path, entry) if (entry := entries.get(path)) else None)

    def inspect(self, path: str) -> FileFacts | None:
        if not self.bucket.can_hold(path):
            return None
        key = self.bucket.key(path)
        if key.isprintable() and not _REWRITTEN_ON_THE_WAY.search(key):
            with translated(f"read {self.location}{path}"):
                try:
                    if facts := self._facts_in(path, self.bucket.client.head_object(**self.bucket.about(path))):
                        return facts
                except ClientError as error:
                    if status(error) == 404:
                        return None
                    if is_overload(error):
                        raise
        # A listing also shows an object that this role may not read, or that is encrypted with a customer's key.
        found = next((listed for listed in self.bucket.objects(path) if listed.path == path), None)
        return self._facts(path, _Entry.of(found)) if found else None

    def _facts_in(self, path: str, answer: Mapping[str, Any]) -> FileFacts | None:
        """None if the headers do not tell. Google's store gives no length for an object that is gzip-encoded."""
        if "ContentLength" not in answer or "LastModified" not in answer:
            return None
        listed = Listed(path, answer["ContentLength"], int(answer["LastModified"].timestamp()), answer.get("ETag", ""))
        return self._facts(path, _Entry.of(listed))

    def _facts(self, path: str, entry: _Entry) -> FileFacts:
        etag = entry.md5.hex() if any(entry.md5) else ""
        late_by = LONGEST_UPLOAD.total_seconds() if entry.came_in_parts else 0
        return FileFacts(entry.size, entry.modified, entry.modified, self.location + path, etag, late_by)

    def md5(self, path: str) -> str | None:
        try:
            with self.reading(path):
                head = self.bucket.client.head_object(**self.bucket.about(path))
        except FileUnreadable:
            return None
        found = _MD5_ETAG.fullmatch(head.get("ETag", ""))
        is_plain = head.get("ServerSideEncryption", "AES256") == "AES256" and "SSECustomerAlgorithm" not in head
        return found[1].lower() if found and is_plain and not self.bucket.is_directory_bucket else None

    @contextmanager
    def open(self, path: str, version: str | None = None) -> Iterator[Content]:
        def read_into(buffer: Any) -> int:
            with self.reading(path):
                return int(answer["Body"].readinto(buffer))

        if not self.bucket.can_hold(path):
            raise FileAbsent(self.location + path)
        with self.reading(path):
            answer: dict[str, Any] = dict(self.bucket.client.get_object(**self.bucket.about(path, version)))
        with closing(answer["Body"]):
            facts = self._facts_in(path, answer) or self.inspect(path)
            if facts is None:
                raise FileAbsent(self.location + path)
            yield Content(read_into, facts, answer | {"Origin": self.bucket.about(path, version)})

    @contextmanager
    def reading(self, path: str) -> Iterator[None]:
        """A refusal is this one object's if the bucket can still be listed, and is `Unreadable` otherwise."""
        address = self.location + path
        with translated(f"read {address}"):
            try:
                yield
            except ClientError as error:
                if is_overload(error):
                    raise
                self.require_mounted(None)
                if status(error) == 404 or (status(error) == 403 and self.inspect(path) is None):
                    raise FileAbsent(address) from None
                raise FileUnreadable(address, explained(error)) from None

    def remarks(self, grace: timedelta) -> Remarks:
        return abandoned_uploads(self.bucket, grace)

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

    def _address(self, url: str) -> str | None:
        """The s3:// form of an object's URI, or of its URL at AWS or at the configured endpoint. It is not decoded."""
        scheme, _, rest = url.partition("://")
        if scheme.lower() in ("s3", "s3a"):
            return f"s3://{rest}"
        if found := _AWS_URL.match(url):
            return f"s3://{found[1] + '/' if found[1] else ''}{found[2]}"
        return f"s3://{url.removeprefix(self._endpoint())}" if url.startswith(self._endpoint()) else None

    def _endpoint(self) -> str:
        return self.bucket.client.meta.endpoint_url.rstrip("/") + "/"

    def identity(self) -> str:
        """A bucket's name is unique across AWS, whatever the region. Elsewhere it is unique only to its server."""
        server = self._endpoint().partition("://")[2].rpartition("@")[2]
        return self.location if _AWS_URL.match(self._endpoint()) else f"{self.location} at {server}"

    def require_mounted(self, marker: str | None) -> None:
        next(self.bucket.objects(MaxKeys=1), None)  # HEAD cannot tell a missing bucket from a missing object
        if marker and self.inspect(marker.removeprefix("./")) is None:
            raise Unreadable(f"the marker {marker} is missing from {self.location}; is this the right bucket?")


class _SideBySide(Inspector):
    def __init__(self, store: S3Store) -> None:
        super().__init__(store.inspect)
        self._store = store

    def existing(self, paths: Iterable[str]) -> Iterator[tuple[str, FileFacts]]:
        for batch in batches(paths, _LOOKS_IN_A_BATCH):
            found = dict(self._store.bucket.pace.side_by_side(self._store.inspect, deque(dict.fromkeys(batch))))
            for path in batch:
                if facts := found[path]:
                    yield path, facts


class _EarlierVersions(Versions):
    def __init__(self, store: S3Store) -> None:
        self._store, self._bucket = store, store.bucket

    def earlier(self, start: str) -> Iterator[Version]:
        with translated(f"list the versions in {self._store.location}"):
            if not self._bucket.can_hold(start) or not self._may_be_kept:
                return
            try:
                for each in self._bucket.versions(start):
                    if not each.is_current and not each.is_delete_marker:
                        found = _MD5_ETAG.fullmatch(each.etag)
                        yield Version(each.path, each.id, each.size, each.modified, found[1].lower() if found else "")
            except ClientError as error:
                if status(error) not in (400, 405, 501):  # these come from stores that know no versions
                    raise

    def open(self, path: str, version: str) -> AbstractContextManager[Content]:
        return self._store.open(path, version)

    @cached_property
    def _may_be_kept(self) -> bool:
        with suppress(ClientError):  # a role may be allowed to list versions, and not to ask this
            return "Status" in self._bucket.client.get_bucket_versioning(Bucket=self._bucket.name)
        return True


def _is_folder_marker(listed: Listed) -> bool:
    return not listed.path or (listed.size == 0 and listed.path.endswith(("/", "_$folder$")))


def abandoned_uploads(bucket: Bucket, grace: timedelta) -> Remarks:
    """On multipart uploads that got no new part within `grace`. No listing shows them, yet they are paid for."""
    cutoff = time.time() - grace.total_seconds() if grace else math.inf  # the store's clock may be ahead
    count = size = asked = unmeasured = 0
    with translated(f"list the uploads in {bucket.location}"):
        try:
            for upload, began in bucket.uploads():
                if began > cutoff:
                    continue
                asked += 1
                parts = _parts(bucket, upload) if asked <= _UPLOADS_MEASURED else None
                if parts is None:
                    count += 1
                    unmeasured += 1
                elif all(part["LastModified"].timestamp() <= cutoff for part in parts):
                    count += 1
                    size += sum(part["Size"] for part in parts)
        except (ClientError, UploadsUnknown):  # a scan needs no more than s3:ListBucket
            return Remarks({"abandoned_uploads": None}, [])

    remarks = Remarks({"abandoned_uploads": count, "abandoned_upload_bytes": size}, [])
    if unmeasured:
        remarks.figures["abandoned_uploads_not_measured"] = unmeasured
    if count:
        amount = f"at least {rough_size(size)}" if unmeasured else rough_size(size)
        remarks.notes.append(
            f"{bucket.location} has {plural(count, 'abandoned multipart upload')} of {amount}. "
            "A lifecycle rule with AbortIncompleteMultipartUpload removes such uploads."
        )
    return remarks


def _parts(bucket: Bucket, upload: dict[str, Any]) -> list[Any] | None:
    """None if this role may not see them, or the upload has just ended."""
    try:
        pages = bucket.client.get_paginator("list_parts").paginate(**upload)
        return [part for page in pages for part in page.get("Parts", ())]
    except ClientError as error:
        if status(error) not in (403, 404):
            raise
        return None

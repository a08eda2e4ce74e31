"""Quarantine in a bucket. S3 has no rename, so a move is a copy, a proof of that copy, and only then a delete."""

import hashlib
from contextlib import closing
from typing import TYPE_CHECKING

from botocore.exceptions import ClientError

from stocktake.errors import Refused
from stocktake.integrations.file_store import QUARANTINE_FOLDER, FileStore
from stocktake.integrations.s3.client import new_client, status, translated
from stocktake.integrations.s3.copy import conditionally, copy_object
from stocktake.integrations.s3.read import MAX_KEY_BYTES, S3Store

if TYPE_CHECKING:
    from mypy_boto3_s3.type_defs import HeadObjectOutputTypeDef as Head

_COPY_SECONDS = 600
_GONE_OR_CHANGED = (404, 409, 412)
_CHANGED = "it changed while it was being moved"


class S3Vault:
    def __init__(self, store: FileStore) -> None:
        assert isinstance(store, S3Store)
        self._store, self._bucket = store, store.bucket
        with translated(f"reach {store.location}"):
            self._client = new_client(_COPY_SECONDS)

    def holds(self, path: str) -> bool:
        return self._store.inspect(path) is not None

    def move(self, source: str, destination: str) -> None:
        if len(self._store.key(destination).encode()) > MAX_KEY_BYTES:
            raise Refused(f"its key in quarantine would be longer than {MAX_KEY_BYTES:,} bytes")
        with translated(f"move {self._store.location}{source}"):
            original = self._head(source)
            if original is None:
                if not self.holds(destination):
                    raise Refused("it is no longer there")
                return
            copied = self._head(destination) is None and self._copy(source, destination, original)
            # By its exact key: a proxy that tidies `a//b` into `a/b` has copied another object to another place.
            copy = self._head(destination) if self.holds(destination) else None
            if copy is None or (copied and copy["ContentLength"] != original["ContentLength"]):
                raise Refused("the store did not keep an exact copy" if copied else _CHANGED)
            if not copied and not self._same(source, original, destination, copy):
                raise Refused("another object is there now")
            self._drop_original(source, original, destination)

    def delete(self, path: str) -> None:
        with translated(f"delete {self._store.location}{path}"):
            if self.holds(path):
                self._client.delete_object(Bucket=self._bucket, Key=self._store.key(path))

    def _head(self, path: str) -> "Head | None":
        try:
            return self._client.head_object(Bucket=self._bucket, Key=self._store.key(path))
        except ClientError as error:
            if status(error) == 404:
                return None
            if status(error) == 400 and self.holds(path):
                raise Refused("the store will not read it, as with a customer's own encryption key") from None
            raise

    def _copy(self, source: str, destination: str, original: "Head") -> bool:
        """False if either end changed first. That may be this very request's first attempt, which seemed lost."""
        try:
            copy_object(self._client, self._bucket, self._store.key(source), self._store.key(destination), original)
        except ClientError as error:
            if error.response.get("Error", {}).get("Code") == "InvalidObjectState":
                raise Refused("it is archived, and cannot be copied until it is restored") from None
            if status(error) not in _GONE_OR_CHANGED:
                raise
            return False
        return True

    def _same(self, source: str, original: "Head", destination: str, copy: "Head") -> bool:
        if original["ContentLength"] != copy["ContentLength"]:
            return False
        # An object in parts, or under a KMS key, does not share its ETag with its copy.
        return original["ETag"] == copy["ETag"] or self._digest(source) == self._digest(destination)

    def _digest(self, path: str) -> bytes:
        digest = hashlib.sha256()
        with closing(self._client.get_object(Bucket=self._bucket, Key=self._store.key(path))["Body"]) as body:
            for chunk in body.iter_chunks(2**20):
                digest.update(chunk)
        return digest.digest()

    def _drop_original(self, source: str, original: "Head", destination: str) -> None:
        """Some stores ignore the delete's condition, so the object is looked at once more just before it."""
        objection, now = _CHANGED, self._head(source)
        if now and (now["ETag"], now["LastModified"]) == (original["ETag"], original["LastModified"]):
            try:
                request = {"Bucket": self._bucket, "Key": self._store.key(source)}
                conditionally(self._client.delete_object, request, IfMatch=original["ETag"])
                return
            except ClientError as error:
                if status(error) == 403 and _in_quarantine(destination):
                    objection = "deleting it is denied"
                elif status(error) not in _GONE_OR_CHANGED:
                    raise
        if self.holds(source):
            if _in_quarantine(destination):
                self.delete(destination)  # a copy that stayed would pass for a finished move
            raise Refused(objection)


def _in_quarantine(path: str) -> bool:
    return path.startswith(f"{QUARANTINE_FOLDER}/")

"""Changes a bucket. S3 has no rename, so a move is a copy, a proof of that copy, and only then a delete."""

import hashlib
import mimetypes
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cached_property
from itertools import islice
from typing import TYPE_CHECKING, Any

from botocore.exceptions import ClientError

from stocktake.core.errors import Refused, Unreadable
from stocktake.integrations.file_store import Content, FileUnreadable, without_secret
from stocktake.integrations.file_writer import NAME_TAKEN, Deletion, FileWriter
from stocktake.integrations.quarantined import Ownership, in_quarantine
from stocktake.integrations.s3 import traits
from stocktake.integrations.s3.bucket import MAX_KEY_BYTES, ListedVersion, UploadsUnknown
from stocktake.integrations.s3.client import explained, is_overload, new_client, status, translated
from stocktake.integrations.s3.copy import copy_object, send, upload_object
from stocktake.integrations.s3.read import S3Store

if TYPE_CHECKING:
    from mypy_boto3_s3 import S3Client

_COPY_SECONDS = 600
_NEIGHBOURS_ASKED = 5
_GONE_OR_CHANGED = (404, 409, 412)
_CHANGED = "it changed while it was being moved"

Head = dict[str, Any]


class _Changed(Exception):
    """One end of a move is no longer what it was."""


class S3Writer(FileWriter):
    def __init__(self, store: S3Store) -> None:
        self._store, self._bucket = store, store.bucket
        with translated(f"reach {store.location}"):
            self._client = new_client(_COPY_SECONDS)

    def holds(self, path: str) -> bool:
        return self._store.inspect(path) is not None

    def move(self, source: str, destination: str, folders: Mapping[str, Ownership] | None = None) -> None:
        self._require_room_for(destination)
        with self._one_object("move", source):
            original, was_taken = self._head(source), self.holds(destination)
        if original is None:
            if not was_taken:
                raise Refused("it is no longer there")
            return
        if not was_taken:
            self._require_movable(source, original)
        try:
            with self._one_object("move", source):
                self._make_exact_copy(source, destination, original, was_taken=was_taken)
        except Refused:
            if not was_taken:
                self._abandon(source, destination)
            raise
        with translated(f"move {self._store.location}{source}"):
            objection = self._drop_original(source, original)
        if objection and self.holds(source):
            self._abandon(source, destination)
            raise Refused(objection)

    def _require_movable(self, source: str, head: Head) -> None:
        if traits.is_archived(head):
            raise Refused("it is archived, and must be restored from its archive first")
        if in_quarantine(source):
            return
        if lock := traits.lock_of(head):
            raise Refused(f"it is under {lock}, so moving it would only double it")
        if self._locks_new_objects:
            raise Refused("the bucket puts new objects under Object Lock, so a copy in quarantine could not be purged")

    @cached_property
    def _locks_new_objects(self) -> bool:
        with translated(f"read the settings of {self._store.location}"):
            return traits.locks_new_objects(self._client, self._bucket.name)

    def _make_exact_copy(self, source: str, destination: str, original: Head, *, was_taken: bool) -> None:
        copied = not was_taken and self._copy(source, destination, original)
        # By its exact key: a proxy that tidies `a//b` into `a/b` has copied another object to another place.
        copy = self._head(destination) if self.holds(destination) else None
        if copy is None or (copied and copy["ContentLength"] != original["ContentLength"]):
            raise Refused("the store did not keep an exact copy" if copied else _CHANGED)
        if not copied and not self._same(source, original, destination, copy):
            raise Refused(NAME_TAKEN)
        if original.get("ServerSideEncryption") and not copy.get("ServerSideEncryption"):
            raise Refused("the store would not encrypt its copy")

    def _abandon(self, source: str, destination: str) -> None:
        """A copy that stayed in the quarantine beside its original would pass for a finished move."""
        if in_quarantine(destination) and self.holds(source):
            self._discard(destination)

    def write(self, path: str, content: Content, meant_for: str | None = None) -> None:
        self._require_room_for(path)
        with self._one_object("write", path):
            settings = traits.among(content.traits, traits.HEADERS)
            if "ContentType" not in settings and (guess := mimetypes.guess_type(meant_for or path))[1] is None:
                settings["ContentType"] = guess[0] or "application/octet-stream"
            if meant_for:
                settings |= self._permissions_for(meant_for, content)
            else:  # a bucket's policy may refuse any object that does not ask to be encrypted
                settings |= self._encryption_of(self._some_objects(""))
            with suppress(
                ClientError, UploadsUnknown
            ):  # left by a worker that was killed; not every role may look for them
                for upload, _ in self._bucket.uploads(path):
                    if upload["Key"] == self._bucket.key(path):
                        self._client.abort_multipart_upload(**upload)
            upload_object(self._client, self._bucket.about(path), content, settings)

    def delete(self, path: str, original: str | None = None) -> Deletion:
        with self._one_object("delete", path):
            return delete_for_good(self._store, self._client, path, original)

    def _require_room_for(self, path: str) -> None:
        if not self._bucket.can_hold(path):
            raise Refused(f"its key in quarantine would be longer than {MAX_KEY_BYTES:,} bytes")

    @contextmanager
    def _one_object(self, verb: str, path: str) -> Iterator[None]:
        """A refusal is this one object's if the bucket can still be listed, and is `Unreadable` otherwise."""
        with translated(f"{verb} {self._store.location}{path}"):
            try:
                yield
            except ClientError as error:
                if is_overload(error):
                    raise
                self._store.require_mounted(None)
                raise Refused(explained(error)) from None

    def _head(self, path: str) -> Head | None:
        try:
            head = dict(self._client.head_object(**self._bucket.about(path)))
        except ClientError as error:
            # A role that may list only some prefixes gets 403 for a key that is absent.
            if status(error) == 404 or (status(error) == 403 and not self.holds(path)):
                return None
            if status(error) == 400 and self.holds(path):
                raise Refused("the store will not read it, as with a customer's own encryption key") from None
            raise
        if "ContentLength" in head and "ETag" in head:
            return head
        # Google's store leaves these out for an object that is gzip-encoded.
        listed = next((each for each in self._bucket.objects(path) if each.path == path), None)
        return head | {"ContentLength": listed.size, "ETag": listed.etag} if listed else None

    def _require_unchanged(self, path: str, before: Head) -> None:
        now = self._head(path)
        if not now or (now["ETag"], now["LastModified"]) != (before["ETag"], before["LastModified"]):
            raise _Changed

    def _copy(self, source: str, destination: str, original: Head) -> bool:
        """False if the source changed or the destination exists. That may be the work of an earlier attempt."""

        def look() -> None:
            self._require_unchanged(source, original)
            if self._head(destination):
                raise _Changed

        try:
            copy_object(self._client, self._bucket.about(source), self._bucket.about(destination), original, look)
        except _Changed:
            return False
        except ClientError as error:
            if status(error) not in _GONE_OR_CHANGED:
                raise
            return False
        return True

    def _same(self, source: str, original: Head, destination: str, copy: Head) -> bool:
        if original["ContentLength"] != copy["ContentLength"]:
            return False
        # An object in parts, or under a KMS key, does not share its ETag with its copy.
        return bool(original["ETag"] == copy["ETag"]) or self._digest(source) == self._digest(destination)

    def _digest(self, path: str) -> bytes:
        try:
            with self._store.open(path) as content:
                return hashlib.file_digest(content, "sha256").digest()
        except FileUnreadable as error:
            raise Refused(error.reason) from None

    def _drop_original(self, source: str, original: Head) -> str | None:
        """Return why it was not deleted. An error that leaves this in doubt is raised."""
        if in_quarantine(source):
            self._discard(source)
            return None
        request = self._bucket.about(source) | {"IfMatch": original["ETag"]}
        try:
            send(self._client.delete_object, request, lambda: self._require_unchanged(source, original))
        except _Changed:
            return _CHANGED
        except ClientError as error:
            if is_overload(error) or status(error) >= 500:
                raise
            return _CHANGED if status(error) in _GONE_OR_CHANGED else f"it cannot be deleted: {explained(error)}"
        return None

    def _discard(self, copy: str) -> None:
        """While a needless copy cannot be deleted, the move is neither done nor refused, and the plan waits."""
        try:
            self.delete(copy)
        except Refused as error:
            raise Unreadable(f"cannot delete {self._store.location}{without_secret(copy)}: {error}") from None

    def _permissions_for(self, path: str, content: Content) -> dict[str, Any]:
        """Those that the content had in this root, or those of the object that it replaces, or its neighbours'."""
        origin = content.traits.get("Origin", {})
        if origin.get("Bucket") == self._bucket.name and origin["Key"].startswith(self._bucket.prefix):
            if "VersionId" in origin:
                current = next(iter(self._some_objects("")), path)
                traits.require_access_to_version(self._client, origin, self._bucket.about(current))
            encryption = traits.among(content.traits, traits.ENCRYPTION)
            return encryption | traits.grants(self._client, origin) | traits.tags(self._client, origin)
        models = [path] if self.holds(path) else self._some_objects(path[: path.rfind("/") + 1], Delimiter="/")
        grants = [traits.grants(self._client, self._bucket.about(each)) for each in models]
        # Where some are public and some are not, a guess could publish a private file.
        agreed = grants[0] if grants and all(each == grants[0] for each in grants) else {}
        return agreed | self._encryption_of(models or self._some_objects(""))

    def _some_objects(self, folder: str, **options: str) -> list[str]:
        listed = self._bucket.objects(folder, MaxKeys=2 * _NEIGHBOURS_ASKED, **options)
        return list(islice((each.path for each in listed if each.size), _NEIGHBOURS_ASKED))

    def _encryption_of(self, paths: Iterable[str]) -> dict[str, Any]:
        heads = filter(None, map(self._readable_head, paths))
        return next(filter(None, (traits.among(head, traits.ENCRYPTION) for head in heads)), {})

    def _readable_head(self, path: str) -> Head | None:
        with suppress(Refused), self._one_object("read", path):
            return self._head(path)
        return None


def delete_for_good(store: S3Store, client: "S3Client", path: str, original: str | None) -> Deletion:
    """In a versioned bucket a plain delete frees nothing, so versions are deleted by their ids."""
    facts = store.inspect(path)
    try:
        own = _versions(store, path) if store.versions else []
        if any(version.id != "null" or not version.is_current for version in own):
            return _delete_versions(store, client, own, original)
        reason = "the bucket keeps versions"
    except ClientError as error:
        if is_overload(error):
            raise
        reason = f"the bucket keeps versions, and they cannot be deleted: {explained(error)}"
    if facts is None:
        return Deletion()
    answer = client.delete_object(**store.bucket.about(path))
    left_a_version = answer.get("DeleteMarker") and answer.get("VersionId") != "null"
    return Deletion(0, facts.size, reason) if left_a_version else Deletion(facts.size)


def _delete_versions(store: S3Store, client: "S3Client", own: list[ListedVersion], original: str | None) -> Deletion:
    copy = next((version for version in own if not version.is_delete_marker), None)
    earlier = _versions(store, original) if original and copy else []
    moved = _version_that_was_moved(earlier, copy) if copy else None
    staying = [each for each in earlier if each is not moved and not each.is_current and not each.is_delete_marker]
    doomed = [moved] if moved else []
    if moved and not staying:  # a delete marker may go only when nothing would show from behind it
        doomed += [each for each in earlier if each.is_delete_marker]
    # The current copy goes last, so that a purge that is interrupted finds it again.
    for version in [*doomed, *sorted(own, key=lambda each: each.is_current)]:
        try:
            client.delete_object(**store.bucket.about(version.path, version.id))
        except ClientError as error:
            if status(error) != 404:  # Swift deletes the version, and then answers so if a longer key begins like it
                raise
    held = sum(each.size for each in staying)
    reason = "the bucket keeps earlier versions under the original key" if held else ""
    return Deletion(copy.size if copy else 0, held, reason)


def _version_that_was_moved(versions: list[ListedVersion], copy: ListedVersion) -> ListedVersion | None:
    """The version that was current when the copy was made, if it has the copy's size and is current no longer."""

    def came_before(version: ListedVersion) -> bool:
        # Times may be whole seconds, and a restore writes the good version within the second of the copy.
        return version.modified < copy.modified or (version.modified, version.etag) == (copy.modified, copy.etag)

    newest = next((each for each in versions if not each.is_delete_marker and came_before(each)), None)
    return newest if newest and newest.size == copy.size and not newest.is_current else None


def _versions(store: S3Store, path: str) -> list[ListedVersion]:
    return [version for version in store.bucket.versions(path) if version.path == path]

"""Deletes a quarantined object for good. In a versioned bucket a plain delete frees nothing, so versions go by id."""

from typing import TYPE_CHECKING

from botocore.exceptions import ClientError

from stocktake.integrations.file_writer import Deletion
from stocktake.integrations.s3.bucket import ListedVersion
from stocktake.integrations.s3.client import explained, is_overload, status
from stocktake.integrations.s3.read import S3Store

if TYPE_CHECKING:
    from mypy_boto3_s3 import S3Client


def delete_for_good(store: S3Store, client: "S3Client", path: str, original: str | None) -> Deletion:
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

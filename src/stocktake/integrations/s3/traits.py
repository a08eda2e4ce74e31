"""What an object has besides its bytes, as the parameters of a request that makes another one like it."""

import time
from collections import defaultdict
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any
from urllib.parse import urlencode

from botocore.exceptions import ClientError

from stocktake.core.errors import Refused
from stocktake.integrations.s3.client import status

if TYPE_CHECKING:
    from mypy_boto3_s3 import S3Client

ENCRYPTION = ("ServerSideEncryption", "SSEKMSKeyId", "BucketKeyEnabled")
STORAGE = ("StorageClass", "WebsiteRedirectLocation", *ENCRYPTION)
HEADERS = (
    "CacheControl",
    "ContentDisposition",
    "ContentEncoding",
    "ContentLanguage",
    "ContentType",
    "Expires",
    "Metadata",
)
_ARCHIVE_CLASSES = ("GLACIER", "DEEP_ARCHIVE")
_NOT_OFFERED = (400, 403, 404, 405, 501)  # Swift answers 404 about a version that is behind a delete marker
_GRANTS = {
    "READ": "GrantRead",
    "READ_ACP": "GrantReadACP",
    "WRITE_ACP": "GrantWriteACP",
    "FULL_CONTROL": "GrantFullControl",
}


def among(head: Mapping[str, Any], names: tuple[str, ...]) -> dict[str, Any]:
    return {name: head[name] for name in names if head.get(name)}


def storage(head: Mapping[str, Any]) -> dict[str, Any]:
    """How a copy is to be stored. It never goes into an archive class, from which it could not be copied back."""
    settings = among(head, STORAGE)
    if settings.get("StorageClass") in _ARCHIVE_CLASSES:
        del settings["StorageClass"]
    return settings


def is_archived(head: Mapping[str, Any]) -> bool:
    """Whether the object cannot be read until it is restored from its archive."""
    is_in_an_archive = head.get("StorageClass") in _ARCHIVE_CLASSES or "ArchiveStatus" in head
    return is_in_an_archive and 'ongoing-request="false"' not in head.get("Restore", "")


def lock_of(head: Mapping[str, Any]) -> str | None:
    """The Object Lock that keeps the object from being deleted. HEAD tells it only to a role that may know."""
    if head.get("ObjectLockLegalHoldStatus") == "ON":
        return "a legal hold"
    until = head.get("ObjectLockRetainUntilDate")
    if until and until.timestamp() > time.time():
        return f"Object Lock until {until:%Y-%m-%d}"
    return None


def locks_new_objects(client: "S3Client", bucket: str) -> bool:
    try:
        answer = _if_offered(client.get_object_lock_configuration, {"Bucket": bucket})
    except ClientError as error:
        if status(error) != 500:  # Swift has no Object Lock, and always answers so
            raise
        return False
    return bool(answer.get("ObjectLockConfiguration", {}).get("Rule", {}).get("DefaultRetention", {}).get("Mode"))


def require_access_to_version(client: "S3Client", version: Mapping[str, Any], current: Mapping[str, Any]) -> None:
    """A role that may read the ACL or tags of a `current` object is meant to keep them. Versions need more rights."""
    calls: dict[str, Callable[..., Any]] = {"Acl": client.get_object_acl, "Tagging": client.get_object_tagging}
    lacking = []
    for name, call in calls.items():
        if _is_denied(call, version) and not _is_denied(call, current):
            lacking.append(f"s3:GetObjectVersion{name}")
    if lacking:
        raise Refused(f"the earlier version would lose its ACL or tags; allow {' and '.join(lacking)}")


def _is_denied(call: Callable[..., Any], request: Mapping[str, Any]) -> bool:
    try:
        call(**request)
    except ClientError as error:
        if status(error) not in _NOT_OFFERED:
            raise
        return status(error) == 403
    return False


def _if_offered(call: Callable[..., Any], request: Mapping[str, Any]) -> Any:
    """Empty where the store lacks the feature, or the role has no use for it: most may not read ACLs, for one."""
    try:
        return call(**request)
    except ClientError as error:
        if status(error) not in _NOT_OFFERED:
            raise
        return {}


def tags(client: "S3Client", about: Mapping[str, Any]) -> dict[str, str]:
    found = _if_offered(client.get_object_tagging, about).get("TagSet")
    return {"Tagging": urlencode({tag["Key"]: tag["Value"] for tag in found})} if found else {}


def grants(client: "S3Client", about: Mapping[str, Any]) -> dict[str, str]:
    """The object's ACL. Without it a copy is private, and so would a public file be that came back."""
    acl = _if_offered(client.get_object_acl, about)
    grantees: defaultdict[str, list[str]] = defaultdict(list)
    for grant in acl.get("Grants", ()):
        who, option = grant.get("Grantee", {}), _GRANTS.get(grant.get("Permission", ""))
        if option and (who.get("URI") or who.get("ID")):
            grantees[option].append(f'uri="{who["URI"]}"' if who.get("URI") else f'id="{who["ID"]}"')
    owner_alone = {"GrantFullControl": [f'id="{acl.get("Owner", {}).get("ID")}"']}
    return {} if grantees == owner_alone else {option: ", ".join(names) for option, names in grantees.items()}

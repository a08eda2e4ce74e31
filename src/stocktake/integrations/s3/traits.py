"""What an object has besides its bytes, as the parameters of a request that makes another one like it."""

from collections import defaultdict
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any
from urllib.parse import urlencode

from botocore.exceptions import ClientError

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
_NOT_OFFERED = (400, 403, 404, 405, 501)  # Swift answers 404 about a version that is behind a delete marker
_GRANTS = {
    "READ": "GrantRead",
    "READ_ACP": "GrantReadACP",
    "WRITE_ACP": "GrantWriteACP",
    "FULL_CONTROL": "GrantFullControl",
}


def among(head: Mapping[str, Any], names: tuple[str, ...]) -> dict[str, Any]:
    return {name: head[name] for name in names if head.get(name)}


def tags(client: "S3Client", about: Mapping[str, Any]) -> dict[str, str]:
    try:
        found = client.get_object_tagging(**about).get("TagSet", ())
    except ClientError as error:
        if status(error) not in _NOT_OFFERED:
            raise
        return {}
    return {"Tagging": urlencode({tag["Key"]: tag["Value"] for tag in found})} if found else {}


def grants(client: "S3Client", about: Mapping[str, Any]) -> dict[str, str]:
    """The object's ACL. Without it a copy is private, and so would a public file be that came back."""
    try:
        acl = client.get_object_acl(**about)
    except ClientError as error:
        if status(error) not in _NOT_OFFERED:  # most buckets use no ACLs, and most roles may not read them
            raise
        return {}
    grantees: defaultdict[str, list[str]] = defaultdict(list)
    for grant in acl.get("Grants", ()):
        who, option = grant.get("Grantee", {}), _GRANTS.get(grant.get("Permission", ""))
        if option and (who.get("URI") or who.get("ID")):
            grantees[option].append(f'uri="{who["URI"]}"' if who.get("URI") else f'id="{who["ID"]}"')
    owner_alone = {"GrantFullControl": [f'id="{acl.get("Owner", {}).get("ID")}"']}
    return {} if grantees == owner_alone else {option: ", ".join(names) for option, names in grantees.items()}

"""Copies an object of any size inside its bucket, with all that a plain copy would lose, and over nothing."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import TYPE_CHECKING, Any
from urllib.parse import urlencode

from botocore.exceptions import BotoCoreError, ClientError

from stocktake.integrations.s3.client import status

if TYPE_CHECKING:
    from mypy_boto3_s3 import S3Client

LARGEST_SINGLE_COPY = 5 * 10**9
PART_BYTES = 2**29
_MOST_PARTS = 10_000
_STORAGE = ("StorageClass", "ServerSideEncryption", "SSEKMSKeyId", "BucketKeyEnabled", "WebsiteRedirectLocation")
_HEADERS = ("CacheControl", "ContentDisposition", "ContentEncoding", "ContentLanguage", "ContentType", "Expires")
_GRANTS = {
    "READ": "GrantRead",
    "READ_ACP": "GrantReadACP",
    "WRITE_ACP": "GrantWriteACP",
    "FULL_CONTROL": "GrantFullControl",
}


def copy_object(client: "S3Client", bucket: str, source: str, destination: str, head: Mapping[str, Any]) -> None:
    """It fails with 412 if the source is no longer that of `head`, or if the destination has come to exist."""
    old, new = {"Bucket": bucket, "Key": source}, {"Bucket": bucket, "Key": destination}
    origin = {"CopySource": old, "CopySourceIfMatch": head["ETag"]}
    settings: dict[str, Any] = _among(head, _STORAGE) | _grants(client, bucket, source)
    if settings.get("ServerSideEncryption") == "AES256":  # the default at AWS, and an error in some other stores
        del settings["ServerSideEncryption"]
    if head["ContentLength"] <= LARGEST_SINGLE_COPY:
        conditionally(client.copy_object, new | origin | settings, IfNoneMatch="*")
        return
    # An upload in parts inherits nothing.
    if tags := client.get_object_tagging(Bucket=bucket, Key=source)["TagSet"]:
        settings["Tagging"] = urlencode({tag["Key"]: tag["Value"] for tag in tags})
    settings |= _among(head, (*_HEADERS, "Metadata"))
    upload_id = client.create_multipart_upload(Bucket=bucket, Key=destination, **settings)["UploadId"]
    _copy_in_parts(client, new | {"UploadId": upload_id}, origin, head["ContentLength"])


def _copy_in_parts(client: "S3Client", upload: dict[str, Any], origin: dict[str, Any], size: int) -> None:
    step, parts = max(PART_BYTES, -(-size // _MOST_PARTS)), []
    try:
        for number, start in enumerate(range(0, size, step), 1):
            span = f"bytes={start}-{min(start + step, size) - 1}"
            copied = client.upload_part_copy(**upload, **origin, PartNumber=number, CopySourceRange=span)
            parts.append({"PartNumber": number, "ETag": copied["CopyPartResult"]["ETag"]})
        conditionally(client.complete_multipart_upload, upload | {"MultipartUpload": {"Parts": parts}}, IfNoneMatch="*")
    except (ClientError, BotoCoreError):
        with suppress(ClientError, BotoCoreError):  # parts that are left behind are paid for
            client.abort_multipart_upload(**upload)
        raise


def conditionally(send: Callable[..., object], request: Mapping[str, Any], **condition: str) -> None:
    """Send a request with its condition, or without it to a store that knows no such thing."""
    try:
        send(**request, **condition)
    except ClientError as error:
        if status(error) != 501:
            raise
        send(**request)


def _among(head: Mapping[str, Any], names: tuple[str, ...]) -> dict[str, Any]:
    return {name: head[name] for name in names if head.get(name)}


def _grants(client: "S3Client", bucket: str, key: str) -> dict[str, str]:
    """The object's ACL as options of a write. A copy is private otherwise, and so would a restored public file be."""
    try:
        acl = client.get_object_acl(Bucket=bucket, Key=key)
    except ClientError as error:
        if status(error) not in (400, 403, 405, 501):  # most buckets use no ACLs, and most roles may not read them
            raise
        return {}
    grantees: defaultdict[str, list[str]] = defaultdict(list)
    for grant in acl.get("Grants", ()):
        who, option = grant.get("Grantee", {}), _GRANTS.get(grant.get("Permission", ""))
        if option and (who.get("URI") or who.get("ID")):
            grantees[option].append(f'uri="{who["URI"]}"' if who.get("URI") else f'id="{who["ID"]}"')
    owner_alone = {"GrantFullControl": [f'id="{acl.get("Owner", {}).get("ID")}"']}
    return {} if grantees == owner_alone else {option: ", ".join(names) for option, names in grantees.items()}

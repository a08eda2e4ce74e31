"""Makes an object of any size, from another one in its bucket or from a stream."""

import base64
import hashlib
import io
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from itertools import chain
from typing import TYPE_CHECKING, Any
from urllib.parse import parse_qsl

from botocore.exceptions import BotoCoreError, ClientError

from stocktake.integrations.file_store import Content
from stocktake.integrations.s3 import traits
from stocktake.integrations.s3.client import status

if TYPE_CHECKING:
    from mypy_boto3_s3 import S3Client

LARGEST_SINGLE_COPY = 5 * 10**9
PART_BYTES = 2**29
UPLOAD_PART_BYTES = 2**24  # each is held in memory
_MOST_PARTS = 10_000

Request = dict[str, Any]
Look = Callable[[], None]  # raises if the request that follows should not be sent


def copy_object(client: "S3Client", old: Request, new: Request, head: Mapping[str, Any], look: Look) -> None:
    """Copy the object that `head` describes, with all that a plain copy would lose."""
    settings = traits.storage(head) | traits.grants(client, old)
    if head["ContentLength"] <= LARGEST_SINGLE_COPY:
        request = new | settings | {"CopySource": old, "CopySourceIfMatch": head["ETag"], "IfNoneMatch": "*"}
        send(client.copy_object, request, look)
        return

    def copy_parts(upload: Request) -> Iterator[str]:
        size = head["ContentLength"]
        step = max(PART_BYTES, -(-size // _MOST_PARTS))
        for number, start in enumerate(range(0, size, step), 1):
            span = {"PartNumber": number, "CopySourceRange": f"bytes={start}-{min(start + step, size) - 1}"}
            request = upload | span | {"CopySource": old, "CopySourceIfMatch": head["ETag"]}
            yield send(client.upload_part_copy, request, look)["CopyPartResult"]["ETag"]

    # An upload in parts inherits nothing.
    settings |= traits.among(head, traits.HEADERS) | traits.tags(client, old)
    _in_parts(client, new, settings, copy_parts, {"IfNoneMatch": "*"}, look)


def upload_object(client: "S3Client", new: Request, content: Content, settings: Request) -> None:
    stream, step = io.BufferedReader(content), max(UPLOAD_PART_BYTES, -(-content.facts.size // _MOST_PARTS))
    first = stream.read(step)
    if len(first) < step:
        send(client.put_object, new | settings | _body(first), lambda: None)
        return

    def upload_parts(upload: Request) -> Iterator[str]:
        for number, part in enumerate(chain([first], iter(lambda: stream.read(step), b"")), 1):
            yield send(client.upload_part, upload | _body(part) | {"PartNumber": number}, lambda: None)["ETag"]

    _in_parts(client, new, settings, upload_parts, {}, lambda: None)


def _body(data: bytes) -> Request:
    return {"Body": data, "ContentMD5": base64.b64encode(hashlib.md5(data, usedforsecurity=False).digest()).decode()}


def _in_parts(
    client: "S3Client",
    new: Request,
    settings: Request,
    send_parts: Callable[[Request], Iterable[str]],
    conditions: Request,
    look: Look,
) -> None:
    upload = new | {"UploadId": send(client.create_multipart_upload, new | settings, look)["UploadId"]}
    try:
        parts = [{"PartNumber": number, "ETag": etag} for number, etag in enumerate(send_parts(upload), 1)]
        send(client.complete_multipart_upload, upload | conditions | {"MultipartUpload": {"Parts": parts}}, look)
    except Exception:
        with suppress(ClientError, BotoCoreError):  # parts that are left behind are paid for
            client.abort_multipart_upload(**upload)
        raise
    if "Tagging" in settings:  # Ceph loses the tags that an upload in parts began with
        tags = [{"Key": key, "Value": value} for key, value in parse_qsl(settings["Tagging"], keep_blank_values=True)]
        client.put_object_tagging(**new, Tagging={"TagSet": tags})  # type: ignore[typeddict-item]


def send(call: Callable[..., Any], request: Request, look: Look) -> Any:
    """Look, then send. If the store balks at a parameter that we can do without, look and send again without it."""
    while True:
        look()
        try:
            return call(**request)
        except ClientError as error:
            dispensable = next((name for name in _dispensable(request, status(error)) if name in request), None)
            if dispensable is None:
                raise
            request = {name: value for name, value in request.items() if name != dispensable}


def _dispensable(request: Request, answer: int) -> Iterator[str]:
    if answer == 501:  # the store knows no such condition
        yield from ("IfNoneMatch", "IfMatch", "CopySourceIfMatch")
        yield "ContentMD5"  # AWS does not take it in a directory bucket
    if answer == 412:  # Swift fails a multipart object's own ETag. A true change is caught by the next look.
        yield from ("IfMatch", "CopySourceIfMatch")
    if answer == 400:  # MinIO reports a tier's name as the storage class, and does not take it back
        yield "StorageClass"
    if answer in (400, 501) and request.get("ServerSideEncryption") == "AES256":
        yield "ServerSideEncryption"  # some stores encrypt everything, say so, and refuse to be asked to

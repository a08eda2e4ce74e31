"""Multipart uploads that were never finished. No listing of objects shows them, yet their parts are paid for."""

import math
import time
from datetime import timedelta
from typing import Any

from botocore.exceptions import ClientError

from stocktake.integrations.file_store import Remarks
from stocktake.integrations.s3.bucket import Bucket, UploadsUnknown
from stocktake.integrations.s3.client import status, translated
from stocktake.text import plural, rough_size

MOST_MEASURED = 200  # each costs a request


def abandoned_uploads(bucket: Bucket, grace: timedelta) -> Remarks:
    """On those that have had no new part within `grace`."""
    cutoff = time.time() - grace.total_seconds() if grace else math.inf  # the store's clock may be ahead
    count = size = asked = unmeasured = 0
    with translated(f"list the uploads in {bucket.location}"):
        try:
            for upload, began in bucket.uploads():
                if began > cutoff:
                    continue
                asked += 1
                parts = _parts(bucket, upload) if asked <= MOST_MEASURED else None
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

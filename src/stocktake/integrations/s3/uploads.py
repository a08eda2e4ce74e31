"""Multipart uploads that were never finished. No listing of objects shows them, yet their parts are paid for."""

import math
import time
from collections.abc import Mapping
from datetime import timedelta
from typing import Any

from botocore.exceptions import ClientError

from stocktake.integrations.s3.bucket import Bucket
from stocktake.integrations.s3.client import status, translated
from stocktake.text import plural, rough_size

MOST_MEASURED = 200  # each costs a request


def abandoned_uploads(bucket: Bucket, grace: timedelta) -> dict[str, int | None]:
    """Those that have had no new part within `grace`."""
    count = size = asked = unmeasured = 0
    cutoff = time.time() - grace.total_seconds() if grace else math.inf  # the store's clock may be ahead
    with translated(f"list the uploads in {bucket.location}"):
        try:
            for upload, began in bucket.uploads():
                if began > cutoff:
                    continue
                asked += 1
                parts = _parts(bucket, upload) if asked <= MOST_MEASURED else None
                if all(part["LastModified"].timestamp() <= cutoff for part in parts or ()):
                    count += 1
                    size += sum(part["Size"] for part in parts or ())
                    unmeasured += parts is None
        except ClientError:  # a scan needs no more than s3:ListBucket
            return {"abandoned_uploads": None}
    figures: dict[str, int | None] = {"abandoned_uploads": count, "abandoned_upload_bytes": size}
    return figures | ({"abandoned_uploads_not_measured": unmeasured} if unmeasured else {})


def describe_uploads(bucket: Bucket, figures: Mapping[str, Any]) -> list[str]:
    if not figures.get("abandoned_uploads"):
        return []
    at_least = "at least " if figures.get("abandoned_uploads_not_measured") else ""
    return [
        f"{bucket.location} has {plural(figures['abandoned_uploads'], 'abandoned multipart upload')} of "
        f"{at_least}{rough_size(figures['abandoned_upload_bytes'])}. A lifecycle rule with "
        "AbortIncompleteMultipartUpload removes such uploads."
    ]


def _parts(bucket: Bucket, upload: dict[str, Any]) -> list[Any] | None:
    """None if this role may not see them, or the upload has just ended."""
    try:
        pages = bucket.client.get_paginator("list_parts").paginate(**upload)
        return [part for page in pages for part in page.get("Parts", ())]
    except ClientError as error:
        if status(error) not in (403, 404):
            raise
        return None

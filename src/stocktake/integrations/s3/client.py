"""Makes an S3 client with bounded waits, paces its requests, and translates its errors without showing a credential."""

import re
from collections import Counter, deque
from collections.abc import Callable, Hashable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from datetime import datetime
from typing import TYPE_CHECKING, Any, TypeVar
from xml.etree import ElementTree

import boto3
import botocore.session
from botocore import exceptions
from botocore.config import Config
from botocore.parsers import ResponseParserError
from botocore.utils import parse_timestamp

from stocktake.core.errors import Unreadable
from stocktake.integrations.file_store import without_secret

if TYPE_CHECKING:
    from mypy_boto3_s3 import S3Client

CONNECT_SECONDS = 5
READ_SECONDS = 30
ATTEMPTS = 3
MOST_AT_ONCE = 32
_ROUNDS_ALONE = 3  # how often a request may be throttled while no other runs; the client retries within each round

_THROTTLED = (429, 503)
_LISTED_TAGS = ("Contents", "Key", "Size", "LastModified", "ETag")
_REFUSED_KEYS = "the credentials were refused; check AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY"
_CODES = {
    "NoSuchBucket": "the bucket does not exist",
    "AccessDenied": "access is denied",
    "403": "access is denied",
    "InvalidAccessKeyId": _REFUSED_KEYS,
    "SignatureDoesNotMatch": _REFUSED_KEYS,
    "ExpiredToken": "the credentials have expired",
    "InvalidObjectState": "the object is archived, and must be restored first",
    "QuotaExceeded": "the bucket is full",
}
_FAILURES: tuple[tuple[type[Exception], str], ...] = (
    (exceptions.NoCredentialsError, "no credentials were found; set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY"),
    (exceptions.PartialCredentialsError, "set both AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY"),
    (exceptions.ProfileNotFound, "the profile that AWS_PROFILE names does not exist"),
    (exceptions.SSLError, "the endpoint's TLS certificate was not accepted; check AWS_CA_BUNDLE"),
    (exceptions.ConnectionError, "the endpoint cannot be reached; check AWS_ENDPOINT_URL and the network"),
    (exceptions.ReadTimeoutError, f"no answer came within {READ_SECONDS} seconds"),
    (exceptions.HTTPClientError, "the connection broke"),
    (exceptions.IncompleteReadError, "the connection broke"),
    (exceptions.PaginationError, "the listing goes round in a circle"),
    (ResponseParserError, "the answer was cut off, or is not from S3"),
)

_Job = TypeVar("_Job", bound=Hashable)
_Answer = TypeVar("_Answer")


class Throttled(Unreadable):
    """The store kept asking for fewer requests."""


class Pace:
    """How many requests may run at once. It halves with each throttled answer, and grows back slowly."""

    def __init__(self) -> None:
        self.at_once = MOST_AT_ONCE
        self._calm_answers = 0

    def watch(self, client: "S3Client") -> None:
        """See each answer that the client gets, also those that it retries by itself."""
        client.meta.events.register("before-parse.s3", self._note_answer)

    def _note_answer(self, response_dict: dict[str, Any], **_: Any) -> None:
        """Any thread may call this. A lost update only changes the pace a little."""
        self._calm_answers += 1
        if response_dict["status_code"] in _THROTTLED:
            self.at_once, self._calm_answers = max(self.at_once // 2, 1), 0
        elif self._calm_answers >= 8 * self.at_once:
            self.at_once, self._calm_answers = min(self.at_once + 1, MOST_AT_ONCE), 0

    def side_by_side(self, send: Callable[[_Job], _Answer], waiting: deque[_Job]) -> Iterator[tuple[_Job, _Answer]]:
        """Each job with its answer, as they arrive. The caller may add to `waiting` meanwhile.

        Nothing is sent while the caller works on an answer, so a slow caller holds few answers in memory.
        """
        running: dict[Future[_Answer], _Job] = {}
        throttled_alone: Counter[_Job] = Counter()
        is_alone = False
        with ThreadPoolExecutor(MOST_AT_ONCE, "stocktake-s3") as pool:
            while waiting or running:
                while waiting and len(running) < self.at_once:
                    is_alone = not running
                    job = waiting.popleft()
                    running[pool.submit(send, job)] = job
                future = wait(running, return_when=FIRST_COMPLETED).done.pop()
                job = running.pop(future)
                try:
                    answer = future.result()
                except Throttled:
                    throttled_alone[job] += is_alone
                    if throttled_alone[job] == _ROUNDS_ALONE:
                        raise
                    waiting.appendleft(job)
                else:
                    throttled_alone.pop(job, None)
                    yield job, answer


def new_client(read_seconds: int = READ_SECONDS) -> "S3Client":
    """The endpoint, the region and the credentials come from AWS's own variables and files."""
    session = botocore.session.get_session()
    session.get_component("response_parser_factory").set_parser_defaults(timestamp_parser=_timestamp)
    limits = Config(
        connect_timeout=CONNECT_SECONDS,
        read_timeout=read_seconds,
        max_pool_connections=MOST_AT_ONCE,
        retries={"mode": "standard", "total_max_attempts": ATTEMPTS},
        # Several stores reject the newer checksums. Uploads carry a Content-MD5, which all of them check.
        request_checksum_calculation="when_required",
        response_checksum_validation="when_required",
    )
    try:
        client = boto3.Session(botocore_session=session).client("s3", config=limits)
    except ValueError:
        raise Unreadable("AWS_ENDPOINT_URL or AWS_DEFAULT_REGION is not valid") from None
    client.meta.events.register("before-parse.s3.ListObjectsV2", _parse_objects)
    return client


def _parse_objects(response_dict: dict[str, Any], customized_response_dict: dict[str, Any], **_: Any) -> None:
    """Take the objects out of a page, and leave the rest to botocore, whose general parser is several times slower."""
    try:
        page = ElementTree.fromstring(response_dict["body"])
    except ElementTree.ParseError:
        return
    namespace = page.tag[: page.tag.find("}") + 1]
    contents, key, size, modified, etag = (namespace + tag for tag in _LISTED_TAGS)
    objects = []
    for entry in page.findall(contents):
        found: dict[str, Any] = {"Key": entry.findtext(key, ""), "ETag": entry.findtext(etag, "")}
        if (size_text := entry.findtext(size)) and (time_text := entry.findtext(modified)):
            found["Size"], found["LastModified"] = int(size_text), _timestamp(time_text)
        objects.append(found)
    page[:] = [element for element in page if element.tag != contents]
    response_dict["body"] = ElementTree.tostring(page)
    customized_response_dict["Contents"] = objects


def _timestamp(text: str) -> datetime:
    """botocore's own parser would take most of the time of a listing."""
    try:
        return datetime.fromisoformat(text)
    except (ValueError, TypeError):
        return parse_timestamp(text)


def status(error: exceptions.ClientError) -> int:
    return error.response.get("ResponseMetadata", {}).get("HTTPStatusCode", 0)


def code(error: exceptions.ClientError) -> str:
    return re.sub(r"\W", "", error.response.get("Error", {}).get("Code") or "")[:60]


def explained(error: exceptions.ClientError) -> str:
    answer = f"{status(error)} {'' if code(error).isdigit() else code(error)}".strip()
    return f"{_CODES.get(code(error), 'the store refused')} ({answer})"


def is_overload(error: exceptions.ClientError) -> bool:
    """Whether the store is busy or full, which says nothing about the object that was asked for."""
    return status(error) in (408, 502, 504, 507, *_THROTTLED) or code(error) in (
        "SlowDown",
        "QuotaExceeded",
        "RequestTimeout",
    )


@contextmanager
def translated(doing: str) -> Iterator[None]:
    """The library's own messages are left out: they may quote a URL, an access key or a signature."""
    try:
        yield
    except exceptions.ClientError as error:
        failure = Throttled if status(error) in _THROTTLED else Unreadable
        raise failure(f"cannot {without_secret(doing)}: {explained(error)}") from None
    except (exceptions.BotoCoreError, ResponseParserError, ValueError) as error:
        cause = next((text for kind, text in _FAILURES if isinstance(error, kind)), type(error).__name__)
        raise Unreadable(f"cannot {without_secret(doing)}: {cause}") from None

"""A collection on a Qdrant server."""

import os
import re
import sys
import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from functools import partial
from itertools import chain
from typing import Any, TypeVar
from urllib.parse import urlsplit

import httpx
from qdrant_client import QdrantClient, models
from qdrant_client.common.client_exceptions import QdrantException, ResourceExhaustedResponse
from qdrant_client.http.exceptions import ApiException, ResponseHandlingException, UnexpectedResponse

from stocktake.core.errors import Unreadable
from stocktake.integrations.index import Field
from stocktake.integrations.payload import parse_path, paths_of
from stocktake.integrations.qdrant.collection import Collection, StoredPoint

PAGE_POINTS = 5000
PAGE_POINTS_WITH_TEXT = 500
TIMEOUT_SECONDS = 30
RETRY_PAUSES = (0.2, 1)
# By default a single replica answers, and it may have missed writes that the others took.
MAJORITY = models.ReadConsistencyType.MAJORITY
_DEFAULT_PORT = 6333
_LONGEST_RETRY_AFTER = 60
REFUSALS = (400, 413, 422)
_PASSING = (429, 500, 502, 503, 504)
_Result = TypeVar("_Result")
_Item = TypeVar("_Item")

# Plain HTTP inside a private network is the site's choice, and no finding.
warnings.filterwarnings("ignore", "Api key is used with an insecure connection")


class QdrantServer(Collection):
    is_far = True

    def __init__(self, url: str, name: str, api_key_env: str, point_filter: Field | None) -> None:
        parts = urlsplit(url)
        host, port, path = parts.hostname or "", parts.port or _DEFAULT_PORT, parts.path.rstrip("/")
        self._url = f"{parts.scheme}://{f'[{host}]' if ':' in host else host}:{port}{path}"
        self._api_key_env = api_key_env
        self._pages = Pages()
        place = f"{'localhost' if host in ('127.0.0.1', '::1') else host}:{port}{path}"
        super().__init__(place, name, f"at {self._url}", point_filter)

    def connect(self) -> QdrantClient:
        api_key = os.environ.get(self._api_key_env, "").strip()
        if not (api_key.isascii() and api_key.isprintable()):
            raise Unreadable(f"{self._api_key_env} holds a character that no API key has")
        with self.translated():
            return QdrantClient(
                url=self._url, api_key=api_key or None, timeout=TIMEOUT_SECONDS, check_compatibility=False
            )

    @contextmanager
    def translated(self) -> Iterator[None]:
        try:
            yield
        # The client asserts that an answer has a result, and lets a JSON error through.
        except (ApiException, QdrantException, httpx.InvalidURL, AssertionError, ValueError) as error:
            raise Unreadable(f"cannot use {self.label}: {self._cause(error)}") from None

    def _cause(self, error: Exception) -> str:
        """In our own words, since a proxy's error page may quote the request's headers."""
        if isinstance(error, UnexpectedResponse):
            if b"not have enough active replicas" in error.content:
                return "one of its replicas is down, so the others cannot be compared with it"
            refused = f"access is denied; check the API key in {self._api_key_env}"
            causes = {401: refused, 403: refused, 404: "it does not exist"}
            return f"{causes.get(error.status_code or 0, 'the server refused')} ({error.status_code})"
        if isinstance(error, QdrantException):
            return "the server limits the rate of requests (429)"
        source = error.source if isinstance(error, ResponseHandlingException) else error
        if isinstance(source, httpx.TimeoutException):
            return f"no answer came within {TIMEOUT_SECONDS} seconds"
        if isinstance(source, httpx.ConnectError):
            return f"the server cannot be reached ({source})"
        return "the answer was cut off, or is not from Qdrant"

    def aliases(self) -> dict[str, str]:
        with self.translated(), closing(self.connect()) as client:
            return {alias.alias_name: alias.collection_name for alias in retried(client.get_aliases).aliases}

    def names(self) -> list[str]:
        with self.translated(), closing(self.connect()) as client:
            return [collection.name for collection in retried(client.get_collections).collections]

    def stored_points(
        self, name: str, fields: Sequence[Field] | None, ids: Sequence[int | str] | None = None
    ) -> Iterator[StoredPoint]:
        has_text = fields is None or any(field.role == "text" for field in fields)
        page_points = PAGE_POINTS_WITH_TEXT if has_text else PAGE_POINTS
        selector = True if fields is None else _selector(fields)
        with self.translated(), closing(self.connect()) as client:
            lacking = {}
            for field in fields or ():
                if field.role == "vector" and field.source:
                    lacking[field.source] = self._without_vector(client, name, field.source)
            if ids is None:
                records = self._scroll(client, name, page_points, with_payload=selector)
            else:
                retrieve = partial(client.retrieve, name, with_payload=selector, consistency=MAJORITY)
                records = chain.from_iterable(self._pages.send(retrieve, ids, page_points))
            for record in records:
                vectors = [vector for vector in lacking if record.id not in lacking[vector]]
                yield StoredPoint(record.id if isinstance(record.id, int) else str(record.id), record.payload, vectors)

    def _without_vector(self, client: QdrantClient, name: str, vector: str) -> set[models.ExtendedPointId]:
        """The server tells which points these are, so that no vector has to travel."""
        lacks_it = models.Filter(must_not=[models.HasVectorCondition(has_vector=vector)])
        records = self._scroll(client, name, PAGE_POINTS, with_payload=False, scroll_filter=lacks_it)
        return {record.id for record in records}

    def _scroll(self, client: QdrantClient, name: str, page_points: int, **options: Any) -> Iterator[models.Record]:
        def page(most: int, **more: Any) -> tuple[list[models.Record], models.ExtendedPointId | None]:
            return self._pages.ask(lambda limit: client.scroll(name, limit=limit, **options | more), most)

        offset, offsets = None, set[object]()
        while True:
            records, following = page(page_points, offset=offset, consistency=MAJORITY)
            yield from records
            if following is None:  # 0 is a valid id
                # Qdrant drops the points on which replicas disagree, and then takes the short page for the last one.
                # A single replica tells whether it really is.
                last = records[-1].id if records else offset
                beyond, following = page(2, offset=last, with_payload=False)
                following = next((record.id for record in beyond if record.id != last), following)
            if following is None:
                return
            if following in offsets:
                raise Unreadable(f"the pages of {self.label} go round in a circle")
            offsets.add(offset := following)


def _selector(fields: Sequence[Field]) -> list[str] | bool:
    """Whole top-level fields are asked for: a nested selector drops what lies in a list on its way."""
    names = sorted({str(parse_path(path)[0]) for field in fields for path in paths_of(field)})
    return [name if re.fullmatch(r"[\w-]+", name, re.ASCII) else f'"{name}"' for name in names] or False


class Pages:
    """Makes requests smaller until they are taken. Strict mode, a limit on the rate or a proxy may each cap them."""

    def __init__(self) -> None:
        self._largest = sys.maxsize

    def ask(self, request: Callable[[int], _Result], most: int) -> _Result:
        """`request` takes a number of points, and is safe to repeat."""
        size = min(most, self._largest)
        while True:
            try:
                result = retried(partial(request, size))
            except UnexpectedResponse as error:
                if size == 1 or not _is_too_large(error):
                    raise
                size //= 2
            else:
                if size < most:
                    self._largest = size
                return result

    def send(self, request: Callable[[list[_Item]], _Result], items: Sequence[_Item], most: int) -> Iterator[_Result]:
        """The answer to each page of `items`, in their order."""
        start = 0

        def next_page(size: int) -> tuple[_Result, int]:
            return request(list(items[start : start + size])), size

        while start < len(items):
            result, size = self.ask(next_page, min(most, len(items) - start))
            start += size
            yield result


def _is_too_large(error: UnexpectedResponse) -> bool:
    """A request that could never fit the rate of a minute gets a 429 too, but waiting would not help it."""
    if error.status_code == 429:
        return b"capacity" in error.content
    return error.status_code in REFUSALS or (error.status_code == 403 and b"limit" in error.content.lower())


def retried(request: Callable[[], _Result]) -> _Result:
    """Repeat a request that is safe to repeat, if it fails in a way that may pass."""
    for pause in RETRY_PAUSES:
        try:
            return request()
        except ResourceExhaustedResponse as error:
            time.sleep(min(max(error.retry_after_s, pause), _LONGEST_RETRY_AFTER))
        except (ResponseHandlingException, UnexpectedResponse) as error:
            if isinstance(error, UnexpectedResponse) and (error.status_code not in _PASSING or _is_too_large(error)):
                raise
            time.sleep(pause)
    return request()

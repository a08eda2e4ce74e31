"""A collection on a Qdrant server."""

import os
import re
import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from functools import partial
from typing import Any, TypeVar
from urllib.parse import urlsplit

import httpx
from qdrant_client import QdrantClient, models
from qdrant_client.common.client_exceptions import QdrantException, ResourceExhaustedResponse
from qdrant_client.http.exceptions import ApiException, ResponseHandlingException, UnexpectedResponse

from stocktake.errors import Unreadable
from stocktake.integrations.index import Field, Point
from stocktake.integrations.payload import parse_path, paths_of, point_reader
from stocktake.integrations.qdrant.collection import Collection, point_id
from stocktake.packing import batches

PAGE_POINTS = 5000
PAGE_POINTS_WITH_TEXT = 500
TIMEOUT_SECONDS = 30
RETRY_PAUSES = (0.2, 1)
# By default a single replica answers, and it may have missed writes that the others took.
MAJORITY = models.ReadConsistencyType.MAJORITY
_DEFAULT_PORT = 6333
_LONGEST_RETRY_AFTER = 60
_Result = TypeVar("_Result")

# Plain HTTP inside a private network is the site's choice, and no finding.
warnings.filterwarnings("ignore", "Api key is used with an insecure connection")


class QdrantServer(Collection):
    is_far = True

    def __init__(self, url: str, name: str, api_key_env: str, point_filter: Field | None) -> None:
        parts = urlsplit(url)
        host, port, path = parts.hostname or "", parts.port or _DEFAULT_PORT, parts.path.rstrip("/")
        self._url = f"{parts.scheme}://{f'[{host}]' if ':' in host else host}:{port}{path}"
        self._api_key_env = api_key_env
        self._largest_page = PAGE_POINTS
        place = f"{'localhost' if host in ('127.0.0.1', '::1') else host}:{port}{path}"
        super().__init__(place, name, f"the collection {name} at {self._url}", point_filter)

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

    def payloads(self) -> Iterator[tuple[str, dict[str, Any]]]:
        with self.translated(), closing(self.connect()) as client:
            for record in self._scroll(client, PAGE_POINTS_WITH_TEXT, with_payload=True):
                yield str(record.id), record.payload or {}

    def points(
        self, fields: Sequence[Field], *, ids: Sequence[str] | None = None, any_of: Sequence[Field] = ()
    ) -> Iterator[Point]:
        # Whole top-level fields are asked for: a nested selector drops what lies in a list on its way.
        names = sorted({str(parse_path(path)[0]) for field in fields for path in paths_of(field)})
        selector = [name if re.fullmatch(r"[\w-]+", name, re.ASCII) else f'"{name}"' for name in names] or False
        page_points = PAGE_POINTS_WITH_TEXT if any(field.role == "text" for field in fields) else PAGE_POINTS
        read = point_reader(fields)
        with self.translated(), closing(self.connect()) as client:
            lacking = {
                field.source: self._without_vector(client, field.source)
                for field in fields
                if field.role == "vector" and field.source
            }
            if ids is None:
                records = self._scroll(client, page_points, with_payload=selector)
            else:
                retrieve = partial(client.retrieve, self.name, with_payload=selector, consistency=MAJORITY)
                pages = batches(map(point_id, ids), page_points)
                records = (record for page in pages for record in retried(partial(retrieve, page)))
            for record in records:
                yield read(record.id, record.payload, [name for name in lacking if record.id not in lacking[name]])

    def _without_vector(self, client: QdrantClient, name: str) -> set[models.ExtendedPointId]:
        """The server tells which points these are, so that no vector has to travel."""
        lacks_it = models.Filter(must_not=[models.HasVectorCondition(has_vector=name)])
        return {record.id for record in self._scroll(client, PAGE_POINTS, with_payload=False, scroll_filter=lacks_it)}

    def _scroll(self, client: QdrantClient, page_points: int, **options: Any) -> Iterator[models.Record]:
        offset, offsets = None, set[object]()
        while True:
            records, following = self._page(client, page_points, offset=offset, consistency=MAJORITY, **options)
            yield from records
            if following is None:  # 0 is a valid id
                # Qdrant drops the points on which replicas disagree, and then takes the short page for the last one.
                # A single replica tells whether it really is.
                last = records[-1].id if records else offset
                beyond, following = self._page(client, 2, offset=last, **options | {"with_payload": False})
                following = next((record.id for record in beyond if record.id != last), following)
            if following is None:
                return
            if following in offsets:
                raise Unreadable(f"the pages of {self.label} go round in a circle")
            offsets.add(offset := following)

    def _page(
        self, client: QdrantClient, page_points: int, **options: Any
    ) -> tuple[list[models.Record], models.ExtendedPointId | None]:
        while True:
            limit = min(page_points, self._largest_page)
            try:
                return retried(partial(client.scroll, self.name, limit=limit, **options))
            except UnexpectedResponse as error:
                # A collection in strict mode caps the size of a page.
                if error.status_code not in (400, 403) or b"limit" not in error.content.lower() or limit == 1:
                    raise
                self._largest_page = limit // 2


def retried(request: Callable[[], _Result]) -> _Result:
    """Repeat a request that is safe to repeat, if it fails in a way that may pass."""
    for pause in RETRY_PAUSES:
        try:
            return request()
        except ResourceExhaustedResponse as error:
            time.sleep(min(max(error.retry_after_s, pause), _LONGEST_RETRY_AFTER))
        except (ResponseHandlingException, UnexpectedResponse) as error:
            if isinstance(error, UnexpectedResponse) and error.status_code not in (429, 500, 502, 503, 504):
                raise
            time.sleep(pause)
    return request()

"""A collection on a Qdrant server."""

import os
import re
import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from typing import TypeVar
from urllib.parse import urlsplit

import httpx
from qdrant_client import QdrantClient, models
from qdrant_client.common.client_exceptions import QdrantException, ResourceExhaustedResponse
from qdrant_client.http.exceptions import ApiException, ResponseHandlingException, UnexpectedResponse

from stocktake.errors import Unreadable
from stocktake.integrations.index import Field, Point
from stocktake.integrations.payload import parse_path, picker

PAGE_POINTS = 5000
TIMEOUT_SECONDS = 30
RETRY_PAUSES = (0.2, 1)
_DEFAULT_PORT = 6333
_LONGEST_RETRY_AFTER = 60
_Result = TypeVar("_Result")

# Plain HTTP inside a private network is the site's choice, and no finding.
warnings.filterwarnings("ignore", "Api key is used with an insecure connection")


class QdrantServer:
    def __init__(self, url: str, collection: str, api_key_env: str) -> None:
        parts = urlsplit(url)
        host, port, path = parts.hostname or "", parts.port or _DEFAULT_PORT, parts.path.rstrip("/")
        self._url = f"{parts.scheme}://{f'[{host}]' if ':' in host else host}:{port}{path}"
        self._api_key_env = api_key_env
        self._page_points = PAGE_POINTS
        self.place = f"{'localhost' if host in ('127.0.0.1', '::1') else host}:{port}{path}"
        self.name = collection
        self.label = f"the collection {collection} at {self._url}"

    def validate(self, field: Field, option: str) -> None:
        if field is not None:
            parse_path(field, option)

    @contextmanager
    def client(self) -> Iterator[QdrantClient]:
        """Failures inside the block come out as `Unreadable`."""
        api_key = os.environ.get(self._api_key_env, "").strip()
        if not (api_key.isascii() and api_key.isprintable()):
            raise Unreadable(f"{self._api_key_env} holds a character that no API key has")
        try:
            client = QdrantClient(
                url=self._url, api_key=api_key or None, timeout=TIMEOUT_SECONDS, check_compatibility=False
            )
            with closing(client):
                yield client
        # The client asserts that an answer has a result, and lets a JSON error through.
        except (ApiException, QdrantException, httpx.InvalidURL, AssertionError, ValueError) as error:
            raise Unreadable(f"cannot use {self.label}: {self._cause(error)}") from None

    def _cause(self, error: Exception) -> str:
        """In our own words, since a proxy's error page may quote the request's headers."""
        if isinstance(error, UnexpectedResponse):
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
        with self.client() as client:
            return {alias.alias_name: alias.collection_name for alias in retried(client.get_aliases).aliases}

    def points(self, fields: Sequence[Field]) -> Iterator[Point]:
        # Whole top-level fields are asked for: a nested selector drops what lies in a list on its way.
        names = sorted({str(parse_path(field)[0]) for field in fields if field is not None})
        selector = [name if re.fullmatch(r"[\w-]+", name, re.ASCII) else f'"{name}"' for name in names]
        pick, offset, offsets = picker(fields), None, set[object]()
        with self.client() as client:
            while True:
                records, offset = self._page(client, selector, offset)
                for record in records:
                    yield str(record.id), pick(record.id, record.payload)
                if offset is None:  # 0 is a valid id
                    return
                if offset in offsets:
                    raise Unreadable(f"the pages of {self.label} go round in a circle")
                offsets.add(offset)

    def _page(
        self, client: QdrantClient, selector: list[str], offset: models.ExtendedPointId | None
    ) -> tuple[list[models.Record], models.ExtendedPointId | None]:
        while True:
            try:
                return retried(
                    lambda: client.scroll(
                        self.name, limit=self._page_points, offset=offset, with_payload=selector or False
                    )
                )
            except UnexpectedResponse as error:
                # A collection in strict mode caps the size of a page.
                if (
                    error.status_code not in (400, 403)
                    or b"limit" not in error.content.lower()
                    or self._page_points == 1
                ):
                    raise
                self._page_points //= 2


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

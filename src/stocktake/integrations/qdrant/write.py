"""Deletes and restores points in Qdrant, on a server or in a folder."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any, Self

from qdrant_client import models
from qdrant_client.http.exceptions import UnexpectedResponse

from stocktake.db.write import SiteWriter
from stocktake.errors import Refused, Unreadable
from stocktake.integrations.index import Field
from stocktake.integrations.index_writer import SavedPoint
from stocktake.integrations.payload import point_reader
from stocktake.integrations.qdrant.collection import Collection, point_id
from stocktake.integrations.qdrant.server import MAJORITY, retried
from stocktake.packing import batches

_PAGE_POINTS = 64
_PAGE_BYTES = 8 * 2**20  # a server takes 32 MiB by default
_REFUSALS = (400, 413, 422)
_Content = dict[str, Any]


class QdrantWriter:
    is_atomic = False

    def __init__(self, collection: Collection, _: SiteWriter) -> None:
        self._collection, self._name = collection, collection.name
        self._largest_upsert = _PAGE_POINTS

    def __enter__(self) -> Self:
        self._client = self._collection.connect()
        return self

    def __exit__(self, *_: object) -> None:
        self._client.close()

    def fetch(self, ids: Sequence[str], fields: Sequence[Field]) -> list[SavedPoint]:
        read, found = point_reader(fields), []
        for record in self._retrieve(ids, with_vectors=True):
            point = read(record.id, record.payload, record.vector if type(record.vector) is dict else ())
            found.append(SavedPoint.of(point, fields, record.model_dump(mode="json")))
        return found

    def unchanged(self, points: Sequence[SavedPoint]) -> set[str]:
        # Only payloads are compared, because a collection may normalize a vector again as it is restored.
        saved = {point.id: point for point in points}
        records = self._retrieve(list(saved), with_vectors=False)
        return {str(now.id) for now in records if (now.payload or {}) == (saved[str(now.id)].content["payload"] or {})}

    def _retrieve(self, ids: Sequence[str], *, with_vectors: bool) -> Iterator[models.Record]:
        retrieve = partial(self._client.retrieve, self._name, with_vectors=with_vectors, consistency=MAJORITY)
        with self._collection.translated():
            for page in batches(map(point_id, ids), _PAGE_POINTS):
                yield from retried(partial(retrieve, page))

    def remove(self, points: Sequence[SavedPoint]) -> set[str]:
        changed = set()
        for page in batches(points, _PAGE_POINTS):
            now = {found.id: found.packed for found in self.fetch([point.id for point in page], ())}
            changed |= {point.id for point in page if now.get(point.id, point.packed) != point.packed}
            for contents in _requests([point for point in page if now.get(point.id) == point.packed]):
                ids, shard = [content["id"] for content in contents], contents[0]["shard_key"]
                with self._collection.translated():
                    self._confirm(self._client.delete(self._name, ids, wait=True, shard_key_selector=shard))
        return changed

    def restore(self, points: Sequence[SavedPoint]) -> None:
        # A server from before `update_mode` would overwrite, so the ids that are taken are also left out here.
        taken = {str(record.id) for record in self._retrieve([point.id for point in points], with_vectors=False)}
        with self._collection.translated():
            for contents in _requests([point for point in points if point.id not in taken]):
                self._insert(contents)

    def _insert(self, contents: list[_Content]) -> None:
        """Strict mode, or a proxy, may allow less than a page. Then the page is halved until it is taken."""
        while contents:
            page = contents[: self._largest_upsert]
            points = [
                models.PointStruct(id=each["id"], vector=each["vector"] or {}, payload=each["payload"]) for each in page
            ]
            options: dict[str, Any] = {
                "shard_key_selector": page[0]["shard_key"],
                "update_mode": models.UpdateMode.INSERT_ONLY,
            }
            try:
                self._confirm(retried(partial(self._client.upsert, self._name, points, wait=True, **options)))
            except UnexpectedResponse as error:
                if error.status_code not in _REFUSALS:
                    raise
                if len(page) == 1:
                    self._largest_upsert = _PAGE_POINTS
                    raise Refused(f"Qdrant does not take the point {page[0]['id']} ({error.status_code})") from None
                self._largest_upsert = len(page) // 2
            else:
                contents = contents[len(page) :]

    def _confirm(self, result: models.UpdateResult) -> None:
        if result.status != models.UpdateStatus.COMPLETED:
            raise Unreadable(f"Qdrant has not confirmed a change to {self._name} ({result.status})")


def _requests(points: Sequence[SavedPoint]) -> Iterator[list[_Content]]:
    """Split points, in their order, so that a request is of moderate size and goes to one shard key."""
    page: list[_Content] = []
    size = 0
    for point in points:
        content, length = point.content, len(point.json_text)
        is_full = len(page) == _PAGE_POINTS or size + length > _PAGE_BYTES
        if page and (is_full or content["shard_key"] != page[0]["shard_key"]):
            yield page
            page, size = [], 0
        page.append(content)
        size += length
    if page:
        yield page

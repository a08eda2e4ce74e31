"""Deletes and restores points in Qdrant, on a server or in a folder."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import chain
from typing import Any, Self

from qdrant_client import models
from qdrant_client.http.exceptions import UnexpectedResponse

from stocktake.core.errors import Refused, Unreadable
from stocktake.core.packing import batches
from stocktake.db.write import SiteWriter
from stocktake.integrations.index import Field, Point
from stocktake.integrations.index_writer import SavedPoint
from stocktake.integrations.qdrant.collection import Collection, StoredPoint
from stocktake.integrations.qdrant.server import MAJORITY, REFUSALS, Pages

_PAGE_POINTS = 64
_PAGE_BYTES = 8 * 2**20  # a server takes 32 MiB by default
_Content = dict[str, Any]


class QdrantWriter:
    is_atomic = False

    def __init__(self, collection: Collection, _: SiteWriter) -> None:
        self._collection = collection
        self._reads, self._deletes, self._upserts = Pages(), Pages(), Pages()

    def __enter__(self) -> Self:
        # One of a glob's collections may have been dropped since the plan was made, and its points with it.
        self._existing = self._collection.members() if self._collection.is_glob else [self._collection.name]
        self._client = self._collection.connect()
        return self

    def __exit__(self, *_: object) -> None:
        self._client.close()

    def fetch(self, ids: Sequence[str], fields: Sequence[Field]) -> list[SavedPoint]:
        found = self._retrieve(ids, fields, with_vectors=True)
        return [SavedPoint.of(point, fields, record.model_dump(mode="json")) for point, record in found]

    def unchanged(self, points: Sequence[SavedPoint]) -> set[str]:
        # Only payloads are compared, because a collection may normalize a vector again as it is restored.
        saved = {point.id: point.content["payload"] or {} for point in points}
        return {point.id for point, record in self._retrieve(list(saved)) if (record.payload or {}) == saved[point.id]}

    def _retrieve(
        self, ids: Sequence[str], fields: Sequence[Field] = (), *, with_vectors: bool = False
    ) -> Iterator[tuple[Point, models.Record]]:
        for name, own_ids in self._collection.by_collection(ids).items():
            if name not in self._existing:
                continue
            retrieve = partial(self._client.retrieve, name, with_vectors=with_vectors, consistency=MAJORITY)
            with self._collection.translated():
                records = list(chain.from_iterable(self._reads.send(retrieve, own_ids, _PAGE_POINTS)))
            yield from zip(self._collection.as_points(name, fields, map(_as_stored, records)), records, strict=True)

    def remove(self, points: Sequence[SavedPoint]) -> set[str]:
        changed = set()
        for page in batches(points, _PAGE_POINTS):
            now = {found.id: found.packed for found in self.fetch([point.id for point in page], ())}
            changed |= {point.id for point in page if now.get(point.id, point.packed) != point.packed}
            for name, contents in self._requests([point for point in page if now.get(point.id) == point.packed]):
                delete = partial(self._client.delete, name, wait=True, shard_key_selector=contents[0]["shard_key"])
                with self._collection.translated():
                    _confirm(name, self._deletes.send(delete, [each["id"] for each in contents], _PAGE_POINTS))
        return changed

    def restore(self, points: Sequence[SavedPoint]) -> None:
        # A server from before `update_mode` would overwrite, so the ids that are taken are also left out here.
        taken = {point.id for point, _ in self._retrieve([point.id for point in points])}
        for name, contents in self._requests([point for point in points if point.id not in taken]):
            if name not in self._existing:
                raise Refused(f"the collection {name} no longer exists")
            with self._collection.translated():
                self._insert(name, contents)

    def _insert(self, name: str, contents: list[_Content]) -> None:
        points = []
        for each in contents:
            points.append(models.PointStruct(id=each["id"], vector=each["vector"] or {}, payload=each["payload"]))
        shard, mode = contents[0]["shard_key"], models.UpdateMode.INSERT_ONLY
        upsert = partial(self._client.upsert, name, wait=True, shard_key_selector=shard, update_mode=mode)
        try:
            _confirm(name, self._upserts.send(upsert, points, _PAGE_POINTS))
        except UnexpectedResponse as error:
            if error.status_code in REFUSALS:
                raise Refused(f"Qdrant does not take one of its points ({error.status_code})") from None
            raise

    def _requests(self, points: Sequence[SavedPoint]) -> Iterator[tuple[str, list[_Content]]]:
        """Split points, in their order, so that a request is of moderate size and goes to one collection and shard."""
        page: list[_Content] = []
        size, page_place = 0, ("", None)
        for point in points:
            content, length = point.content, len(point.json_text)
            place = self._collection.collection_of(point.id), content["shard_key"]
            if page and (size + length > _PAGE_BYTES or place != page_place):
                yield page_place[0], page
                page, size = [], 0
            page.append(content)
            size, page_place = size + length, place
        if page:
            yield page_place[0], page


def _as_stored(record: models.Record) -> StoredPoint:
    own_id = record.id if isinstance(record.id, int) else str(record.id)
    return StoredPoint(own_id, record.payload, record.vector if type(record.vector) is dict else ())


def _confirm(name: str, results: Iterable[models.UpdateResult]) -> None:
    for result in results:
        if result.status != models.UpdateStatus.COMPLETED:
            raise Unreadable(f"Qdrant has not confirmed a change to {name} ({result.status})")

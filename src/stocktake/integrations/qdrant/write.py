"""Deletes and restores points in Qdrant, on a server or in a folder."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

from qdrant_client import QdrantClient, models

from stocktake.errors import Unreadable
from stocktake.integrations.index import Field
from stocktake.integrations.index_writer import Kept
from stocktake.integrations.payload import picker
from stocktake.integrations.qdrant.read import retried
from stocktake.packing import batches

_PAGE_POINTS = 64  # with their vectors, well under the server's 32 MB for a request


class QdrantEditor:
    def __init__(self, client: QdrantClient, collection: str) -> None:
        self._client, self._collection = client, collection

    def fetch(self, ids: Sequence[str], fields: Sequence[Field]) -> list[Kept]:
        pick, found = picker(fields), []
        for page in batches((int(text) if text.isdigit() else text for text in ids), _PAGE_POINTS):
            for record in retried(partial(self._client.retrieve, self._collection, page, with_vectors=True)):
                point = str(record.id), pick(record.id, record.payload)
                found.append(Kept.of(point, fields, record.model_dump(mode="json")))
        return found

    def remove(self, points: Sequence[Kept]) -> set[str]:
        changed = set()
        for page in batches(points, _PAGE_POINTS):
            # Qdrant cannot delete on condition that a point is unchanged, so the last look comes just before.
            now = {found.id: found.packed for found in self.fetch([point.id for point in page], ())}
            changed |= {point.id for point in page if now.get(point.id, point.packed) != point.packed}
            for shard, contents in _by_shard([point for point in page if now.get(point.id) == point.packed]):
                ids = [content["id"] for content in contents]
                self._confirm(self._client.delete(self._collection, ids, wait=True, shard_key_selector=shard))
        return changed

    def restore(self, points: Sequence[Kept]) -> set[str]:
        taken = set()
        for page in batches(points, _PAGE_POINTS):
            now = {found.id: found for found in self.fetch([point.id for point in page], ())}
            # Only payloads are compared, because a collection may normalize a vector again as it is restored.
            taken |= {
                old.id for old in page if old.id in now and now[old.id].content["payload"] != old.content["payload"]
            }
            for shard, contents in _by_shard([point for point in page if point.id not in now]):
                absent = [
                    models.PointStruct(id=content["id"], vector=content["vector"] or {}, payload=content["payload"])
                    for content in contents
                ]
                mode = models.UpdateMode.INSERT_ONLY
                self._confirm(self._client.upsert(self._collection, absent, shard_key_selector=shard, update_mode=mode))
        return taken

    def _confirm(self, result: models.UpdateResult) -> None:
        if result.status != models.UpdateStatus.COMPLETED:
            raise Unreadable(f"Qdrant has not confirmed a change to {self._collection} ({result.status})")


def _by_shard(points: Sequence[Kept]) -> Iterator[tuple[Any, list[dict[str, Any]]]]:
    shards: defaultdict[object, list[dict[str, Any]]] = defaultdict(list)
    for content in (point.content for point in points):
        shards[content["shard_key"]].append(content)
    yield from shards.items()

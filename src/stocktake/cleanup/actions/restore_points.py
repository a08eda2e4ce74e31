"""The undo of `delete_points`."""

import time
from collections import Counter
from collections.abc import Sequence
from contextlib import closing

from stocktake.cleanup.actions.base import CHANGED_SINCE, Context, Item
from stocktake.cleanup.actions.index_records import IndexRecords, SavedRecord
from stocktake.cleanup.actions.mirror_plans import settings_in
from stocktake.detect.mirrors.keys import KeyFormat
from stocktake.detect.mirrors.mirror import key_fields, surroundings_of
from stocktake.errors import Refused, Unreadable
from stocktake.integrations.index import Field, Point, open_index
from stocktake.integrations.index_writer import IndexWriter, SavedPoint, open_writer

INDEXED_AGAIN = "has been indexed again, so its old points were not restored"
_TIME_BETWEEN_READS = 5  # times as long as a read of the index takes


def saved_points(item: Item) -> list[SavedPoint]:
    return [SavedPoint(**point) for point in item.saved.get("points", ())]


def saved_records(item: Item) -> list[SavedRecord]:
    return list(map(SavedRecord.from_json, item.saved.get("records", ())))


class Restoration:
    """Works in the plan's own mirror, so that it needs no registry."""

    def __init__(self, context: Context) -> None:
        self._context, settings = context, settings_in(context.plan.target)
        self._index = open_index(settings.index_options, surroundings_of(context.site))
        self._records = IndexRecords(context, self._index, settings.index_options.get("url_env"))
        self._format = KeyFormat(settings.strip_prefix, max(len(settings.key), 1))
        self._keys = key_fields(settings)
        vector = Field(settings.vector, "vector") if settings.vector else None
        self._conditions = [field for field in (self._index.filter, vector) if field]
        self._points_by_key: Counter[int] = Counter()  # by the hash of a key's text, to save memory
        self._read_again_at = 0.0

    def undo(self, items: Sequence[Item]) -> None:
        with closing(self._index):
            if (fingerprint := self._index.fingerprint()) != (approved := self._context.plan.target.get("index")):
                raise Refused(f"The plan was applied in {approved}, and the mirror is now in {fingerprint}.")
            self._count_points()
            with open_writer(self._index, self._context.writer) as writer:
                for item in items:
                    self._restore(writer, item)

    def _count_points(self) -> None:
        """Only a read of the whole index tells which rows have points, so it is not repeated for every batch."""
        if (started := time.monotonic()) >= self._read_again_at:
            only = [self._index.filter] if self._index.filter else []
            points = self._index.points(self._keys + self._conditions, any_of=only)
            self._points_by_key = Counter(hash(key) for point in points if (key := self._sole_key(point)))
            self._read_again_at = started + (time.monotonic() - started) * (1 + _TIME_BETWEEN_READS)

    def _sole_key(self, point: Point) -> str | None:
        """A point of several rows may have stayed for the sake of another, so it does not show that one is back."""
        keys = self._format.read(point.values[: len(self._keys)])
        return keys[0].text if len(keys) == 1 and all(point.values[len(self._keys) :]) else None

    def _restore(self, writer: IndexWriter, item: Item) -> None:
        points = saved_points(item)
        present = writer.unchanged(points)  # if this fails, the index is away, and the whole undo is tried again
        if self._is_indexed_again(writer, item, points, present):
            item.skip(INDEXED_AGAIN)
            return
        try:
            writer.restore(points)
            present = writer.unchanged(points)
            self._records.restore([record for record in saved_records(item) if record.point_id in present])
        except Refused as error:
            item.skip(f"cannot be restored: {error}")
        except Unreadable as error:
            item.fail(f"could not be restored: {error}")
        else:
            if len(present) < len(points):
                item.skip(CHANGED_SINCE)

    def _is_indexed_again(self, writer: IndexWriter, item: Item, points: list[SavedPoint], present: set[str]) -> bool:
        # Only the spellings of this key count: as text, '1.1' is another row than '1.10'.
        keys = {point.id: self._sole_key(point.point(self._keys + self._conditions)) for point in points}
        spellings = {item.unit, *filter(None, keys.values())}
        known = sum(keys[point_id] in spellings for point_id in present)
        fields = self._keys + self._conditions
        if staying := item.detail.get("staying"):
            known += sum(self._sole_key(point.point(fields)) in spellings for point in writer.fetch(staying, fields))
        if sum(self._points_by_key[hash(each)] for each in spellings) > known:
            return True
        # An indexer that derives ids from the text writes the chunks that are still current under their old ids.
        # An interrupted undo also leaves some, but only the first ones, and only where a write can stop halfway.
        was_interrupted = not writer.is_atomic and present == {point.id for point in points[: len(present)]}
        return bool(item.saved.get("is_complete")) and 0 < len(present) < len(points) and not was_interrupted

"""`delete_points`: removes ghosts from an index, having saved them whole, and puts them back on undo.

A *ghost* is a point whose key belongs to no row that should be indexed. Each item of a plan is one such key. Its
`detail` lists the ids of the points to delete, and its `saved` holds those points, with any records that LangChain
keeps about them. Several mirrors may read one index, and a point stays if any of them wants it. A `Look` tells that, by
holding points against the rows of all those mirrors.
"""

import time
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import closing
from dataclasses import asdict
from functools import cached_property

from stocktake.cleanup.actions.base import (
    CHANGED_SINCE,
    NO_LONGER_HOLDS,
    Action,
    Context,
    Item,
    Proposal,
    live,
    settings_of,
)
from stocktake.cleanup.actions.index_records import IndexRecords, SavedRecord
from stocktake.cleanup.actions.mirror_plans import mirror_of, settings_in, target_of
from stocktake.core.config.settings import Config
from stocktake.core.errors import Refused, StocktakeError, Unreadable
from stocktake.core.text import plural
from stocktake.core.units import Unit
from stocktake.detect.mirrors.abandoned import abandoned_keys
from stocktake.detect.mirrors.check import unmatched_mirrors
from stocktake.detect.mirrors.inspection import unfit_among
from stocktake.detect.mirrors.keys import KeyFormat
from stocktake.detect.mirrors.look import Focus, Look
from stocktake.detect.mirrors.mirror import Mirror, key_fields, surroundings_of
from stocktake.detect.mirrors.records import KEYLESS
from stocktake.integrations.index import Field, Point, open_index
from stocktake.integrations.index_writer import IndexWriter, SavedPoint, open_writer, require_writable
from stocktake.integrations.kinds import INDEXES
from stocktake.store.issues.lookup import StoredFinding

_NO_KEY = "has no key, so nothing shows whose it is"
_POINTS_IN_A_BATCH = 2000  # their vectors are held in memory
_MOST_KEYS_IN_A_BATCH = 200
_MOST_SAVED_FOR_A_KEY = 200 * 10**6  # characters; PostgreSQL takes no jsonb value of more than 256 MiB
INDEXED_AGAIN = "has been indexed again, so its old points were not restored"
_TIME_BETWEEN_READS = 5  # times as long as a read of the index takes


class DeletePoints(Action):
    title = "Delete the points"
    takes_match = True

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self.batch_size = _MOST_KEYS_IN_A_BATCH
        if plan := context.stored_plan:
            points_of_a_key = max(plan.removes // max(plan.count, 1), 1)
            self.batch_size = min(max(_POINTS_IN_A_BATCH // points_of_a_key, 1), _MOST_KEYS_IN_A_BATCH)

    @classmethod
    def objection(cls, config: Config, issue: StoredFinding) -> str | None:
        registry = settings_of(config, issue)
        if registry is None:
            return None
        read_only_kinds = {name for name, kind in INDEXES.items() if not kind.writer}
        for mirror in registry.mirror:
            is_the_issues = mirror.scope_code(issue.registry_code or "") == issue.entity_code
            if is_the_issues and read_only_kinds.intersection(mirror.index_options):
                return "This index is only read. Delete these points with its own tools."
        return None

    @cached_property
    def _mirror(self) -> Mirror:
        return mirror_of(self.context)

    @cached_property
    def _records(self) -> IndexRecords:
        return IndexRecords(self.context, self._mirror.index, self._mirror.settings.index_options.get("url_env"))

    @cached_property
    def _mirrors_of_the_index(self) -> list[Mirror]:
        """The plan's own is among them. Raises if no point may be deleted from this index."""
        if self.site.catalog_failure:
            raise self.site.catalog_failure
        index = self._mirror.index
        require_writable(index)
        mirrors = self._mirror.sharers(self.site)
        tables = [each.registry.rows.table for each in mirrors if each.registry.has_rows]
        if objection := index.objection_to_deleting(tables):
            raise Refused(objection)
        return mirrors

    @cached_property
    def _broken_mirrors(self) -> dict[Mirror, StocktakeError]:
        """Those whose table is gone, or whose options do not fit it. They might want any point that they see."""
        return unfit_among(self._mirrors_of_the_index, self._mirror.index)

    def _new_look(self, only_keys: Focus | None = None) -> Look:
        return Look(self._mirrors_of_the_index, only_keys, unreadable=self._broken_mirrors)

    @cached_property
    def _fields(self) -> list[Field]:
        """What must be read of a point to judge it."""
        return self._new_look().claims.fields

    def target(self) -> Mapping[str, str | None]:
        with closing(self._mirror.index):
            return target_of(self._mirror)

    def abandoned(self, units: Sequence[str]) -> Collection[str]:
        keyed = [unit for unit in units if not unit.startswith(KEYLESS)]
        return set(abandoned_keys(self.site, self._mirror, keyed))

    def propose(self, units: Sequence[str]) -> Proposal:
        mirror = self._mirror
        with closing(mirror.index):
            look = self._new_look()
            look.take(look.claims.points_of(mirror.index))
        look.unreadable |= unmatched_mirrors(look, look.counts)
        self._require_readable(look)
        items = self._items(look, units)
        planned = {item.unit for item in items}
        keyless = [Unit(unit, _NO_KEY) for unit in units if unit.startswith(KEYLESS) and unit not in planned]
        if keyless and len(keyless) == len(units):
            raise Refused("These points have no key, so nothing shows whose they are. They are never deleted.")
        preview = []
        for table, _ in self._records.tables():
            preview.append(f"Also deletes LangChain's records of these points from {table}.")
        if keyless:
            preview.append(f"Leaves alone {plural(len(keyless), 'point')} without a key.")
        count = sum(len(item.detail["points"]) for item in items)
        return Proposal(
            f"Delete {plural(count, 'point')}, of {plural(len(items), 'key')}, from {mirror.index.label}.",
            items,
            removes=count,
            scope_size=look.counts[mirror].points,
            preview=preview,
            unmendable=keyless,
        )

    def _items(self, look: Look, keys: Sequence[str]) -> list[Item]:
        """An item for each key that still has ghosts. A point with several keys goes only if all are asked for."""
        code, asked = self._mirror.code, set(keys)
        ghost_ids: defaultdict[str, list[str]] = defaultdict(list)
        for ghost in look.all_ghosts():
            if ghost.scope == code and ghost.units and asked.issuperset(ghost.units):
                ghost_ids[min(ghost.units)].append(ghost.point_id)
        all_ids: defaultdict[str, set[str]] = defaultdict(set)
        for point in look.claims.unwanted:
            if point.scope == code and point.unit in ghost_ids:
                all_ids[point.unit].add(point.point_id)
        items = []
        for key in keys:
            if going := ghost_ids.get(key):
                # Points that another mirror wants stay under the same key. An undo must not take them for new ones.
                detail = {"points": sorted(going), "staying": sorted(all_ids[key].difference(going))}
                items.append(Item(key, f"delete {plural(len(going), 'point')}", detail))
        return items

    def apply(self, items: Sequence[Item], intend: Callable[[], None]) -> None:
        with closing(self._mirror.index) as index, open_writer(index, self.context.writer) as writer:
            self._delete(writer, items, intend)

    def _delete(self, writer: IndexWriter, items: Sequence[Item], intend: Callable[[], None]) -> None:
        ids = [point_id for item in items for point_id in item.detail["points"]]
        present = {point.id: point for point in writer.fetch(ids, self._fields)}
        # What a killed worker saved and is absent now, it deleted. Those copies are the only ones.
        deleted_before: dict[str, SavedPoint] = {}
        for item in items:
            deleted_before |= {point.id: point for point in saved_points(item) if point.id not in present}
        points = present | deleted_before
        records = self._records_of(items, points.values())

        ghosts = self._save_ghosts(items, points, records, why_skipped=NO_LONGER_HOLDS)
        self._put_back_all_but(ghosts, writer, deleted_before, records)
        intend()
        changed_ids = writer.remove([point for point in ghosts.values() if point.id in present])

        # No lock spans a table and an index, so a row may have come between the last look and the delete.
        deleted = {point.id: point for point in ghosts.values() if point.id not in changed_ids}
        ghosts = self._save_ghosts(live(items), deleted, records, why_skipped="changed while the plan was applied")
        self._put_back_all_but(ghosts, writer, deleted, records)
        self._records.remove([record for record in records if record.point_id in ghosts])
        for item in live(items):
            item.saved["is_complete"] = True
            item.result = f"delete {plural(len(item.saved['points']), 'point')}"

    def _records_of(self, items: Sequence[Item], points: Collection[SavedPoint]) -> list[SavedRecord]:
        """LangChain's records of these points, with those that a killed worker saved and may have deleted."""
        records = [record for item in items for record in saved_records(item)]
        records += self._records.fetch(points)
        newest = {(each.table, each.url_env, each.row.id): each for each in records}
        return list(newest.values())

    def _save_ghosts(
        self, items: Sequence[Item], points: dict[str, SavedPoint], records: list[SavedRecord], *, why_skipped: str
    ) -> dict[str, SavedPoint]:
        """Save in each item those of `points` that are its ghosts now, and return them all by their ids."""
        keys_by_ghost = self._keys_of_ghosts([point.point(self._fields) for point in points.values()])
        records_by_point = defaultdict(list)
        for record in records:
            records_by_point[record.point_id].append(record.to_json())
        ghosts: dict[str, SavedPoint] = {}
        for item in items:
            own = [points[each] for each in item.detail["points"] if item.unit in keys_by_ghost.get(each, ())]
            if sum(len(point.packed) for point in own) > _MOST_SAVED_FOR_A_KEY:
                item.fail("its points are too large to be saved for an undo; delete them by hand")
                own = []
            elif not own:
                item.skip(why_skipped)
            item.saved = {"points": [], "records": []}
            for point in own:
                ghosts[point.id] = point
                item.saved["points"].append(asdict(point))
                item.saved["records"] += records_by_point[point.id]
        return ghosts

    def _put_back_all_but(
        self, ghost_ids: Iterable[str], writer: IndexWriter, deleted: dict[str, SavedPoint], records: list[SavedRecord]
    ) -> None:
        if wanted := deleted.keys() - ghost_ids:
            writer.restore([deleted[point_id] for point_id in wanted])
            self._records.restore([record for record in records if record.point_id in wanted])

    def _keys_of_ghosts(self, points: list[Point]) -> dict[str, list[str]]:
        """By id, those of the points that are ghosts now. Only the rows that their keys could name are read."""
        keys_by_mirror = {}
        for mirror, found in self._new_look().claims.read(points).by_mirror.items():
            keys_by_mirror[mirror] = {each.key for each in found}
        look = self._new_look(keys_by_mirror).take(points)
        self._require_readable(look)
        return {ghost.point_id: ghost.units for ghost in look.all_ghosts() if ghost.scope == self._mirror.code}

    def _require_readable(self, look: Look) -> None:
        """Raise if the plan's mirror cannot be read, or another one that sees some of the same points."""
        for mirror, error in look.unreadable.items():
            shares_points = any(mirror in seen and self._mirror in seen for seen in look.claims.overlaps)
            if mirror is self._mirror or shares_points:
                raise error

    @cached_property
    def _undoing(self) -> "_Undoing":
        return _Undoing(self.context)

    def undo(self, items: Sequence[Item]) -> None:
        self._undoing.undo(items)


def saved_points(item: Item) -> list[SavedPoint]:
    return [SavedPoint(**point) for point in item.saved.get("points", ())]


def saved_records(item: Item) -> list[SavedRecord]:
    return list(map(SavedRecord.from_json, item.saved.get("records", ())))


class _Undoing:
    """Puts points back, unless their key has been indexed again: the old chunks would then lie beside the new ones.

    It goes by the options that the plan kept, so it works even if the mirror is no longer configured.
    """

    def __init__(self, context: Context) -> None:
        self._context, settings = context, settings_in(context.plan.target)
        self._index = open_index(settings.index_options, surroundings_of(context.site))
        self._records = IndexRecords(context, self._index, settings.index_options.get("url_env"))
        self._format = KeyFormat(settings.strip_prefix, max(len(settings.key), 1))
        self._keys = key_fields(settings)
        vector = Field(settings.vector, "vector") if settings.vector else None
        # A point counts for its key only if it passes the mirror's filter and has its vector.
        self._fields = self._keys + [field for field in (self._index.filter, vector) if field]
        self._points_by_key: Counter[int] = Counter()  # by the hash of a key's text, to save memory
        self._read_again_at = 0.0

    def undo(self, items: Sequence[Item]) -> None:
        with closing(self._index):
            fingerprint, approved = self._index.fingerprint(), self._context.plan.target.get("index")
            if fingerprint != approved:
                raise Refused(f"The plan was applied in {approved}, and the mirror is now in {fingerprint}.")
            self._count_points()
            with open_writer(self._index, self._context.writer) as writer:
                for item in items:
                    self._restore(writer, item)

    def _count_points(self) -> None:
        """Only a read of the whole index tells which rows have points, so it is not repeated for every batch."""
        if (started := time.monotonic()) >= self._read_again_at:
            only = [self._index.filter] if self._index.filter else []
            points = self._index.points(self._fields, any_of=only)
            self._points_by_key = Counter(hash(key) for point in points if (key := self._sole_key(point)))
            self._read_again_at = started + (time.monotonic() - started) * (1 + _TIME_BETWEEN_READS)

    def _sole_key(self, point: Point) -> str | None:
        """A point of several rows may have stayed for the sake of another, so it does not show that one is back."""
        keys, conditions = self._format.read(point.values[: len(self._keys)]), point.values[len(self._keys) :]
        if len(keys) == 1 and all(conditions):
            return keys[0].text
        return None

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
        """`points` were saved from the item's key, and the index holds those in `present` just as they were."""
        keys = {point.id: self._sole_key(point.point(self._fields)) for point in points}
        # Only the spellings of this key count: as text, '1.1' is another row than '1.10'.
        spellings = {item.unit, *filter(None, keys.values())}
        old_keys = [keys[point_id] for point_id in present]
        if staying := item.detail.get("staying"):
            old_keys += (self._sole_key(point.point(self._fields)) for point in writer.fetch(staying, self._fields))
        old_points = sum(key in spellings for key in old_keys)
        all_points = sum(self._points_by_key[hash(each)] for each in spellings)
        if all_points > old_points:
            return True
        # An indexer that derives ids from the text writes the chunks that are still current under their old ids.
        some_are_back = bool(item.saved.get("is_complete")) and 0 < len(present) < len(points)
        # An interrupted undo also leaves some, but only the first ones, and only where a write can stop halfway.
        was_interrupted = not writer.is_atomic and present == {point.id for point in points[: len(present)]}
        return some_are_back and not was_interrupted

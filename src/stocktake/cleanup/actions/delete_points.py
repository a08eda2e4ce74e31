"""`delete_points`: removes a ghost's points by their ids, having saved them whole, and puts them back on undo."""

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
from stocktake.detect.mirrors.look import Look
from stocktake.detect.mirrors.mirror import Mirror, key_fields, surroundings_of
from stocktake.detect.mirrors.records import KEYLESS
from stocktake.integrations.index import Field, Point, open_index
from stocktake.integrations.index_writer import IndexWriter, SavedPoint, open_writer, require_writable
from stocktake.integrations.kinds import INDEXES
from stocktake.store.issues.lookup import StoredFinding

_NO_KEY = "has no key, so nothing shows whose it is"
_POINTS_IN_A_BATCH = 2000  # their vectors are held in memory
_MOST_SAVED_FOR_A_KEY = 200 * 10**6  # characters; PostgreSQL takes no jsonb value of more than 256 MiB
INDEXED_AGAIN = "has been indexed again, so its old points were not restored"
_TIME_BETWEEN_READS = 5  # times as long as a read of the index takes


class DeletePoints(Action):
    title = "Delete the points"
    takes_match = True

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        plan = context.stored_plan
        points_of_a_key = max(plan.removes // max(plan.count, 1), 1) if plan else 1
        self.batch_size = min(max(_POINTS_IN_A_BATCH // points_of_a_key, 1), 200)

    @classmethod
    def objection(cls, config: Config, issue: StoredFinding) -> str | None:
        registry = settings_of(config, issue)
        for mirror in registry.mirror if registry else ():
            is_only_read = any(not row.writer for kind, row in INDEXES.items() if kind in mirror.index_options)
            if is_only_read and mirror.scope_code(issue.registry_code or "") == issue.entity_code:
                return "This index is only read. Delete these points with its own tools."
        return None

    @cached_property
    def _mirror(self) -> Mirror:
        return mirror_of(self.context)

    @cached_property
    def _records(self) -> IndexRecords:
        return IndexRecords(self.context, self._mirror.index, self._mirror.settings.index_options.get("url_env"))

    @cached_property
    def _sharers(self) -> list[Mirror]:
        if self.site.catalog_failure:
            raise self.site.catalog_failure
        index = self._mirror.index
        require_writable(index)
        sharers = self._mirror.sharers(self.site)
        if objection := index.objection_to_deleting(
            [each.registry.rows.table for each in sharers if each.registry.has_rows]
        ):
            raise Refused(objection)
        return sharers

    @cached_property
    def _unfit(self) -> dict[Mirror, StocktakeError]:
        return unfit_among(self._sharers, self._mirror.index)

    @cached_property
    def _fields(self) -> list[Field]:
        return Look(self._sharers, unreadable=self._unfit).claims.fields

    def target(self) -> Mapping[str, str | None]:
        with closing(self._mirror.index):
            return target_of(self._mirror)

    def abandoned(self, units: Sequence[str]) -> Collection[str]:
        keyed = [unit for unit in units if not unit.startswith(KEYLESS)]
        return set(abandoned_keys(self.site, self._mirror, keyed))

    def propose(self, units: Sequence[str]) -> Proposal:
        mirror, asked = self._mirror, set(units)
        with closing(mirror.index):
            look = Look(self._sharers, unreadable=self._unfit)
            look.take(look.claims.points_of(mirror.index))
        look.unreadable |= unmatched_mirrors(look, look.counts)
        self._require_readable(look)
        points: defaultdict[str, list[str]] = defaultdict(list)
        for ghost in look.all_ghosts():
            if ghost.scope == mirror.code and ghost.units and asked.issuperset(ghost.units):
                points[min(ghost.units)].append(ghost.point_id)
        keyless = [Unit(unit, _NO_KEY) for unit in units if unit.startswith(KEYLESS) and unit not in points]
        if len(keyless) == len(units) > 0:
            raise Refused("These points have no key, so nothing shows whose they are. They are never deleted.")
        # Points that another mirror wants stay under the same key. An undo must not take them for new ones.
        staying: defaultdict[str, set[str]] = defaultdict(set)
        for claim in look.claims.unwanted:
            if claim.scope == mirror.code and claim.unit in points:
                staying[claim.unit].add(claim.point_id)
        items = []
        for unit in units:
            if unit in points:
                detail = {"points": sorted(points[unit]), "staying": sorted(staying[unit].difference(points[unit]))}
                items.append(Item(unit, f"delete {plural(len(points[unit]), 'point')}", detail))
        preview = [
            f"Also deletes LangChain's records of these points from {table}." for table, _ in self._records.tables()
        ]
        preview += [f"Leaves alone {plural(len(keyless), 'point')} without a key."] if keyless else []
        count = sum(map(len, points.values()))
        return Proposal(
            f"Delete {plural(count, 'point')}, of {plural(len(items), 'key')}, from {mirror.index.label}.",
            items,
            removes=count,
            scope_size=look.counts[mirror].points,
            preview=preview,
            unmendable=keyless,
        )

    def apply(self, items: Sequence[Item], intend: Callable[[], None]) -> None:
        with closing(self._mirror.index) as index, open_writer(index, self.context.writer) as writer:
            self._delete(writer, items, intend)

    def _delete(self, writer: IndexWriter, items: Sequence[Item], intend: Callable[[], None]) -> None:
        ids = [point_id for item in items for point_id in item.detail["points"]]
        present = {point.id: point for point in writer.fetch(ids, self._fields)}
        # What a killed worker saved and is absent now, it deleted. Those copies are the only ones.
        taken = {point.id: point for item in items for point in saved_points(item) if point.id not in present}
        records = [
            *(record for item in items for record in saved_records(item)),
            *self._records.fetch((present | taken).values()),
        ]
        records = list({(each.table, each.url_env, each.row.id): each for each in records}.values())
        doomed = self._keep_to_ghosts(items, present | taken, records, NO_LONGER_HOLDS)
        self._put_back(writer, taken, doomed, records)
        intend()
        changed = writer.remove([point for point in doomed.values() if point.id in present])
        # No lock spans a table and an index, so a row may have come between the last look and the delete.
        gone = {point.id: point for point in doomed.values() if point.id not in changed}
        doomed = self._keep_to_ghosts(live(items), gone, records, "changed while the plan was applied")
        self._put_back(writer, gone, doomed, records)
        self._records.remove([record for record in records if record.point_id in doomed])
        for item in live(items):
            item.saved["is_complete"] = True
            item.result = f"delete {plural(len(item.saved['points']), 'point')}"

    def _keep_to_ghosts(
        self, items: Sequence[Item], points: dict[str, SavedPoint], records: list[SavedRecord], otherwise: str
    ) -> dict[str, SavedPoint]:
        """Narrow each item to those of `points` that are its ghosts now, and return these."""
        units = self._ghost_units([point.point(self._fields) for point in points.values()])
        records_of = defaultdict(list)
        for record in records:
            records_of[record.point_id].append(record.to_json())
        doomed: dict[str, SavedPoint] = {}
        for item in items:
            own = [points[point_id] for point_id in item.detail["points"] if item.unit in units.get(point_id, ())]
            if sum(len(point.packed) for point in own) > _MOST_SAVED_FOR_A_KEY:
                item.fail("its points are too large to be saved for an undo; delete them by hand")
                own = []
            elif not own:
                item.skip(otherwise)
            doomed |= {point.id: point for point in own}
            item.saved = {"points": list(map(asdict, own)), "records": [r for each in own for r in records_of[each.id]]}
        return doomed

    def _put_back(
        self, writer: IndexWriter, deleted: dict[str, SavedPoint], doomed: Iterable[str], records: list[SavedRecord]
    ) -> None:
        if wanted := deleted.keys() - doomed:
            writer.restore([deleted[point_id] for point_id in wanted])
            self._records.restore([record for record in records if record.point_id in wanted])

    def _ghost_units(self, points: list[Point]) -> dict[str, list[str]]:
        claims = Look(self._sharers, unreadable=self._unfit).claims.read(points).by_mirror
        focus = {mirror: {claim.key for claim in own} for mirror, own in claims.items()}
        look = Look(self._sharers, focus, unreadable=self._unfit).take(points)
        self._require_readable(look)
        return {ghost.point_id: ghost.units for ghost in look.all_ghosts() if ghost.scope == self._mirror.code}

    def _require_readable(self, look: Look) -> None:
        for mirror, error in look.unreadable.items():
            if mirror is self._mirror or any({mirror, self._mirror} <= seen for seen in look.claims.overlaps):
                raise error

    @cached_property
    def _restoration(self) -> "Restoration":
        return Restoration(self.context)

    def undo(self, items: Sequence[Item]) -> None:
        self._restoration.undo(items)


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

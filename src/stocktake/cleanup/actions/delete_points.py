"""`delete_points`: removes a ghost's points by their ids, having saved them whole."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import asdict
from functools import cached_property

from stocktake.buckets import BUCKETS
from stocktake.cleanup.actions.base import CHANGED_SINCE, NO_LONGER_HOLDS, Action, Item, Proposal, live
from stocktake.config.mirror import MirrorSettings
from stocktake.detect.mirrors.indexed import Indexed
from stocktake.detect.mirrors.look import KEYLESS, Ghost, Look, fields_of
from stocktake.detect.mirrors.values import canonical, spelled
from stocktake.errors import Refused
from stocktake.integrations.index import Point, open_mirror
from stocktake.integrations.index_writer import Editor, Kept, open_editor
from stocktake.integrations.table.read import TableMirror
from stocktake.integrations.table.write import require_restorable
from stocktake.text import plural

_PLACE_OPTIONS = ("qdrant", "collection", "table", "api_key_env")


class DeletePoints(Action):
    batch_size = 200  # a unit may be many points, and a batch's vectors are held in memory

    @cached_property
    def _indexed(self) -> Indexed:
        return Indexed.of(self.site, self.context.registry)

    @cached_property
    def _sharers(self) -> list[Indexed]:
        if self.site.catalog_failure:
            raise self.site.catalog_failure
        mirror, sharers = self._indexed.mirror, self._indexed.sharers(self.site)
        if isinstance(mirror, TableMirror):
            if any(sharer.registry.rows.table.oid == mirror.table.oid for sharer in sharers):
                raise Refused(f"{mirror.name} is its own mirror, so deleting its points would delete its rows.")
            require_restorable(mirror, self.site.reader)
        return sharers

    def target(self) -> Mapping[str, str | None]:
        settings = self._indexed.settings
        return {
            **{option: getattr(settings, option) for option in (*_PLACE_OPTIONS, "key", "where")},
            "rows": self.context.registry.rows.table.qualified,
            "rows_where": self.context.registry.rows.where,
        }

    def propose(self, units: Sequence[str]) -> Proposal:
        code, mirror, asked = self._indexed.code, self._indexed.mirror, set(units)
        look = self._look(mirror.points(fields_of(self._sharers)), None)
        points: defaultdict[str, list[str]] = defaultdict(list)
        for ghost in _ghosts(look):
            if ghost.code == code and ghost.keys and asked.issuperset(ghost.keys):
                points[min(ghost.keys)].append(ghost.point_id)
        keyless = sum(unit.startswith(KEYLESS) and unit not in points for unit in units)
        if keyless == len(units) > 0:
            raise Refused("These points have no key, so nothing shows whose they are. They are never deleted.")
        items = [
            Item(unit, f"delete {plural(len(points[unit]), 'point')}", {"points": sorted(points[unit])})
            for unit in units
            if unit in points
        ]
        return Proposal(
            f"Delete {plural(sum(map(len, points.values())), 'point')}, of {plural(len(items), 'key')}, "
            f"from {mirror.label}.",
            items,
            removes=len(items),
            scope_size=look.indexed_rows[code] + len(items),
            preview=[f"Leaves alone {plural(keyless, 'point')} without a key."] if keyless else [],
        )

    def apply(self, items: Sequence[Item], intend: Callable[[], None]) -> None:
        fields = fields_of(self._sharers)
        with open_editor(self._indexed.mirror, self.context.writer) as editor:
            ids = [point_id for item in items for point_id in item.detail["points"]]
            present = {point.id: point for point in editor.fetch(ids, fields)}
            # What a killed worker saved and is absent now, it deleted. Those copies are the only ones.
            taken = {point.id: point for item in items for point in _saved(item) if point.id not in present}
            doomed = self._keep_to_ghosts(editor, items, present | taken, taken, NO_LONGER_HOLDS)
            intend()
            changed = editor.remove([point for point in doomed.values() if point.id in present])
            # No lock spans a table and an index, so a row may have come between the last look and the delete.
            gone = {point.id: point for point in doomed.values() if point.id not in changed}
            self._keep_to_ghosts(editor, live(items), gone, gone, "changed while the plan was applied")

    def _keep_to_ghosts(
        self, editor: Editor, items: Sequence[Item], points: dict[str, Kept], deleted: dict[str, Kept], otherwise: str
    ) -> dict[str, Kept]:
        """Narrow each item to those of `points` that are its ghosts now, and put back the other `deleted` ones."""
        fields = fields_of(self._sharers)
        judged = [point.point(fields) for point in points.values()]
        forms = {canonical(spelled(value)) for _, values in judged for found in values for value in found}
        keys = {ghost.point_id: ghost.keys for ghost in _ghosts(self._look(judged, forms))}
        doomed: dict[str, Kept] = {}
        for item in items:
            own = [points[point_id] for point_id in item.detail["points"] if item.unit in keys.get(point_id, ())]
            doomed |= {point.id: point for point in own}
            item.saved = {"points": list(map(asdict, own))}
            if not own:
                item.skip(otherwise)
        editor.restore([point for point in deleted.values() if point.id not in doomed])
        return doomed

    def _look(self, points: Iterable[Point], forms: set[str] | None) -> Look:
        look = Look(self._sharers, forms).take(points)
        for error in look.unreadable.values():
            raise error
        return look

    def undo(self, items: Sequence[Item]) -> None:
        """In the plan's own mirror, so that it works even after the registry has been changed or removed."""
        place = {option: self.context.plan["target"][option] for option in _PLACE_OPTIONS}
        mirror = open_mirror(MirrorSettings.model_construct(**place), self.site)
        with open_editor(mirror, self.context.writer) as editor:
            for item in items:
                try:
                    if editor.restore(_saved(item)):
                        item.skip(CHANGED_SINCE)
                except Refused as error:
                    item.skip(f"cannot be restored: {error}")


def _ghosts(look: Look) -> Iterable[Ghost]:
    return (ghost for bucket in range(BUCKETS) for ghost in look.ghosts(bucket))


def _saved(item: Item) -> list[Kept]:
    return [Kept(**point) for point in item.saved.get("points", ())]

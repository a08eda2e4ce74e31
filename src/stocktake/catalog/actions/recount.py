"""`recount`: sets a catalog row's stored counts to the live figures."""

from collections.abc import Callable, Mapping, Sequence

from psycopg.sql import Identifier

from stocktake.catalog.table import Catalog
from stocktake.cleanup.actions.base import CHANGED_SINCE, NO_LONGER_HOLDS, DatabaseAction, Item, Proposal
from stocktake.core.config.settings import Config
from stocktake.core.errors import Refused, Unreadable
from stocktake.core.model import Selection
from stocktake.db.queries import Queries
from stocktake.db.write import Change
from stocktake.detect.run import Detection
from stocktake.site.registries import count_rows, leaves
from stocktake.store.issues.lookup import StoredFinding

QUERIES = Queries(__file__)
_DROPPED = "wrote {:,}, which the site did not keep; if a trigger guards the counts, see cleanup.settings"
_RESTORE_INSTEAD = "A row is never removed or uncounted because its file is missing. Restore the file."


class Recount(DatabaseAction):
    title = "Recount"
    removes_data = False
    _files: int | None = None  # the live actual_count, where it is not a number of rows

    @classmethod
    def objection(cls, config: Config, issue: StoredFinding) -> str | None:
        if issue.condition == "phantom" and issue.units_kept:
            return _RESTORE_INSTEAD
        return None

    @property
    def _catalog(self) -> Catalog:
        if self.site.catalog is None:
            raise Refused("There is no catalog, so there is no stored count to set.")
        return self.site.catalog

    @property
    def _code(self) -> str:
        return self.context.issue.entity_code

    def target(self) -> Mapping[str, str | None]:
        return {"catalog": self._catalog.table.qualified}

    def propose(self, units: Sequence[str]) -> Proposal:
        issue = self.context.issue
        if issue.condition != "phantom":
            columns = {name: pair for name, pair in issue.evidence["columns"].items() if name in units}
            columns.pop("orphan_count", None)  # an issue from before an upgrade may still list it
        elif self.context.registry.outline.model == "A":
            columns = {"record_count": {"stored": issue.evidence["counted"], "live": issue.evidence["actual"]}}
        else:
            raise Refused(_RESTORE_INSTEAD)
        items = [Item(name, f"{pair['stored']:,} -> {pair['live']:,}", pair) for name, pair in columns.items()]
        drops = [(pair["stored"] - pair["live"], pair["stored"]) for pair in columns.values()]
        removes, scope_size = max([(0, 0), *drops], key=lambda drop: (self.context.is_large(*drop), drop))
        where = f"the row {self._code} of {self._catalog.table.qualified}"
        description = f"Set {' and '.join(columns)} in {where} to what is counted when the plan is applied."
        return Proposal(description, items, removes=removes, scope_size=scope_size)

    def apply(self, items: Sequence[Item], intend: Callable[[], None]) -> None:
        if any(item.unit == "actual_count" for item in items) and not self._counts_rows("actual_count"):
            self._files = self._count_files()
        super().apply(items, intend)

    def _counts_rows(self, column: str) -> bool:
        only_rows = all(part.outline.model == "A" for part in leaves(self.site.registries, self.context.registry.code))
        return column == "record_count" or (column == "actual_count" and only_rows)

    def _count_files(self) -> int:
        """Files are counted before the row is locked, because that takes I/O and time."""
        site = self.site
        report = Detection(site.config, site.reader, site.decisions, Selection.only([self._code])).run()
        figures = next((result.figures for result in report.registries if result.code == self._code), None)
        if figures is None or figures.actual is None:
            raise Unreadable(f"{self._code} cannot be counted in full")
        return figures.actual

    def change(self, change: Change, items: Sequence[Item]) -> None:
        # The lock comes first and the count in a later statement, so the count includes every writer that had
        # already adjusted the stored figure, and every other writer adjusts the new one.
        stored = self._lock(change)
        parts = leaves(self.site.registries, self.context.registry.code)
        counts_rows = any(self._counts_rows(item.unit) for item in items)
        rows = sum(count_rows(change, part.rows)[0] for part in parts) if counts_rows else None
        for item in items:
            before = stored.get(item.unit)
            after = rows if self._counts_rows(item.unit) else self._files
            if before is None or after is None or not self._still_holds(item.unit, before, after):
                item.skip(NO_LONGER_HOLDS)
            elif self._exceeds_approval(before, after, item.detail):
                item.skip(f"would now fall from {before:,} to {after:,}, which needs a new approval")
            else:
                set_count(change, self._catalog, self._code, item.unit, after)
                held = self._lock(change).get(item.unit) == after  # a trigger may drop a write without an error
                item.saved = {"before": before, "after": after, "held": held}
                item.result = f"{before:,} -> {after:,}" if held else _DROPPED.format(after)

    def _still_holds(self, column: str, stored: int, live: int) -> bool:
        is_phantom = column == "record_count" and stored > live and self.context.registry.outline.model == "A"
        return stored != live and is_phantom == (self.context.issue.condition == "phantom")

    def _exceeds_approval(self, before: int, after: int, planned: Mapping[str, int]) -> bool:
        approved = planned["stored"] - planned["live"] if self.context.plan.allow_large else 0
        return self.context.is_large(before - after - max(approved, 0), before)

    def revert(self, change: Change, items: Sequence[Item]) -> None:
        stored = self._lock(change)
        for item in items:
            if stored.get(item.unit) == item.saved["after"]:
                set_count(change, self._catalog, self._code, item.unit, item.saved["before"])
            elif stored.get(item.unit) != item.saved["before"]:
                item.skip(CHANGED_SINCE)

    def _lock(self, change: Change) -> Mapping[str, int]:
        catalog = self._catalog
        change.rows(
            QUERIES["lock"].format(
                table=catalog.table.sql, filter=catalog.rows.filter, row=catalog.has_code(self._code)
            )
        )
        entry = catalog.entry(change, self._code)
        return entry.stored if entry else {}


class RecountOrphans(DatabaseAction):
    """Only the site knows its rules for `orphan_count`, so a plan runs its functions and writes nothing itself."""

    title = "Have the site count again"
    removes_data = False

    @classmethod
    def objection(cls, config: Config, issue: StoredFinding) -> str | None:
        if config.cleanup.call.get("recount"):
            return None
        return "Stocktake never writes orphan_count. Name the site's functions that refresh it in cleanup.call.recount."

    @classmethod
    def is_proposed_unasked(cls, config: Config, issue: StoredFinding) -> bool:
        return False

    def target(self) -> Mapping[str, str | None]:
        return {}

    def propose(self, units: Sequence[str]) -> Proposal:
        registry = self.context.registry
        before = registry.entry.orphan_count if registry.entry else None
        description = f"Have the site count the orphans of {registry.code} again. Stocktake writes no count itself."
        item = Item("orphan_count", "as the site's functions set it", {"before": before})
        return Proposal(description, [item], undoable=False)

    def change(self, change: Change, items: Sequence[Item]) -> None:
        catalog = self.site.catalog
        entry = catalog.entry(change, self.context.registry.code) if catalog else None
        after = entry.orphan_count if entry else None
        for item in items:
            if after == item.detail["before"]:
                item.skip(f"the site still counts {after}")
            else:
                item.result = f"{item.detail['before']} -> {'NULL' if after is None else after}"


def set_count(change: Change, catalog: Catalog, code: str, column: str, count: int) -> None:
    parts = {"table": catalog.table.sql, "filter": catalog.rows.filter, "row": catalog.has_code(code)}
    change.execute(QUERIES["set"].format(column=Identifier(column), **parts), str(count))

"""`recount`: sets a catalog row's stored counts to the live figures."""

from collections.abc import Callable, Mapping, Sequence

from psycopg.sql import Identifier

from stocktake.cleanup.actions.base import CHANGED_SINCE, NO_LONGER_HOLDS, DatabaseAction, Item, Proposal
from stocktake.config.settings import Config
from stocktake.db.queries import Queries
from stocktake.db.write import Change
from stocktake.detect.counts import count_rows
from stocktake.detect.run import Detection
from stocktake.errors import Refused, Unreadable
from stocktake.issues.lookup import StoredFinding
from stocktake.model import Selection
from stocktake.sources.catalog import Catalog
from stocktake.sources.registries import leaves

QUERIES = Queries(__file__)
_RESTORE_INSTEAD = "A row is never removed or uncounted because its file is missing. Restore the file."
_COUNT_UNITS = ("record_count", "actual_count")  # lowering orphan_count uncounts nothing


class Recount(DatabaseAction):
    title = "Recount"
    removes_data = False
    _measured: Mapping[str, int | None]

    @classmethod
    def objection(cls, config: Config, issue: StoredFinding) -> str | None:
        return _RESTORE_INSTEAD if issue.condition == "phantom" and issue.units_kept else None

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
            columns = {name: pair for name in units if (pair := issue.evidence["columns"].get(name))}
        elif self.context.registry.outline.model == "A":
            columns = {"record_count": {"stored": issue.evidence["counted"], "live": issue.evidence["actual"]}}
        else:
            raise Refused(_RESTORE_INSTEAD)
        items = [Item(name, f"{pair['stored']:,} -> {pair['live']:,}", pair) for name, pair in columns.items()]
        drops = [
            (pair["stored"] - pair["live"], pair["stored"]) for name, pair in columns.items() if name in _COUNT_UNITS
        ]
        removes, scope_size = max([(0, 0), *drops], key=lambda drop: (self.context.is_large(*drop), drop))
        where = f"the row {self._code} of {self._catalog.table.qualified}"
        description = f"Set {' and '.join(columns)} in {where} to what is counted when the plan is applied."
        return Proposal(description, items, removes=removes, scope_size=scope_size)

    def apply(self, items: Sequence[Item], intend: Callable[[], None]) -> None:
        self._measured = self._measure([item.unit for item in items if not self._counts_rows(item.unit)])
        super().apply(items, intend)

    def _counts_rows(self, column: str) -> bool:
        only_rows = all(part.outline.model == "A" for part in leaves(self.site.registries, self.context.registry.code))
        return column == "record_count" or (column == "actual_count" and only_rows)

    def _measure(self, columns: Sequence[str]) -> dict[str, int | None]:
        """Files and orphans are measured before the row is locked, because that takes I/O and time."""
        if not columns:
            return {}
        site = self.site
        report = Detection(site.config, site.reader, site.decisions, Selection.only([self._code])).run()
        figures = next((result.figures for result in report.registries if result.code == self._code), None)
        measured = {"actual_count": figures.actual, "orphan_count": figures.orphan} if figures else {}
        if any(measured.get(column) is None for column in columns):
            raise Unreadable(f"{self._code} cannot be counted in full")
        return measured

    def change(self, change: Change, items: Sequence[Item]) -> None:
        # The lock comes first and the count in a later statement, so the count includes every writer that had
        # already adjusted the stored figure, and every other writer adjusts the new one.
        stored = self._lock(change)
        parts = leaves(self.site.registries, self.context.registry.code)
        counts_rows = any(self._counts_rows(item.unit) for item in items)
        rows = sum(count_rows(change, part.rows)[0] for part in parts) if counts_rows else None
        for item in items:
            before, after = stored.get(item.unit), rows if self._counts_rows(item.unit) else self._measured[item.unit]
            if before is None or after is None or not self._still_holds(item.unit, before, after):
                item.skip(NO_LONGER_HOLDS)
            elif item.unit in _COUNT_UNITS and self._exceeds_approval(before, after, item.detail):
                item.skip(f"would now fall from {before:,} to {after:,}, which needs a new approval")
            else:
                item.saved = {"before": before, "after": after}
                item.result = f"{before:,} -> {after:,}"
                set_count(change, self._catalog, self._code, item.unit, after)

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


def set_count(change: Change, catalog: Catalog, code: str, column: str, count: int) -> None:
    parts = {"table": catalog.table.sql, "filter": catalog.rows.filter, "row": catalog.has_code(code)}
    change.execute(QUERIES["set"].format(column=Identifier(column), **parts), str(count))

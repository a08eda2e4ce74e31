"""Holds the counts that a catalog stores against the live figures, and reports the orphans that the site counts."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from psycopg.sql import SQL, Composable

from stocktake.catalog.checks.births import Births, names_of
from stocktake.catalog.table import STORED_COUNTS, Catalog, CatalogEntry
from stocktake.core.errors import Unreadable
from stocktake.core.model import EVERYTHING, Coverage, Figures
from stocktake.core.text import plural
from stocktake.core.units import Units
from stocktake.db.queries import Queries
from stocktake.db.rows import Rows
from stocktake.db.snapshot import Snapshot
from stocktake.db.tables import INTEGER_TYPES, Table, fit_in_one_query
from stocktake.detect.outcome import Outcome, Scope
from stocktake.site.registries import OwnRows, Registry, count_rows, leaves
from stocktake.site.survey import Site

QUERIES = Queries(__file__)
Counts = Mapping[str, int | None]  # by the catalog's column


def _newest_first(table: Table) -> Composable | None:
    """An ORDER BY: by a key that counts up, or else by the transaction that last wrote each row."""
    key = [table.columns[name] for name in table.key]
    if len(key) == 1 and key[0].base_type in INTEGER_TYPES and key[0].readable:
        return SQL("{} DESC").format(key[0].sql)
    if table.kind in "rp" and table.lockable:  # a view has no xmin, and a grant on some columns does not cover it
        return SQL("age(xmin) < 0, age(xmin)")  # the age of a very old row has wrapped around
    return None


class StoredCounts:
    """Made when all other checks have ended, as it reads the catalog again."""

    def __init__(self, site: Site, catalog: Catalog, selected: Sequence[Registry], outcome: Outcome) -> None:
        self._site, self._catalog, self._outcome = site, catalog, outcome
        self._latest: Mapping[str, CatalogEntry] = {}
        if scopes := [Scope(registry.code) for registry in selected if registry.entry]:
            with outcome.isolate_failure(*scopes), site.reader.snapshot(catalog.table) as snapshot:
                self._latest = catalog.entries(snapshot)

    def judge(self, registry: Registry, figures: Figures) -> Figures | None:
        """Record what is wrong with a catalog row, and return the figures with its claims. None if it is unreadable."""
        latest = self._latest.get(registry.code)
        if latest is None:
            return None
        try:
            stored, live = self._comparable_counts(registry, latest, figures)
        except Unreadable as error:
            self._outcome.fail(Scope(registry.code), error)
            return None
        rows = live["record_count"]
        figures = replace(figures, rows=rows, actual=live["actual_count"])
        if "record_count" in stored:
            figures = replace(figures, counted=stored["record_count"], counted_is_stored=True)
        if registry.outline.model == "A" and rows is not None:
            figures = replace(figures, phantom=self._judge_phantoms(registry, stored.get("record_count", rows), rows))
        self._judge_drift(registry, stored, live)
        return replace(figures, orphan=self._judge_orphans(registry, latest, figures.orphan))

    def _comparable_counts(
        self, registry: Registry, latest: CatalogEntry, figures: Figures
    ) -> tuple[Mapping[str, int], Counts]:
        """Stored and live counts that may fairly be compared, although the site writes to both during a scan."""
        parts = leaves(self._site.registries, registry.code)
        earliest = registry.entry.stored if registry.entry else {}
        stored, live = latest.stored, {"record_count": figures.rows, "actual_count": figures.actual}
        of_rows = ["record_count"]
        if all(part.outline.model == "A" for part in parts):
            of_rows.append("actual_count")
        is_doubtful = any(name in stored and {earliest.get(name), live[name]} != {stored[name]} for name in of_rows)
        if is_doubtful and figures.rows is not None:
            with self._site.reader.snapshot(self._catalog.table, parts[0].rows.table, frozen=True) as snapshot:
                stored = (self._catalog.entry(snapshot, registry.code) or latest).stored
                live |= self._count_again(snapshot, parts, {name: stored.get(name) for name in of_rows})
        if "actual_count" in stored and "actual_count" not in of_rows and figures.actual is not None:
            # Files have no snapshot, so any value that the count passed through meanwhile will do.
            claims = stored["actual_count"], earliest.get("actual_count", stored["actual_count"])
            if min(claims) <= figures.actual <= max(claims):
                live["actual_count"] = stored["actual_count"]
        return stored, live

    def _count_again(self, snapshot: Snapshot, parts: Sequence[Registry], claims: Counts) -> Counts:
        """The live rows for each claim: the claim itself, where only Stocktake's own rows make the difference."""
        rows, own_rows = 0, 0
        for part in parts:
            with snapshot.releasing_locks():  # a rollup may have thousands of tables
                found, own = count_rows(snapshot, part.rows)
            rows, own_rows = rows + found, own_rows + own
        live: dict[str, int | None] = dict.fromkeys(claims, rows)
        for name, claimed in claims.items():
            if claimed is None:
                continue
            # The site's own counter may or may not have counted the rows that Stocktake added.
            if rows <= claimed <= rows + own_rows or self._lacks_only_own_births(snapshot, parts, rows - claimed):
                live[name] = claimed
        return live

    def _lacks_only_own_births(self, snapshot: Snapshot, parts: Sequence[Registry], lacking: int) -> bool:
        """Whether the newest `lacking` birth records were all made by the site's triggers for Stocktake's own rows."""
        births = Births.of(self._site)
        if lacking <= 0 or births is None or not fit_in_one_query(births.table):
            return False
        rows = next((part.rows for part in parts if part.rows.table.oid == births.table.oid), None)
        order, own = _newest_first(births.table), self._codes_of_own_rows(births)
        read = [column for column in (births.code, births.collection) if column]
        if rows is None or order is None or not own or not all(column.readable for column in read):
            return False
        collection = births.collection.sql if births.collection else SQL("NULL")
        records = rows.select(*(SQL('{}::text COLLATE "C"').format(each) for each in (births.code.sql, collection)))
        query = QUERIES["newest_records"].format(records=records, order=order, own=SQL(" UNION ALL ").join(own))
        return bool(snapshot.value(query, lacking) == lacking)

    def _codes_of_own_rows(self, births: Births) -> list[Composable]:
        """Queries for the code and the collection of each birth record that one of Stocktake's rows may have."""
        own_rows = OwnRows(self._site.config.store, self._site.inventory)
        code_columns = {}
        for registry in filter(births.apply_to, self._site.registries.values()):
            if registry.entry:
                code_columns[registry.rows.table.oid] = registry.entry.code_column
        queries: list[Composable] = []
        for table in own_rows.shared_tables:
            is_own, rows = own_rows.condition(table), Rows.whole(table)
            is_readable = all(column.readable for column in table.columns.values())
            if is_own is None or not is_readable or not fit_in_one_query(table):
                continue
            for code in births.codes_in(rows, code_columns.get(table.oid)).values:
                names = SQL("unnest({}::text[])").format(["", *names_of(table)])  # an empty one fits every table
                queries.append(rows.select(SQL('{} COLLATE "C"').format(code.text), names, where=is_own))
        return queries

    def _judge_phantoms(self, registry: Registry, claimed: int, rows: int) -> int:
        phantoms = max(claimed - rows, 0)
        self._outcome.record(
            "phantom",
            Scope(registry.code),
            Units.unnamed(phantoms),
            f"The catalog counts {plural(claimed, 'row')} in {registry.code}, but the table holds {rows:,}.",
            # A count covers no named unit, such as a row whose file was missing while the registry still had `files`.
            covered=Coverage.only(Units()),
            next_action="Find out where the rows went. If they were deleted on purpose, recount.",
            repair="recount",
        )
        return phantoms

    def _judge_drift(self, registry: Registry, stored: Mapping[str, int], live: Counts) -> None:
        is_rollup = registry.outline.model == "rollup"
        truth = "its children add up to" if is_rollup else "the live figure is"
        differences, clauses, unmeasured = {}, {}, set()
        for name, claimed in stored.items():
            figure = live[name]
            if figure is None:
                unmeasured.add(name)
                continue
            is_phantom = registry.outline.model == "A" and name == "record_count" and claimed > figure
            if figure != claimed and not is_phantom:
                differences[name] = {"stored": claimed, "live": figure}
                clauses[name] = f"{name} is {claimed:,} but {truth} {figure:,}"
        self._outcome.tallies[registry.code].checked["stored count"] += len(stored) - len(unmeasured)
        self._outcome.record(
            "rollup_mismatch" if is_rollup else "drift",
            Scope(registry.code),
            Units.detailed(clauses.items()),
            f"In the catalog row of {registry.code}, {'; '.join(clauses.values())}.",
            covered=Coverage.only(Units.of(set(STORED_COUNTS) - unmeasured)) if unmeasured else EVERYTHING,
            columns=differences,
        )

    def _judge_orphans(self, registry: Registry, latest: CatalogEntry, figure: int | None) -> int | None:
        """The site counts orphans by rules of its own. Returns the greater of its figure and Stocktake's."""
        scope, reported = Scope(registry.code), latest.orphan_count or 0
        parts = leaves(self._site.registries, registry.code)
        if reported > 0:
            self._outcome.tallies[registry.code].details["orphan_count"] = reported
            if figure is None and any(Scope(part.code) in self._outcome.failures for part in parts):
                return None  # the orphans that could not be looked for may be those that the site reports
        found = 0
        for part in parts:
            tally = self._outcome.tallies[part.code]
            found += (tally.orphan_rows or 0) + ((tally.stray_files or 0) if part.outline.model == "B" else 0)
        units = Units.unnamed(max(reported - found, 0))
        can_recount = bool(self._site.config.cleanup.call.get("recount"))
        self._outcome.record(
            "reported_orphans",
            scope,
            units,
            f"The site counts {plural(reported, 'orphan')} in {registry.code} by its own rules, "
            f"and Stocktake finds {f'{found:,}' if found else 'none'}.",
            repair="recount" if can_recount else None,
            found_by_stocktake=found,
        )
        has_nothing_to_measure = registry.outline.model == "A" and not registry.outline.table
        if figure is None and reported <= 0 and not (has_nothing_to_measure and latest.orphan_count is not None):
            return None
        return max(reported, figure or found)

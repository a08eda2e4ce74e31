"""Counts rows, and holds the catalog's stored counts against the live figures."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from psycopg.sql import SQL

from stocktake.db.rows import Rows
from stocktake.db.snapshot import Snapshot
from stocktake.detect.outcome import Check, Outcome, Scope, Tally
from stocktake.errors import Unreadable
from stocktake.model import EVERYTHING, Coverage, Figures
from stocktake.site import Site
from stocktake.sources.catalog import STORED_COUNTS, Catalog, CatalogEntry
from stocktake.sources.registries import Registry, leaves
from stocktake.text import plural
from stocktake.units import Units


def checks(site: Site, registry: Registry) -> list[Check]:
    def count() -> Outcome:
        outcome = Outcome()
        tally = outcome.tallies[registry.code]
        with site.reader.snapshot(registry.rows.table) as snapshot:
            tally.rows, tally.own_rows = count_rows(snapshot, registry.rows)
        return outcome

    return [Check(f"{registry.code}: rows", (Scope(registry.code),), count, registry.rows.table.estimated_rows)]


def count_rows(snapshot: Snapshot, rows: Rows) -> tuple[int, int]:
    """How many rows the site has there, and how many Stocktake has."""
    own_rows = SQL("count(*) FILTER (WHERE {})").format(rows.own) if rows.own else SQL("0")
    counts = list(replace(rows, own=None).stream(snapshot, SQL("count(*)"), own_rows))
    return sum(total - own for total, own in counts), sum(own for _, own in counts)


@dataclass(frozen=True)
class _Reading:
    """A registry's stored counts, and the live figure that each should equal."""

    stored: Mapping[str, int]
    live: Mapping[str, int | None]

    @property
    def differences(self) -> dict[str, dict[str, int]]:
        return {
            name: {"stored": stored, "live": live}
            for name, stored in self.stored.items()
            if (live := self.live[name]) is not None and live != stored
        }

    @property
    def unmeasured(self) -> set[str]:
        return {name for name in self.stored if self.live[name] is None}


def compare(site: Site, selected: Sequence[Registry], outcome: Outcome) -> dict[str, Figures]:
    """Work out each registry's figures from the `outcome` of all checks, and add the findings about stored counts."""
    latest: Mapping[str, CatalogEntry] = {}
    if site.catalog and any(registry.entry for registry in selected):
        with (
            outcome.isolate_failure(*(Scope(registry.code) for registry in selected if registry.entry)),
            site.reader.snapshot(site.catalog.table) as snapshot,
        ):
            latest = site.catalog.entries(snapshot)
    figures: dict[str, Figures] = {}
    for registry in sorted(selected, key=lambda registry: registry.outline.model == "rollup"):
        parts = leaves(site.registries, registry.code)
        reading = _Reading({}, _live_figures(parts, outcome.tallies))
        compared = registry.entry is None and not site.catalog_failure
        if site.catalog and registry.code in latest:
            try:
                reading, compared = _read(site, site.catalog, registry, latest[registry.code], outcome), True
            except Unreadable as error:
                outcome.fail(Scope(registry.code), error)
        figures[registry.code] = _figures(registry, reading, [figures.get(part.code) for part in parts], outcome)
        if not compared:
            outcome.tallies[registry.code].partly_checked = True
            figures[registry.code] = replace(figures[registry.code], counted=None)
            if registry.outline.model == "A":
                figures[registry.code] = replace(figures[registry.code], phantom=None)
        elif registry.entry:
            _judge(registry, reading, outcome)
    return figures


def _total(figures: Iterable[int | None]) -> int | None:
    known = list(figures)
    return None if None in known or not known else sum(figure or 0 for figure in known)


def _live_figures(parts: Sequence[Registry], tallies: Mapping[str, Tally]) -> dict[str, int | None]:
    measured = [(part.outline.model == "B", tallies[part.code]) for part in parts]
    return {
        "record_count": _total(tally.rows for _, tally in measured),
        "actual_count": _total(tally.files if has_files else tally.rows for has_files, tally in measured),
        "orphan_count": _total(
            _total([tally.orphan_rows, tally.stray_files if has_files else 0]) for has_files, tally in measured
        ),
    }


def _read(site: Site, catalog: Catalog, registry: Registry, latest: CatalogEntry, outcome: Outcome) -> _Reading:
    """Stored and live figures that may fairly be compared, although the site writes to both during a scan."""
    parts = leaves(site.registries, registry.code)
    earliest = registry.entry.stored if registry.entry else {}
    tallies = {part.code: outcome.tallies[part.code] for part in parts}
    stored, live = latest.stored, _live_figures(parts, tallies)
    of_rows = ["record_count", *(["actual_count"] if all(part.outline.model == "A" for part in parts) else [])]
    doubtful = any(name in stored and {earliest.get(name), live[name]} != {stored[name]} for name in of_rows)
    if doubtful and live["record_count"] is not None:
        with site.reader.snapshot(catalog.table, parts[0].rows.table, frozen=True) as snapshot:
            stored = (catalog.entry(snapshot, registry.code) or latest).stored
            for part in parts:
                with snapshot.releasing_locks():  # a rollup may have thousands of tables
                    rows, own_rows = count_rows(snapshot, part.rows)
                tallies[part.code] = replace(tallies[part.code], rows=rows, own_rows=own_rows)
        live = _live_figures(parts, tallies)
    own_rows = sum(tally.own_rows or 0 for tally in tallies.values())
    for name, claimed in stored.items():
        if (figure := live[name]) is None:
            continue
        if name in of_rows:
            # The site's own counter may or may not have counted the rows that Stocktake added.
            agrees = figure <= claimed <= figure + own_rows
        else:
            # Files and orphans have no snapshot, so any value that the count passed through meanwhile will do.
            before = earliest.get(name, claimed)
            agrees = min(before, claimed) <= figure <= max(before, claimed)
        live[name] = claimed if agrees else figure
    return _Reading(stored, live)


def _figures(registry: Registry, reading: _Reading, parts: Sequence[Figures | None], outcome: Outcome) -> Figures:
    rows = reading.live["record_count"]
    counted = reading.stored.get("record_count", rows)
    if registry.outline.model == "rollup":
        phantom = _total(part.phantom if part else None for part in parts)
        counted = reading.stored.get("record_count", _total(part.counted if part else None for part in parts))
    elif registry.outline.model == "B":
        phantom = outcome.tallies[registry.code].absent_files
    else:
        phantom = None if rows is None or counted is None else max(counted - rows, 0)
    actual, orphan = reading.live["actual_count"], reading.live["orphan_count"]
    return Figures(rows, counted, actual, orphan, phantom, counted_is_stored="record_count" in reading.stored)


def _judge(registry: Registry, reading: _Reading, outcome: Outcome) -> None:
    scope, differences, rows = Scope(registry.code), reading.differences, reading.live["record_count"]
    if registry.outline.model == "A" and rows is not None:
        counted = reading.stored.get("record_count", rows)
        outcome.record(
            "phantom",
            scope,
            Units.unnamed(max(counted - rows, 0)),
            f"The catalog counts {plural(counted, 'row')} in {registry.code}, but the table holds {rows:,}.",
            # A count covers no named unit, such as a row whose file was missing while the registry still had `files`.
            covered=Coverage.only(Units()),
            next_action="Find out where the rows went. If they were deleted on purpose, recount.",
            repair="recount",
        )
        if counted > rows:
            del differences["record_count"]
    outcome.tallies[registry.code].checked["stored count"] += len(reading.stored) - len(reading.unmeasured)
    is_rollup = registry.outline.model == "rollup"
    truth = "its children add up to" if is_rollup else "the live figure is"
    clauses = {name: f"{name} is {pair['stored']:,} but {truth} {pair['live']:,}" for name, pair in differences.items()}
    condition = "rollup_mismatch" if is_rollup else "drift"
    outcome.record(
        condition,
        scope,
        Units.detailed(clauses.items()),
        f"In the catalog row of {registry.code}, {'; '.join(clauses.values())}.",
        covered=Coverage.only(Units.of(set(STORED_COUNTS) - reading.unmeasured)) if reading.unmeasured else EVERYTHING,
        columns=differences,
    )

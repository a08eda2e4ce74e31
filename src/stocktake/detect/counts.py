"""Counts each registry's rows, and works out its figures from what all checks measured."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from stocktake.core.model import Figures
from stocktake.detect.outcome import Check, Outcome, Scope, Tally
from stocktake.site.registries import Registry, count_rows, leaves
from stocktake.site.survey import Site


def checks(site: Site, registry: Registry) -> list[Check]:
    def count() -> Outcome:
        outcome = Outcome()
        tally = outcome.tallies[registry.code]
        with site.reader.snapshot(registry.rows.table) as snapshot:
            tally.rows, tally.own_rows = count_rows(snapshot, registry.rows)
        return outcome

    return [Check(f"{registry.code}: rows", (Scope(registry.code),), count, registry.rows.table.estimated_rows)]


def compare(site: Site, selected: Sequence[Registry], outcome: Outcome) -> dict[str, Figures]:
    """Each registry's figures. With a catalog, this adds the findings about its stored counts to `outcome`."""
    stored_counts = None
    if site.catalog:
        from stocktake.catalog.checks.stored_counts import StoredCounts

        stored_counts = StoredCounts(site, site.catalog, selected, outcome)
    figures: dict[str, Figures] = {}
    for registry in sorted(selected, key=lambda registry: registry.outline.model == "rollup"):
        if registry.outline.model == "rollup":
            live = _sum(leaves(site.registries, registry.code), figures, outcome.tallies)
        else:
            live = _measured(registry, outcome.tallies[registry.code])
        judged: Figures | None = live
        if stored_counts and registry.entry:
            judged = stored_counts.judge(registry, live)
        elif site.catalog_failure:
            judged = None
        if judged is None:  # what the site claims about it is unknown
            outcome.tallies[registry.code].partly_checked = True
            judged = replace(live, counted=None, phantom=None if registry.outline.model == "A" else live.phantom)
        figures[registry.code] = judged
    return figures


def _measured(registry: Registry, tally: Tally) -> Figures:
    if registry.outline.model == "B":
        orphans = _total([tally.orphan_rows, tally.stray_files])
        return Figures(tally.rows, tally.rows, tally.files, orphans, tally.absent_files)
    return Figures(tally.rows, tally.rows, tally.rows, tally.orphan_rows, None if tally.rows is None else 0)


def _sum(parts: Sequence[Registry], figures: Mapping[str, Figures], tallies: Mapping[str, Tally]) -> Figures:
    """A rollup's rows and files are its leaves' as measured. Its other figures include the catalog's claims."""
    measured = [_measured(part, tallies[part.code]) for part in parts]
    judged = [figures.get(part.code, Figures()) for part in parts]
    return Figures(
        rows=_total(each.rows for each in measured),
        counted=_total(each.counted for each in judged),
        actual=_total(each.actual for each in measured),
        orphan=_total(each.orphan for each in judged),
        phantom=_total(each.phantom for each in judged),
    )


def _total(figures: Iterable[int | None]) -> int | None:
    """None unless all are known."""
    known = list(figures)
    if not known or None in known:
        return None
    return sum(figure or 0 for figure in known)

"""Long lists that nothing groups, and the groups of those that have a dimension."""

import json
from functools import partial
from typing import Any

from stocktake.detect.outcome import Check, Outcome, Scope
from stocktake.errors import ConfigError, Unreadable
from stocktake.site import Site
from stocktake.sources.dimensions import Dimension
from stocktake.sources.registries import Registry, count_rows
from stocktake.text import plural, suggestion
from stocktake.units import Units


def checks(site: Site, registry: Registry) -> list[Check]:
    scope, rows, labels = Scope(registry.code), registry.rows, site.config.labels
    dimension = _dimension(registry)

    def count_groups() -> Outcome:
        outcome = Outcome().clear(scope, "label_missing") if labels else Outcome()
        if dimension:
            with outcome.isolate_failure(scope), site.reader.snapshot(rows.table) as snapshot:
                outcome.tallies[registry.code].details["groups"] = dimension.groups(snapshot, rows).to_json()
        return outcome

    if has_dimension(registry):
        return [Check(f"{registry.code}: groups", (scope,), count_groups, rows.table.estimated_rows)]
    if labels is None:
        return []
    judge_length = partial(_judge_length, site, registry, labels.threshold)
    return [Check(f"{registry.code}: label", (scope,), judge_length, rows.table.estimated_rows)]


def has_dimension(registry: Registry) -> bool:
    """A catalog's group_by counts even if only the site understands it. An adopted label needs its column."""
    return bool(_dimension(registry) or (registry.entry and registry.entry.group_by))


def _dimension(registry: Registry) -> Dimension | None:
    table, text = registry.rows.table, registry.outline.group_by
    dimension = Dimension.parse(text, table) if text else None
    if dimension is None and (written := registry.settings.group_by):
        raise ConfigError(
            f"{registry.option}.group_by: '{written}' is no column of {table.qualified}, nor prefix(), folder() or "
            f"top_folder() of one, nor month() or year() of a date.{suggestion(written, table.columns)}"
        )
    return dimension


def _judge_length(site: Site, registry: Registry, threshold: int) -> Outcome:
    from stocktake.detect.label_choice import suggest

    scope, outcome = Scope(registry.code), Outcome()
    with site.reader.snapshot(registry.rows.table) as snapshot:
        count, _ = count_rows(snapshot, registry.rows)
    if count <= threshold:
        return outcome.clear(scope, "label_missing")
    if site.decisions.unreadable:
        raise Unreadable(f"the store, which may hold a label for it, could not be read: {site.decisions.unreadable}")
    if site.catalog_failure:
        raise Unreadable("the catalog, which may hold a group_by for it, could not be read")
    summary = f"{registry.code} has {plural(count, 'row')} and nothing to group them by (the threshold is {threshold})."
    next_action = "Set `group_by` on the registry. No column splits it well, apart from any that look private."
    evidence: dict[str, Any] = {"threshold": threshold}
    repair = None
    with outcome.isolate_failure(scope):
        if suggested := suggest(site.reader, registry.rows, count):
            dimension, groups = suggested
            setting = f"group_by = {json.dumps(str(dimension), ensure_ascii=False)}"
            next_action = f"Set {setting} on the registry ({groups.count} groups), or adopt it with a plan."
            repair = "label"
            evidence |= {"suggested_group_by": str(dimension), "suggested_groups": groups.to_json()}
    return outcome.record(
        "label_missing", scope, Units.unnamed(1), summary, next_action=next_action, repair=repair, **evidence
    )

"""Long lists that nothing groups, the dimension that would split each best, and the groups of those that have one."""

import itertools
import json
import math
import re
from collections import Counter
from collections.abc import Iterator
from functools import partial
from typing import Any

from psycopg.sql import SQL

from stocktake.catalog.checks.dimensions import MOST_GROUPS, TIME_TYPES, Dimension, Groups
from stocktake.core.errors import ConfigError, Unreadable
from stocktake.core.text import plural, suggestion
from stocktake.core.units import Units
from stocktake.db.queries import Queries
from stocktake.db.reader import Reader
from stocktake.db.rows import Rows
from stocktake.db.tables import Column, looks_secret, words
from stocktake.detect.outcome import Check, Outcome, Scope
from stocktake.site.registries import Registry, count_rows
from stocktake.site.survey import Site

QUERIES = Queries(__file__)
_SAMPLE_ROWS = 3000
_MOST_CANDIDATES = 200
_MOST_FULL_COUNTS = 3
_LARGEST_SHARE = 0.8
_ENOUGH_GROUPS = 8

# Labels are kept in the store and shown on the surface, so these columns and values are never suggested.
_PRIVATE_NAME = re.compile(
    r"mail|phone|address|birth|salary|ethnic|religio|diagnos|passport|national|medical|health|disab|marital|politic"
    r"|(user|nick|sur|fore|first|middle|last|full|given|family|maiden|real|legal|display|screen) ?name|^ *names? *$"
    r"|\b(key|login|mobile|tel|fax|ip|ssn|tax|iban|card|cvv|account|dob|born|age|gender|sex|race|blood|orientation"
    r"|income|wage|street|city|zip|postcode|postal|lat|lon|lng|user|author|owner|customer|client|patient|employee"
    r"|member|person|contact|assignee|reviewer|sender|recipient|actor|by|student|teacher|doctor|manager|staff|guest"
    r"|buyer|seller|driver|holder|applicant|creator|editor|approver|uploader|child|mother|father|spouse)s?\b"
)
_PRIVATE_VALUE = re.compile(
    r"@|://|\d{7}|\d+\.\d+\.\d+\.\d+|\d{3}[ .-]\d{2,4}[ .-]\d{3}|^\$\w+\$|[0-9a-fA-F]{8}-[0-9a-fA-F]{4}"
    r"|(?=[A-Za-z+=]*\d)[A-Za-z0-9+=]{16}|(^|/)(home|[Uu]sers)/|.{61}|\n"
)
_NAMES_A_CLASS = re.compile(r"\b(type|role|status|kind|category) *$")
_CLASSIFYING = re.compile(r"\b(category|kind|type|class|group|section|species|status|state|level|topic|collection)\b")
_PATH = re.compile(r"\b((file)?(path|name)|file|folder|dir|directory|location|route|slug|image|attachment|key)\b")
_CREATION = re.compile(r"\b(created|published|inserted|uploaded)\b")
_MEASURE = re.compile(r"\b(count|total|size|bytes|price|amount|quantity|qty|sort|position|width|height|duration)\b")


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


def suggest(reader: Reader, rows: Rows, count: int) -> tuple[Dimension, Groups] | None:
    """The best dimension for about `count` rows, if any splits them. A sample shortlists, and a count decides."""
    appeal = dict(itertools.islice(_candidates(rows), _MOST_CANDIDATES))
    sampled = _sample(reader, rows, list(appeal), count) if appeal else {}
    scores = {
        dimension: appeal[dimension] * _spread(groups)
        for dimension, groups in sampled.items()
        if _suits(dimension, groups)
    }
    for dimension in sorted(scores, key=lambda dimension: -scores[dimension])[:_MOST_FULL_COUNTS]:
        with reader.snapshot(rows.table) as snapshot:
            groups = dimension.groups(snapshot, rows)
        if _suits(dimension, groups):
            return dimension, groups
    return None


def is_useful(groups: Groups) -> bool:
    """Whether these groups split the list, and their labels are fit to show."""
    return (
        2 <= groups.count <= min(MOST_GROUPS, groups.rows / 2)
        and max(groups.sizes.values()) <= _LARGEST_SHARE * groups.rows
        and groups.sizes.get(None, 0) < groups.rows / 2
        and sum(size == 1 for size in groups.sizes.values()) <= groups.rows / 5
        and not any(_PRIVATE_VALUE.search(label) for label in groups.sizes if label)
    )


def _suits(dimension: Dimension, groups: Groups) -> bool:
    """In a private column, only a prefix in capitals is a code's: `DOT` of `DOT-1`, but not `first` of `first_last`."""
    needs_capitals = dimension.form == "prefix" and _is_named(_PRIVATE_NAME, dimension.column)
    return is_useful(groups) and not (needs_capitals and any(label and not label.isupper() for label in groups.sizes))


def _spread(groups: Groups) -> float:
    """The entropy of the split. Past a handful of even groups, more are no better."""
    shares = (size / groups.rows for size in groups.sizes.values())
    return min(-sum(share * math.log(share) for share in shares), math.log(_ENOUGH_GROUPS))


def _candidates(rows: Rows) -> Iterator[tuple[Dimension, float]]:
    for column in rows.table.columns.values():
        if column.readable and (not looks_secret(column.name) or _NAMES_A_CLASS.search(words(column.name))):
            for form, appeal in _forms(column, words(column.name)).items():
                if form in ("prefix", "folder", "top_folder") or not _is_named(_PRIVATE_NAME, column):
                    yield Dimension(form, column), appeal


def _is_named(names: re.Pattern[str], column: Column) -> bool:
    """A last word that classifies overrules the others: `account_type` holds no accounts."""
    return bool(names.search(words(column.name))) and not _NAMES_A_CLASS.search(words(column.name))


def _forms(column: Column, name: str) -> dict[str, float]:
    """The ways to group by a column, and how much each says to a reader."""
    named_for_it = 2 if _CLASSIFYING.search(name) else 1
    if column.category == "S":
        folders = {"folder": 0.9, "top_folder": 0.85} if _PATH.search(name) else {}
        return {"column": named_for_it, "prefix": 0.9, **folders}
    if column.category in ("E", "B"):
        return {"column": named_for_it}
    if column.base_type in ("int2", "int4", "int8") and not _MEASURE.search(name):
        return {"column": 0.3 * named_for_it}
    if column.base_type in TIME_TYPES:
        return {"month": 0.4, "year": 0.3} if _CREATION.search(name) else {"month": 0.3, "year": 0.2}
    return {}


def _sample(reader: Reader, rows: Rows, dimensions: list[Dimension], count: int) -> dict[Dimension, Groups]:
    table, percent = rows.table, min(100, 100 * _SAMPLE_ROWS / max(count, 1))
    query = QUERIES["sample_pages" if table.allows_tablesample else "sample_rows"]
    labels = SQL(", ").join(dimension.sql for dimension in dimensions)
    sample = query.format(labels=labels, table=table.source, filter=rows.filter, percent=percent, most=3 * _SAMPLE_ROWS)
    tallies = {dimension: Counter[str | None]() for dimension in dimensions}
    with reader.snapshot(table) as snapshot:
        for row in snapshot.read(sample):
            for tally, label in zip(tallies.values(), row, strict=True):
                if len(tally) <= MOST_GROUPS:
                    tally[label] += 1
    return {dimension: Groups(dict(tally), len(tally), tally.total()) for dimension, tally in tallies.items()}

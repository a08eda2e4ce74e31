"""Registries that have nothing behind them, and tables and storage locations that no registry covers."""

import fnmatch
import json
import re
from collections import Counter
from typing import TYPE_CHECKING

from psycopg.sql import SQL

from stocktake.core.errors import ConfigError
from stocktake.core.text import plural, suggestion
from stocktake.core.units import Units
from stocktake.db.queries import Queries, configured
from stocktake.db.tables import TableName
from stocktake.detect.outcome import Check, Outcome, Scope
from stocktake.site.registries import Registry, uncovered_tables
from stocktake.site.survey import Site

if TYPE_CHECKING:
    from stocktake.frameworks.base import Framework

QUERIES = Queries(__file__)


def judge_definition(registry: Registry) -> Outcome:
    """`missing_table` and `unmonitored`, which need no query."""
    scope, outline, outcome = Scope(registry.code), registry.outline, Outcome()
    missing = Units()
    if outline.table and not registry.has_rows:
        missing = Units.detailed([(outline.table, "no such table")])
    outcome.record(
        "missing_table", scope, missing, f"{scope.code} names the table {outline.table}, which does not exist."
    )
    lack = None
    if outline.model == "B" and not registry.settings.files:
        lack = "stands for files, but has no `files` section that says where they are"
    elif outline.model == "A" and not outline.table:
        lack = "has neither a table nor children"
    return outcome.record(
        "unmonitored", scope, Units.unnamed(int(bool(lack))), f"{scope.code} {lack}, so nothing checks it."
    )


def left_out(site: Site, registry: Registry) -> list[Check]:
    """Passes on what a framework knows that it cannot check in a registry."""
    sentences = [each for given in site.framework_rules.get(registry.code, []) for each in given.left_out]

    def tell() -> Outcome:
        outcome = Outcome()
        outcome.tallies[registry.code].left_out += sentences
        return outcome

    return [Check(registry.code, (), tell)] if sentences else []


def checks(site: Site) -> list[Check]:
    return _tables(site) + [check for framework in site.frameworks for check in _locations(site, framework)]


def _locations(site: Site, framework: "Framework") -> list[Check]:
    """A framework's files in a location that no file rule reaches are unmonitored, not missing."""
    locations = framework.locations()
    holders = [registry for registry in site.registries.values() if registry.settings.files]
    # A registry with a problem is unverifiable already, and may be the one that reaches a location.
    if locations is None or any(registry.problem for registry in holders):
        return []
    table = locations.table
    watched = []
    for registry in holders:
        if registry.has_rows and registry.rows.table.oid == table.oid:
            for rule in registry.settings.files:
                if rule.expects_a_file:
                    watched.append(SQL("({} AND {})").format(registry.rows.filter, configured(rule.where)))
    query = QUERIES["locations"].format(
        table=table.source,
        location=table.column(locations.column, framework.name).sql,
        has_file=locations.has_file,
        watched=SQL(" OR ").join([SQL("false"), *watched]),
    )

    def find_unwatched() -> Outcome:
        outcome, files, reached = Outcome(), Counter[str](), Counter[str]()
        with site.reader.snapshot(table) as snapshot:
            for name, count, watched_count in snapshot.read(query):
                files[name] += count
                reached[name] += watched_count
        for name, count in sorted((name, count) for name, count in files.items() if not reached[name]):
            outcome.record(
                "unmonitored",
                Scope(f"{table.name}@{name}", "source"),
                Units.unnamed(1),
                f"{framework.title} keeps {plural(count, 'file')} in the {locations.noun} '{name}', "
                "which nothing checks.",
                next_action=f"Run `stocktake init --print --files` with that {locations.noun}'s folder or s3:// "
                "address, and copy its sections into stocktake.toml.",
                files=count,
            )
        outcome.swept.add(f"unmonitored:{table.name}@")
        return outcome

    return [Check("storage locations", (Scope(table.qualified, "table"),), find_unwatched, table.estimated_rows)]


def _tables(site: Site) -> list[Check]:
    settings = site.config.coverage
    if settings is None:
        return []
    schemas = site.inventory.schemas()
    for glob in settings.schemas:
        if glob not in schemas and not fnmatch.filter(schemas, glob):
            raise ConfigError(f"coverage.schemas: there is no schema '{glob}'.{suggestion(glob, schemas)}")
    if site.catalog_failure:
        return []

    def find_unregistered() -> Outcome:
        outcome = Outcome()
        for table in uncovered_tables(site.config, site.inventory, site.registries.values()):
            summary = f"The table {table.qualified} belongs to no registry, so nothing checks it."
            if settings.needs_catalog_row:
                summary = f"The table {table.qualified} has no row in the catalog."
            units = Units.detailed([(table.qualified, "no registry names this table")])
            advice = _how_to_register(site, table)
            outcome.record("unregistered", Scope(table.qualified, "table"), units, summary, next_action=advice)
        # Up to its first wildcard, a glob also stands for a schema that it matched and that has been dropped since.
        outcome.swept.update(re.split(r"[*?\[]", f"unregistered:{glob}.")[0] for glob in settings.schemas)
        return outcome

    return [Check("coverage", (), find_unregistered)]


def _how_to_register(site: Site, table: TableName) -> str:
    if site.catalog:
        return "Add a catalog row for it (a worker proposes one), or list it in `coverage.ignore`."
    return f"Add {registry_heading(site.inventory.spelling(table))} to stocktake.toml, or list it in `coverage.ignore`."


def registry_heading(code: str) -> str:
    return f"[registry.{code if re.fullmatch('[A-Za-z0-9_-]+', code) else json.dumps(code, ensure_ascii=False)}]"

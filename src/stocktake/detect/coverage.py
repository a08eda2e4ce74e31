"""Registries that have nothing behind them, and tables and storage locations that no registry covers."""

import json
import re
from fnmatch import fnmatchcase

from stocktake.db.tables import TableName
from stocktake.detect.outcome import Check, Outcome, Scope
from stocktake.errors import ConfigError
from stocktake.site import Site
from stocktake.sources.own_rows import OwnRows
from stocktake.sources.registries import Registry
from stocktake.text import plural, suggestion
from stocktake.units import Units


def judge_definition(registry: Registry) -> Outcome:
    """`missing_table` and `unmonitored`, which need no query."""
    scope, outline, outcome = Scope(registry.code), registry.outline, Outcome()
    missing = Units.of([outline.table] if outline.table and not registry.has_rows else [])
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


def checks(site: Site) -> list[Check]:
    return _tables(site) + _storage_locations(site)


def _storage_locations(site: Site) -> list[Check]:
    """Directus's files in a location that no `files` section reaches are unmonitored, not missing."""
    directus = site.directus
    if directus is None:
        return []
    files = directus.files
    holders = [registry for registry in site.registries.values() if registry.settings.files]
    if any(registry.problem for registry in holders):
        return []  # it is unverifiable already, and may be the one that reaches a location
    watched = [registry.rows for registry in holders if registry.has_rows and registry.rows.table.oid == files.oid]

    def find_unwatched() -> Outcome:
        outcome = Outcome()
        for location, count in directus.unwatched_locations(site.reader, watched).items():
            outcome.record(
                "unmonitored",
                Scope(f"{files.name}@{location}", "source"),
                Units.unnamed(1),
                f"Directus keeps {plural(count, 'file')} in the storage location '{location}', which nothing checks.",
                next_action="Run `stocktake init --print --files` with that location's folder or s3:// address, "
                "and copy its sections into stocktake.toml.",
                files=count,
            )
        outcome.swept.add(f"unmonitored:{files.name}@")
        return outcome

    return [Check("storage locations", (Scope(files.qualified, "table"),), find_unwatched, files.estimated_rows)]


def _tables(site: Site) -> list[Check]:
    settings = site.config.coverage
    if settings is None:
        return []
    schemas = site.inventory.schemas()
    for schema in settings.schemas:
        if schema not in schemas:
            raise ConfigError(f"coverage.schemas: there is no schema '{schema}'.{suggestion(schema, schemas)}")
    if site.catalog_failure:
        return []
    accounted, own = _accounted_for(site), OwnRows(site.config.store, site.inventory)

    def find_unregistered() -> Outcome:
        outcome = Outcome()
        for table in site.inventory.tables:
            if (
                table.schema in settings.schemas
                and table.kind in "rp"
                and not (table.is_partition or table.in_extension or own.is_store_table(table.oid, table.schema))
                and table.oid not in accounted
                and not any(
                    fnmatchcase(name, glob) for name in (table.name, table.qualified) for glob in settings.ignore
                )
            ):
                summary = f"The table {table.qualified} belongs to no registry, so nothing checks it."
                scope, units = Scope(table.qualified, "table"), Units.of([table.qualified])
                outcome.record("unregistered", scope, units, summary, next_action=_how_to_register(site, table))
        outcome.swept.update(f"unregistered:{schema}." for schema in settings.schemas)
        return outcome

    return [Check("coverage", (), find_unregistered)]


def _how_to_register(site: Site, table: TableName) -> str:
    if site.catalog:
        return "Add a catalog row for it (a worker proposes one), or list it in `coverage.ignore`."
    return f"Add {registry_heading(site.inventory.spelling(table))} to stocktake.toml, or list it in `coverage.ignore`."


def registry_heading(code: str) -> str:
    return f"[registry.{code if re.fullmatch('[A-Za-z0-9_-]+', code) else json.dumps(code, ensure_ascii=False)}]"


def _accounted_for(site: Site) -> set[int]:
    names = [registry.outline.table for registry in site.registries.values()]
    names += [section.table for section in (site.config.catalog, site.config.births) if section]
    return {table.oid for name in names if name and (table := site.inventory.find(name))}

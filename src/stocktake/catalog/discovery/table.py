"""A site's own `meta_catalog`."""

from collections.abc import Mapping

from stocktake.catalog.discovery import conventions
from stocktake.catalog.table import STORED_COUNTS, Catalog, CatalogEntry
from stocktake.core.config.settings import CatalogSettings, Config, CoverageSettings
from stocktake.core.errors import ConfigError, Unreachable, Unreadable
from stocktake.core.text import plural, some_of
from stocktake.db.tables import Table
from stocktake.discover.database import Database
from stocktake.discover.draft import Draft, RegistryDraft
from stocktake.discover.files.place import Place

_WRITTEN_BY_ONBOARD = ("registry_collection", "name", "code", "source_model", "source_location")
_RETIRED = ("archived", "deleted", "deprecated", "disabled", "draft", "inactive", "planned", "retired")
_IN_USE = f"lower(coalesce(status::text, '')) NOT IN {_RETIRED}"


def add_catalog(draft: Draft, database: Database, table: Table) -> Mapping[str, CatalogEntry] | None:
    """Registers the catalog's rows, and returns them; None if they could not be read."""
    settings = CatalogSettings(table=database.name(table), where=_IN_USE if "status" in table.columns else None)
    section = draft.section("catalog", why="Each row of this table is a registry.")
    section.set("table", settings.table).set("where", settings.where)
    try:
        with database.reader.snapshot(table) as snapshot:
            entries = Catalog(settings, database.inventory).entries(snapshot)
    except Unreachable:
        raise
    except Unreadable as error:
        draft.attention.append(f"The catalog could not be read ({error}). Once it can, run `init --force`.")
        return None
    except ConfigError as error:
        section.active = False
        draft.attention.append(f"{error} Mend that, and run `init --force`; until then [catalog] is commented out.")
        return {}
    parents = {entry.parent_code for entry in entries.values()}
    for code, entry in entries.items():
        name = entry.table_name(database.inventory)
        registry = draft.register(code, database.inventory.find(name) if name else None, implied=True)
        registry.catalogued, registry.takes_files = True, (entry.source_model or "").upper() == "B"
        if not (name or entry.folder or code in parents):
            _guess_children(draft, entry, entries, database)
    # A total's row is no model for the row of a table.
    of_tables = {code for code in entries if draft.registries[code].table}
    sample = [row for row in conventions.sample_of(database, table) if (row.get("code") or "").strip() in of_tables]
    passed_over = [*STORED_COUNTS, "code_column", "parent_code", "group_by"]
    conventions.add_values(draft, database, section, table, sample, _WRITTEN_BY_ONBOARD, passed_over)
    conventions.add_cleanup(draft, database, table)
    draft.found.append(f"the catalog {settings.table}, with {plural(len(entries), 'registry')}")
    return entries


def _guess_children(
    draft: Draft, rollup: CatalogEntry, entries: Mapping[str, CatalogEntry], database: Database
) -> None:
    total = rollup.stored.get("record_count")
    leaves = [
        entry for entry in entries.values() if entry.stored.get("record_count") and entry.table_name(database.inventory)
    ]
    levels = {entry.composition_level for entry in leaves}
    groups = [[entry] for entry in leaves] + [leaves]
    groups += [[entry for entry in leaves if entry.composition_level == level] for level in levels]
    fitting = {
        tuple(sorted(entry.code for entry in group))
        for group in groups
        if total and sum(entry.stored.get("record_count", 0) for entry in group) == total
    }
    children = fitting.pop() if len(fitting) == 1 else ()
    why = f"{rollup.code} has no table, and no row names it as parent_code, so it is unmonitored until it has children."
    why += f" Guess: the record_count of these adds up to its own, {total:,}." if children else ""
    draft.registries[rollup.code].head.set("children", list(children), active=False).why = why
    draft.childless.append(rollup.code)


def catalog_places(
    draft: Draft, entries: Mapping[str, CatalogEntry], given: list[Place], config: Config
) -> list[Place]:
    """The places that were given, and the catalog's File: folders that exist here."""
    places = {place.store.location: place for place in given}
    for code, entry in entries.items():
        registry = draft.registries[code]
        if entry.folder and registry.table:
            try:
                place = Place(entry.folder, config)
            except (Unreadable, ConfigError):
                continue
            registry.folder, registry.takes_files = place.store.location, True
            places.setdefault(place.store.location, place)
    return list(places.values())


def _keep_unregistered(draft: Draft) -> None:
    """A table that the catalog lacks is a finding, which no section that `init` writes may make go away."""
    catalogued = {each.table.oid for each in draft.registries.values() if each.catalogued and each.table}
    outside = [each for each in draft.registries.values() if each.table and each.table.oid not in catalogued]
    for registry in outside:
        registry.implied = registry.implied or not registry.has_rules  # so that its bare section is not written
    if names := [registry.code for registry in outside if not registry.extra]:
        draft.found.append(f"tables that the catalog lacks: {some_of(names)}")
    for section in draft.sections:
        if section.header == ("coverage",):
            section.why = "A table here that has no row in the catalog is reported as unregistered."
            coverage = CoverageSettings(ignore=tuple(section.strings("ignore")))
            with_rules = [registry.table for registry in outside if registry.table and registry.has_rules]
            if any(not coverage.ignores(table.schema, table.name) for table in with_rules):
                section.set("needs_catalog_row", True, "even if it has a section below")


def note_unmonitored(draft: Draft, entries: Mapping[str, CatalogEntry]) -> None:
    """The last step of a draft."""

    def lacks_files(registry: RegistryDraft) -> bool:
        return (entries[registry.code].source_model or "").upper() == "B" and not registry.has_files

    if draft.is_active("catalog"):
        _keep_unregistered(draft)
    if draft.childless:
        draft.attention.append(f"Say which registries each of these sums, in `children`: {', '.join(draft.childless)}.")
    if codes := [code for code in entries if lacks_files(draft.registries[code])]:
        draft.attention.append(
            f"The files of {', '.join(codes)} were not found, so `check` reports them as unmonitored. A File: folder "
            "starts at the configuration's folder; if it lies elsewhere, run `init --force` with --files DIR."
        )

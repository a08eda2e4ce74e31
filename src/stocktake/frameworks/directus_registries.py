"""Merges Directus's collections beneath the configuration and the catalog, so that no table is registered twice."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace

from stocktake.config.registry import RegistrySettings
from stocktake.config.relations import RelationSettings
from stocktake.config.settings import Config
from stocktake.db.inventory import Inventory
from stocktake.db.tables import Table
from stocktake.errors import Unreadable
from stocktake.frameworks.directus import SYSTEM_PREFIX, DataModel, Directus
from stocktake.sources.registries import Registry


def with_collections(
    config: Config,
    inventory: Inventory,
    directus: Directus,
    model: DataModel,
    registries: Mapping[str, Registry],
    *,
    may_add: bool,
) -> dict[str, RegistrySettings]:
    """The `[registry]` sections as they would read if someone kept them in step with Directus."""
    declared = dict(config.registry)
    owners = _by_collection(directus, registries)
    bookkeeping = _bookkeeping(config, inventory)
    collections = set(model.collections)
    for collection in sorted({*collections, *model.relations}):
        relations = model.relations.get(collection, [])
        table = inventory.find(directus.qualified(collection))
        births = bool(
            config.births and table and needs_births(table, config.births.column, has_catalog=bool(config.catalog))
        )
        if existing := owners.get(collection):
            declared |= _completed(existing, relations, births=births or collection not in collections)
        elif may_add and not directus.ignores(collection) and (relations or not (table and table.oid in bookkeeping)):
            code = directus.qualified(collection) if collection in registries else collection
            name = directus.table_name(collection)
            declared.setdefault(code, RegistrySettings(table=name, births=births, relations=tuple(relations)))
    return declared


def needs_births(table: Table, column: str | None, *, has_catalog: bool) -> bool:
    """For a collection of which nobody has said so. Where there is a catalog, births come with the catalog row."""
    return not has_catalog and column in table.columns


def _completed(
    owners: list[Registry], relations: list[RelationSettings], *, births: bool
) -> dict[str, RegistrySettings]:
    """The settings of one collection's registries, with what they leave unsaid filled in."""
    written = {relation.column for registry in owners for relation in registry.settings.relations}
    added = tuple(relation for relation in relations if relation.column not in written)
    covering = {registry.code for registry in _covering(owners)}
    completed = {}
    for registry in owners:
        settings = registry.settings
        said = registry.entry is not None or "births" in settings.model_fields_set
        completed[registry.code] = settings.model_copy(
            update={
                "relations": settings.relations + (added if registry.code in covering else ()),
                "births": settings.births if said else births,
            }
        )
    return completed


def without_relations(directus: Directus, registries: Mapping[str, Registry]) -> dict[str, Registry]:
    """Where Directus's tables could not be read, a collection must not pass on the relations that are known."""
    problem = Unreadable("Directus's tables, which list this collection's relations, could not be read")
    doubted = {
        registry.code: replace(registry, problem=problem)
        for collection, owners in _by_collection(directus, registries).items()
        for registry in owners
        if registry.has_rows and not collection.startswith(SYSTEM_PREFIX)
    }
    return {**registries, **doubted}


def _by_collection(directus: Directus, registries: Mapping[str, Registry]) -> dict[str, list[Registry]]:
    owners = defaultdict(list)
    for registry in registries.values():
        if registry.has_rows:
            if registry.rows.table.schema == directus.schema:
                owners[registry.rows.table.name].append(registry)
        elif registry.outline.table:
            owners[registry.outline.table.removeprefix(f"{directus.schema}.")].append(registry)
    return owners


def _covering(owners: list[Registry]) -> list[Registry]:
    """One registry of the whole table, so that a fault is filed once; failing that, each registry of a part."""
    whole = [registry for registry in owners if not registry.settings.where]
    return sorted(whole, key=lambda registry: registry.entry is None)[:1] or owners


def _bookkeeping(config: Config, inventory: Inventory) -> set[int]:
    """The tables that coverage passes over too."""
    names = [section.table for section in (config.catalog, config.births) if section]
    adopted = (config.store.issues, config.store.outbox, config.store.event_types)
    return {table.oid for name in (*names, *adopted) if name and (table := inventory.find(name))}

"""The tables that `[coverage]` is about and that no registry covers."""

from collections.abc import Iterable

from stocktake.config.settings import Config
from stocktake.db.inventory import Inventory
from stocktake.db.tables import TableName
from stocktake.sources.own_rows import OwnRows
from stocktake.sources.registries import Registry


def uncovered_tables(config: Config, inventory: Inventory, registries: Iterable[Registry]) -> list[TableName]:
    settings = config.coverage
    if settings is None:
        return []
    names = [registry.outline.table for registry in registries if registry.entry or not settings.needs_catalog_row]
    names += [section.table for section in (config.catalog, config.births) if section]
    covered = {found.oid for name in names if name and (found := inventory.find(name))}
    own = OwnRows(config.store, inventory)
    uncovered = []
    for table in inventory.tables:
        if table.kind not in "rp" or table.is_partition or table.in_extension:
            continue
        if table.oid in covered or own.is_store_table(table.oid, table.schema):
            continue
        if settings.includes(table.schema) and not settings.ignores(table.schema, table.name):
            uncovered.append(table)
    return uncovered

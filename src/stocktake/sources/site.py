"""One look at a site: its tables, its catalog and its registries."""

from dataclasses import dataclass

from stocktake.config.settings import Config
from stocktake.db.inventory import Inventory
from stocktake.db.reader import Reader
from stocktake.errors import Unreachable, Unreadable
from stocktake.model import Decisions
from stocktake.sources.catalog import Catalog, CatalogEntry
from stocktake.sources.registries import Registry, build_registries


@dataclass(frozen=True)
class Site:
    config: Config
    reader: Reader
    decisions: Decisions
    inventory: Inventory
    catalog: Catalog | None
    catalog_failure: Unreadable | None  # set when the list of registries is incomplete
    registries: dict[str, Registry]

    @classmethod
    def survey(cls, config: Config, reader: Reader, decisions: Decisions) -> "Site":
        inventory = Inventory(reader.rows, config.store.schema_name)
        catalog = Catalog(config.catalog, inventory) if config.catalog else None
        entries: dict[str, CatalogEntry] | None = {}
        failure = None
        try:
            if catalog:
                with reader.snapshot(catalog.table) as snapshot:
                    entries = catalog.entries(snapshot)
        except Unreachable:
            raise
        except Unreadable as error:
            entries, failure = None, error
        registries = build_registries(config, config.registry, entries, inventory, decisions.labels)
        return cls(config, reader, decisions, inventory, catalog, failure, registries)

"""One look at a site: its tables, its catalog and its registries."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import TypeVar

from stocktake.config.settings import Config
from stocktake.db.inventory import Inventory
from stocktake.db.reader import Reader
from stocktake.db.tables import Table
from stocktake.errors import Unreachable, Unreadable
from stocktake.frameworks.directus import DataModel, Directus
from stocktake.frameworks.directus_registries import with_collections, without_relations
from stocktake.model import Decisions, Memory
from stocktake.sources.catalog import Catalog, CatalogEntry
from stocktake.sources.registries import Registry, build_registries

Listings = dict[str, Unreadable | None]
_Listed = TypeVar("_Listed")
_ATTEMPTS = 5


@dataclass(frozen=True)
class Site:
    config: Config
    reader: Reader
    decisions: Decisions
    inventory: Inventory
    catalog: Catalog | None
    directus: Directus | None
    listings: Listings  # each table that lists registries, and why it could not be read
    registries: dict[str, Registry]
    memory: Memory = field(default_factory=Memory)
    deep: bool = False  # read all content, whatever `verify.budget` says

    @property
    def catalog_failure(self) -> Unreadable | None:
        """Set when the list of registries is incomplete."""
        return next(filter(None, self.listings.values()), None)

    @classmethod
    def survey(cls, config: Config, reader: Reader, decisions: Decisions) -> "Site":
        listings: Listings = {}
        inventory, directus, model = _tables_and_collections(config, reader, listings)
        catalog = Catalog(config.catalog, inventory) if config.catalog else None
        entries = _read(listings, catalog.table, lambda: _entries(catalog, reader)) if catalog else {}
        registries = build_registries(config, config.registry, entries, inventory, decisions.labels)
        if directus and model:
            # Without the catalog, nobody knows which collections already have a code there.
            declared = with_collections(config, inventory, directus, model, registries, may_add=entries is not None)
            registries = build_registries(config, declared, entries, inventory, decisions.labels)
        elif directus:
            registries = without_relations(directus, registries)
        return cls(config, reader, decisions, inventory, catalog, directus, listings, registries)


def _tables_and_collections(
    config: Config, reader: Reader, listings: Listings
) -> tuple[Inventory, Directus | None, DataModel | None]:
    """Read until the two agree: a collection made or deleted in between would look missing or unregistered."""
    for _ in range(_ATTEMPTS):
        inventory = Inventory(reader.rows, config.store.schema_name)
        if config.directus is None:
            return inventory, None, None
        directus = Directus(config.directus, inventory)
        model = _read(listings, directus.table, partial(directus.data_model, reader))
        if model is None or model.fits_inventory:
            return inventory, directus, model
    listings[directus.table.qualified] = Unreadable("tables kept being created or dropped while it was read")
    return inventory, directus, None


def _entries(catalog: Catalog, reader: Reader) -> dict[str, CatalogEntry]:
    with reader.snapshot(catalog.table) as snapshot:
        return catalog.entries(snapshot)


def _read(listings: Listings, table: Table, read: Callable[[], _Listed]) -> _Listed | None:
    listings[table.qualified] = None
    try:
        return read()
    except Unreachable:
        raise
    except Unreadable as error:
        listings[table.qualified] = error
        return None

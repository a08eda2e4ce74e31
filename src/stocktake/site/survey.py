"""One look at a site: its tables, its catalog, its frameworks and its registries."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, TypeVar

from stocktake.catalog.table import Catalog, CatalogEntry
from stocktake.core.config.registry import RegistrySettings
from stocktake.core.config.settings import Config
from stocktake.core.errors import Unreadable, unless_unreadable
from stocktake.core.model import Decisions, Memory
from stocktake.db.inventory import Inventory
from stocktake.db.reader import Reader
from stocktake.db.tables import Table
from stocktake.site.registries import Registry, build_registries, uncovered_tables

if TYPE_CHECKING:  # a site without a framework does not pay for importing them
    from stocktake.frameworks.base import Framework, Rules, SkippedMentions, TableRules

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
    frameworks: Mapping[Framework, Rules | None]  # None where its rules could not be read
    listings: Listings  # each table that lists registries, and why it could not be read
    registries: dict[str, Registry]
    framework_rules: Mapping[str, list[TableRules]]  # by the code of the registry that took them
    memory: Memory = field(default_factory=Memory)
    deep: bool = False  # read all content, whatever `verify.budget` says

    @property
    def catalog_failure(self) -> Unreadable | None:
        """Set when the list of registries is incomplete."""
        return next(filter(None, self.listings.values()), None)

    @property
    def skipped_mentions(self) -> tuple[SkippedMentions, ...]:
        """The logs and caches of the site's frameworks."""
        skipped = (each for framework in self.frameworks for each in framework.skipped_mentions())
        return tuple(each for each in skipped if self.inventory.exists(each.table))

    @classmethod
    def survey(cls, config: Config, reader: Reader, decisions: Decisions) -> Site:
        listings: Listings = {}
        inventory, frameworks = _tables_and_frameworks(config, reader, listings)
        catalog = Catalog(config.catalog, inventory) if config.catalog else None
        entries = _read(listings, catalog.table, lambda: _entries(catalog, reader)) if catalog else {}

        def build(declared: Mapping[str, RegistrySettings]) -> dict[str, Registry]:
            return build_registries(config, declared, entries, inventory, decisions.labels)

        declared = config.registry
        registries = build(declared)
        if not frameworks and not config.coverage:
            return cls(config, reader, decisions, inventory, catalog, {}, listings, registries, {})
        from stocktake.frameworks import table

        for framework, rules in frameworks.items():
            if rules:
                # Without the catalog, nobody knows which tables already have a code there.
                declared = table.with_rules(declared, framework, rules, registries, may_add=entries is not None)
                registries = build(declared)
        if config.coverage and config.coverage.count_others and not any(listings.values()):
            declared = declared | _other_tables(config, inventory, registries)
            registries = build(declared)
        if frameworks:
            registries = build(table.amended(declared, list(frameworks), registries))
        for framework in (each for each, rules in frameworks.items() if rules is None):
            registries |= table.doubted(framework, registries)
        given = table.by_registry(frameworks, registries)
        return cls(config, reader, decisions, inventory, catalog, frameworks, listings, registries, given)


def _tables_and_frameworks(
    config: Config, reader: Reader, listings: Listings
) -> tuple[Inventory, dict[Framework, Rules | None]]:
    """Read until the two agree: a table that was made or dropped in between would look missing or unregistered."""
    if not config.frameworks:
        return Inventory(reader.rows, config.store.schema_name), {}
    from stocktake.frameworks.table import configured

    for _ in range(_ATTEMPTS):
        inventory = Inventory(reader.rows, config.store.schema_name)
        read = {each: _read(listings, each.main_table, each.rules) for each in configured(config, inventory, reader)}
        outdated = [framework for framework, rules in read.items() if rules and not rules.fits_inventory]
        if not outdated:
            break
    for framework in outdated:
        listings[framework.main_table.qualified] = Unreadable("tables kept being created or dropped while it was read")
    return inventory, read | dict.fromkeys(outdated)


def _other_tables(
    config: Config, inventory: Inventory, registries: Mapping[str, Registry]
) -> dict[str, RegistrySettings]:
    """The sections that `coverage.count_others` stands for."""
    from stocktake.frameworks.table import has_births

    others = uncovered_tables(config, inventory, registries.values())
    inventory.preload(table.qualified for table in others)
    sections = {}
    for table in others:
        name = inventory.spelling(table)
        births = has_births(config, inventory.find(name))
        sections[table.qualified if name in registries else name] = RegistrySettings(table=name, births=births)
    return {code: section for code, section in sections.items() if code not in registries}


def _entries(catalog: Catalog, reader: Reader) -> dict[str, CatalogEntry]:
    with reader.snapshot(catalog.table) as snapshot:
        return catalog.entries(snapshot)


def _read(listings: Listings, table: Table, read: Callable[[], _Listed]) -> _Listed | None:
    listings[table.qualified] = None
    with unless_unreadable(lambda error: listings.update({table.qualified: error})):
        return read()
    return None

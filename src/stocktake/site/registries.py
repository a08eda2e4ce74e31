"""Merges the configuration and the catalog into one tree of registries, and finds the tables that none covers."""

import graphlib
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace

from psycopg.sql import SQL, Composable

from stocktake.catalog.table import CatalogEntry
from stocktake.core.conditions import ISSUE_SOURCE, OUTBOX_MARKER, OWN_EVENT_TYPES
from stocktake.core.config.files import FilesSettings
from stocktake.core.config.registry import RegistrySettings
from stocktake.core.config.settings import Config, StoreSettings
from stocktake.core.errors import ConfigError, Unreadable
from stocktake.core.model import Model, RegistryOutline
from stocktake.core.text import suggestion
from stocktake.db.inventory import Inventory
from stocktake.db.rows import Rows
from stocktake.db.snapshot import Snapshot
from stocktake.db.tables import Table, TableName


class OwnRows:
    """Tells the rows that Stocktake wrote from the site's, also in the tables that they share."""

    def __init__(self, store: StoreSettings, inventory: Inventory) -> None:
        self._schema = store.schema_name
        marks = (
            (store.issues or f"{self._schema}.system_issues", "source", [ISSUE_SOURCE]),
            (store.outbox, OUTBOX_MARKER, None),
            (store.event_types, "event_type", list(OWN_EVENT_TYPES)),
        )
        self.shared_tables: list[Table] = []  # those that hold its issues and events, if they are in this database
        self._marks: dict[int, tuple[str, list[str] | None]] = {}
        for name, column, values in marks:
            if name and (table := inventory.find(name)):
                self.shared_tables.append(table)
                self._marks[table.oid] = column, values

    def is_store_table(self, oid: int, schema: str) -> bool:
        return schema == self._schema or oid in self._marks

    def condition(self, table: Table) -> Composable | None:
        """True for Stocktake's rows in `table`; None where it has none."""
        if table.oid not in self._marks:
            return SQL("true") if table.schema == self._schema else None
        name, values = self._marks[table.oid]
        if name not in table.columns:
            return None
        if values is None:
            return SQL("{} IS NOT NULL").format(table.columns[name].sql)
        return SQL("{}::text = ANY ({})").format(table.columns[name].sql, values)


@dataclass(frozen=True)
class Registry:
    outline: RegistryOutline
    settings: RegistrySettings
    entry: CatalogEntry | None
    children: tuple[str, ...]
    _rows: Rows | None = field(repr=False)
    problem: ConfigError | Unreadable | None = None  # why the rows cannot even be described

    @property
    def code(self) -> str:
        return self.outline.code

    @property
    def option(self) -> str:
        return f"registry.{self.code}"

    @property
    def has_rows(self) -> bool:
        return self._rows is not None

    @property
    def rows(self) -> Rows:
        if self.problem:
            raise self.problem
        if self._rows is None:
            raise Unreadable(f"the table {self.outline.table} of {self.code} does not exist")
        return self._rows

    @property
    def catalog_folder(self) -> str | None:
        return self.entry.folder if self.entry else None

    def root_of(self, rule: FilesSettings) -> str | None:
        """Where a rule's files lie, as written."""
        return rule.root or self.catalog_folder

    def option_of(self, rule: FilesSettings) -> str:
        rules = self.settings.files
        return f"{self.option}.files" + (f"[{rules.index(rule) + 1}]" if len(rules) > 1 else "")


def build_registries(
    config: Config,
    declared: Mapping[str, RegistrySettings],
    entries: Mapping[str, CatalogEntry] | None,
    inventory: Inventory,
    labels: Mapping[str, str],
) -> dict[str, Registry]:
    """`entries` is None where the catalog could not be read, so that what it would say is unknown."""
    known = entries or {}
    plain = RegistrySettings()
    settings = {code: declared.get(code, plain) for code in sorted({*known, *declared})}
    children = _children(settings, entries)
    parents = {child: code for code in reversed(children) for child in children[code]}
    tables = {code: _table_name(code, settings[code], known.get(code), children, inventory) for code in settings}
    inventory.preload(name for name in tables.values() if name)
    own = OwnRows(config.store, inventory)
    registries = {}
    for code, options in settings.items():
        entry, table_name = known.get(code), tables[code]
        model = _model(options, entry, is_rollup=not table_name and code in children)
        outline = _outline(config, code, options, entry, model, table_name, parents.get(code), labels.get(code))
        rows, problem = None, None
        try:
            if entries is None and not options.table and not inventory.exists(code):
                raise Unreadable("the catalog, which describes this registry, could not be read")
            rows = _rows(code, options, table_name, inventory, own)
        except (ConfigError, Unreadable) as error:
            problem = error
        registries[code] = Registry(outline, options, entry, tuple(children.get(code, ())), rows, problem)
    return {code: _with_leaves(config, registries, registry) for code, registry in registries.items()}


def _with_leaves(config: Config, registries: Mapping[str, Registry], registry: Registry) -> Registry:
    """Scanning a rollup scans its children, so it must not come round more often than any of them."""
    if registry.outline.model != "rollup":
        return registry
    parts = leaves(registries, registry.code)
    every = max(each.outline.every for each in (registry, *parts))
    codes = tuple(sorted(part.code for part in parts))
    outline = replace(registry.outline, every=every, stale_after=config.scan.staleness(every), leaves=codes)
    return replace(registry, outline=outline)


def _children(
    settings: Mapping[str, RegistrySettings], entries: Mapping[str, CatalogEntry] | None
) -> dict[str, list[str]]:
    children: defaultdict[str, set[str]] = defaultdict(set)
    for code, options in settings.items():
        for child in options.children:
            if child in settings:
                children[code].add(child)
            elif entries is not None:
                raise ConfigError(f"registry.{code}.children: '{child}' is no registry.{suggestion(child, settings)}")
    for entry in (entries or {}).values():
        if entry.parent_code and entry.parent_code in settings:
            children[entry.parent_code].add(entry.code)
    try:
        graphlib.TopologicalSorter(children).prepare()
    except graphlib.CycleError as error:
        raise ConfigError(f"These rollups form a cycle: {' -> '.join(reversed(error.args[1]))}.") from None
    return {code: sorted(children[code]) for code in sorted(children)}


def _table_name(
    code: str,
    options: RegistrySettings,
    entry: CatalogEntry | None,
    parents: Mapping[str, object],
    inventory: Inventory,
) -> str | None:
    if options.table or options.children:
        return options.table
    if entry:
        return entry.table_name(inventory)
    if options.only_declares_roots and not inventory.exists(code):
        return None
    return code if options.row_options or code not in parents else None


def _model(options: RegistrySettings, entry: CatalogEntry | None, *, is_rollup: bool) -> Model:
    if is_rollup:
        return "rollup"
    names_files = any(rule.names_files for rule in options.files)
    return "B" if names_files or (entry and (entry.source_model or "").upper() == "B") else "A"


def _outline(
    config: Config,
    code: str,
    options: RegistrySettings,
    entry: CatalogEntry | None,
    model: Model,
    table: str | None,
    parent_code: str | None,
    label: str | None,
) -> RegistryOutline:
    def described(name: str) -> str | None:
        return getattr(options, name) or getattr(entry, name, None)

    every = options.every or config.scan.every
    return RegistryOutline(
        code=code,
        name=described("name") or code,
        model=model,
        table=table,
        parent_code=parent_code,
        composition_level=described("composition_level"),
        species=described("species"),
        group_by=described("group_by") or label,
        every=every,
        stale_after=config.scan.staleness(every),
    )


def _rows(code: str, options: RegistrySettings, name: str | None, inventory: Inventory, own: OwnRows) -> Rows | None:
    if name is None and options.row_options and not options.only_declares_roots:
        raise ConfigError(f"registry.{code}.{options.row_options[0]} needs a table, and the catalog names none.")
    table = inventory.find(name) if name else None
    if table is None:
        return None
    key = tuple(table.column(column, f"registry.{code}.key") for column in options.key or table.key)
    return Rows(table, key, options.where, own.condition(table))


def count_rows(snapshot: Snapshot, rows: Rows) -> tuple[int, int]:
    """How many rows the site has there, and how many Stocktake has."""
    own_rows = SQL("count(*) FILTER (WHERE {})").format(rows.own) if rows.own else SQL("0")
    counts = list(replace(rows, own=None).stream(snapshot, SQL("count(*)"), own_rows))
    return sum(total - own for total, own in counts), sum(own for _, own in counts)


def descendants(registries: Mapping[str, Registry], code: str) -> list[Registry]:
    """Every registry that the rollup `code` sums, each once, inner rollups included."""
    found: dict[str, Registry] = {}
    waiting = [registries[code]]
    while waiting:
        parent = waiting.pop()
        if parent.outline.model == "rollup":
            fresh = {child: registries[child] for child in parent.children if child not in found}
            found |= fresh
            waiting += fresh.values()
    return list(found.values())


def leaves(registries: Mapping[str, Registry], code: str) -> list[Registry]:
    """The registries whose rows make up `code`: itself, unless it is a rollup."""
    below = [registries[code], *descendants(registries, code)]
    return [registry for registry in below if registry.outline.model != "rollup"]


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

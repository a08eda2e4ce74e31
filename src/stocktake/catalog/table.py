"""The site's catalog table, in which each row is a registry."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass

from psycopg.sql import SQL, Composable

from stocktake.core.config.settings import TABLE_PREFIX, CatalogSettings
from stocktake.core.errors import ConfigError
from stocktake.db.inventory import Inventory
from stocktake.db.rows import Rows
from stocktake.db.snapshot import Row, Snapshot

STORED_COUNTS = ("record_count", "actual_count", "orphan_count")
_DESCRIPTIONS = (
    "code",
    "name",
    "source_model",
    "source_location",
    "registry_collection",
    "parent_code",
    "last_scan_date",
    "composition_level",
    "species",
    "group_by",
    "code_column",
)


@dataclass(frozen=True)
class CatalogEntry:
    code: str
    name: str | None
    source_model: str | None
    source_location: str | None
    registry_collection: str | None
    parent_code: str | None
    last_scan_date: str | None
    composition_level: str | None
    species: str | None
    group_by: str | None
    code_column: str | None  # where the table's rows hold their birth code
    stored: Mapping[str, int]  # record_count and actual_count, unless NULL, which claims nothing
    orphan_count: int | None  # the site's own figure, which Stocktake neither compares nor writes

    @property
    def folder(self) -> str | None:
        return self._location_after("File:")

    def table_name(self, inventory: Inventory) -> str | None:
        location = self.source_location or ""
        if self.registry_collection or ":" not in location or inventory.exists(location):
            return self.registry_collection or location or None
        return self._location_after(TABLE_PREFIX)

    def _location_after(self, prefix: str) -> str | None:
        location = self.source_location or ""
        if not location.lower().startswith(prefix.lower()):
            return None
        return location[len(prefix) :].strip() or None


class Catalog:
    def __init__(self, settings: CatalogSettings, inventory: Inventory) -> None:
        self.table = inventory.require(settings.table, "catalog.table")
        self.code = self.table.column("code", "catalog.table")
        self.rows = Rows(self.table, (self.code,), settings.where)
        self.values = settings.values
        for name in self.values:
            self.table.column(name, "catalog.values")
            if name in ("code", *STORED_COUNTS):
                raise ConfigError(f"catalog.values takes no value for '{name}'.")

    def entries(self, snapshot: Snapshot) -> dict[str, CatalogEntry]:
        entries = [self._entry(row) for row in snapshot.rows(self.rows.select(*self._columns()))]
        for code, times in Counter(entry.code for entry in entries).items():
            if code is None:
                raise ConfigError(f"The catalog {self.table.qualified} has a row without a code.")
            if times > 1:
                raise ConfigError(f"The catalog {self.table.qualified} repeats the code '{code}' in {times} rows.")
        return {entry.code: entry for entry in entries}

    def entry(self, snapshot: Snapshot, code: str) -> CatalogEntry | None:
        rows = snapshot.rows(self.rows.select(*self._columns(), where=self.has_code(code)))
        return self._entry(rows[0]) if rows else None

    def has_code(self, code: str) -> Composable:
        return SQL("btrim({}::text) = {}").format(self.code.sql, code)

    def _columns(self) -> list[Composable]:
        columns = self.table.columns
        return [
            SQL("nullif(btrim({}::text), '')").format(columns[name].sql) if name in columns else SQL("NULL")
            for name in (*_DESCRIPTIONS, *STORED_COUNTS)
        ]

    def _entry(self, row: Row) -> CatalogEntry:
        described = dict(zip(_DESCRIPTIONS, row, strict=False))
        stored = {}
        for name, text in zip(STORED_COUNTS, row[len(_DESCRIPTIONS) :], strict=True):
            try:
                if text is not None:
                    stored[name] = int(float(text)) if "." in text else int(text)
            except ValueError:
                raise ConfigError(f"The catalog's {name} for '{described['code']}' is not a number.") from None
        orphan_count = stored.pop("orphan_count", None)
        return CatalogEntry(**described, stored=stored, orphan_count=orphan_count)

"""The site's catalog table, in which each row is a registry."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass

from psycopg.sql import SQL, Composable

from stocktake.config.settings import TABLE_PREFIX, CatalogSettings
from stocktake.db.inventory import Inventory
from stocktake.db.rows import Rows
from stocktake.db.snapshot import Row, Snapshot
from stocktake.errors import ConfigError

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
    stored: Mapping[str, int]  # without the NULL counts, which claim nothing

    @property
    def folder(self) -> str | None:
        kind, _, place = (self.source_location or "").partition(":")
        return place.strip() or None if kind.lower() == "file" else None

    def table_name(self, inventory: Inventory) -> str | None:
        location = self.source_location or ""
        if self.registry_collection or ":" not in location or inventory.exists(location):
            return self.registry_collection or location or None
        kind, _, place = location.partition(":")
        return place.strip() or None if f"{kind}:".lower() == TABLE_PREFIX.lower() else None


class Catalog:
    def __init__(self, settings: CatalogSettings, inventory: Inventory) -> None:
        self.table = inventory.require(settings.table, "catalog.table")
        self.code = self.table.column("code", "catalog.table")
        self.rows = Rows(self.table, (self.code,), settings.where)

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
        return CatalogEntry(**described, stored=stored)

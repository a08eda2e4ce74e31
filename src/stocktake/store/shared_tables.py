"""The three tables that may be a site's own, and how to write a row that fits them."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass

from psycopg.sql import SQL, Composable, Composed, Identifier, Placeholder

from stocktake.config.settings import StoreSettings
from stocktake.db.inventory import Inventory
from stocktake.db.queries import configured
from stocktake.db.tables import Table

OWN_TABLES = {"issues": "system_issues", "outbox": "event_outbox", "event_types": "event_type_registry"}
VALUES_OPTIONS = {"issues": "issue_values", "outbox": "outbox_values", "event_types": "event_type_values"}
SHORTEST_KEY_COLUMN = 24


def escaped(fragment: Composable) -> SQL:
    """Keep the driver from reading a % in a name, or in configured SQL, as a parameter."""
    return SQL(fragment.as_string().replace("%", "%%"))


@dataclass(frozen=True)
class SharedTable:
    """Stocktake's own table, or the adopted one that stands in for it."""

    role: str
    table: Table
    site_values: Mapping[str, str]  # SQL for the site's own required columns
    is_adopted: bool

    @classmethod
    def of(cls, role: str, settings: StoreSettings, inventory: Inventory) -> "SharedTable":
        name = getattr(settings, role) or f"{settings.schema_name}.{OWN_TABLES[role]}"
        table = inventory.require(name, f"store.{role}")
        # Some applications make UUIDs themselves, so such a key has no default.
        key = [table.columns[name] for name in table.key]
        made = {part.name: "gen_random_uuid()" for part in key if part.base_type == "uuid" and not part.has_default}
        return cls(role, table, made | getattr(settings, VALUES_OPTIONS[role]), bool(getattr(settings, role)))

    def clipped(self, column: str, text: str) -> str:
        limit = self.table.columns[column].max_length
        return text if limit is None or len(text) <= limit else f"{text[: limit - 1]}…"

    def shortened_key(self, column: str, key: str) -> str:
        """A key that fits, and is still unlike every other."""
        limit = self.table.columns[column].max_length
        if limit is None or len(key) <= limit:
            return key
        return f"{key[: limit - 17]}~{hashlib.sha256(key.encode()).hexdigest()[:16]}"

    def insert(self, values: Mapping[str, Composable]) -> Composed:
        """An INSERT with the site's values added. Parts of `values` must be `escaped`."""
        every = {**values, **{name: escaped(configured(sql)) for name, sql in self.site_values.items()}}
        columns = SQL(", ").join(escaped(Identifier(name)) for name in every)
        return SQL("INSERT INTO {} ({}) VALUES ({})").format(
            escaped(self.table.sql), columns, SQL(", ").join(every.values())
        )

    def insert_returning_key(self, columns: Mapping[str, object], **expressions: Composable) -> Composed:
        """An INSERT that takes `columns` as its parameters, and returns the new row's id as text."""
        key = "id" if "id" in self.table.columns else next(iter(self.table.key), None)
        returned = escaped(Identifier(key)) if key else SQL("NULL")
        insert = self.insert({**{name: Placeholder(name) for name in columns}, **expressions})
        return insert + SQL(" RETURNING {}::text").format(returned)


@dataclass(frozen=True)
class SharedTables:
    issues: SharedTable
    outbox: SharedTable
    event_types: SharedTable

    @classmethod
    def of(cls, settings: StoreSettings, inventory: Inventory) -> "SharedTables":
        return cls(**{role: SharedTable.of(role, settings, inventory) for role in OWN_TABLES})

"""The three tables that may be a site's own, and which of their columns get what."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from psycopg.sql import SQL, Composable, Composed, Identifier, Placeholder

from stocktake.core.conditions import OUTBOX_MARKER
from stocktake.core.config.settings import VALUES_OPTIONS, StoreSettings
from stocktake.db.inventory import Inventory
from stocktake.db.queries import configured
from stocktake.db.tables import Table

OWN_TABLES = {"issues": "system_issues", "outbox": "event_outbox", "event_types": "event_type_registry"}
SHORTEST_KEY_COLUMN = 24

_ISSUE_TEXTS = (
    *("title", "issue_type", "severity", "status", "entity_type", "entity_code", "source"),
    *("issue_class", "sub_class", "coalesce_key", "violation_hash"),
)
# By role, the columns that Stocktake fills unless `outbox_columns` names others, and the types that it adds them with.
WRITTEN_COLUMNS: Mapping[str, Mapping[str, str]] = {
    "issues": {
        **dict.fromkeys(_ISSUE_TEXTS, "text"),
        "evidence_snapshot": "jsonb",
        **dict.fromkeys(("occurrence_count", "reopen_count"), "integer"),
        **dict.fromkeys(("first_seen_at", "last_seen_at"), "timestamptz"),
    },
    "outbox": {"event_type": "text", "payload": "jsonb", OUTBOX_MARKER: "text"},
    "event_types": {"event_type": "text"},
}


def escaped(fragment: Composable) -> SQL:
    """Keep the driver from reading a % in a name, or in configured SQL, as a parameter."""
    return SQL(fragment.as_string().replace("%", "%%"))


@dataclass(frozen=True)
class SharedTable:
    """Stocktake's own table, or the adopted one that stands in for it."""

    role: str
    table: Table
    settings: StoreSettings

    @classmethod
    def of(cls, role: str, settings: StoreSettings, inventory: Inventory) -> "SharedTable":
        return cls(role, inventory.require(cls.name_of(role, settings), f"store.{role}"), settings)

    @staticmethod
    def name_of(role: str, settings: StoreSettings) -> str:
        return getattr(settings, role) or f"{settings.schema_name}.{OWN_TABLES[role]}"

    @property
    def is_adopted(self) -> bool:
        return bool(getattr(self.settings, self.role))

    @property
    def site_values(self) -> dict[str, str]:
        """SQL for the site's own columns."""
        values = {}
        for name in self.own_key:
            column = self.table.columns[name]
            # Some applications make UUIDs themselves, so such a key has no default.
            if column.base_type == "uuid" and not column.has_default and name not in self.written:
                values[name] = "gen_random_uuid()"
        return values | dict(getattr(self.settings, VALUES_OPTIONS[self.role]))

    @property
    def type_column(self) -> str:
        """The column that holds an event's type. A table of types may call it what its outbox does."""
        named = self.settings.outbox_columns.event_type
        if self.role == "outbox" or (named in self.table.columns and "event_type" not in self.table.columns):
            return named
        return "event_type"

    @property
    def own_key(self) -> tuple[str, ...]:
        """The columns that number the rows. A key that has the event's type in it says what a row is about instead."""
        return () if self.type_column in self.table.key else self.table.key

    @property
    def written(self) -> Mapping[str, str]:
        """The columns that Stocktake fills, each with the type that it is added with if it is missing."""
        if self.role == "issues":
            return WRITTEN_COLUMNS["issues"]
        written = {self.type_column: "text"}
        if self.role == "event_types":
            return written
        names = self.settings.outbox_columns
        if names.ref_table and names.ref_id:
            written |= {names.ref_table: "text", names.ref_id: "text"}
        if self.takes_a_payload:
            written["payload"] = "jsonb"
        if self.is_adopted:
            written[OUTBOX_MARKER] = "text"
        return written

    @property
    def takes_a_payload(self) -> bool:
        """An outbox with columns for the reference gets it in its `payload` too, since consumers may read either."""
        names = self.settings.outbox_columns
        if not names.ref_id:
            return True
        payload = self.table.columns.get("payload")
        if payload is None or "payload" in (names.ref_table, names.ref_id, *self.settings.outbox_values):
            return False
        return payload.base_type in ("json", "jsonb", "text", "varchar")

    @property
    def unfilled(self) -> list[str]:
        """The required columns that get no value from Stocktake, from the configuration or by default."""
        filled = {*self.written, *self.site_values}
        if self.role == "event_types":
            filled.add("description")
        required = [name for name, column in self.table.columns.items() if column.not_null and not column.has_default]
        return [name for name in required if name not in filled]

    def taken_from(self, types: "SharedTable | None") -> list[str]:
        """The columns of an outbox, such as a stream or a lane, whose values are those of the event's type."""
        if types is None or not types.is_adopted:
            return []
        return [name for name in self.unfilled if name in types.table.columns and name not in self.own_key]

    @property
    def id_sql(self) -> Composable:
        """A row's id, as text. NULL where the table has no key."""
        if "id" in self.table.columns:
            return SQL("id::text")
        if self.own_key:
            return SQL("{}::text").format(escaped(Identifier(self.own_key[0])))
        return SQL("NULL::text")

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

    def insert_returning(self, columns: Mapping[str, Any], **expressions: Composable) -> Composed:
        """An INSERT whose parameters are the values of `columns`, in order. It returns the row's id."""
        insert = self.insert({**dict.fromkeys(columns, Placeholder()), **expressions})
        return insert + SQL(" RETURNING {}").format(self.id_sql)


@dataclass(frozen=True)
class SharedTables:
    issues: SharedTable
    outbox: SharedTable
    event_types: SharedTable

    @classmethod
    def of(cls, settings: StoreSettings, inventory: Inventory) -> "SharedTables":
        return cls(**{role: SharedTable.of(role, settings, inventory) for role in OWN_TABLES})

"""Tells Stocktake's own rows from the site's, so that filing an issue never causes another."""

from psycopg.sql import SQL, Composable

from stocktake.conditions import ISSUE_SOURCE
from stocktake.config.settings import StoreSettings
from stocktake.db.inventory import Inventory
from stocktake.db.tables import Table
from stocktake.event_types import OUTBOX_MARKER, OWN_EVENT_TYPES


class OwnRows:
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

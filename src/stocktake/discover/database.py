"""The database as `init` sees it: its tables, and small samples of their values."""

from collections.abc import Sequence

from psycopg.sql import SQL, Composable, Composed

from stocktake.db.foreign_keys import foreign_keys
from stocktake.db.inventory import Inventory
from stocktake.db.queries import Queries
from stocktake.db.reader import Reader, Row
from stocktake.db.tables import Table
from stocktake.errors import Unreachable, Unreadable

QUERIES = Queries(__file__)
SAMPLE_BYTES = 2 * 2**20
SAMPLE_VALUES = 500
DEFAULT_STORE = "stocktake"
_MOST_ROWS = 50_000
_STORE_TABLES = ("migrations", "scans", "scopes", "issue_units")


class Database:
    def __init__(self, reader: Reader) -> None:
        self.reader = reader
        self.inventory = inventory = Inventory(reader.rows, DEFAULT_STORE)
        schemas = sorted({table.schema for table in inventory.tables}, key=lambda name: (name != DEFAULT_STORE, name))
        self.stores = [name for name in schemas if all(inventory.exists(f"{name}.{each}") for each in _STORE_TABLES)]
        self._names = {table.oid: table.qualified for table in inventory.tables}
        inventory.preload(self._names.values())
        self.tables = [
            table
            for name in inventory.tables
            if name.kind in "rp" and not (name.is_partition or name.in_extension or name.schema in self.stores)
            if (table := self.by_oid(name.oid))
        ]
        with reader.snapshot() as snapshot:
            self.denied = {oid for (oid,) in snapshot.stream(QUERIES["denied"], [table.oid for table in self.tables])}
            self.foreign_keys = foreign_keys(snapshot)
        self.unsampled: dict[Table, str] = {}  # and why
        self._bytes: dict[int, int] = {}

    def by_oid(self, oid: int) -> Table | None:
        table = self.inventory.find(self._names.get(oid, ""))
        return table if table and table.oid == oid else None

    def name(self, table: Table) -> str:
        """The shortest name that means this table."""
        return table.name if table.name.strip() and self.inventory.find(table.name) == table else table.qualified

    def named(self, name: str, *columns: str) -> Table | None:
        """The table of this name, in any schema, that has these columns. The search path comes first."""
        return next((t for t in self.tables if t.name == name and t.columns.keys() >= set(columns)), None)

    def can_read(self, table: Table) -> bool:
        return table.oid not in self.denied and table not in self.unsampled

    def is_sampled_in_part(self, table: Table) -> bool:
        return self._bytes.get(table.oid, 0) > SAMPLE_BYTES

    def sample(
        self,
        table: Table,
        expressions: Sequence[Composable],
        where: Composable | None = None,
        most_rows: int = _MOST_ROWS,
    ) -> list[Row]:
        """Rows with distinct text in the first expression, from a few pages. Empty where the table is closed."""
        if not self.can_read(table):
            return []
        try:
            with self.reader.snapshot(table) as snapshot:
                if table.oid not in self._bytes:
                    self._bytes[table.oid] = snapshot.value(QUERIES["bytes"], table.oid)
                pages: Composable = SQL("")
                if self.is_sampled_in_part(table) and table.kind in "rp":
                    pages = QUERIES["some_pages"].format(percent=100 * SAMPLE_BYTES / self._bytes[table.oid])
                return snapshot.rows(_sample(table, expressions, where, pages, most_rows, SAMPLE_VALUES))
        except Unreachable:
            raise
        except Unreadable as error:
            self.unsampled[table] = str(error)
            return []

    def search(
        self,
        table: Table,
        expressions: Sequence[Composable],
        where: Composable,
        most: int = SAMPLE_VALUES,
        *,
        distinct: bool = False,
    ) -> list[Row] | None:
        """Like `sample`, for rows too rare to be on a few pages. It gives up, with None, after a second.

        `most` counts the rows read or, with `distinct`, the different values among all rows.
        """
        if not self.can_read(table):
            return None
        try:
            with self.reader.snapshot(table) as snapshot:
                snapshot.rows(QUERIES["hurry"])
                return snapshot.rows(_sample(table, expressions, where, SQL(""), None if distinct else most, most))
        except Unreachable:
            raise
        except Unreadable:
            return None

    def values(self, table: Table, column: str) -> list[str]:
        return [
            value for (value,) in self.sample(table, [SQL("left({}::text, 200)").format(table.columns[column].sql)])
        ]


def _sample(
    table: Table,
    expressions: Sequence[Composable],
    where: Composable | None,
    pages: Composable,
    most_rows: int | None,
    most_values: int,
) -> Composed:
    return QUERIES["sample"].format(
        expressions=SQL(", ").join(expressions),
        table=table.sql,
        pages=pages,
        condition=where or SQL("true"),
        most_rows=most_rows,
        most_values=most_values,
    )

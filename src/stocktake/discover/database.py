"""The database as `init` sees it: its tables, and bounded reads of their rows."""

from collections.abc import Callable, Iterator, Sequence

from psycopg.sql import SQL, Composable, Composed, Identifier, Literal

from stocktake.core.errors import Unreachable, Unreadable
from stocktake.db.inventory import ForeignKey, Inventory, foreign_keys
from stocktake.db.queries import Queries
from stocktake.db.reader import Reader
from stocktake.db.snapshot import Row
from stocktake.db.tables import Table

QUERIES = Queries(__file__)
SAMPLE_BYTES = 2**20
SAMPLE_VALUES = 500
DEFAULT_STORE = "stocktake"
_MOST_ROWS = 50_000
_STORE_TABLES = ("migrations", "scans", "scopes", "issue_units")
_TRUE = SQL("true")

# Makes a query from a FROM item and the clause that chooses some of its pages.
_Query = Callable[[Composable, Composable], Composed]


class Database:
    def __init__(self, reader: Reader) -> None:
        self.reader = reader
        self.inventory = inventory = Inventory(reader.rows, DEFAULT_STORE)
        self.by_oid = inventory.by_oid
        schemas = sorted({table.schema for table in inventory.tables}, key=lambda name: (name != DEFAULT_STORE, name))
        self.stores = [name for name in schemas if all(inventory.exists(f"{name}.{each}") for each in _STORE_TABLES)]
        inventory.preload(table.qualified for table in inventory.tables)
        tables = [
            table
            for name in inventory.tables
            if name.kind in "rp" and not (name.is_partition or name.in_extension or name.schema in self.stores)
            if (table := inventory.by_oid(name.oid))
        ]
        with reader.snapshot() as snapshot:
            self.denied = {oid for (oid,) in snapshot.stream(QUERIES["denied"], [table.oid for table in tables])}
            unlogged = {oid for (oid,) in snapshot.stream(QUERIES["unlogged_on_a_standby"])}
            self.foreign_keys = foreign_keys(snapshot)
        self.tables = [table for table in tables if table.oid not in unlogged]
        self.unlogged = [table for table in tables if table.oid in unlogged]  # only on a standby
        self.unsampled: dict[Table, str] = {}  # and why
        self._bytes: dict[int, int] = {}
        self._references = {(key.table_oid, *key.columns): key for key in self.foreign_keys}

    def name(self, table: Table) -> str:
        """The shortest name that means this table."""
        return table.name if table.name.strip() and self.inventory.find(table.name) == table else table.qualified

    def named(self, name: str, *columns: str) -> Table | None:
        """The table of this name, in any schema, that has these columns. The search path comes first."""
        return next((t for t in self.tables if t.name == name and t.columns.keys() >= set(columns)), None)

    def reference(self, table: Table, column: str) -> ForeignKey | None:
        """The foreign key that consists of this column alone."""
        return self._references.get((table.oid, column))

    def unique_columns(self, table: Table) -> list[list[str]]:
        """The columns of each unique index, the primary key first and then the narrowest."""
        return [columns for (columns,) in self.reader.rows(QUERIES["unique_columns"], table.oid)]

    def quoted(self, name: str) -> str:
        """A column's name for SQL that people will read, with quotes only where it needs them."""
        return str(self.reader.rows(QUERIES["quoted"], name)[0][0])

    def can_read(self, table: Table) -> bool:
        return table.oid not in self.denied and table not in self.unsampled and table not in self.unlogged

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
        return self._from_some_pages(table, _distinct(expressions, where, most_rows, SAMPLE_VALUES), SAMPLE_VALUES)

    def mixed_rows(self, table: Table, expressions: Sequence[Composable], most: int) -> tuple[list[Row], int]:
        """Rows from all over a few pages, and about how many the table has. The expressions use bare column names."""
        columns = SQL(", ").join(Identifier(name) for name, column in table.columns.items() if column.readable)

        def query(part: Composable, pages: Composable) -> Composed:
            return QUERIES["mixed_rows"].format(
                expressions=SQL(", ").join(expressions),
                columns=columns,
                table=part,
                pages=pages,
                most_read=_MOST_ROWS,
                most_rows=most,
            )

        rows = self._from_some_pages(table, query, most)
        total = rows[0][0] * max(self._bytes[table.oid] / SAMPLE_BYTES, 1) if rows else 0
        return [row[1:] for row in rows], table.estimated_rows if table.is_read_in_parts else int(total)

    def values(self, table: Table, name: str) -> list[str]:
        column = table.columns[name]
        rows = self.sample(table, [SQL("left({}::text, 200)").format(column.sql)]) if column.readable else []
        return [value for (value,) in rows]

    def seems_unique(self, table: Table, name: str) -> bool:
        """Whether each of some rows has a value of its own in this column."""
        rows, _ = self.mixed_rows(table, [SQL("{}::text").format(Identifier(name))], _MOST_ROWS)
        return bool(rows) and len(set(rows) - {(None,)}) == len(rows)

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
        try:
            return list(self._read(table, _distinct(expressions, where, None if distinct else most, most), most, 1))
        except Unreachable:
            raise
        except Unreadable:
            return None

    def scan(
        self, table: Table, expressions: Sequence[Composable], where: Composable, most: int, seconds: int
    ) -> Iterator[Row]:
        """The first `most` rows for which `where` holds. Raises Unreadable once `seconds` have passed."""

        def query(part: Composable, _: Composable) -> Composed:
            selected = SQL(", ").join(expressions)
            return QUERIES["rows"].format(expressions=selected, table=part, condition=where, most_rows=most)

        return self._read(table, query, most, seconds)

    def _read(self, table: Table, query: _Query, most: int, seconds: int) -> Iterator[Row]:
        if not self.can_read(table):
            raise Unreadable(f"{table.qualified} cannot be read")
        with self.reader.snapshot(table) as snapshot:
            snapshot.rows(QUERIES["time_limit"], f"{seconds}s")
            for part in snapshot.parts(table):
                if most > 0:
                    for row in snapshot.stream(query(part, SQL(""))):
                        most -= 1
                        yield row

    def _from_some_pages(self, table: Table, query: _Query, most: int) -> list[Row]:
        if not self.can_read(table):
            return []
        try:
            with self.reader.snapshot(table) as snapshot:
                if table.oid not in self._bytes:
                    self._bytes[table.oid] = snapshot.value(QUERIES["bytes"], table.oid)
                pages: Composable = SQL("")
                if self.is_sampled_in_part(table) and table.kind in "rp" and not table.is_read_in_parts:
                    pages = SQL("TABLESAMPLE SYSTEM ({}) REPEATABLE (0)").format(
                        100 * SAMPLE_BYTES / self._bytes[table.oid]
                    )
                rows: list[Row] = []
                for part in snapshot.parts(table):
                    rows += snapshot.rows(query(part, pages)) if len(rows) < most else []
                return rows[:most]
        except Unreachable:
            raise
        except Unreadable as error:
            self.unsampled[table] = str(error)
            return []


def _distinct(
    expressions: Sequence[Composable], where: Composable | None, most_rows: int | None, most_values: int
) -> _Query:
    return lambda part, pages: QUERIES["sample"].format(
        expressions=SQL(", ").join(expressions),
        table=part,
        pages=pages,
        condition=where or _TRUE,
        most_rows=most_rows,
        most_values=most_values,
    )


def sql_literal(text: str) -> str:
    """For SQL that is written into the configuration."""
    return Literal(text).as_string().strip()

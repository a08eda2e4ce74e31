"""The database as `init` sees it: its tables, and bounded reads of their rows."""

import re
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, suppress

from psycopg.sql import SQL, Composable, Identifier

from stocktake.core.errors import Unreadable, unless_unreadable
from stocktake.db.inventory import ForeignKey, Inventory, foreign_keys
from stocktake.db.queries import Queries, sql_literal
from stocktake.db.reader import Reader
from stocktake.db.snapshot import Row
from stocktake.db.tables import Column, Table, fit_in_one_query

QUERIES = Queries(__file__)
SAMPLE_BYTES = 2**20
SAMPLE_VALUES = 500
DEFAULT_STORE = "stocktake"
_MOST_ROWS = 50_000
_STORE_TABLES = ("migrations", "scans", "scopes", "issue_units")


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

    def schema_for_a_store(self, watched: str) -> str:
        """That of the store which the database named `watched` has here, or else a free name for one."""
        for schema in self.stores:
            others: list[Row] = []
            with suppress(Unreadable):  # an old store has no bindings, and a scan will say if it serves another
                others = self.reader.rows(QUERIES["serves_another"].format(schema=Identifier(schema)), watched)
            if not others:
                return schema
        if DEFAULT_STORE in self.stores:
            return re.sub(r"[^a-z0-9]+", "_", f"{DEFAULT_STORE}_{watched}".lower())[:63]
        is_taken = any(table.schema == DEFAULT_STORE for table in self.tables)
        return f"{DEFAULT_STORE}_store" if is_taken else DEFAULT_STORE

    def reference(self, table: Table, column: str) -> ForeignKey | None:
        """The foreign key that consists of this column alone."""
        return self._references.get((table.oid, column))

    def unique_columns(self, table: Table) -> list[list[str]]:
        """The columns of each unique index, the primary key first and then the narrowest."""
        return [columns for (columns,) in self.reader.rows(QUERIES["unique_columns"], table.oid)]

    def quoted(self, name: str) -> str:
        """A column's name for SQL that people will read, with quotes only where it needs them."""
        return str(self.reader.rows(QUERIES["quoted"], name)[0][0])

    def value_sql(self, column: str, keys: Sequence[str] = ()) -> str:
        """A column, or the text at some keys of its JSON, for SQL that people will read."""
        if not keys:
            return self.quoted(column)
        *outer, last = map(sql_literal, keys)
        return "->".join([self.quoted(column), *outer]) + f"->>{last}"

    def emptiness_sql(self, column: Column, *, is_empty: bool) -> str:
        """Empty text counts as NULL."""
        name = self.quoted(column.name)
        if column.category == "S":
            return f"coalesce({name}, '') = ''" if is_empty else f"{name} <> ''"
        return f"{name} IS NULL" if is_empty else f"{name} IS NOT NULL"

    def can_read(self, table: Table) -> bool:
        return table.oid not in self.denied and table not in self.unsampled and table not in self.unlogged

    def is_sampled_in_part(self, table: Table) -> bool:
        return self._bytes.get(table.oid, 0) > SAMPLE_BYTES

    def mixed_rows(self, table: Table, expressions: Sequence[Composable], most: int) -> tuple[list[Row], int]:
        """Rows from all over a few pages, and about how many the table has. The expressions use bare column names."""
        columns = SQL(", ").join(Identifier(name) for name, column in table.columns.items() if column.readable)
        selected = SQL(", ").join(expressions)
        rows = self._from_some_pages(table, "mixed_rows", most, expressions=selected, columns=columns)
        total = rows[0][0] * max(self._bytes[table.oid] / SAMPLE_BYTES, 1) if rows else 0
        return [row[1:] for row in rows], int(total) if fit_in_one_query(table) else table.estimated_rows

    def values(self, table: Table, name: str) -> list[str]:
        """Distinct values from a few pages. Empty where the column is closed."""
        column = table.columns[name]
        if not column.readable:
            return []
        value = SQL("left({}::text, 200)").format(column.sql)
        return [text for (text,) in self._from_some_pages(table, "values", SAMPLE_VALUES, value=value)]

    def seems_unique(self, table: Table, name: str) -> bool:
        """Whether each of some rows has a value of its own in this column."""
        rows, _ = self.mixed_rows(table, [SQL("{}::text").format(Identifier(name))], _MOST_ROWS)
        return bool(rows) and len(set(rows) - {(None,)}) == len(rows)

    def scan(
        self, table: Table, expressions: Sequence[Composable], where: Composable, most: int, seconds: int
    ) -> Iterator[Row]:
        """The first `most` rows for which `where` holds. Raises Unreadable once `seconds` have passed."""
        if not self.can_read(table):
            raise Unreadable(f"{table.qualified} cannot be read")
        selected = SQL(", ").join(expressions)
        query = QUERIES["rows"].format(expressions=selected, table=table.source, condition=where, most=most)
        with self.reader.snapshot(table) as snapshot:
            snapshot.rows(QUERIES["time_limit"], f"{seconds}s")
            yield from snapshot.read_some(query, most)

    def sampling(self, table: Table) -> AbstractContextManager[None]:
        """A failure to read in this block only puts the table on the to-do list."""
        return unless_unreadable(lambda error: self.unsampled.setdefault(table, str(error)))

    def _from_some_pages(self, table: Table, query_name: str, most: int, **fragments: Composable) -> list[Row]:
        if not self.can_read(table):
            return []
        with self.sampling(table), self.reader.snapshot(table) as snapshot:
            if table.oid not in self._bytes:
                self._bytes[table.oid] = snapshot.value(QUERIES["bytes"], table.oid)
            pages: Composable = SQL("")
            if self.is_sampled_in_part(table) and table.allows_tablesample:
                percent = 100 * SAMPLE_BYTES / self._bytes[table.oid]
                pages = SQL("TABLESAMPLE SYSTEM ({}) REPEATABLE (0)").format(percent)
            fragments |= {"table": table.source, "pages": pages}
            query = QUERIES[query_name].format(most_read=_MOST_ROWS, most=most, **fragments)
            return list(snapshot.read_some(query, most))
        return []

"""The rows of a registry, and the SQL that names and selects them."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from psycopg.sql import SQL, Composable, Composed

from stocktake.db.queries import Queries, configured, text_array
from stocktake.db.snapshot import CHUNK_ROWS, Row, Snapshot
from stocktake.db.tables import Column, Table
from stocktake.db.titles import title_column
from stocktake.packing import BUCKETS, Buckets
from stocktake.units import NULL_KEY, Unit, key_parts

QUERIES = Queries(__file__)
_NUMBER = re.compile(r" #\d+\Z")


@dataclass(frozen=True)
class Rows:
    """Fragments for a query whose FROM clause holds the table without an alias, as a configured `where` expects."""

    table: Table
    key: tuple[Column, ...] = ()
    where: str | None = None
    own: Composable | None = None  # true for the rows that Stocktake itself wrote, which are never units
    named_by: tuple[Composable, ...] = ()  # what names a row in place of a key
    conditions: tuple[Composable, ...] = ()  # what else a check's verdict on a row depends on

    @classmethod
    def whole(cls, table: Table, where: str | None = None, own: Composable | None = None) -> "Rows":
        return cls(table, tuple(table.columns[name] for name in table.key), where, own)

    def about(self, *values: Composable, conditions: Sequence[Composable] = ()) -> "Rows":
        """The same rows. Without a key, each is named by the `values` that a check judges.

        Such a name lasts while the row's other columns change, so that a busy row stays in its issue.
        """
        return replace(self, named_by=values, conditions=tuple(conditions))

    @property
    def has_unique_names(self) -> bool:
        """Whether PostgreSQL keeps any two rows from sharing a name. A key does not bind the tables that inherit it."""
        is_inherited = self.table.has_children and self.table.kind != "p"
        return bool(self.table.key) and not is_inherited and {column.name for column in self.key} >= set(self.table.key)

    @property
    def filter(self) -> Composable:
        """True for the rows that belong to the registry."""
        if self.own is None:
            return configured(self.where)
        return SQL("({} AND ({}) IS NOT TRUE)").format(configured(self.where), self.own)

    @property
    def unit(self) -> Composable:
        """A row's name: its key, or else the values given to `about`, or else a digest of all its readable values."""
        if self.key:
            return _joined([column.sql for column in self.key])
        if self.named_by:
            return QUERIES["shortened"].format(name=_joined(self.named_by))
        readable = (column.sql for column in self.table.columns.values() if column.readable)
        return QUERIES["digest"].format(columns=SQL(", ").join(readable))

    @property
    def title(self) -> Composable:
        """A row's obvious title, as short text. It is empty, never NULL, where there is none."""
        column = title_column(self.table)
        return QUERIES["title"].format(column=column.sql) if column and column not in self.key else QUERIES["no_title"]

    def numbered(self, units: Iterable[tuple[str, str]]) -> Iterable[tuple[str, str]]:
        """Give rows that share a name one each, so that every row counts: `7`, `7 #2`, `7 #3`.

        `units` holds one name and detail for each row.
        """
        return units if self.has_unique_names else _numbered(units)

    def select(
        self, *expressions: Composable, where: Composable | None = None, part: Composable | None = None
    ) -> Composed:
        """`part` is one of `Snapshot.parts`, to be read in place of the whole table."""
        return QUERIES["select"].format(
            expressions=SQL(", ").join(expressions),
            table=part or self.table.sql,
            filter=self.filter,
            also=where or SQL("true"),
        )

    def stream(
        self,
        snapshot: Snapshot,
        *expressions: Composable,
        where: Composable | None = None,
        parameters: Sequence[object] = (),
        chunk_rows: int = CHUNK_ROWS,
    ) -> Iterator[Row]:
        """Run `select` on each part of the table in turn. An aggregate gives one row for each part."""
        for part in snapshot.parts(self.table):
            yield from snapshot.stream(
                self.select(*expressions, where=where, part=part), *parameters, chunk_rows=chunk_rows
            )

    def near(self, units: Sequence[str]) -> tuple[Composable, list[str]]:
        """A condition that an index can serve, and its parameters. It holds for `units`, and maybe for more rows."""
        if not self.key or self.key[0].category == "A" or self.key[0].base_type == "json":
            return SQL("true"), []
        first, names = self.key[0], set(units)
        if not self.has_unique_names:
            names = {_NUMBER.sub("", name) for name in names} | (names if first.category == "S" else set())
        values = {key_parts(name, len(self.key))[0] for name in names}
        present = [value for value in values if value is not None]
        if None in values and first.category == "S":
            present.append(NULL_KEY)  # a key of one column may also hold this very text
        query = QUERIES["near_or_null" if None in values else "near"]
        return query.format(column=first.sql, type=first.type_sql), [text_array(present)]


def _joined(values: Sequence[Composable]) -> Composable:
    if len(values) == 1:
        return QUERIES["key"].format(column=values[0], null=NULL_KEY)
    parts = (QUERIES["key_part"].format(column=value, null=NULL_KEY) for value in values)
    return SQL("({})").format(SQL(" || ',' || ").join(parts))


def _numbered(units: Iterable[tuple[str, str]]) -> Iterator[tuple[str, str]]:
    # A real key may read `7 #2` too. It lands in the bucket of `7`, whose rows then skip that number.
    buckets = Buckets(Unit)
    buckets.extend((name.partition(" #")[0], (name, detail)) for name, detail in units)
    for bucket in range(BUCKETS):
        records = sorted(buckets.records(bucket))
        buckets.discard(bucket)
        real_names, times = {unit.name for unit in records}, Counter[str]()
        for name, detail in records:
            times[name] += 1
            while times[name] > 1 and f"{name} #{times[name]}" in real_names:
                times[name] += 1
            yield (name if times[name] == 1 else f"{name} #{times[name]}"), detail

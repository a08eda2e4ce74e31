"""Queries inside one transaction, and a way to read a table of many partitions without filling the lock table."""

from collections.abc import Generator, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from itertools import chain
from typing import Any, NamedTuple

import psycopg
from psycopg.sql import SQL, Composable, Composed, Identifier

from stocktake.core.errors import Unreadable
from stocktake.db.connections import Connection
from stocktake.db.queries import Queries
from stocktake.db.tables import LOCK_SHARE, Source, Table

QUERIES = Queries(__file__)
Row = tuple[Any, ...]
CHUNK_ROWS = 5000


class TableRewritten(Unreadable):
    """A table was truncated or rewritten after a frozen snapshot began, and so looked empty to it."""


class _Partition(NamedTuple):
    """A partition, or a table that inherits, or the table that they inherit from."""

    schema: str
    name: str
    has_children: bool
    locks: int
    allowed_locks: int
    readable: bool


class Snapshot:
    """One transaction. Parameters are written $1, $2, so a % in configured SQL is only a %."""

    def __init__(self, connection: Connection, open_streams: ExitStack, *, frozen: bool = False) -> None:
        self._connection = connection
        self._open_streams = open_streams.enter_context(ExitStack())
        self._frozen = frozen

    def stream(self, query: SQL | Composed, *parameters: object, chunk_rows: int = CHUNK_ROWS) -> Iterator[Row]:
        """Yield rows as they arrive. Streaming uses the extended protocol, which takes only one statement."""
        rows = psycopg.RawCursor(self._connection).stream(query, parameters or None, size=chunk_rows)
        assert isinstance(rows, Generator)
        return self._open_streams.enter_context(closing(rows))

    def rows(self, query: SQL | Composed, *parameters: object) -> list[Row]:
        return list(self.stream(query, *parameters))

    def value(self, query: SQL | Composed, *parameters: object) -> Any:
        return self.rows(query, *parameters)[0][0]

    def read(self, query: Composed, *parameters: object, chunk_rows: int = CHUNK_ROWS) -> Iterator[Row]:
        """Stream a query that has a `Table.source` in it, however many partitions that table has.

        A table with too many for one query is read a group at a time, and the results follow each other. So an
        aggregate may give several rows, DISTINCT may repeat a value, and LIMIT holds for each group.
        """
        source = next(_sources_to_split(query), None)
        if source is None:
            return self.stream(query, *parameters, chunk_rows=chunk_rows)
        queries = (_replaced(query, source, part) for part in self.parts(source.table))
        return chain.from_iterable(self.read(each, *parameters, chunk_rows=chunk_rows) for each in queries)

    def read_some(self, query: Composed, most: int) -> Iterator[Row]:
        """Like `read`, for a query with `LIMIT most`. It gives no more rows than that, and stops once it has them."""
        source = next(_sources_to_split(query), None)
        if source is None:
            yield from self.stream(query)
            return
        for part in self.parts(source.table):
            if most > 0:
                rows = self.rows(_replaced(query, source, part))[:most]
                most -= len(rows)
                yield from rows

    def sample_source(self, table: Table) -> Composable:
        """A FROM item for a query that wants only some rows: the table, or its newest group of partitions."""
        return self.list_parts(table)[-1]

    def parts(self, table: Table) -> Iterator[Composable]:
        """FROM items that together hold the table's rows. Each goes by the table's name, and takes no alias.

        Most tables are their own only part. Otherwise, the locks on one part are released before the next is given, so
        only read inside the loop, and run it to its end.
        """
        if not table.is_read_in_parts:
            yield table.sql
            return
        for part in self.list_parts(table):
            with self.releasing_locks():
                yield part

    def list_parts(self, table: Table) -> list[Composable]:
        """The same parts, for a caller that reads each in a transaction of its own."""
        if not table.is_read_in_parts:
            return [table.sql]
        groups: list[list[_Partition]] = [[]]
        for member in map(_Partition._make, self.rows(QUERIES["members"], table.oid, LOCK_SHARE)):
            if not member.readable:
                raise Unreadable(
                    f"{table.qualified} has too many partitions to be read at once, and the role may not read "
                    f"{member.schema}.{member.name} by itself; grant SELECT on the partitions too"
                )
            if groups[-1] and sum(each.locks for each in groups[-1]) + member.locks > member.allowed_locks:
                groups.append([])
            groups[-1].append(member)
        return [_union(table, group) if group else table.sql for group in groups]

    @contextmanager
    def releasing_locks(self) -> Iterator[None]:
        """Give back the locks that the block's queries took, by rolling back to a savepoint."""
        self._connection.execute(QUERIES["savepoint"])
        yield
        self.refuse_rewritten_tables()
        self._connection.execute(QUERIES["release_locks"])

    def refuse_rewritten_tables(self) -> None:
        self._open_streams.close()  # this cancels a query whose rows were not all wanted, which ends the transaction
        is_open = self._connection.info.transaction_status == psycopg.pq.TransactionStatus.INTRANS
        if self._frozen and is_open and self.value(QUERIES["read_a_rewritten_table"]):
            raise TableRewritten("a table was truncated or rewritten while it was being read")


def _union(table: Table, members: Sequence[_Partition]) -> Composable:
    # Partitions may hold their columns in different orders. ONLY is kept for the members that need it, because it
    # would hide the compressed rows of a TimescaleDB chunk.
    columns = SQL(", ").join(Identifier(column.name) for column in table.columns.values() if column.readable)
    selects = []
    for member in members:
        select = SQL("SELECT {} FROM ONLY {}" if member.has_children else "SELECT {} FROM {}")
        selects.append(select.format(columns, Identifier(member.schema, member.name)))
    return SQL("({}) AS {}").format(SQL(" UNION ALL ").join(selects), Identifier(table.name))


def _sources_to_split(fragment: Composable) -> Iterator[Source]:
    if isinstance(fragment, Composed):
        for inner in fragment:
            yield from _sources_to_split(inner)
    elif isinstance(fragment, Source) and fragment.table.is_read_in_parts:
        yield fragment


def _replaced(query: Composed, source: Source, part: Composable) -> Composed:
    fragments: list[Composable] = []
    for fragment in query:
        if isinstance(fragment, Composed):
            fragments.append(_replaced(fragment, source, part))
        else:
            fragments.append(part if fragment is source else fragment)
    return Composed(fragments)

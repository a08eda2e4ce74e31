"""Read-only access to a live database."""

from collections.abc import Generator, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from typing import Any, Self

import psycopg
from psycopg.sql import SQL, Composed

from stocktake.config.settings import ScanSettings
from stocktake.config.urls import DatabaseUrl
from stocktake.db.connections import Connection, Connections, milliseconds, translate
from stocktake.db.queries import Queries
from stocktake.db.tables import Table
from stocktake.errors import StocktakeError, Unreadable

QUERIES = Queries(__file__)
Row = tuple[Any, ...]
_CHUNK_ROWS = 5000


class Snapshot:
    """One read-only transaction. Parameters are written $1, $2, so a % in configured SQL is only a %."""

    def __init__(self, connection: Connection, open_streams: ExitStack) -> None:
        self._connection = connection
        self._open_streams = open_streams

    def stream(self, query: SQL | Composed, *parameters: object) -> Iterator[Row]:
        """Yield rows as they arrive. Streaming uses the extended protocol, which takes only one statement."""
        rows = psycopg.RawCursor(self._connection).stream(query, parameters or None, size=_CHUNK_ROWS)
        assert isinstance(rows, Generator)
        return self._open_streams.enter_context(closing(rows))

    def rows(self, query: SQL | Composed, *parameters: object) -> list[Row]:
        return list(self.stream(query, *parameters))

    def value(self, query: SQL | Composed, *parameters: object) -> Any:
        return self.rows(query, *parameters)[0][0]


class Reader:
    """Hands out snapshots, from any thread. Every failure of the database comes out as `Unreadable`."""

    def __init__(self, url: DatabaseUrl, limits: ScanSettings) -> None:
        self._connections = Connections(url)
        self.saw_a_table_vanish = False
        self._limits = {name: milliseconds(getattr(limits, name)) for name in ("lock_timeout", "statement_timeout")}

    @contextmanager
    def snapshot(self, *tables: Table, frozen: bool = False) -> Iterator[Snapshot]:
        """Lock `tables` before anything is read: to an older snapshot, a rewritten table looks empty.

        Each statement sees the moment after it got its own locks, which covers the tables that a `where` brings in.
        With `frozen`, all statements see the moment of the first.
        """
        isolation = SQL("REPEATABLE READ" if frozen else "READ COMMITTED")
        begin = QUERIES["begin"].format(isolation=isolation, **self._limits)
        try:
            with self._connections.borrow() as connection:
                try:
                    connection.execute(begin + _lock(tables))
                    with ExitStack() as open_streams:
                        yield Snapshot(connection, open_streams)
                finally:
                    if not connection.broken:
                        connection.rollback()
        except psycopg.Error as error:
            raise self._explain(error, tables) from error

    def rows(self, query: SQL | Composed, *parameters: object) -> list[Row]:
        """Run one query that reads none of the site's tables."""
        with self.snapshot() as snapshot:
            return snapshot.rows(query, *parameters)

    def _explain(self, error: psycopg.Error, tables: Sequence[Table]) -> StocktakeError:
        names = ", ".join(dict.fromkeys(table.qualified for table in tables)) or "a table"
        if isinstance(error, psycopg.errors.LockNotAvailable):
            return Unreadable(f"another session kept {names} locked for longer than scan.lock_timeout")
        if isinstance(error, psycopg.errors.UndefinedTable):
            self.saw_a_table_vanish |= any(table.name in str(error.diag.message_primary) for table in tables)
        failure = translate(error, self._connections.url, Unreadable)
        if isinstance(error, psycopg.errors.QueryCanceled):
            return Unreadable(f"{failure} (the limit is scan.statement_timeout)")
        if error.diag.source_function == "check_enable_rls":
            return Unreadable(f"{failure}; the reading role needs BYPASSRLS to see every row")
        return failure

    def close(self) -> None:
        self._connections.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _lock(tables: Sequence[Table]) -> Composed:
    # One order for all checks keeps them from deadlocking each other behind a waiting ALTER TABLE.
    lockable = sorted({table.oid: table for table in tables if table.lockable}.items())
    if not lockable:
        return Composed([])
    return SQL("; LOCK TABLE {} IN ACCESS SHARE MODE").format(SQL(", ").join(table.sql for _, table in lockable))

"""Transactions on the store, and snapshots that read it as it was at one moment.

The store is Stocktake's own schema in PostgreSQL. It may be in the watched database, or in another.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import timedelta
from functools import cached_property
from typing import Any, Self, TypeVar

import psycopg
from psycopg.rows import DictRow, class_row, dict_row
from psycopg.sql import SQL, Composable, Identifier

from stocktake.core.conditions import ISSUE_SOURCE
from stocktake.core.config.settings import Config
from stocktake.core.errors import Refused, StoreError, Unreachable
from stocktake.db.connections import Connection, milliseconds, translate
from stocktake.db.inventory import Inventory
from stocktake.db.pool import Pool
from stocktake.db.queries import Queries
from stocktake.store.shared_tables import SharedTables, escaped

QUERIES = Queries(__file__)
Parameters = Mapping[str, Any] | None
_HAS_TRANSACTION_TIMEOUT = 170000
_Kind = TypeVar("_Kind")


class Store:
    """Connections to the store, safe to share between threads. `migrate.open_store` makes one that is ready."""

    def __init__(self, config: Config) -> None:
        self.config = config
        self.connections = Pool(config.urls.store)

    @cached_property
    def layout(self) -> SharedTables:
        """The tables that hold issues, events and event types: the store's own, or those adopted from the site."""
        with self.transaction() as transaction:
            return SharedTables.of(self.config.store, transaction.inventory())

    @contextmanager
    def connection(self) -> Iterator[Connection]:
        """An autocommit connection whose errors come out as Stocktake's own."""
        try:
            with self.connections.borrow() as connection:
                yield connection
        except psycopg.Error as error:
            failure = translate(error, self.connections.url, StoreError)
            if isinstance(failure, Unreachable):
                raise type(failure)(f"{failure}.") from error
            raise type(failure)(f"The store refused a statement: {failure}.") from error
        except UnicodeEncodeError as error:
            raise Refused("The input holds bytes that are not valid text.") from error

    @contextmanager
    def transaction(self) -> Iterator["Transaction"]:
        """Commits at the end of the block, unless it raises."""
        timeout = self.config.scan.statement_timeout
        with self.connection() as connection, self.transaction_on(connection, timeout) as transaction:
            yield transaction

    @contextmanager
    def transaction_on(self, connection: Connection, statement_timeout: timedelta) -> Iterator["Transaction"]:
        with connection.transaction():
            connection.execute(QUERIES["begin"].format(statement_timeout=milliseconds(statement_timeout)))
            yield Transaction(self, connection)

    def ask(self, query: SQL, parameters: Parameters = None, **fragments: Composable) -> Any:
        """The value of one short statement, without the several that set up a transaction. For frequent polling."""
        with self.connection() as connection:
            return Transaction(self, connection).value(query, parameters, **fragments)

    def close(self) -> None:
        self.connections.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class Transaction:
    """Runs the store's queries. They take `%(name)s` parameters, and a `{fragment}` for each keyword argument.

    Three fragments are always there: `{schema}` is the store's, `{issues}` is the issue table, and `{source}` is the
    value of its column `source` in Stocktake's rows.

    The search path stays the role's own, because a site's triggers and `issue_values` depend on it.
    """

    def __init__(self, store: Store, connection: Connection) -> None:
        self.store = store
        self.config = store.config
        self.connection = connection

    @property
    def layout(self) -> SharedTables:
        return self.store.layout

    def compose(self, query: SQL, **fragments: Composable) -> psycopg.sql.Composed:
        if "{issues}" in query.as_string():
            fragments["issues"] = escaped(self.layout.issues.table.sql)
        schema = escaped(Identifier(self.config.store.schema_name))
        return query.format(schema=schema, source=ISSUE_SOURCE, **fragments)

    def execute(self, query: SQL, parameters: Parameters = None, **fragments: Composable) -> psycopg.Cursor[DictRow]:
        return self.connection.cursor(row_factory=dict_row).execute(self.compose(query, **fragments), parameters or {})

    def rows(self, query: SQL, parameters: Parameters = None, **fragments: Composable) -> list[DictRow]:
        return self.execute(query, parameters, **fragments).fetchall()

    def row(self, query: SQL, parameters: Parameters = None, **fragments: Composable) -> DictRow | None:
        return self.execute(query, parameters, **fragments).fetchone()

    def records(
        self, kind: type[_Kind], query: SQL, parameters: Parameters = None, **fragments: Composable
    ) -> list[_Kind]:
        """The rows as instances of `kind`, whose fields are the query's columns."""
        cursor = self.connection.cursor(row_factory=class_row(kind))
        return cursor.execute(self.compose(query, **fragments), parameters or {}).fetchall()

    def record(
        self, kind: type[_Kind], query: SQL, parameters: Parameters = None, **fragments: Composable
    ) -> _Kind | None:
        records = self.records(kind, query, parameters, **fragments)
        return records[0] if records else None

    def column(self, query: SQL, parameters: Parameters = None, **fragments: Composable) -> list[Any]:
        """The first column of every row."""
        return [row[0] for row in self.connection.execute(self.compose(query, **fragments), parameters or {})]

    def value(self, query: SQL, parameters: Parameters = None, **fragments: Composable) -> Any:
        """The first column of the first row; None if there is no row."""
        row = self.connection.execute(self.compose(query, **fragments), parameters or {}).fetchone()
        return row[0] if row else None

    def copy(self, query: SQL, rows: Iterable[Sequence[object]]) -> int:
        """Run a `COPY … FROM STDIN`, and return the number of rows."""
        cursor = self.connection.cursor()
        try:
            with cursor.copy(self.compose(query), {}) as copy:
                for row in rows:
                    copy.write_row(row)
        except ValueError as error:
            # The driver expects one result, and gets two if the server ends the session just after the last row.
            if self.connection.broken:
                raise psycopg.OperationalError("the server ended the session") from error
            raise
        return cursor.rowcount

    def lock(self, name: str) -> None:
        """Take this store's advisory lock `name` until the transaction ends."""
        self.execute(QUERIES["lock"], self._lock_name(name))

    def try_lock(self, name: str) -> bool:
        return bool(self.value(QUERIES["try_lock"], self._lock_name(name)))

    def _lock_name(self, name: str) -> dict[str, str]:
        return {"name": f"stocktake:{self.config.store.schema_name}:{name}"}

    def stay_open(self) -> None:
        """Let a transaction that only holds a lock idle without limit. Raises if the lock has been lost.

        Such a lock dies with its process and works through a pooler. From here on the transaction has no snapshot,
        so it holds back neither vacuum nor an index build.
        """
        self.connection.execute(QUERIES["stay_open"])
        if self.connection.info.server_version >= _HAS_TRANSACTION_TIMEOUT:
            self.connection.execute(QUERIES["lift_transaction_timeout"])

    def inventory(self) -> Inventory:
        """The tables of the store's database, as this transaction sees them."""

        def fetch(query: SQL, *parameters: object) -> list[tuple[Any, ...]]:
            return psycopg.RawCursor(self.connection).execute(query, parameters).fetchall()

        return Inventory(fetch, self.config.store.schema_name)


@contextmanager
def snapshot(store: Store) -> Iterator[Transaction]:
    """A read-only transaction in which all queries see the same moment."""
    with (
        store.connection() as connection,
        snapshot_on(store, connection, store.config.scan.statement_timeout) as reading,
    ):
        yield reading


@contextmanager
def snapshot_on(store: Store, connection: Connection, statement_timeout: timedelta) -> Iterator[Transaction]:
    with connection.transaction():
        connection.execute(QUERIES["begin_snapshot"].format(statement_timeout=milliseconds(statement_timeout)))
        yield Transaction(store, connection)

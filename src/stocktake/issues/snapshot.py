"""Reads the store as it was at one moment, so that a verdict and the figures below it agree."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta

from stocktake.db.connections import Connection, milliseconds
from stocktake.db.queries import Queries
from stocktake.store.session import Store, Transaction

QUERIES = Queries(__file__)


@contextmanager
def snapshot(store: Store) -> Iterator[Transaction]:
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

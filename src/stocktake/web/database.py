"""The store as requests use it: through a few connections, and never for long."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from fastapi import Request

from stocktake.config.settings import Config
from stocktake.config.urls import DatabaseUrl
from stocktake.db.connections import Connection, Connections
from stocktake.db.queries import Queries
from stocktake.errors import StoreError
from stocktake.store.migrate import open_store
from stocktake.store.session import Store, Transaction

QUERIES = Queries(__file__)
MAX_CONNECTIONS = 4
_PATIENCE_SECONDS = 10


class BoundedConnections(Connections):
    """The store often shares a server with the site, whose connections a burst of requests must not use up."""

    def __init__(self, url: DatabaseUrl) -> None:
        super().__init__(url)
        self._places = threading.BoundedSemaphore(MAX_CONNECTIONS)

    @contextmanager
    def borrow(self) -> Iterator[Connection]:
        if not self._places.acquire(timeout=_PATIENCE_SECONDS):
            raise StoreError(f"All {MAX_CONNECTIONS} connections to the store are busy.")
        try:
            with super().borrow() as connection:
                yield connection
        finally:
            self._places.release()


def open_bounded_store(config: Config) -> Store:
    store = open_store(config)
    store.connections.close()
    store.connections = BoundedConnections(config.urls.store)
    return store


def store_of(request: Request) -> Store:
    store: Store = request.app.state.store
    return store


@contextmanager
def reading(request: Request) -> Iterator[Transaction]:
    store = store_of(request)
    with store.connection() as connection, connection.transaction():
        connection.execute(QUERIES["begin_reading"])
        yield Transaction(store, connection)


@contextmanager
def writing(request: Request) -> Iterator[Transaction]:
    with store_of(request).transaction() as transaction:
        transaction.execute(QUERIES["begin_writing"])
        yield transaction

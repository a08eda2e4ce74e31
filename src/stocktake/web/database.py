"""The store as requests use it: through a few connections, and never for long."""

import os
import socket
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import psycopg
from fastapi import Request

from stocktake.config.settings import Config
from stocktake.config.urls import DatabaseUrl
from stocktake.db.connections import Connection, Connections
from stocktake.db.queries import Queries
from stocktake.errors import StoreError, Unreachable
from stocktake.store import session
from stocktake.store.migrate import open_store
from stocktake.store.session import Store, Transaction

QUERIES = Queries(__file__)
MAX_CONNECTIONS = 4
_PATIENCE_SECONDS = 10
_PING_SECONDS = 2
# Each is a little longer than the statement timeout, which a server that hangs cannot enforce.
_READ_SECONDS = 15
_WRITE_SECONDS = 35
_WRITE_STATEMENT_MILLISECONDS = 30_000  # a write may have to wait for a scan to commit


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

    def _reuse(self) -> Connection | None:
        """An idle connection that does not answer at once gives way to a new one."""
        with self._lock:
            connection = self._idle.pop()[1] if self._idle else None
        if connection is None:
            return super()._reuse()
        with suppress(psycopg.Error, Unreachable), _deadline(connection, _PING_SECONDS):
            connection.execute("")
            return connection
        connection.close()
        return None

    def close(self) -> None:
        """A server that hangs ignores a cancellation, and the threads that wait for it would keep the process alive."""
        super().close()
        with self._lock:
            for connection in self._busy:
                with suppress(psycopg.Error), _socket_of(connection) as line:
                    _hang_up(line)


def _socket_of(connection: Connection) -> socket.socket:
    return socket.socket(fileno=os.dup(connection.fileno()))


def _hang_up(line: socket.socket) -> None:
    with suppress(OSError):
        line.shutdown(socket.SHUT_RDWR)


@contextmanager
def _deadline(connection: Connection, seconds: float) -> Iterator[None]:
    """Break the connection if the block takes longer, which wakes the thread that waits on it."""
    end = time.monotonic() + seconds
    with _socket_of(connection) as line:
        timer = threading.Timer(seconds, _hang_up, [line])
        timer.start()
        try:
            yield
        except psycopg.OperationalError as error:
            if time.monotonic() < end:
                raise
            raise Unreachable(f"There was no answer from the store within {seconds} seconds.") from error
        finally:
            timer.cancel()
            timer.join()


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
    with store.connection() as connection, _deadline(connection, _READ_SECONDS), connection.transaction():
        connection.execute(QUERIES["begin_reading"])
        yield Transaction(store, connection)


@contextmanager
def writing(request: Request) -> Iterator[Transaction]:
    store = store_of(request)
    with store.connection() as connection, _deadline(connection, _WRITE_SECONDS), connection.transaction():
        connection.execute(session.QUERIES["begin"].format(statement_timeout=_WRITE_STATEMENT_MILLISECONDS))
        yield Transaction(store, connection)

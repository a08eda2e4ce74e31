"""The store as requests use it: through a few connections, and never for long."""

import logging
import os
import socket
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta

import psycopg
from fastapi import Request

from stocktake.core.config.settings import Config
from stocktake.core.errors import StocktakeError, Unreachable
from stocktake.db.connections import Connection
from stocktake.db.pool import Pool
from stocktake.store.migrate import StoreAbsent, open_store
from stocktake.store.session import Store, Transaction, snapshot_on

log = logging.getLogger(__name__)
MAX_CONNECTIONS = 4  # the store often shares a server with the site, whose connections requests must not use up
_PATIENCE_SECONDS = 10
_PING_SECONDS = 2
_READ_STATEMENT = timedelta(seconds=10)
_WRITE_STATEMENT = timedelta(seconds=30)  # a write may have to wait for a scan to commit
# Each is a little longer than the statement timeout, which a server that hangs cannot enforce.
_READ_SECONDS = 15
_WRITE_SECONDS = 35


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


def _ping(connection: Connection) -> None:
    with _deadline(connection, _PING_SECONDS):
        connection.execute("")


class NoStoreYet(StocktakeError):
    """The first scan creates the store, and may start after the server."""


class ServedStore(Store):
    def __init__(self, config: Config) -> None:
        super().__init__(config)
        self.connections = Pool(config.urls.store, max_size=MAX_CONNECTIONS, wait=_PATIENCE_SECONDS, check=_ping)
        self._is_ready = False
        self._looking = threading.Lock()

    def require_ready(self) -> None:
        """Raise unless the store exists. While one request finds that out, the others open no connection for it."""
        if not self._is_ready and self._looking.acquire(timeout=_PATIENCE_SECONDS):
            try:
                with suppress(StoreAbsent), open_store(self.config) as store:
                    self.layout, self._is_ready = store.layout, True
            finally:
                self._looking.release()
        if not self._is_ready:
            raise NoStoreYet("Nothing has been scanned yet. Run `stocktake scan`, or start `stocktake worker`.")


@contextmanager
def open_bounded_store(config: Config) -> Iterator[ServedStore]:
    with ServedStore(config) as store:
        try:
            store.require_ready()
        except NoStoreYet as absence:
            log.warning("%s The pages wait for that.", absence)
        try:
            yield store
        finally:
            store.close()
            # A server that hangs ignores a cancellation, and the threads that wait for it would keep the process alive.
            for connection in store.connections.busy:
                with suppress(psycopg.Error), _socket_of(connection) as line:
                    _hang_up(line)


def store_of(request: Request) -> Store:
    store: ServedStore = request.app.state.store
    store.require_ready()
    return store


@contextmanager
def reading(request: Request) -> Iterator[Transaction]:
    store = store_of(request)
    with (
        store.connection() as connection,
        _deadline(connection, _READ_SECONDS),
        snapshot_on(store, connection, _READ_STATEMENT) as transaction,
    ):
        yield transaction


@contextmanager
def writing(request: Request) -> Iterator[Transaction]:
    store = store_of(request)
    with (
        store.connection() as connection,
        _deadline(connection, _WRITE_SECONDS),
        store.transaction_on(connection, _WRITE_STATEMENT) as transaction,
    ):
        yield transaction

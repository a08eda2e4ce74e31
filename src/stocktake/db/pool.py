"""Shares connections between threads, and never waits for one in silence.

`Pool` wraps psycopg-pool to add two things: a failure to connect reaches the caller at once, with its cause, and a
pooler such as PgBouncer that has run out of server connections is reported instead of waited for.
"""

import logging
import selectors
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, Self

import psycopg
from psycopg.pq import ExecStatus, TransactionStatus
from psycopg_pool import ConnectionPool, PoolClosed, PoolTimeout

from stocktake.core.config.urls import DatabaseUrl
from stocktake.core.errors import ConfigError, StocktakeError, Unreachable
from stocktake.db.connections import IN_USE, Connection, cancel_queries, connect_with, runs_a_query

PATIENCE_SECONDS = 15.0  # how long to wait for a connection before saying why there is none
_TRUST_IDLE_SECONDS = 0.5  # a connection that was returned this recently is not tested before it is used again

# The pool would log each failure that `borrow` raises.
logging.getLogger("psycopg.pool").setLevel(logging.CRITICAL)


class _PooledConnection(Connection):
    """It connects with our error messages, and remembers when it was opened and last given back."""

    opened_at = returned_at = float("-inf")

    @classmethod
    def connect(cls, conninfo: str = "", **options: Any) -> Self:
        try:
            connection = connect_with(super().connect, options["url"])
        except (ConfigError, Unreachable) as error:
            options["on_failure"](error)
            raise
        connection.opened_at = time.monotonic()
        return connection


class _Generation:
    """One psycopg pool, which lasts until its first failure to connect. `Pool` then starts another.

    Left alone, psycopg-pool would keep trying in the background, and its callers would time out without the cause.
    """

    def __init__(self, url: DatabaseUrl, max_size: int) -> None:
        self.failure: StocktakeError | None = None
        options = {"url": url, "on_failure": self._fail}
        self.pool = ConnectionPool(
            connection_class=_PooledConnection, kwargs=options, min_size=0, max_size=max_size, num_workers=1, open=True
        )

    def _fail(self, error: StocktakeError) -> None:
        self.failure = error
        # Closing wakes the callers. It also joins the pool's threads, so it cannot run on this one.
        threading.Thread(target=self.pool.close, args=[0], daemon=True).start()


class Pool:
    """Autocommit connections, opened when they are first needed.

    `check` tests an idle connection before it is used again, and raises to have it replaced.
    """

    def __init__(
        self,
        url: DatabaseUrl,
        *,
        max_size: int = 64,
        wait: float = PATIENCE_SECONDS,
        check: Callable[[Connection], None] | None = None,
    ) -> None:
        self.url = url
        self._max_size, self._wait, self._check = max_size, wait, check
        self._lock = threading.Lock()
        self._generation: _Generation | None = None
        self._busy: set[Connection] = set()
        self._closed = False

    @property
    def is_closed(self) -> bool:
        return self._closed

    @property
    def busy(self) -> list[Connection]:
        return list(self._busy)

    @contextmanager
    def borrow(self) -> Iterator[Connection]:
        pool, connection = self._take_a_sound_one()
        try:
            self._busy.add(connection)
            IN_USE.add(connection)
            yield connection
        finally:
            self._busy.discard(connection)
            IN_USE.discard(connection)
            if connection.info.transaction_status != TransactionStatus.IDLE:
                connection.close()
            connection.returned_at = time.monotonic()
            pool.putconn(connection)

    def _take_a_sound_one(self) -> tuple[ConnectionPool[_PooledConnection], _PooledConnection]:
        asked_at = time.monotonic()
        while True:
            pool, connection = self._take()
            is_sound = False
            try:
                is_sound = self._is_sound(connection, is_new=connection.opened_at >= asked_at)
            finally:
                if not is_sound:
                    connection.close()
                    pool.putconn(connection)
            if is_sound:
                return pool, connection

    def _is_sound(self, connection: _PooledConnection, *, is_new: bool) -> bool:
        """An old connection that fails is only stale. If a new one fails, another would too, so that is raised."""
        if self._check and not is_new:
            with suppress(psycopg.Error, Unreachable):
                self._check(connection)
                return True
            return False
        try:
            # IN_USE holds the connections that this process has borrowed, which may be all that a pooler has.
            if IN_USE or time.monotonic() - connection.returned_at > _TRUST_IDLE_SECONDS:
                self._await_a_server(connection)
        except psycopg.Error:
            if is_new:
                raise
            return False
        return True

    def _take(self) -> tuple[ConnectionPool[_PooledConnection], _PooledConnection]:
        with self._lock:
            if self._closed:
                raise Unreachable(f"The connection to {self.url.purpose} was closed")
            if self._generation is None or self._generation.failure:
                self._generation = _Generation(self.url, self._max_size)
            generation = self._generation
        try:
            return generation.pool, generation.pool.getconn(self._wait)
        except PoolClosed:
            raise generation.failure or Unreachable(f"The connection to {self.url.purpose} was closed") from None
        except PoolTimeout:
            if len(self._busy) >= self._max_size:
                raise Unreachable(f"All {self._max_size} connections to {self.url.purpose} are busy.") from None
            raise Unreachable(f"Cannot connect to {self.url.purpose}: it does not answer.") from None

    def _await_a_server(self, connection: Connection) -> None:
        """Send an empty query. A pooler with no server connection to spare does not answer it.

        If this process holds those connections itself, the wait would never end. So it is limited, except while
        another of our connections runs a query, after which that one may become free.
        """
        line = connection.pgconn
        line.send_query(b"")
        deadline = time.monotonic() + PATIENCE_SECONDS
        with selectors.DefaultSelector() as selector:
            selector.register(line.socket, selectors.EVENT_READ)
            while True:
                if not line.is_busy():
                    if (answer := line.get_result()) is None:
                        return
                    if answer.status == ExecStatus.FATAL_ERROR:
                        raise psycopg.OperationalError(answer.get_error_message())
                elif selector.select(0.25):
                    line.consume_input()
                elif self._closed:
                    raise Unreachable(f"The connection to {self.url.purpose} was closed")
                elif any(map(runs_a_query, list(IN_USE))):
                    deadline = time.monotonic() + PATIENCE_SECONDS
                elif time.monotonic() > deadline:
                    raise Unreachable(
                        f"There was no answer from {self.url.purpose} within {PATIENCE_SECONDS:g} seconds. If a pooler "
                        f"such as PgBouncer is in between, its pool is too small: this command needs at least "
                        f"{len(IN_USE) + 1} of its server connections at once."
                    )

    def close(self) -> None:
        """Close idle connections, and cancel what other threads still run."""
        with self._lock:
            self._closed = True
        if self._generation:
            self._generation.pool.close(timeout=0)
        cancel_queries(self.busy)

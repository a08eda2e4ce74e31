"""The only code that writes to a site's own tables."""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager

import psycopg
from psycopg.sql import SQL, Composed, Identifier

from stocktake.core.config.settings import Config
from stocktake.core.errors import ConfigError, Refused, Unreadable
from stocktake.db.connections import milliseconds, safe_message, translate
from stocktake.db.pool import Pool
from stocktake.db.queries import Queries
from stocktake.db.snapshot import Snapshot

QUERIES = Queries(__file__)


class WriteRefused(Refused):
    """The site did not accept a statement."""


class Change(Snapshot):
    """A transaction that may write. Each statement sees what had committed when it began."""

    def execute(self, query: SQL | Composed, *parameters: object) -> int:
        """Run one statement, and return how many rows it touched. Binary results force the extended protocol."""
        return psycopg.RawCursor(self._connection).execute(query, parameters or None, binary=True).rowcount

    @contextmanager
    def savepoint(self) -> Iterator[None]:
        """Where the site refuses the block's statements, undo only those, and raise `Refused`."""
        try:
            with self._connection.transaction():
                yield
        except psycopg.OperationalError:
            raise
        except psycopg.Error as error:
            raise WriteRefused(safe_message(error)) from error

    def set_locally(self, settings: Mapping[str, str]) -> None:
        """Put `cleanup.settings` in force until the transaction ends."""
        for name, value in settings.items():
            try:
                self.execute(QUERIES["set"], name, value)
            except psycopg.Error as error:
                if self._connection.broken:
                    raise
                reason = error.diag.message_primary or safe_message(error)  # it can quote only the configuration
                raise ConfigError(f"cleanup.settings: PostgreSQL rejects '{name}': {reason}.") from error

    def check_constraints_now(self) -> None:
        """A deferred constraint would object only at the commit, and so undo the whole transaction."""
        self.execute(QUERIES["check_constraints_now"])

    def call(self, name: str) -> None:
        """Run a function or a procedure without arguments."""
        routine = Identifier(*name.split(".", 1))
        is_procedure = self.value(QUERIES["is_procedure"], f"{routine.as_string()}()")
        self.execute(QUERIES["call" if is_procedure else "select"].format(routine=routine))


class SiteWriter:
    def __init__(self, config: Config) -> None:
        self._connections = Pool(config.urls.cleanup)
        self._settings = config.cleanup.settings
        self._holds_the_store = config.urls.cleanup.text == config.urls.store.text
        self._begin = QUERIES["write_begin"].format(
            lock_timeout=milliseconds(config.scan.lock_timeout),
            statement_timeout=milliseconds(config.scan.statement_timeout),
        )

    @contextmanager
    def transaction(self, *, with_settings: bool = True) -> Iterator[Change]:
        """Commits at the end of the block. A timeout, a deadlock or a broken connection is `Unreadable`."""
        try:
            with self._connections.borrow() as connection, connection.transaction(), ExitStack() as open_streams:
                connection.execute(self._begin)
                change = Change(connection, open_streams)
                if with_settings:
                    change.set_locally(self._settings)
                yield change
        except psycopg.Error as error:
            may_pass = isinstance(error, psycopg.OperationalError)
            raise translate(error, self._connections.url, Unreadable if may_pass else WriteRefused) from error

    def lasting_id(self, change: Change) -> str:
        """The id of an open transaction, made safe to store.

        A server that crashes hands out again any id that had not reached its disk. A later commit flushes it there,
        and where the store is in the same database, the commit that stores the id is one.
        """
        transaction_id = str(change.value(QUERIES["transaction_id"]))
        if not self._holds_the_store:
            with self._connections.borrow() as connection:
                connection.execute(QUERIES["flush_log"])
        return transaction_id

    def has_committed(self, transaction_id: str) -> bool:
        # A transaction that is still open holds the lock that `begin` takes, so its fate is known by now.
        with self.transaction(with_settings=False) as change:
            return bool(change.value(QUERIES["has_committed"], transaction_id))

    def close(self) -> None:
        self._connections.close()

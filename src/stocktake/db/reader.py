"""Read-only access to a live database."""

import itertools
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Self

import psycopg
from psycopg.sql import SQL, Composed

from stocktake.core.config.settings import ScanSettings
from stocktake.core.config.urls import DatabaseUrl
from stocktake.core.errors import StocktakeError, Unreadable
from stocktake.db.connections import Connection, milliseconds, translate
from stocktake.db.pool import Pool
from stocktake.db.queries import Queries
from stocktake.db.snapshot import CHUNK_ROWS, Row, Snapshot, TableRewritten
from stocktake.db.tables import Table

QUERIES = Queries(__file__)
_PAUSES_AFTER_CONFLICTS = (0.1, 0.5, 2.0)  # seconds in which the standby can replay what the query held up


def _is_standby_conflict(error: psycopg.Error) -> bool:
    """A standby cancels a query that holds up its replay. A read-only transaction has no other cause for these."""
    return isinstance(error, psycopg.errors.SerializationFailure | psycopg.errors.DeadlockDetected)


class _ReadOnlySnapshot(Snapshot):
    """Runs a query again if a standby cancels it before its first row, unless it must share a moment with others."""

    def __init__(self, begin: Callable[[ExitStack], Connection], stack: ExitStack, *, frozen: bool) -> None:
        self._begin, self._transaction = begin, stack.enter_context(ExitStack())
        super().__init__(begin(self._transaction), stack, frozen=frozen)

    def stream(self, query: SQL | Composed, *parameters: object, chunk_rows: int = CHUNK_ROWS) -> Iterator[Row]:
        return itertools.chain.from_iterable(
            self._with_retries(partial(super().stream, query, *parameters, chunk_rows=chunk_rows))
        )

    def _with_retries(self, run: Callable[[], Iterator[Row]]) -> Iterator[Iterable[Row]]:
        for pause in () if self._frozen else _PAUSES_AFTER_CONFLICTS:
            rows = run()
            try:
                first = list(itertools.islice(rows, 1))
            except psycopg.Error as error:
                if not _is_standby_conflict(error):
                    raise
                self._transaction.close()
                time.sleep(pause)
                self._connection = self._begin(self._transaction)
            else:
                yield from (first, rows)
                return
        yield run()


class Reader:
    """Hands out snapshots, from any thread. Every failure of the database comes out as `Unreadable`."""

    def __init__(self, url: DatabaseUrl, limits: ScanSettings) -> None:
        self._connections = Pool(url)
        self._limits = {name: milliseconds(getattr(limits, name)) for name in ("lock_timeout", "statement_timeout")}
        # Set when a read failed for a passing reason: a table was dropped or rewritten, or a standby cancelled it.
        self.deserves_another_run = False

    @property
    def is_closed(self) -> bool:
        return self._connections.is_closed

    @contextmanager
    def snapshot(self, *tables: Table, frozen: bool = False, looks_up: bool = False) -> Iterator[Snapshot]:
        """A read-only transaction for queries that read `tables`.

        Each statement sees the moment after it got its locks. With `frozen`, all see the moment of the first. So do
        the parts of a table that is read in parts, or a row that moves between them could be missed.
        `looks_up` tells the planner that a few rows are wanted, of tables that have just been read.
        """
        for table in tables:
            if table.is_too_wide_a_view:
                raise Unreadable(
                    f"the view {table.qualified} has so many partitions below it that reading it could fill "
                    "PostgreSQL's lock table; check its tables instead, or raise max_locks_per_transaction"
                )
        frozen = frozen or any(table.is_read_in_parts for table in tables)
        isolation = SQL("REPEATABLE READ" if frozen else "READ COMMITTED")
        begin = QUERIES["begin"].format(isolation=isolation, **self._limits)
        if looks_up:
            begin += SQL("; ") + QUERIES["favour_look_ups"]
        begin += _lock(tables)
        try:
            with ExitStack() as stack:
                snapshot = _ReadOnlySnapshot(partial(self._begin, begin), stack, frozen=frozen)
                yield snapshot
                snapshot.refuse_rewritten_tables()
        except TableRewritten:
            self.deserves_another_run = True
            raise
        except psycopg.Error as error:
            raise self._explain(error, tables) from error

    def _begin(self, statements: Composed, stack: ExitStack) -> Connection:
        connection = stack.enter_context(self._connections.borrow())
        stack.callback(lambda: None if connection.closed else connection.rollback())
        connection.execute(statements)
        return connection

    def rows(self, query: SQL | Composed, *parameters: object) -> list[Row]:
        """Run one query that reads none of the site's tables."""
        with self.snapshot() as snapshot:
            return snapshot.rows(query, *parameters)

    def _explain(self, error: psycopg.Error, tables: Sequence[Table]) -> StocktakeError:
        names = ", ".join(dict.fromkeys(table.qualified for table in tables)) or "a table"
        if isinstance(error, psycopg.errors.LockNotAvailable):
            return Unreadable(f"another session kept {names} locked for longer than scan.lock_timeout")
        if isinstance(error, psycopg.errors.UndefinedTable):
            for table in tables:
                if table.is_read_in_parts or table.name in str(error.diag.message_primary):
                    self.deserves_another_run = True
        failure = translate(error, self._connections.url, Unreadable)
        if _is_standby_conflict(error):
            self.deserves_another_run = True
            return Unreadable(f"{failure} (on a standby, set hot_standby_feedback or max_standby_streaming_delay)")
        if isinstance(error, psycopg.errors.QueryCanceled):
            return Unreadable(f"{failure} (the limit is scan.statement_timeout)")
        if error.diag.source_function == "check_enable_rls":
            return Unreadable(f"{failure}; {self._who_must_bypass(tables)} needs BYPASSRLS to see every row")
        return failure

    def _who_must_bypass(self, tables: Sequence[Table]) -> str:
        """A view reads its tables with its owner's rights, so BYPASSRLS on the reading role would not help."""
        views = [table.oid for table in tables if table.kind == "v"]
        owners = self.rows(QUERIES["view_owners_under_row_security"], views) if views else []
        return " and ".join(f"{owner}, who owns the view {view}," for owner, view in owners) or "the reading role"

    def close(self) -> None:
        self._connections.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _lock(tables: Sequence[Table]) -> Composed:
    """Lock before the first read, because a table that is rewritten after a snapshot began looks empty to it."""
    # One order for all checks keeps them from deadlocking each other behind a waiting ALTER TABLE.
    lockable = sorted({table.oid: table for table in tables if table.lockable}.items())
    if not lockable:
        return Composed([])
    names = (SQL("ONLY ") + table.sql if table.is_read_in_parts else table.sql for _, table in lockable)
    return SQL("; LOCK TABLE {} IN ACCESS SHARE MODE").format(SQL(", ").join(names))

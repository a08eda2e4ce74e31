"""Lets Procrastinate use the store's own connections, and keeps an idle worker quiet."""

import asyncio
import time
from collections.abc import Callable
from typing import Any

import procrastinate
from procrastinate.sql import queries as procrastinate_queries
from psycopg.rows import DictRow, dict_row
from psycopg.sql import SQL, Identifier

from stocktake.errors import StocktakeError
from stocktake.events.jobs import MAIN_QUEUE
from stocktake.store.session import Store
from stocktake.worker import upkeep

_NO_JOB: list[DictRow] = [{"id": None}]


class StoreConnector(procrastinate.connector.BaseAsyncConnector):
    """The stock connector needs a session's search path, which a transaction pooler does not keep.

    Setting that path takes a transaction of several statements. So the two things that an idle worker does again and
    again, looking for a job and giving a sign of life, are answered here with one statement each.

    After a failure, nobody knows whether the statement took effect: a job may be marked as running that is not.
    `on_failure` must end the worker, whose jobs are then recovered like those of one that was killed.
    """

    def __init__(self, store: Store, on_failure: Callable[[StocktakeError], None]) -> None:
        self._store, self._on_failure = store, on_failure
        self._enter = SQL("SET LOCAL search_path = {}").format(Identifier(store.config.store.schema_name))
        self.seconds_between_looks = 0.0
        self.worker_id: int | None = None  # known once the worker has asked for a job
        self._next_look = 0.0
        self._running_scans: set[int] = set()

    def expect_work(self) -> None:
        """Look at the queue again without delay."""
        self._next_look = 0

    def start_afresh(self) -> None:
        self.worker_id = None
        self._running_scans.clear()
        self.expect_work()

    def job_ended(self, job_id: int | None) -> None:
        self._running_scans -= {job_id}

    def _answer(self, query: str, arguments: dict[str, Any]) -> list[DictRow]:
        if query == procrastinate_queries["update_heartbeat"]:
            upkeep.send_heartbeat(self._store, arguments["worker_id"])
            return []
        if query == procrastinate_queries["fetch_job"]:
            return self._fetch_job(query, arguments)
        rows = self._execute(query, arguments)
        self.expect_work()  # the job that this has closed may have queued others, or have held up its line
        return rows

    def _fetch_job(self, query: str, arguments: dict[str, Any]) -> list[DictRow]:
        self.worker_id = arguments["worker_id"]
        if time.monotonic() < self._next_look:
            return _NO_JOB
        self._next_look = time.monotonic() + self.seconds_between_looks
        # A worker that is scanning leaves the shares of a scan to the others.
        queues = [MAIN_QUEUE] if self._running_scans else None
        if not upkeep.has_due_job(self._store, queues):
            return _NO_JOB
        [job] = self._execute(query, arguments | {"queues": queues})
        if job["id"] is not None:
            self.expect_work()
        if job["task_name"] in ("scan", "share"):
            self._running_scans.add(job["id"])
        return [job]

    def _execute(self, query: str, arguments: dict[str, Any]) -> list[DictRow]:
        with self._store.transaction() as transaction:
            transaction.connection.execute(self._enter)
            cursor = transaction.connection.cursor(row_factory=dict_row).execute(query.encode(), arguments)
            return cursor.fetchall() if cursor.description else []

    async def execute_query_all_async(self, query: str, **arguments: Any) -> list[DictRow]:
        try:
            return await asyncio.to_thread(self._answer, query, arguments)
        except StocktakeError as error:
            self._on_failure(error)
            raise

    async def execute_query_one_async(self, query: str, **arguments: Any) -> DictRow:
        return (await self.execute_query_all_async(query, **arguments))[0]

    async def execute_query_async(self, query: str, **arguments: Any) -> None:
        await self.execute_query_all_async(query, **arguments)

    def get_sync_connector(self) -> "StoreConnector":
        return self

    async def open_async(self, pool: object = None) -> None:
        """The store connects when it is used."""

    async def close_async(self) -> None:
        """The store belongs to the caller."""

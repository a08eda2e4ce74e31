"""Lets Procrastinate use the store's own connections."""

import asyncio
from collections.abc import Callable
from typing import Any

import procrastinate
from psycopg.rows import dict_row
from psycopg.sql import SQL, Identifier

from stocktake.errors import StocktakeError
from stocktake.store.session import Store


class StoreConnector(procrastinate.connector.BaseAsyncConnector):
    """The stock connector needs a session's search path, which a transaction pooler does not keep.

    After a failure, nobody knows whether the statement took effect: a job may be marked as running that is not.
    `on_failure` must end the worker, whose jobs are then recovered like those of one that was killed.
    """

    def __init__(self, store: Store, on_failure: Callable[[StocktakeError], None]) -> None:
        self._store, self._on_failure = store, on_failure
        self._enter = SQL("SET LOCAL search_path = {}").format(Identifier(store.config.store.schema_name))

    def _execute(self, query: str, arguments: dict[str, Any]) -> list[dict[str, Any]]:
        with self._store.transaction() as transaction:
            transaction.connection.execute(self._enter)
            cursor = transaction.connection.cursor(row_factory=dict_row).execute(query.encode(), arguments)
            return cursor.fetchall() if cursor.description else []

    async def execute_query_all_async(self, query: str, **arguments: Any) -> list[dict[str, Any]]:
        try:
            return await asyncio.to_thread(self._execute, query, arguments)
        except StocktakeError as error:
            self._on_failure(error)
            raise

    async def execute_query_one_async(self, query: str, **arguments: Any) -> dict[str, Any]:
        return (await self.execute_query_all_async(query, **arguments))[0]

    async def execute_query_async(self, query: str, **arguments: Any) -> None:
        await self.execute_query_all_async(query, **arguments)

    def get_sync_connector(self) -> "StoreConnector":
        return self

    async def open_async(self, pool: object = None) -> None:
        """The store connects when it is used."""

    async def close_async(self) -> None:
        """The store belongs to the caller."""

"""Deletes and restores the rows of a mirror table."""

import json
from collections.abc import Sequence
from dataclasses import replace
from typing import Self

from psycopg.sql import SQL, Identifier

from stocktake.core.errors import Refused
from stocktake.core.packing import batches
from stocktake.db.queries import Queries
from stocktake.db.rows import Rows
from stocktake.db.snapshot import Snapshot
from stocktake.db.write import SiteWriter
from stocktake.integrations.index import Field, Point
from stocktake.integrations.index_writer import SavedPoint
from stocktake.integrations.payload import values_at
from stocktake.integrations.selectors import selector
from stocktake.integrations.table.read import TableIndex, among

QUERIES = Queries(__file__)
_ROWS_IN_A_STATEMENT = 100  # far below the 256 MiB that a jsonb value may have


class TableWriter:
    """A row is saved as the text of each column, which every type, pgvector's too, reads back exactly."""

    is_atomic = True

    def __init__(self, index: TableIndex, site_writer: SiteWriter) -> None:
        self._index, self._writer = index, site_writer
        self._table, self._rows = index.table, Rows.whole(index.table)

    def __enter__(self) -> Self:
        if url := self._index.other_url:
            config = self._index.surroundings.config
            self._writer = SiteWriter(config.located(config.folder, replace(config.urls, cleanup=url)))
        return self

    def __exit__(self, *_: object) -> None:
        if self._index.other_url:
            self._writer.close()

    def fetch(self, ids: Sequence[str], fields: Sequence[Field]) -> list[SavedPoint]:
        with self._writer.transaction() as change:
            if not change.value(QUERIES["may_change"], self._table.oid):
                raise Refused(f"The role for cleanup needs DELETE, INSERT and UPDATE on {self._table.qualified}.")
            return self._read(change, ids, fields)

    def unchanged(self, points: Sequence[SavedPoint]) -> set[str]:
        saved = {point.id: point.content for point in points}
        with self._writer.transaction() as change:
            found = self._read(change, list(saved), ())
        # The table may have gained or lost a column since.
        return {
            now.id
            for now in found
            if all(saved[now.id].get(name, value) == value for name, value in now.content.items())
        }

    def _read(
        self, snapshot: Snapshot, ids: Sequence[str], fields: Sequence[Field], *, lock: bool = False
    ) -> list[SavedPoint]:
        snapshot.rows(QUERIES["exact_text"])
        columns, selectors = self._table.columns, [selector(self._table, field) for field in fields]
        texts = SQL("ARRAY[{}]::text[]").format(SQL(", ").join(each.sql + SQL("::text") for each in columns.values()))
        where, parameters = among(self._rows, ids)
        query = self._rows.select(self._rows.unit, texts, *(each.sql for each in selectors), where=where)
        query = query + SQL(" FOR UPDATE") if lock else query
        found = []
        for point_id, content, *raw in snapshot.stream(query, *parameters, chunk_rows=_ROWS_IN_A_STATEMENT):
            values = [values_at(value, each.steps) for value, each in zip(raw, selectors, strict=True)]
            found.append(SavedPoint.of(Point(point_id, values), fields, dict(zip(columns, content, strict=True))))
        return found

    def remove(self, points: Sequence[SavedPoint]) -> set[str]:
        fetched = {point.id: point.packed for point in points}
        with self._writer.transaction() as change:
            locked = self._read(change, list(fetched), (), lock=True)
            changed = {now.id for now in locked if now.packed != fetched[now.id]}
            where, parameters = among(self._rows, [now.id for now in locked if now.id not in changed])
            change.execute(QUERIES["delete"].format(table=self._table.sql, among=where), *parameters)
        return changed

    def restore(self, points: Sequence[SavedPoint]) -> None:
        if not points:
            return
        with self._writer.transaction() as change:
            change.rows(QUERIES["exact_text"])
            writable = {name for (name,) in change.rows(QUERIES["writable"], self._table.oid)}
            columns = [self._table.columns[name] for name in points[0].content if name in writable]
            values = (SQL("(saved ->> {}::text)::{}").format(column.name, column.type_sql) for column in columns)
            insert = QUERIES["insert"].format(
                table=self._table.sql,
                columns=SQL(", ").join(Identifier(column.name) for column in columns),
                values=SQL(", ").join(values),
            )
            with change.savepoint():
                for page in batches(points, _ROWS_IN_A_STATEMENT):
                    change.execute(insert, json.dumps([point.content for point in page]))

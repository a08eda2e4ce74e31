"""Deletes and restores the rows of a mirror table."""

import json
from collections.abc import Sequence

from psycopg.sql import SQL, Composable, Identifier

from stocktake.db.queries import Queries
from stocktake.db.reader import Reader, Snapshot
from stocktake.db.rows import Rows
from stocktake.db.write import SiteWriter
from stocktake.errors import Refused
from stocktake.integrations.index import Field
from stocktake.integrations.index_writer import Kept
from stocktake.integrations.payload import values_at
from stocktake.integrations.table.read import TableMirror

QUERIES = Queries(__file__)


def require_restorable(mirror: TableMirror, reader: Reader) -> None:
    """Refuse a table in which a delete could reach further than an undo can."""
    table = mirror.table
    if table.kind not in "rp":
        obstacle = "is a view or a foreign table"
    elif not table.key:
        obstacle = "has no primary key to tell its points by"
    else:
        ((obstacle,),) = reader.rows(QUERIES["obstacle"], table.oid)
    if obstacle:
        raise Refused(
            f"{table.qualified} {obstacle}, so a delete there could not be undone. Delete these rows by hand."
        )


class TableEditor:
    """A row is kept as the text of each column, which every type, pgvector's too, reads back exactly."""

    def __init__(self, mirror: TableMirror, writer: SiteWriter) -> None:
        self._mirror, self._writer = mirror, writer
        self._table, self._rows = mirror.table, Rows.whole(mirror.table)

    def fetch(self, ids: Sequence[str], fields: Sequence[Field]) -> list[Kept]:
        with self._writer.transaction() as change:
            return self._read(change, ids, fields, SQL(""))

    def _read(self, snapshot: Snapshot, ids: Sequence[str], fields: Sequence[Field], lock: Composable) -> list[Kept]:
        snapshot.rows(QUERIES["exact_text"])
        columns, selectors = self._table.columns, [self._mirror.selector(field) for field in fields]
        texts = SQL("ARRAY[{}]").format(SQL(", ").join(SQL("{}::text").format(each.sql) for each in columns.values()))
        among, parameters = self._among(ids)
        query = self._rows.select(self._rows.unit, texts, *(each.sql for each in selectors), where=among)
        found = []
        for point_id, content, *raw in snapshot.stream(SQL("{} {}").format(query, lock), *parameters):
            values = [values_at(value, selector.steps) for value, selector in zip(raw, selectors, strict=True)]
            found.append(Kept.of((point_id, values), fields, dict(zip(columns, content, strict=True))))
        return found

    def _among(self, ids: Sequence[str]) -> tuple[Composable, list[list[str]]]:
        near, parameters = self._rows.near(ids)
        return QUERIES["among"].format(near=near, unit=self._rows.unit, ids=list(ids)), parameters

    def remove(self, points: Sequence[Kept]) -> set[str]:
        with self._writer.transaction() as change:
            locked = self._read(change, [point.id for point in points], (), SQL("FOR UPDATE"))
            fetched = {point.id: point.packed for point in points}
            changed = {now.id for now in locked if now.packed != fetched[now.id]}
            among, parameters = self._among([now.id for now in locked if now.id not in changed])
            change.execute(QUERIES["delete"].format(table=self._table.sql, among=among), *parameters)
        return changed

    def restore(self, points: Sequence[Kept]) -> set[str]:
        contents = {point.id: point.content for point in points}
        if not contents:
            return set()
        with self._writer.transaction() as change:
            change.rows(QUERIES["exact_text"])
            writable = {name for (name,) in change.rows(QUERIES["writable"], self._table.oid)}
            columns = [self._table.columns[name] for name in next(iter(contents.values())) if name in writable]
            values = (QUERIES["value"].format(name=column.name, type=column.type_sql) for column in columns)
            insert = QUERIES["insert"].format(
                table=self._table.sql,
                columns=SQL(", ").join(Identifier(column.name) for column in columns),
                values=SQL(", ").join(values),
            )
            with change.savepoint():
                change.execute(insert, json.dumps(list(contents.values())))
            now = {found.id: found.content for found in self._read(change, list(contents), (), SQL(""))}
        return {
            point_id
            for point_id, saved in contents.items()
            if point_id not in now or any(now[point_id][each.name] != saved.get(each.name) for each in columns)
        }

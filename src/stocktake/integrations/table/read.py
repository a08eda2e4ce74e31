"""A table whose rows are the points, in the watched database or in another."""

import os
from collections.abc import Iterator, Mapping, Sequence
from copy import copy
from functools import cached_property
from typing import Any, Self

from psycopg.conninfo import conninfo_to_dict
from psycopg.sql import SQL, Composable, Identifier

from stocktake.core.config.section import Section
from stocktake.core.config.urls import DatabaseUrl
from stocktake.core.config.values import Name, Sql, Variable
from stocktake.core.errors import ConfigError, Unreadable
from stocktake.db import replica
from stocktake.db.connections import conninfo
from stocktake.db.inventory import Inventory
from stocktake.db.queries import Queries, configured
from stocktake.db.reader import Reader
from stocktake.db.replica import identify
from stocktake.db.rows import Rows
from stocktake.db.snapshot import CHUNK_ROWS
from stocktake.db.tables import Table
from stocktake.integrations.index import Field, Index, Point, Surroundings, read_settings
from stocktake.integrations.payload import values_at
from stocktake.integrations.selectors import column_of, selector

QUERIES = Queries(__file__)
_CHUNK_ROWS_WITH_TEXT = 500


class TableSettings(Section):
    table: Name
    url_env: Variable | None = None
    filter: Sql | None = None


class TableIndex(Index):
    kind = "table"
    is_far = True

    def __init__(self, options: Mapping[str, Any], surroundings: Surroundings, option: str = "mirror") -> None:
        settings = read_settings(TableSettings, options, option)
        self.surroundings, self._name = surroundings, settings.table
        self._own_reader: Reader | None = None
        self.other_url: DatabaseUrl | None = None
        self.filter = Field(settings.filter, "filter") if settings.filter else None
        if variable := settings.url_env:
            self.other_url = DatabaseUrl(os.environ.get(variable, "").strip(), variable, "the mirror's database")
            self.label = f"the table {self._name} in the database of {variable}"
        else:
            table = surroundings.inventory.find(self._name)
            self.label = f"the table {table.qualified if table else self._name}"
        url = self.other_url or surroundings.config.urls.watched
        self.address = self.label
        self._database_name = conninfo_to_dict(conninfo(url)).get("dbname")

    @property
    def reader(self) -> Reader:
        if self.other_url is None:
            return self.surroundings.reader
        if not self.other_url.text:  # libpq would fall back on its defaults, and reach some other database
            raise Unreadable(f"{self.other_url.variable} is not set; set it to the URL of the mirror's database")
        self._own_reader = self._own_reader or Reader(self.other_url, self.surroundings.config.scan)
        return self._own_reader

    def close(self) -> None:
        if self._own_reader:
            self._own_reader.close()
            self._own_reader = None

    @cached_property
    def inventory(self) -> Inventory:
        if self.other_url is None:
            return self.surroundings.inventory
        return Inventory(lambda *query: self.reader.rows(*query), self.surroundings.config.store.schema_name)

    @property
    def table(self) -> Table:
        if table := self.inventory.find(self._name):
            return table
        raise Unreadable(f"{self.label} does not exist")

    def validate(self, field: Field, option: str) -> None:
        selector(self.table, field, option)

    def validate_ids_as_keys(self, rows: Table, option: str) -> None:
        key = self.table.columns[self.table.key[0]]
        if key.has_default and not self._is(rows):
            raise ConfigError(
                f"{option} is required, because the primary key of {self.table.qualified} is generated and so is no "
                "row's key. Name the column or path that holds a row's key."
            )

    def is_always_there(self, field: Field) -> bool:
        return field.source in self.table.columns

    def watched_table(self) -> Table | None:
        return None if self.other_url else self.table

    def collection_of(self, point_id: str) -> str:
        return self._name

    def own_database(self) -> Inventory | None:
        return self.inventory if self.other_url else None

    def as_part_of(self, other: Self, keys: Sequence[Field]) -> Index | None:
        has_same_name = self._name.rpartition(".")[2] == other._name.rpartition(".")[2]
        is_unset = self.other_url is not None and not self.other_url.text  # and so could lead to any database
        if not (has_same_name if is_unset else self._database_name == other._database_name):
            return None
        own, theirs = self.inventory.find(self._name), other.table
        if own is None:
            return None
        is_same_table = own.oid == theirs.oid
        if not (is_same_table or own.kind in "vm" or own.has_children or theirs.has_children):
            return None
        if self.reader.rows(QUERIES["server"]) != other.reader.rows(QUERIES["server"]):
            return None
        return self if is_same_table else self._as_rows_of(other, keys)

    def _as_rows_of(self, other: Self, keys: Sequence[Field]) -> Index | None:
        """This index as a filter on another table, if it is a view of that, or its parent, or its child."""
        own, theirs = self.table, other.table
        passed_on: dict[str, bool] = dict(self.reader.rows(QUERIES["columns_passed_on"], own.oid, theirs.oid))
        key_columns = [column_of(own, key) for key in keys]
        is_from_another_table = any(passed_on.get(name) and name not in theirs.columns for name in key_columns)
        if not passed_on or is_from_another_table:
            return None
        part = copy(other)
        if not all(map(passed_on.get, key_columns)):
            part.filter = None
            part.why_unreadable_as_part = (
                f"{own.qualified} does not show its key as a column of {theirs.qualified}, from which it is made. "
                f"Let that mirror name {theirs.qualified} itself, with a `filter`."
            )
            return part
        telling = theirs.key if theirs.key and all(map(passed_on.get, theirs.key)) else key_columns
        columns = SQL(", ").join(SQL("{}::text").format(Identifier(name)) for name in telling)
        own_filter = configured(self.filter.source if self.filter else None)
        is_shown = SQL("({0}) IN (SELECT {0} FROM {1} WHERE {2})").format(columns, own.sql, own_filter)
        part.filter = Field(is_shown.as_string(), "filter")
        return part

    def fingerprint(self) -> str | None:
        return str(identify(self.reader.rows)) if self.other_url else None

    def _is(self, watched: Table) -> bool:
        """Whether this is a given table of the watched database, to which `url_env` may lead too."""
        if self.table.oid != watched.oid:
            return False
        return self.other_url is None or identify(self.reader.rows).is_same_as(identify(self.surroundings.reader.rows))

    def objection_to_deleting(self, row_tables: Sequence[Table]) -> str | None:
        table = self.table
        if any(map(self._is, row_tables)):
            return f"{table.qualified} is its own mirror, so deleting its points would delete its rows."
        if self.other_url and replica.subscriptions(self.reader):
            return f"{self.other_url.variable} leads to a logical subscriber. Delete these rows on its publisher."
        if table.kind not in "rp":
            obstacle = "is a view or a foreign table"
        elif not table.key:
            obstacle = "has no primary key to tell its points by"
        else:
            ((obstacle,),) = self.reader.rows(QUERIES["obstacle"], table.oid)
        advice = "so a delete there could not be undone. Delete these rows by hand."
        return f"{table.qualified} {obstacle}, {advice}" if obstacle else None

    def points(
        self, fields: Sequence[Field], *, ids: Sequence[str] | None = None, any_of: Sequence[Field] = ()
    ) -> Iterator[Point]:
        if self.other_url and replica.is_replica(self.reader):
            replica.await_replay(self.reader, self.surroundings.config.scan.replica_wait, None)
        rows, selectors = self.rows(fields), [selector(self.table, field) for field in fields]
        where: Composable = SQL(" OR ").join(configured(each.source) for each in any_of) if any_of else SQL("true")
        where, parameters = (SQL("({})").format(where), []) if ids is None else among(rows, ids)
        chunk_rows = _CHUNK_ROWS_WITH_TEXT if any(field.role == "text" for field in fields) else CHUNK_ROWS
        paths = [each.steps for each in selectors]
        with self.reader.snapshot(self.table) as snapshot:
            query = rows.select(rows.unit, *(each.sql for each in selectors), where=where)
            for point_id, *values in snapshot.read(query, *parameters, chunk_rows=chunk_rows):
                yield Point(point_id, list(map(values_at, values, paths)))

    def rows(self, fields: Sequence[Field]) -> Rows:
        """Without a key that the role may read, a point's id is made of its values, so equal points share one."""
        rows = Rows.whole(self.table)
        if rows.key and all(column.readable for column in rows.key):
            return rows
        return Rows(self.table).about(*(selector(self.table, field).sql for field in fields if field.role != "text"))


def among(rows: Rows, ids: Sequence[str]) -> tuple[Composable, list[str]]:
    """A condition that holds for the points with these ids, and its parameters."""
    near, parameters = rows.near(ids)
    return SQL("({} AND {} = ANY ({}::text[]))").format(near, rows.unit, list(ids)), parameters

"""Turns the sources that a rule names into SQL: columns, paths into JSON, and the columns of parent rows."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

from psycopg.sql import SQL, Composable, Composed, Identifier

from stocktake.db.foreign_keys import ForeignKey, foreign_keys
from stocktake.db.inventory import Inventory
from stocktake.db.queries import Queries
from stocktake.db.reader import Reader
from stocktake.db.tables import Column, Table
from stocktake.references.template import EACH, Source
from stocktake.text import suggestion

QUERIES = Queries(__file__)
_JSON_TYPES = ("json", "jsonb")


class BadSource(Exception):
    """A source that the table does not have. The caller knows where it was written."""


class Schema:
    """The watched database, as far as rules need it. Foreign keys are read only if a rule follows one."""

    def __init__(self, reader: Reader, inventory: Inventory) -> None:
        self.reader, self._inventory = reader, inventory

    @cached_property
    def _foreign_keys(self) -> list[ForeignKey]:
        with self.reader.snapshot() as snapshot:
            return foreign_keys(snapshot)

    def parent(self, table: Table, column: Column) -> tuple[Table, Column] | None:
        """The table and the column that a foreign key leads to."""
        for key in self._foreign_keys:
            if key.table_oid == table.oid and key.columns == [column.name]:
                names = (each.qualified for each in self._inventory.tables if each.oid == key.target_oid)
                if parent := self._inventory.find(next(names, "")):
                    return parent, parent.columns[key.target_columns[0]]
        return None


class _Place(NamedTuple):
    """A value that is reached on the way along a source."""

    sql: Composable
    table: Table
    column: Column | None  # None inside JSON


class RowValues:
    """One query over a table. Asking for a source adds the joins that it needs."""

    def __init__(self, table: Table, schema: Schema) -> None:
        self._table, self._schema = table, schema
        self._places: dict[Source, _Place] = {}
        self._joins: list[Composable] = []
        self.tables = [table]
        self.repeats_rows = False  # whether a row comes once for each member of a list

    def text(self, source: Source) -> Composable:
        """A source's value as text, which is empty for NULL."""
        if ".".join(source) in self._table.columns:
            source = (".".join(source),)
        value, _, column = self._place(source)
        if column is None or column.base_type in _JSON_TYPES:
            return QUERIES["json_text"].format(value=value)
        if column.category == "A":
            raise BadSource(f"'{column.name}' is an array; write {column.name}.* for each of its elements.")
        kind = "date_text" if column.category == "D" else "hex_text" if column.base_type == "bytea" else "text"
        return QUERIES[kind].format(value=value)

    def select(self, expressions: Sequence[Composable], part: Composable, condition: Composable) -> Composed:
        return QUERIES["select"].format(
            expressions=SQL(", ").join(expressions), table=part, joins=Composed(self._joins), condition=condition
        )

    def _place(self, source: Source) -> _Place:
        if source not in self._places:
            if len(source) == 1:
                column = _column(self._table, source[0])
                self._places[source] = _Place(column.sql, self._table, column)
            else:
                self._places[source] = self._step(self._place(source[:-1]), source[-1])
        return self._places[source]

    def _step(self, place: _Place, name: str) -> _Place:
        value, table, column = place
        alias = Identifier(f"stocktake {len(self._joins)}")
        joined = SQL("{}.{}").format(alias, Identifier("stocktake value"))
        if column and column.base_type not in _JSON_TYPES:
            if column.category != "A" and (target := self._schema.parent(table, column)):
                parent, key = target
                wanted = _column(parent, name)
                names = {"key": Identifier(key.name), "column": Identifier(wanted.name), "table": parent.sql}
                self._joins.append(QUERIES["parent"].format(alias=alias, value=value, **names))
                self.tables.append(parent)
                return _Place(joined, parent, wanted)
            if column.category not in ("A", "S"):
                raise BadSource(f"'{column.name}' holds no JSON and has no foreign key, so it has no '{name}'.")
            value = QUERIES["array_as_json" if column.category == "A" else "text_as_json"].format(value=value)
        if name != EACH:
            return _Place(QUERIES["member"].format(value=value, key=name), table, None)
        self._joins.append(QUERIES["each"].format(value=value, alias=alias))
        self.repeats_rows = True
        return _Place(joined, table, None)


def _column(table: Table, name: str) -> Column:
    if name not in table.columns:
        raise BadSource(f"{table.qualified} has no column '{name}'.{suggestion(name, table.columns)}")
    return table.columns[name]

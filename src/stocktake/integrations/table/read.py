"""A table whose rows are the points, as with pgvector."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from psycopg.sql import SQL, Composable

from stocktake.db.inventory import Inventory
from stocktake.db.queries import Queries
from stocktake.db.reader import Reader
from stocktake.db.rows import Rows
from stocktake.db.tables import NUMBER_TYPES, Column, Table
from stocktake.errors import ConfigError, Unreadable
from stocktake.integrations.index import Field, Point
from stocktake.integrations.payload import Steps, parse_path, values_at

QUERIES = Queries(__file__)
_JSON_TYPES = ("json", "jsonb")


def as_text(column: Column) -> Composable:
    """A column's value, with a time in ISO 8601 whatever the session's DateStyle is."""
    is_json_scalar = column.category == "D" or column.base_type in _JSON_TYPES
    return QUERIES["json_text" if is_json_scalar else "text"].format(value=column.sql)


@dataclass(frozen=True)
class Selector:
    """How a field is read: an expression, and the rest of the path into its value."""

    sql: Composable
    steps: Steps = ()
    text: Composable | None = None  # the value as text, where it is always a single one


class TableMirror:
    place = "the watched database"

    def __init__(self, name: str, inventory: Inventory, reader: Reader) -> None:
        self._table, self._reader = inventory.find(name), reader
        self.name = self._table.qualified if self._table else name
        self.label = f"the table {self.name}"

    @property
    def table(self) -> Table:
        if self._table is None:
            raise Unreadable(f"the mirror table {self.name} does not exist")
        return self._table

    def validate(self, field: Field, option: str) -> None:
        if self._table:
            self.selector(field, option)

    def aliases(self) -> dict[str, str]:
        return {}

    def points(self, fields: Sequence[Field]) -> Iterator[Point]:
        rows, selectors = Rows.whole(self.table), [self.selector(field) for field in fields]
        paths = [selector.steps for selector in selectors]
        with self._reader.snapshot(self.table) as snapshot:
            for point_id, *values in snapshot.stream(rows.select(rows.unit, *(each.sql for each in selectors))):
                yield point_id, list(map(values_at, values, paths))

    def selector(self, field: Field, option: str = "mirror") -> Selector:
        table = self.table
        if field is None and len(table.key) != 1:
            raise ConfigError(f"{option} is required: name the column of {self.name} that holds a row's key.")
        field = field or table.key[0]
        name, *steps = (field,) if field in table.columns else parse_path(field, option)
        column = table.column(str(name), option)
        if column.base_type in _JSON_TYPES and steps and isinstance(steps[0], str):
            return Selector(SQL("({} -> {}::text)").format(column.sql, steps[0]), tuple(steps[1:]))
        if column.base_type in _JSON_TYPES or column.category == "A":
            return Selector(QUERIES["json"].format(value=column.sql), tuple(steps))
        if steps:
            raise ConfigError(f"{option}: '{field}' is a path, and {column.name} is not a JSON column.")
        return Selector(column.sql if column.base_type in NUMBER_TYPES else as_text(column), text=as_text(column))

"""SQL that matches keys of different types by value, and never fails on a value of the wrong form."""

from collections.abc import Callable
from dataclasses import dataclass

from psycopg.sql import SQL, Composable, Identifier

from stocktake.db.queries import Queries
from stocktake.db.tables import INTEGER_TYPES, NUMBER_TYPES, Column, Table

QUERIES = Queries(__file__)
TARGET = "stocktake_target"

_MOMENTS = ("date", "timestamp", "timestamptz")


@dataclass(frozen=True)
class Value:
    """An expression, and enough about its type to compare it."""

    sql: Composable
    type: str = "text"
    is_string: bool = True
    collation: str | None = None

    @classmethod
    def of(cls, column: Column, alias: str | None = None) -> "Value":
        name = Identifier(alias, column.name) if alias else column.sql
        if column.base_type in ("json", "jsonb"):
            return cls(QUERIES["json_scalar"].format(value=name))
        return cls(name, column.base_type, column.category == "S", column.collation)

    @property
    def text(self) -> Composable:
        return SQL("{}::text").format(self.sql)


def equalities(source: Value, target: Value) -> list[Composable]:
    """Ways for `source` to equal `target`. The first can use an index on `target`; the last includes the others."""
    if source.type in NUMBER_TYPES and target.type in NUMBER_TYPES:
        return [_equal(source.sql, target.sql)]
    if source.is_string and target.is_string:
        exact = _equal(_as_string(source, target), target.sql)
        # citext's own operator is found only while its schema is on the search path.
        ignoring_case = QUERIES["ignoring_case"].format(source=source.text, target=target.text)
        return [exact, ignoring_case] if target.type == "citext" else [exact]
    if source.type == target.type or (source.type in _MOMENTS and target.type in _MOMENTS):
        return [_equal(source.sql, target.sql)]
    if target.type in NUMBER_TYPES or target.type == "uuid":
        form = "as_integer" if target.type in INTEGER_TYPES else "as_uuid" if target.type == "uuid" else "as_number"
        return [_equal(QUERIES[form].format(value=source.text), target.sql)]
    text = target.sql if target.is_string else target.text
    if source.type == "uuid":
        return [_equal(source.text, text), _equal(source.sql, QUERIES["as_uuid"].format(value=target.text))]
    if source.type in NUMBER_TYPES:
        return [_equal(source.text, text), _equal(source.sql, QUERIES["as_number"].format(value=target.text))]
    return [_equal(source.text, text)]


def absent(
    source: Value, table: Table, column: Column, also: Callable[[str], Composable] = lambda _: SQL("true")
) -> Composable:
    """True where no row of `table` holds `source` in `column` and meets `also(alias)`. NULL is always absent."""
    target = Value.of(column, TARGET)
    ways = equalities(source, target)
    if source.type in INTEGER_TYPES and target.is_string:
        ways[-1] = QUERIES["zero_padded"].format(target=target.sql, equal=ways[-1])
    return SQL(" AND ").join(
        QUERIES["absent"].format(table=table.sql, alias=Identifier(TARGET), equal=equal, also=also(TARGET))
        for equal in ways
    )


def _equal(left: Composable, right: Composable) -> Composable:
    return SQL("{} = {}").format(left, right)


def _as_string(source: Value, target: Value) -> Composable:
    if source.collation and target.collation and source.collation != target.collation:
        # PostgreSQL refuses to choose between two columns' own collations.
        return SQL("{} COLLATE {}").format(source.sql, SQL(target.collation))
    return source.sql

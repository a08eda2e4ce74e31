"""The SQL that reads a field of a mirror table."""

from collections.abc import Sequence
from dataclasses import dataclass

from psycopg.sql import SQL, Composable

from stocktake.db.queries import Queries, configured
from stocktake.db.tables import NUMBER_TYPES, Column, Table
from stocktake.errors import ConfigError
from stocktake.integrations.index import Field
from stocktake.integrations.payload import Steps, parse_path

QUERIES = Queries(__file__)
JSON_TYPES = ("json", "jsonb")
LIST_MARK = "["


def as_text(column: Column) -> Composable:
    """A column's value, with a time in ISO 8601 whatever the session's DateStyle is."""
    is_json_scalar = column.category == "D" or column.base_type in JSON_TYPES
    return QUERIES["json_text" if is_json_scalar else "text"].format(value=column.sql)


@dataclass(frozen=True)
class Selector:
    """How a field is read: an expression, and the rest of the path into its value."""

    sql: Composable
    steps: Steps = ()
    text: Composable | None = None  # the value as text, for a join; None where SQL cannot give it
    is_json: bool = False  # if so, `text` starts with LIST_MARK wherever SQL cannot tell a point's values


def selector(table: Table, field: Field, option: str = "mirror") -> Selector:
    if field.role == "filter":
        return Selector(_one_if(configured(field.source)))
    if field.source is None and len(table.key) != 1:
        raise ConfigError(f"{option} is required: name the column of {table.qualified} that holds a row's key.")
    source = field.source or table.key[0]
    name, *steps = (source,) if source in table.columns else parse_path(source, option)
    column = table.column(str(name), option)
    if field.role == "vector":
        if steps:
            raise ConfigError(f"{option} takes a column, and '{source}' is a path.")
        return Selector(_one_if(QUERIES["is_not_null"].format(value=column.sql)))
    if column.base_type in JSON_TYPES:
        return _in_json(column, tuple(steps))
    if column.category == "A":
        return Selector(QUERIES["json"].format(value=column.sql), tuple(steps))
    if steps and column.category == "S":  # JSON that is stored as text
        return Selector(as_text(column), tuple(steps))
    if steps:
        raise ConfigError(f"{option}: '{source}' is a path, and {column.name} is not a JSON column.")
    return Selector(column.sql if column.base_type in NUMBER_TYPES else as_text(column), text=as_text(column))


def _in_json(column: Column, steps: Steps) -> Selector:
    text = None
    if all(isinstance(step, str) and not step.lstrip("-").isdigit() for step in steps):
        kinds = (
            QUERIES["kind_at"].format(typeof=SQL(f"{column.base_type}_typeof"), value=column.sql, path=_path(steps[:n]))
            for n in range(max(len(steps), 1))
        )
        text = QUERIES["text_at"].format(value=column.sql, path=_path(steps), kinds=SQL(", ").join(kinds))
    if steps and isinstance(steps[0], str):
        return Selector(QUERIES["member"].format(value=column.sql, name=steps[0]), steps[1:], text, is_json=True)
    return Selector(column.sql, steps, text, is_json=True)


def _path(steps: Sequence[str | int]) -> Composable:
    return QUERIES["path"].format(steps=list(steps))


def _one_if(condition: Composable) -> Composable:
    return QUERIES["one_if"].format(condition=condition)

"""The SQL that reads a column of a table, or a path into one: a field of a point, or the value that a row goes by."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace

from psycopg.sql import SQL, Composable, Identifier

from stocktake.core.errors import ConfigError
from stocktake.db.queries import configured
from stocktake.db.tables import NUMBER_TYPES, Column, Table
from stocktake.integrations.index import Field
from stocktake.integrations.payload import Steps, parse_path

JSON_TYPES = ("json", "jsonb")
LIST_MARK = "["


def as_text(column: Column) -> Composable:
    """A column's value, with a time in ISO 8601 whatever the session's DateStyle is."""
    if column.category == "D" or column.base_type in JSON_TYPES:
        return SQL("(to_jsonb({}) #>> ARRAY[]::text[])").format(column.sql)
    return SQL("{}::text").format(column.sql)


@dataclass(frozen=True, kw_only=True)
class JsonValue(Column):
    """A value inside a JSON column, which serves as a column of text. Its `name` is the whole path."""

    holder: Column
    steps: Steps

    @property
    def sql(self) -> Composable:  # type: ignore[override]
        return SQL("({} #>> {})").format(self.holder.sql, _path(self.steps))


def column_at(table: Table, path: str, option: str) -> Column:
    """The column that `path` names, or the one value that it leads to inside a JSON column."""
    name, *steps = _steps_in(table, path, option)
    column = table.column(str(name), option)
    if column.category == "A" or (path not in table.columns and "[]" in path):
        raise ConfigError(f"{option}: '{path}' holds a list, and a row goes by one value.")
    if column.base_type in JSON_TYPES:
        as_column = replace(column, name=path, declared_type="text", base_type="text", category="S", not_null=False)
        return JsonValue(**asdict(as_column), holder=column, steps=tuple(steps))
    if steps:
        raise ConfigError(f"{option}: '{path}' is a path, and {column.name} is not a JSON column.")
    return column


def unqualified(column: Column) -> Composable:
    """Its SQL for a query in which the table has another name."""
    if isinstance(column, JsonValue):
        return SQL("({} #>> {})").format(Identifier(column.holder.name), _path(column.steps))
    return Identifier(column.name)


def column_of(table: Table, field: Field) -> str:
    """The name of the column in which a field lies."""
    if field.source is None:
        return table.key[0] if table.key else ""
    return str(_steps_in(table, field.source, "mirror")[0])


def _steps_in(table: Table, path: str, option: str) -> Steps:
    """A column's name may itself look like a path."""
    return (path,) if path in table.columns else parse_path(path, option)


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
    name, *steps = _steps_in(table, source, option)
    column = table.column(str(name), option)
    if field.role == "vector":
        if steps:
            raise ConfigError(f"{option} takes a column, and '{source}' is a path.")
        return Selector(_one_if(SQL("{} IS NOT NULL").format(column.sql)))
    if column.base_type in JSON_TYPES:
        return _in_json(column, tuple(steps))
    if column.category == "A":
        return Selector(SQL("to_jsonb({})").format(column.sql), tuple(steps))
    if steps and column.category == "S":  # JSON that is stored as text
        return Selector(as_text(column), tuple(steps))
    if steps:
        raise ConfigError(f"{option}: '{source}' is a path, and {column.name} is not a JSON column.")
    return Selector(column.sql if column.base_type in NUMBER_TYPES else as_text(column), text=as_text(column))


def _in_json(column: Column, steps: Steps) -> Selector:
    text = _text_at(column, steps)
    if steps and isinstance(steps[0], str):
        return Selector(SQL("({} -> {}::text)").format(column.sql, steps[0]), steps[1:], text, is_json=True)
    return Selector(column.sql, steps, text, is_json=True)


def _text_at(column: Column, steps: Steps) -> Composable | None:
    """A list's own text starts with the mark. SQL cannot follow a path through a list, or into JSON within a string."""
    if any(isinstance(step, int) or step.lstrip("-").isdigit() for step in steps):
        return None
    kinds_on_the_way = []
    for length in range(max(len(steps), 1)):
        kind = SQL("{}_typeof({} #> {})").format(SQL(column.base_type), column.sql, _path(steps[:length]))
        kinds_on_the_way.append(kind)
    return SQL("coalesce({} #>> {}, CASE WHEN ARRAY[{}] && ARRAY['array', 'string'] THEN {} END)").format(
        column.sql, _path(steps), SQL(", ").join(kinds_on_the_way), LIST_MARK
    )


def _path(steps: Sequence[str | int]) -> Composable:
    return SQL("{}::text[]").format([str(step) for step in steps])


def _one_if(condition: Composable) -> Composable:
    return SQL("CASE WHEN {} THEN 1 END").format(condition)

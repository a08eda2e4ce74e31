"""SQL that matches keys of different types by value, and never fails on a value of the wrong form."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace

from psycopg.sql import SQL, Composable, Identifier

from stocktake.db.queries import Queries
from stocktake.db.tables import INTEGER_TYPES, NUMBER_TYPES, Column, Table

QUERIES = Queries(__file__)
TARGET = "stocktake_target"

_MOMENTS = ("date", "timestamp", "timestamptz")
_UUID = re.compile(r"(?i)[{ ]*(urn:uuid:)?[0-9a-f{} -]{32,50}")


@dataclass(frozen=True)
class Value:
    """An expression, and enough about its type to compare it."""

    sql: Composable
    type: str = "text"
    is_string: bool = True
    collation: str | None = None
    declared_type: str = "text"  # what its text must be cast to, to be the same value again

    @classmethod
    def of(cls, column: Column, alias: str | None = None) -> "Value":
        name = Identifier(alias, column.name) if alias else column.sql
        if column.base_type in ("json", "jsonb"):
            return cls(QUERIES["json_scalar"].format(value=name))
        is_string = column.category == "S"
        return cls(name, column.base_type, is_string, column.collation, "text" if is_string else column.declared_type)

    def read_from(self, text: Composable) -> "Value":
        """A value of the same type, from an expression that holds its text."""
        cast = SQL("{}::{}").format(text, SQL(self.declared_type))
        return replace(self, sql=SQL("({} COLLATE {})").format(cast, SQL(self.collation)) if self.collation else cast)

    @property
    def text(self) -> Composable:
        return SQL("{}::text").format(self.sql)


def looks_like_uuid(text: str) -> bool:
    return len(text) >= 32 and bool(_UUID.fullmatch(text))


def is_oddly_spelled_uuid(value: Value) -> Composable:
    """True for a UUID that is not in lower case with hyphens."""
    return QUERIES["oddly_spelled"].format(value=value.text, uuid=QUERIES["as_uuid"].format(value=value.text))


def equalities(source: Value, target: Value, *, uuid_spellings: bool = False) -> list[Composable]:
    """Ways for `source` to equal `target`. The first can use an index on `target`; the last includes the others.

    With `uuid_spellings`, two texts are also equal if they spell the same UUID. That reads the whole of `target`.
    """
    if source.type in NUMBER_TYPES and target.type in NUMBER_TYPES:
        return [_equal(source.sql, target.sql)]
    if source.is_string and target.is_string:
        exact = _equal(_as_string(source, target), target.sql)
        texts = [source.text, target.text]
        if target.type == "citext":  # its own operator is found only while its schema is on the search path
            texts = [SQL("lower({})").format(text) for text in texts]
        if uuid_spellings:
            texts = [QUERIES["respelled"].format(value=one, uuid=QUERIES["as_uuid"].format(value=one)) for one in texts]
        return [exact, _equal(*texts)] if uuid_spellings or target.type == "citext" else [exact]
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


def indexed_equalities(source: Value, target: Value, *, uuid_spellings: bool = False) -> list[Composable]:
    """Like `equalities`, for a caller that tries all the ways. Where it can, each lets an index serve."""
    ways = equalities(source, target, uuid_spellings=uuid_spellings)
    if source.type in INTEGER_TYPES and target.is_string:
        ways[-1] = QUERIES["zero_padded"].format(target=target.sql, equal=ways[-1])
    return ways


def absent(
    source: Value,
    table: Table,
    column: Column,
    also: Callable[[str], Composable] = lambda _: SQL("true"),
    *,
    uuid_spellings: bool = False,
    part: Composable | None = None,
) -> Composable:
    """True where no row of `table`, or of its `part`, holds `source` in `column` and meets `also(alias)`.

    NULL is always absent.
    """
    ways = indexed_equalities(source, Value.of(column, TARGET), uuid_spellings=uuid_spellings)
    return SQL(" AND ").join(
        QUERIES["absent"].format(target=as_target(part or table.sql), equal=equal, also=also(TARGET)) for equal in ways
    )


def as_target(part: Composable) -> Composable:
    """A table or one of its parts, under the alias `TARGET`."""
    return QUERIES["table_as" if isinstance(part, Identifier) else "part_as"].format(
        part=part, alias=Identifier(TARGET)
    )


def _equal(left: Composable, right: Composable) -> Composable:
    return SQL("{} = {}").format(left, right)


def _as_string(source: Value, target: Value) -> Composable:
    if source.collation and target.collation and source.collation != target.collation:
        # PostgreSQL refuses to choose between two columns' own collations.
        return SQL("{} COLLATE {}").format(source.sql, SQL(target.collation))
    return source.sql

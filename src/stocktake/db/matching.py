"""Matches keys of different types by value, also in a table that has too many partitions for one query."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from psycopg.sql import SQL, Composable, Identifier

from stocktake.core.packing import Buckets, Text, batches, join
from stocktake.db.queries import Queries
from stocktake.db.rows import Rows
from stocktake.db.snapshot import Snapshot
from stocktake.db.tables import INTEGER_TYPES, NUMBER_TYPES, Column, Table

QUERIES = Queries(__file__)
TARGET = "stocktake_target"

_MOMENTS = ("date", "timestamp", "timestamptz")
_UUID = re.compile(r"(?i)[{ ]*(urn:uuid:)?[0-9a-f{} -]{32,50}")

# Nested CASE is the only way to make PostgreSQL test before it casts.
_AS_INTEGER = SQL("""
    CASE WHEN {value} ~ '^[ ]*[+-]?[0-9]{{1,40}}([.]0{{1,40}})?[ ]*$' THEN
        CASE WHEN {value}::numeric BETWEEN -9223372036854775808 AND 9223372036854775807
             THEN {value}::numeric::bigint END
    END""")
_AS_NUMBER = SQL("CASE WHEN {value} ~ '^[ ]*[+-]?[0-9]{{1,100}}([.][0-9]{{1,100}})?[ ]*$' THEN {value}::numeric END")
# Any case, with or without hyphens, braces and the URN prefix. btrim tests for hex far faster than a regex.
_AS_UUID = SQL("""
    CASE WHEN octet_length({value}) BETWEEN 32 AND 50 THEN
        CASE WHEN octet_length(translate(replace(lower({value}), 'urn:uuid:', ''), '-{{}} ', '')) = 32
              AND btrim(replace(lower({value}), 'urn:uuid:', ''), '0123456789abcdef-{{}} ') = ''
             THEN translate(replace(lower({value}), 'urn:uuid:', ''), '-{{}} ', '')::uuid END
    END""")
# The cheap tests come first, and settle nearly every row.
_IS_ODDLY_SPELLED = SQL("""
    CASE WHEN octet_length({value}) >= 32 AND (octet_length({value}) <> 36 OR {value} <> lower({value} COLLATE "C"))
         THEN ({uuid}) IS NOT NULL END""")
_BATCH = 50_000
# The prefix keeps NULL, which is always absent, apart from the empty text. One equality lets PostgreSQL hash the list.
_IS_LISTED = SQL("""EXISTS (
    SELECT FROM (SELECT '=' || unnest({missing}::text[]) UNION ALL SELECT '') AS stocktake_missing (stocktake_value)
    WHERE stocktake_value = coalesce('=' || {value}, '') COLLATE "C")""")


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
            return cls(SQL("({} #>> ARRAY[]::text[])").format(name))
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
    return _IS_ODDLY_SPELLED.format(value=value.text, uuid=_AS_UUID.format(value=value.text))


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
            texts = [_with_uuids_respelled(text) for text in texts]
        return [exact, _equal(*texts)] if uuid_spellings or target.type == "citext" else [exact]
    if source.type == target.type or (source.type in _MOMENTS and target.type in _MOMENTS):
        return [_equal(source.sql, target.sql)]
    return _equalities_across_types(source, target)


def _equalities_across_types(source: Value, target: Value) -> list[Composable]:
    if target.type in INTEGER_TYPES:
        return [_equal(_AS_INTEGER.format(value=source.text), target.sql)]
    if target.type in NUMBER_TYPES:
        return [_equal(_AS_NUMBER.format(value=source.text), target.sql)]
    if target.type == "uuid":
        return [_equal(_AS_UUID.format(value=source.text), target.sql)]
    text = target.sql if target.is_string else target.text
    if source.type == "uuid":
        return [_equal(source.text, text), _equal(source.sql, _AS_UUID.format(value=target.text))]
    if source.type in NUMBER_TYPES:
        return [_equal(source.text, text), _equal(source.sql, _AS_NUMBER.format(value=target.text))]
    return [_equal(source.text, text)]


def indexed_equalities(source: Value, target: Value, *, uuid_spellings: bool = False) -> list[Composable]:
    """Like `equalities`, for a caller that tries all the ways. Where it can, each lets an index serve."""
    ways = equalities(source, target, uuid_spellings=uuid_spellings)
    if source.type in INTEGER_TYPES and target.is_string:
        # The range lets an index find the few zero-padded keys, where parsing every key would read the whole table.
        ways[-1] = SQL("({0} >= '0' AND {0} < '1' AND {1})").format(target.sql, ways[-1])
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
    test, target = SQL("NOT EXISTS (SELECT FROM {} WHERE {} AND {})"), as_target(part or table.sql)
    return SQL(" AND ").join(test.format(target, equal, also(TARGET)) for equal in ways)


def as_target(part: Composable) -> Composable:
    """A table or one of its parts, under the alias `TARGET`."""
    if isinstance(part, Identifier):
        return SQL("{} AS {}").format(part, Identifier(TARGET))
    return SQL("(SELECT * FROM {}) AS {}").format(part, Identifier(TARGET))


def _with_uuids_respelled(text: Composable) -> Composable:
    return SQL('(coalesce(({})::text, {}) COLLATE "C")').format(_AS_UUID.format(value=text), text)


def _equal(left: Composable, right: Composable) -> Composable:
    return SQL("{} = {}").format(left, right)


def _as_string(source: Value, target: Value) -> Composable:
    if source.collation and target.collation and source.collation != target.collation:
        # PostgreSQL refuses to choose between two columns' own collations.
        return SQL("{} COLLATE {}").format(source.sql, SQL(target.collation))
    return source.sql


@dataclass(frozen=True)
class Lookup:
    """`value` should be in `column` of a row of `table` for which `also(alias)` is true."""

    value: Value
    table: Table
    column: Column
    also: Callable[[str], Composable] = lambda _: SQL("true")
    uuid_spellings: bool = False  # whether two texts also match if they spell the same UUID

    @property
    def compares_texts(self) -> bool:
        return self.value.is_string and Value.of(self.column).is_string

    @property
    def fails(self) -> Composable:
        """True where there is no such row. It reads the whole table in one query."""
        return absent(self.value, self.table, self.column, self.also, uuid_spellings=self.uuid_spellings)

    def fails_among(
        self, snapshot: Snapshot, rows: Rows, where: Composable, parameters: Sequence[object] = ()
    ) -> Composable:
        """Like `fails`, for the `rows` that meet `where`, with only a few locks.

        For a table that is read in parts, the absent values are worked out now, and the condition lists them.
        """
        if not self.table.is_read_in_parts:
            return self.fails
        wanted = Buckets(Text)
        values = rows.stream(snapshot, SQL("DISTINCT ") + self.value.text, where=where, parameters=parameters)
        wanted.extend((row[0], row) for row in values if row[0] is not None)
        missing = []
        for batch in batches(self._not_held_as_written(snapshot, wanted), _BATCH):
            missing += self._not_held(snapshot, batch)
        return _IS_LISTED.format(value=self.value.text, missing=missing)

    def _not_held_as_written(self, snapshot: Snapshot, wanted: Buckets[Text]) -> Iterator[str]:
        """One pass over the table clears nearly all values. For a few values, asking each part costs less."""
        held = Buckets(Text)
        if len(wanted) > _BATCH:
            text = Value.of(self.column, TARGET).text
            for part in snapshot.parts(self.table):
                query = QUERIES["held"].format(value=text, part=as_target(part), also=self.also(TARGET))
                held.extend((row[0], row) for row in snapshot.stream(query))
        for some_wanted, some_held in join(wanted, held):
            yield from set(some_wanted.column("text")).difference(some_held.column("text"))

    def _not_held(self, snapshot: Snapshot, texts: Iterable[str]) -> list[str]:
        remaining, given = list(texts), self.value.read_from(SQL("stocktake_given"))
        for part in snapshot.parts(self.table):
            if remaining:
                fails = absent(given, self.table, self.column, self.also, uuid_spellings=self.uuid_spellings, part=part)
                remaining = [text for (text,) in snapshot.stream(QUERIES["not_held"].format(fails=fails), remaining)]
        return remaining

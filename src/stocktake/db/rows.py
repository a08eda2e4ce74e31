"""The rows of a registry, and the SQL that names them, selects them and tells whether one has just changed."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import timedelta

from psycopg.sql import SQL, Composable, Composed

from stocktake.core.errors import ConfigError
from stocktake.core.packing import Buckets, join
from stocktake.core.units import NULL_KEY, Unit, key_parts
from stocktake.db.queries import configured, text_array
from stocktake.db.snapshot import CHUNK_ROWS, Row, Snapshot
from stocktake.db.tables import NUMBER_TYPES, Column, Table, title_column

_SHORTENED = SQL("CASE WHEN length({name}) > 200 THEN left({name}, 160) || '...' || md5({name}) ELSE {name} END")
# Escaping keeps ('a,b', 'c') and ('a', 'b,c') apart.
_KEY_PART = SQL(r"coalesce(replace(replace({value}::text, E'\\', E'\\\\'), ',', E'\\,'), {null})")
# SQL_ASCII counts bytes and checks none, so there a title may not be UTF-8, or be cut within a character.
_TITLE = SQL(
    "coalesce(CASE getdatabaseencoding() WHEN 'SQL_ASCII' "
    """THEN regexp_replace({title} COLLATE "C", '[^ -~]+', '?', 'g') ELSE {title} COLLATE "C" END, '')"""
)
_NUMBER = re.compile(r" #\d+\Z")
_MOMENT = SQL("{changed} > now() - {grace} AND {changed} < now() + {grace}")
# Such a column holds UTC if a framework writes it, and local time if the database does.
_MOMENT_WITHOUT_ZONE = SQL("""
    ({changed} > localtimestamp - {grace} AND {changed} < localtimestamp + {grace})
    OR ({changed} > (now() AT TIME ZONE 'UTC') - {grace} AND {changed} < (now() AT TIME ZONE 'UTC') + {grace})""")
# The change may have come at any time of that day.
_DAY = SQL("""
    {changed} BETWEEN least(localtimestamp - {grace}, (now() AT TIME ZONE 'UTC') - {grace})::date
    AND greatest(localtimestamp + {grace}, (now() AT TIME ZONE 'UTC') + {grace})::date""")
# Seconds and milliseconds cannot be mistaken for each other, as they differ a thousandfold.
_SINCE_1970 = SQL("""
    abs({changed}::float8 - (SELECT date_part('epoch', now()))) < {seconds}
    OR abs({changed}::float8 / 1000 - (SELECT date_part('epoch', now()))) < {seconds}""")
_TEST_FOR_TYPE = {"timestamptz": _MOMENT, "timestamp": _MOMENT_WITHOUT_ZONE, "date": _DAY}


@dataclass(frozen=True)
class Rows:
    """Fragments for a query whose FROM clause holds the table without an alias, as a configured `where` expects."""

    table: Table
    key: tuple[Column, ...] = ()
    where: str | None = None
    own: Composable | None = None  # true for the rows that Stocktake itself wrote, which are never units
    named_by: tuple[Composable, ...] = ()  # what names a row in place of a key
    conditions: tuple[Composable, ...] = ()  # what else a check's verdict on a row depends on

    @classmethod
    def whole(cls, table: Table, where: str | None = None, own: Composable | None = None) -> "Rows":
        return cls(table, tuple(table.columns[name] for name in table.key), where, own)

    def about(self, *values: Composable, conditions: Sequence[Composable] = ()) -> "Rows":
        """The same rows. Without a key, each is named by the `values` that a check judges.

        Such a name lasts while the row's other columns change, so that a busy row stays in its issue.
        """
        return replace(self, named_by=values, conditions=tuple(conditions))

    @property
    def has_unique_names(self) -> bool:
        """Whether PostgreSQL keeps any two rows from sharing a name. A key does not bind the tables that inherit it."""
        is_inherited = self.table.has_children and self.table.kind != "p"
        return bool(self.table.key) and not is_inherited and {column.name for column in self.key} >= set(self.table.key)

    @property
    def filter(self) -> Composable:
        """True for the rows that belong to the registry."""
        if self.own is None:
            return configured(self.where)
        return SQL("({} AND ({}) IS NOT TRUE)").format(configured(self.where), self.own)

    @property
    def unit(self) -> Composable:
        """A row's name: its key, or else the values given to `about`, or else a digest of all its readable values."""
        if self.key:
            return _joined([column.sql for column in self.key])
        if self.named_by:
            return _SHORTENED.format(name=_joined(self.named_by))
        readable = (column.sql for column in self.table.columns.values() if column.readable)
        return SQL("md5(ROW({})::text)").format(SQL(", ").join(readable))

    @property
    def title(self) -> Composable:
        """A row's obvious title, as short text. It is empty, never NULL, where there is none."""
        column = title_column(self.table)
        if column is None or column in self.key:
            return SQL("''::text")
        return _TITLE.format(title=SQL("left(btrim({}::text), 80)").format(column.sql))

    def numbered(self, units: Iterable[tuple[str, str]]) -> Iterable[tuple[str, str]]:
        """Give rows that share a name one each, so that every row counts: `7`, `7 #2`, `7 #3`.

        `units` holds one name and detail for each row.
        """
        return units if self.has_unique_names else _numbered(units)

    def select(self, *expressions: Composable, where: Composable | None = None) -> Composed:
        """A query for `Snapshot.read`."""
        return SQL("SELECT {expressions} FROM {table} WHERE {filter} AND {also}").format(
            expressions=SQL(", ").join(expressions),
            table=self.table.source,
            filter=self.filter,
            also=where or SQL("true"),
        )

    def stream(
        self,
        snapshot: Snapshot,
        *expressions: Composable,
        where: Composable | None = None,
        parameters: Sequence[object] = (),
        chunk_rows: int = CHUNK_ROWS,
    ) -> Iterator[Row]:
        """Run `select` on each part of the table in turn. An aggregate gives one row for each part."""
        return snapshot.read(self.select(*expressions, where=where), *parameters, chunk_rows=chunk_rows)

    def near(self, units: Sequence[str]) -> tuple[Composable, list[str]]:
        """A condition that an index can serve, and its parameters. It holds for `units`, and maybe for more rows."""
        if not self.key or self.key[0].category == "A" or self.key[0].base_type == "json":
            return SQL("true"), []
        first, names = self.key[0], set(units)
        if not self.has_unique_names:
            names = {_NUMBER.sub("", name) for name in units}
            if first.category == "S":  # a text key may itself end like a number that `numbered` added
                names.update(units)
        values = {key_parts(name, len(self.key))[0] for name in names}
        present = [value for value in values if value is not None]
        if None in values and first.category == "S":
            present.append(NULL_KEY)  # a key of one column may also hold this very text
        condition = SQL("{} = ANY ($1::text[]::{}[])").format(first.sql, first.type_sql)
        if None in values:
            condition = SQL("({} OR {} IS NULL)").format(condition, first.sql)
        return condition, [text_array(present)]


def _joined(values: Sequence[Composable]) -> Composable:
    if len(values) == 1:
        return SQL("coalesce({}::text, {})").format(values[0], NULL_KEY)
    parts = (_KEY_PART.format(value=value, null=NULL_KEY) for value in values)
    return SQL("({})").format(SQL(" || ',' || ").join(parts))


def _numbered(units: Iterable[tuple[str, str]]) -> Iterator[tuple[str, str]]:
    # A real key may read `7 #2` too. It lands in the bucket of `7`, whose rows then skip that number.
    buckets = Buckets(Unit)
    buckets.extend((name.partition(" #")[0], (name, detail)) for name, detail in units)
    for (some,) in join(buckets):
        records = sorted(some)
        real_names, times = {unit.name for unit in records}, Counter[str]()
        for name, detail in records:
            times[name] += 1
            while times[name] > 1 and f"{name} #{times[name]}" in real_names:
                times[name] += 1
            yield (name if times[name] == 1 else f"{name} #{times[name]}"), detail


_TEST_FOR_TYPE |= dict.fromkeys(NUMBER_TYPES - {"int2"}, _SINCE_1970)


def changed_within(column: Column, grace: timedelta, option: str) -> Composable:
    """True if `column` lies within `grace` of now, and otherwise false, never NULL.

    A time far in the future is a wrong one. It does not count, or its row would be pending for ever.
    """
    if column.base_type not in _TEST_FOR_TYPE:
        raise ConfigError(
            f"{option}: '{column.name}' is not a timestamp column, a date, or seconds or milliseconds since 1970."
        )
    if not grace:
        return SQL("false")
    test = _TEST_FOR_TYPE[column.base_type].format(changed=column.sql, grace=grace, seconds=grace.total_seconds())
    return SQL("(({}) IS TRUE)").format(test)

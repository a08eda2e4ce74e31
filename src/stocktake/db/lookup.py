"""Asks whether a value of one table is held by another, also where that one has too many partitions for one query."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

from psycopg.sql import SQL, Composable

from stocktake.db.matching import TARGET, Value, absent, as_target
from stocktake.db.queries import Queries
from stocktake.db.rows import Rows
from stocktake.db.snapshot import Snapshot
from stocktake.db.tables import Column, Table
from stocktake.packing import Buckets, Text, batches, join

QUERIES = Queries(__file__)
_BATCH = 50_000
# The prefix keeps NULL, which is always absent, apart from the empty text. One equality lets PostgreSQL hash the list.
_IS_LISTED = SQL("""EXISTS (
    SELECT FROM (SELECT '=' || unnest({missing}::text[]) UNION ALL SELECT '') AS stocktake_missing (stocktake_value)
    WHERE stocktake_value = coalesce('=' || {value}, '') COLLATE "C")""")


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

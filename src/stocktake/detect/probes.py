"""Finds a registry's offending rows inside PostgreSQL, looks at them again, and counts each once."""

import itertools
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence, Sized
from dataclasses import dataclass, replace
from typing import NamedTuple

from psycopg.sql import SQL, Composable

from stocktake.core import units
from stocktake.core.packing import Buckets, Packed, join
from stocktake.core.units import Units
from stocktake.db.matching import Lookup, looks_like_uuid
from stocktake.db.reader import Reader
from stocktake.db.rows import Rows
from stocktake.db.snapshot import Row, Snapshot
from stocktake.db.tables import Table, with_title
from stocktake.detect.outcome import Seen

# With more suspects than this, and than a tenth of the table, one more pass is cheaper than a look-up for each.
MOST_LOOKUPS = 50_000
_MOST_PARAMETERS = 300_000  # bounds the memory of one look-up
_CHUNK_ROWS = 500  # few, since the pause after a first look runs from the arrival of its first rows


class Suspect(NamedTuple):
    """A row that a query found."""

    name: str
    value: str  # what is wrong with it, such as the value that dangles; empty for NULL
    fingerprint: str  # tells apart the rows that share a name
    title: str


class Faults(NamedTuple):
    """What one query found, with one entry for each row."""

    suspects: Packed[Suspect]
    describe: Callable[[str], str] = str  # a unit's detail, from the suspect's value


def fingerprint(rows: Rows) -> Composable:
    """A digest of the values given to `Rows.about`. Every query judges two rows with the same one alike."""
    if rows.has_unique_names:
        return SQL("''::text")
    return SQL("md5(ROW({})::text)").format(SQL(", ").join(rows.named_by + rows.conditions))


def units_of(rows: Rows, results: Iterable[Faults]) -> Units:
    found = [faults for faults in results if len(faults.suspects)]
    if not found:
        return Units()
    suspects, describe = found[0] if len(found) == 1 else (_merged(found), str)
    units = ((name, with_title(describe(value), title)) for name, value, _, title in suspects)
    return Units.detailed(rows.numbered(units))


class OrphanCount:
    """Counts a registry's orphaned rows, each once, although its births and its relations are checked apart."""

    def __init__(self, rows: Rows, checks: int) -> None:
        self._rows, self._awaited = rows, checks
        self._faults: list[Faults] = []
        self._counts: list[int] = []
        self._lock = threading.Lock()

    def add(self, faults: Iterable[Faults], count: int) -> int | None:
        """Take in what one check found, which is `count` rows. The last check gets the total, and the others None."""
        with self._lock:
            self._awaited -= 1
            if count:
                self._faults += faults
                self._counts.append(count)
            if self._awaited:
                return None
            found, self._faults = self._faults, []
            if len(self._counts) > 1:
                return units_of(self._rows, found).count
            return sum(self._counts)


def _merged(results: Sequence[Faults]) -> Iterator[Suspect]:
    """Each row once, with its details as its value.

    If one query found a row three times and another twice, there are three such rows, and two have both faults.
    """
    buckets = [Buckets(Suspect) for _ in results]
    for each, faults in zip(buckets, results, strict=True):
        each.extend((suspect.name, suspect) for suspect in faults.suspects)
    for step in join(*buckets):
        by_row: dict[tuple[str, str, int], Suspect] = {}
        for suspects, faults in zip(step, results, strict=True):
            times = Counter[tuple[str, str]]()
            for name, value, mark, title in suspects:
                times[name, mark] += 1
                row, detail = (name, mark, times[name, mark]), faults.describe(value)
                if row in by_row:
                    detail = f"{by_row[row].value}; {detail}"
                by_row[row] = Suspect(name, detail, mark, title)
        yield from by_row.values()


@dataclass(frozen=True)
class Probe:
    """The rows for which `applies` is true and `lookup`, if there is one, fails."""

    rows: Rows
    applies: Composable
    lookup: Lookup | None = None
    shown: Composable | None = None  # the text that `Suspect.value` holds, where there is no lookup
    describe: Callable[[str], str] = str  # a unit's detail, from that value

    @property
    def tables(self) -> tuple[Table, ...]:
        return (self.rows.table, self.lookup.table) if self.lookup else (self.rows.table,)

    @property
    def fault(self) -> Composable:
        return SQL("{} AND {}").format(self.applies, self.lookup.fails) if self.lookup else self.applies

    def first_look(self, reader: Reader) -> tuple[Packed[Suspect], Seen]:
        """Its suspects have no titles, which a join of two whole tables would have to carry for every row."""
        with reader.snapshot(*self.tables) as snapshot:
            rows = self._find(snapshot, SQL("true"), [], titled=False)
            first = list(itertools.islice(rows, 1))
            # Any earlier, the query may still have been waiting for a lock, and so have seen a later moment.
            seen = Seen(time.monotonic())
            return Packed(Suspect, itertools.chain(first, rows)), seen

    def look_again(self, reader: Reader, suspects: Packed[Suspect]) -> Packed[Suspect]:
        """Those of `suspects` that are at fault in a new snapshot too."""
        if not len(suspects):
            return suspects
        probe = self
        # Comparing texts as UUIDs can use no index, so it waits until there is a suspect that it could clear.
        if self.lookup and self.lookup.compares_texts and any(map(looks_like_uuid, suspects.column("value"))):
            probe = replace(self, lookup=replace(self.lookup, uuid_spellings=True))
        with reader.snapshot(*self.tables, looks_up=self._are_few(suspects)) as snapshot:
            return Packed(Suspect, probe._find_among(snapshot, suspects.column("name")))

    def find_among(self, snapshot: Snapshot, names: Sequence[str]) -> Iterator[Suspect]:
        """The rows at fault that have one of these names."""
        return map(Suspect._make, self._find_among(snapshot, names))

    def _find_among(self, snapshot: Snapshot, names: Sequence[str]) -> Iterator[Row]:
        if len(names) > units.MAX_UNITS:  # too many to hold, and so many that a few in flight do not matter
            return self._find(snapshot, SQL("true"), [], titled=False)
        near, parameters = self.rows.near(names) if self._are_few(names) else (SQL("true"), [])
        wanted = set(names)
        return (row for row in self._find(snapshot, near, parameters) if row[0] in wanted)

    def _are_few(self, suspects: Sized) -> bool:
        return len(suspects) <= max(MOST_LOOKUPS, min(self.rows.table.estimated_rows // 10, _MOST_PARAMETERS))

    def _find(
        self, snapshot: Snapshot, near: Composable, parameters: Sequence[object], *, titled: bool = True
    ) -> Iterator[Row]:
        rows, where = self.rows, SQL("{} AND {}").format(self.applies, near)
        if self.lookup:
            where = SQL("{} AND {}").format(where, self.lookup.fails_among(snapshot, rows, where, parameters))
        value = SQL("coalesce({}, '')").format(self.lookup.value.text if self.lookup else self.shown or SQL("''"))
        columns = rows.unit, value, fingerprint(rows), rows.title if titled else SQL("''")
        return rows.stream(snapshot, *columns, where=where, parameters=parameters, chunk_rows=_CHUNK_ROWS)

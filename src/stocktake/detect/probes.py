"""Finds a registry's offending rows inside PostgreSQL, and looks at them again."""

import itertools
import time
from collections.abc import Callable, Iterator, Sequence, Sized
from dataclasses import dataclass, replace

from psycopg.sql import SQL, Composable

from stocktake import units
from stocktake.db.lookup import Lookup
from stocktake.db.matching import looks_like_uuid
from stocktake.db.reader import Reader
from stocktake.db.rows import Rows
from stocktake.db.snapshot import Row, Snapshot
from stocktake.db.tables import Table
from stocktake.detect.outcome import Seen
from stocktake.detect.row_faults import Suspect, fingerprint
from stocktake.packing import Packed

# With more suspects than this, and than a tenth of the table, one more pass is cheaper than a look-up for each.
MOST_LOOKUPS = 50_000
_MOST_PARAMETERS = 300_000  # bounds the memory of one look-up
_CHUNK_ROWS = 500  # few, since the pause after a first look runs from the arrival of its first rows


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

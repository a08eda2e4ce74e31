"""Finds a registry's offending rows inside PostgreSQL, and looks at them a second time."""

from collections.abc import Sequence
from dataclasses import dataclass

from psycopg.sql import SQL, Composable, Composed

from stocktake.db.reader import Reader
from stocktake.db.rows import Rows
from stocktake.db.tables import Table
from stocktake.units import Units

# With more suspects than this, and than a tenth of the table, one more pass is cheaper than a look-up for each.
MOST_LOOKUPS = 50_000
_MOST_PARAMETERS = 300_000  # bounds the memory of one look-up


@dataclass(frozen=True)
class Probe:
    """The rows for which `fault` is true. It may read `others` too."""

    rows: Rows
    fault: Composable
    others: tuple[Table, ...] = ()

    @property
    def tables(self) -> tuple[Table, ...]:
        return (self.rows.table, *self.others)

    def query(self, near: Composable | None = None) -> Composed:
        return self.rows.select(self.rows.unit, where=SQL("{} AND {}").format(self.fault, near or SQL("true")))

    def suspects(self, reader: Reader) -> Units:
        with reader.snapshot(*self.tables) as snapshot:
            return Units.of(unit for (unit,) in snapshot.stream(self.query()))

    def confirm(self, reader: Reader, suspects: Units) -> Units:
        """Those of `suspects` that are at fault in a new snapshot too."""
        if not suspects:
            return suspects
        if suspects.is_cut or not self.rows.key:  # these cannot be told again by name
            return self.suspects(reader)
        few = suspects.count <= max(MOST_LOOKUPS, min(self.rows.table.estimated_rows // 10, _MOST_PARAMETERS))
        near, parameters = self.rows.near(suspects.names) if few else (None, [])
        cleared = set(suspects.names)
        with reader.snapshot(*self.tables) as snapshot:
            for (unit,) in snapshot.stream(self.query(near), *parameters):
                cleared.discard(unit)
        return Units.of(unit for unit in suspects.names if unit not in cleared) if cleared else suspects


def union(reader: Reader, results: Sequence[tuple[Probe, Units]]) -> Units:
    """The rows that any of several probes of one registry found, each once."""
    found = [(probe, units) for probe, units in results if units]
    if len(found) == 1:
        return found[0][1]
    if not any(units.is_cut for _, units in found):
        return Units.of(unit for _, units in found for unit in units.names)
    with reader.snapshot(*(table for probe, _ in found for table in probe.tables)) as snapshot:
        return Units.of(unit for (unit,) in snapshot.stream(SQL(" UNION ").join(probe.query() for probe, _ in found)))

"""Counter columns that differ from the rows that they count or sum."""

import itertools
from dataclasses import dataclass, field, replace

from stocktake import units
from stocktake.db.reader import Reader
from stocktake.db.rows import Rows
from stocktake.detect.counter_rule import Counter, Reading
from stocktake.detect.outcome import Check, Looks, Outcome, Scope, counted
from stocktake.detect.probes import MOST_LOOKUPS
from stocktake.detect.row_faults import Faults, Suspect, units_of
from stocktake.model import EVERYTHING, SAMPLE_SIZE
from stocktake.packing import Packed
from stocktake.site import Site
from stocktake.sources.registries import Registry

# A site that writes a row and its counter in two transactions is often caught between them on a busy row.
_MOST_LOOKS = 8


def checks(site: Site, registry: Registry) -> list[Check]:
    scope, outcome, counters = Scope(registry.code), Outcome(), []
    for settings in registry.settings.counters:
        with outcome.isolate_failure(scope):
            counters.append(Counter.of(site, registry, settings))
    rows = registry.rows.about(*(column.sql for each in counters for column in (each.column, each.target)))
    inquiries = [_Inquiry(replace(counter, rows=rows)) for counter in counters]

    def find_drift() -> Looks:
        for look in range(_MOST_LOOKS):
            unsettled = [inquiry for inquiry in inquiries if not inquiry.settled]
            if look and unsettled:
                yield None
            for inquiry in unsettled:
                inquiries.remove(inquiry)
                with outcome.isolate_failure(scope):
                    inquiry.look(site.reader)
                    inquiries.append(inquiry)
        _record(rows, inquiries, scope, outcome, complete=len(inquiries) == len(registry.settings.counters))
        return outcome

    weight = sum(table.estimated_rows for counter in counters for table in counter.tables)
    return [Check(f"{registry.code}: counters", (scope,), find_drift, 5 * weight)]


@dataclass(eq=False)
class _Inquiry:
    """The rows whose counter was wrong at every look so far. It is settled once they stand still."""

    counter: Counter
    wrong: Packed[Reading] = field(default_factory=lambda: Packed(Reading))
    settled: bool = False

    def look(self, reader: Reader) -> None:
        earlier = self.wrong
        if not len(earlier):
            self.counter = self.counter.fitted_to_data(reader)
        names = set(earlier.column("name")) if len(earlier) <= units.MAX_UNITS else set()
        with reader.snapshot(*self.counter.tables) as snapshot:
            readings = self.counter.readings(snapshot, list(names) if 0 < len(names) <= MOST_LOOKUPS else None)
            self.wrong = Packed(Reading, (reading for reading in readings if not names or reading.name in names))
        before = set(itertools.islice(earlier, MOST_LOOKUPS))
        watched = {reading.name for reading in before}
        moved = any(reading.name in watched and reading not in before for reading in self.wrong)
        self.settled = not len(self.wrong) or (bool(before) and not moved)

    def faults(self) -> Faults:
        column = self.counter.column.name
        suspects = (
            (name, f"{column} is {stored or 'NULL'} but should be {live}", mark, title)
            for name, mark, title, stored, live in self.wrong
        )
        return Faults(Packed(Suspect, suspects))


def _record(rows: Rows, inquiries: list[_Inquiry], scope: Scope, outcome: Outcome, *, complete: bool) -> None:
    wrong = sorted((inquiry for inquiry in inquiries if len(inquiry.wrong)), key=lambda one: one.counter.column.name)
    found = units_of(rows, (inquiry.faults() for inquiry in wrong))
    columns = {inquiry.counter.column.name: len(inquiry.wrong) for inquiry in wrong}
    start = counted(found, "row", f"of {scope.code} has", f"of {scope.code} have")
    outcome.tallies[scope.code].checked["counter"] += len(inquiries)
    outcome.record(
        "counter_drift",
        scope,
        found,
        f"{start} a wrong {' or '.join(columns)}.",
        covered=EVERYTHING if complete else None,
        counters=columns,
        examples=dict(found.first(SAMPLE_SIZE)),
    )

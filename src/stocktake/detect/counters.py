"""Counter columns that differ from the rows that they count."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from psycopg.sql import SQL

from stocktake.db.reader import Reader
from stocktake.detect.counter_rule import Counter
from stocktake.detect.outcome import Check, Looks, Outcome, Scope, counted
from stocktake.detect.probes import MOST_LOOKUPS
from stocktake.model import EVERYTHING, SAMPLE_SIZE
from stocktake.site import Site
from stocktake.sources.registries import Registry
from stocktake.units import Units

# A site that writes a row and its counter in two transactions is often caught between them on a busy row.
_MOST_LOOKS = 8


def checks(site: Site, registry: Registry) -> list[Check]:
    scope, outcome, inquiries = Scope(registry.code), Outcome(), []
    for settings in registry.settings.counters:
        with outcome.isolate_failure(scope):
            inquiries.append(_Inquiry(Counter.of(site, registry, settings)))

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
        _record(site.reader, inquiries, scope, outcome, complete=len(inquiries) == len(registry.settings.counters))
        return outcome

    weight = sum(table.estimated_rows for inquiry in inquiries for table in inquiry.counter.tables)
    return [Check(f"{registry.code}: counters", (scope,), find_drift, 5 * weight)] if registry.settings.counters else []


@dataclass(eq=False)
class _Inquiry:
    """The rows whose counter was wrong at every look so far. It is settled once they stand still."""

    counter: Counter
    suspects: Units = field(default_factory=Units)
    readings: dict[str, tuple[str | None, int]] = field(default_factory=dict)  # stored and live, of the first rows
    settled: bool = False

    def look(self, reader: Reader) -> None:
        earlier, self.readings = self.readings, {}
        self.suspects = Units.of(self._wrong_rows(reader))
        moved = any(earlier.get(unit, reading) != reading for unit, reading in self.readings.items())
        self.settled = not self.suspects or (bool(earlier) and not moved)

    def _wrong_rows(self, reader: Reader) -> Iterator[str]:
        known = set() if self.suspects.is_cut else set(self.suspects.names)
        near, parameters = self.counter.rows.near(self.suspects.names) if 0 < len(known) <= MOST_LOOKUPS else (None, [])
        with reader.snapshot(*self.counter.tables) as snapshot:
            for unit, stored, live in snapshot.stream(self.counter.readings(near), *parameters):
                if not known or unit in known:
                    if len(self.readings) < MOST_LOOKUPS:
                        self.readings[unit] = stored, live
                    yield unit

    def explain(self, unit: str) -> str | None:
        if unit not in self.readings:
            return None
        stored, live = self.readings[unit]
        return f"{self.counter.column.name} is {stored or 'NULL'} but should be {live}"


def _record(reader: Reader, inquiries: list[_Inquiry], scope: Scope, outcome: Outcome, *, complete: bool) -> None:
    wrong = sorted((inquiry for inquiry in inquiries if inquiry.suspects), key=lambda one: one.counter.column.name)
    units = _union(reader, wrong)
    columns = {inquiry.counter.column.name: inquiry.suspects.count for inquiry in wrong}
    examples = {
        unit: text
        for unit in units.names[:SAMPLE_SIZE]
        if (text := "; ".join(filter(None, (inquiry.explain(unit) for inquiry in wrong))))
    }
    start = counted(units, "row", f"of {scope.code} has", f"of {scope.code} have")
    summary = f"{start} a wrong {' or '.join(columns)}."
    outcome.record(
        "counter_drift",
        scope,
        units,
        summary,
        covered=EVERYTHING if complete else None,
        counters=columns,
        examples=examples,
    )


def _union(reader: Reader, inquiries: list[_Inquiry]) -> Units:
    if len(inquiries) == 1:
        return inquiries[0].suspects
    if not any(inquiry.suspects.is_cut for inquiry in inquiries):
        return Units.of(sorted({unit for inquiry in inquiries for unit in inquiry.suspects.names}))
    counters = [inquiry.counter for inquiry in inquiries]
    query = SQL(" UNION ").join(counter.wrong_rows(counter.rows.unit) for counter in counters)
    with reader.snapshot(*(table for counter in counters for table in counter.tables)) as snapshot:
        return Units.of(unit for (unit,) in snapshot.stream(query))

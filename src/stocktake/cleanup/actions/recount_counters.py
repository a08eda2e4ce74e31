"""`recount` for counter columns: sets each to the number of rows that it counts."""

import collections
from collections.abc import Callable, Mapping, Sequence
from decimal import Decimal
from functools import cached_property, partial

from psycopg.sql import SQL, Identifier

from stocktake.cleanup.actions.base import CHANGED_SINCE, NO_LONGER_HOLDS, Context, DatabaseAction, Item, Proposal, live
from stocktake.core.errors import Refused
from stocktake.core.text import plural
from stocktake.core.units import Unit
from stocktake.db.queries import Queries
from stocktake.db.snapshot import Row, Snapshot
from stocktake.db.tables import Column, fit_in_one_query
from stocktake.db.write import Change
from stocktake.detect.counters import Counter

QUERIES = Queries(__file__)

# For each wrong column of a row: the stored value as text, and the right one.
Readings = dict[str, tuple[str | None, str]]
_TOTAL = SQL("coalesce(sum(abs({column}::numeric)) FILTER (WHERE {column}::numeric <> 'NaN'), 0)")
_SHARED_KEY = "several rows share this key, so one of them cannot be changed alone"
_LARGEST_FIGURE = 2**62  # the store keeps a plan's size as a bigint


class RecountCounters(DatabaseAction):
    title = "Recount"
    removes_data = False
    batch_size = 1000
    _unplanned_fall = 0

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        registry = self.site.registries.get(context.issue.entity_code)
        if registry and registry.has_rows and not fit_in_one_query(registry.rows.table):
            self.batch_size = 25  # a transaction that writes keeps its locks on each partition that it touches

    @cached_property
    def _counters(self) -> list[Counter]:
        registry = self.context.registry
        if not registry.settings.counters:
            raise Refused(f"{registry.code} no longer has a counter in the configuration.")
        counters = (Counter.of(self.site, registry, settings) for settings in registry.settings.counters)
        return [counter.fitted_to_data(self.site.reader) for counter in counters]

    def target(self) -> Mapping[str, str | None]:
        rows = self.context.registry.rows
        return {
            "table": rows.table.qualified,
            "key": ", ".join(column.name for column in rows.key),
            **{f"counter {counter.column.name}": _meaning(counter) for counter in self._counters},
        }

    def propose(self, units: Sequence[str]) -> Proposal:
        rows = self.context.registry.rows
        with self.site.reader.snapshot(*(table for counter in self._counters for table in counter.tables)) as snapshot:
            wrong = self._read(snapshot, units)
            totals = (_TOTAL.format(column=counter.column.sql) for counter in self._counters)
            scope_size = sum(map(sum, rows.stream(snapshot, *totals)))
            shared = self._shared_keys(snapshot, units)
        mendable = [unit for unit in units if unit in wrong and unit not in shared]
        items = [Item(unit, _shown(wrong[unit]), {"fall": self._fall(wrong[unit])}) for unit in mendable]
        columns = " and ".join(sorted({name for readings in wrong.values() for name in readings}))
        return Proposal(
            f"Set {columns} in {plural(len(items), 'row')} of {rows.table.qualified} "
            "to what is counted when the plan is applied.",
            items,
            removes=min(sum(item.detail["fall"] for item in items), _LARGEST_FIGURE),
            scope_size=int(min(scope_size, _LARGEST_FIGURE)),
            unmendable=[Unit(unit, _SHARED_KEY) for unit in units if unit in shared],
            preview=[
                f"{counter.column.name} {'is' if counter.summed else 'counts'} {_meaning(counter)}"
                for counter in self._counters
            ],
        )

    def apply(self, items: Sequence[Item], intend: Callable[[], None]) -> None:
        for item in items:
            item.saved = {}
        self._under_lock(live(items), partial(self.change_and_intend, intend=intend), if_gone=NO_LONGER_HOLDS)

    def change(self, change: Change, items: Sequence[Item]) -> None:
        # The rows are locked, and this later statement sees all that has committed since. So a writer is either
        # counted, and has adjusted the old value, or is not, and will adjust the new one.
        wrong = self._read(change, [item.unit for item in items])
        extra = {item.unit: max(self._fall(wrong.get(item.unit, {})) - item.detail["fall"], 0) for item in items}
        too_many = self._exceeds_approval(sum(extra.values()))
        shared = self._shared_keys(change, [item.unit for item in items])
        for item in items:
            if item.unit in shared:
                item.skip(_SHARED_KEY)
            elif item.unit not in wrong:
                item.skip(NO_LONGER_HOLDS)
            elif too_many and extra[item.unit]:
                item.skip(f"would now be {_shown(wrong[item.unit])}, which needs a new approval")
            else:
                item.saved = {"columns": wrong[item.unit]}
        for counter in self._counters:
            name = counter.column.name
            counts = {item.unit: wrong[item.unit][name][1] for item in live(items) if name in wrong[item.unit]}
            for unit, written in self._set(change, counter.column, counts):  # the column's type may have rounded it
                wrong[unit][name] = wrong[unit][name][0], written
        for item in live(items):
            item.result = _shown(wrong[item.unit])

    def _fall(self, readings: Readings) -> int:
        """How much the new values take away: rows from a count, or size from a sum, which may be negative."""
        sums, fall = {counter.column.name for counter in self._counters if counter.summed}, 0
        for name, (stored, right) in readings.items():
            before, after = Decimal(stored or 0), Decimal(right)
            if before.is_finite() and after.is_finite():
                fall += max(int(abs(before) - abs(after) if name in sums else before - after), 0)
        return fall

    def _exceeds_approval(self, unplanned_fall: int) -> bool:
        """Whether rows have vanished since the approval in numbers that would have made the plan a large one."""
        plan = self.context.plan
        self._unplanned_fall += unplanned_fall
        planned = 0 if plan.allow_large else plan.removes
        return self.context.is_large(planned + self._unplanned_fall, plan.scope_size)

    def undo(self, items: Sequence[Item]) -> None:
        self._under_lock([item for item in items if item.saved], self.revert, if_gone=CHANGED_SINCE)

    def revert(self, change: Change, items: Sequence[Item]) -> None:
        rows = self.context.registry.rows
        near, parameters = rows.near([item.unit for item in items])
        for name in sorted({name for item in items for name in item.saved["columns"]}):
            column = rows.table.column(name, f"{self.context.registry.option}.counters")
            values = SQL("{}, {}::text").format(rows.unit, column.sql)
            current: dict[str, str | None] = dict(change.rows(rows.select(values, where=near), *parameters))
            restored = {}
            for item in (item for item in items if name in item.saved["columns"]):
                (before, after), now = item.saved["columns"][name], current.get(item.unit)
                if now is not None and (now == after or Decimal(now) == Decimal(after)):
                    restored[item.unit] = before
                elif now != before:
                    item.skip(CHANGED_SINCE)
            self._set(change, column, restored)

    def _under_lock(self, items: Sequence[Item], work: Callable[[Change, Sequence[Item]], None], if_gone: str) -> None:
        """Do `work` with the rows locked: in one transaction for all that are free, then one for each that was busy.

        Waiting for a row while holding another could deadlock with the site, and the site might be the one to lose.
        """
        with self.context.writer.transaction() as change:
            free = self._lock(change, items, SQL("SKIP LOCKED"))
            if free:
                work(change, [item for item in items if item.unit in free])
        for item in (item for item in items if item.unit not in free):
            with self.context.writer.transaction() as change:
                if self._lock(change, [item], SQL("")):
                    work(change, [item])
                else:
                    item.skip(if_gone)

    def _shared_keys(self, snapshot: Snapshot, units: Sequence[str]) -> set[str]:
        rows = self.context.registry.rows
        if rows.has_unique_names:
            return set()
        near, parameters = rows.near(units)
        names = collections.Counter(rows.stream(snapshot, rows.unit, where=near, parameters=parameters))
        return {name for (name,), times in names.items() if times > 1}

    def _lock(self, change: Change, items: Sequence[Item], if_busy: SQL) -> set[str]:
        rows, units = self.context.registry.rows, [item.unit for item in items]
        near, parameters = rows.near(units)
        query = QUERIES["lock"].format(
            unit=rows.unit, table=rows.table.sql, filter=rows.filter, near=near, units=units, if_busy=if_busy
        )
        return {unit for (unit,) in change.rows(query, *parameters)}

    def _read(self, snapshot: Snapshot, units: Sequence[str]) -> dict[str, Readings]:
        wrong: dict[str, Readings] = {}
        for counter in self._counters:
            for reading in counter.readings(snapshot, units):
                wrong.setdefault(reading.name, {})[counter.column.name] = reading.stored or None, reading.live
        return wrong

    def _set(self, change: Change, column: Column, values: Mapping[str, str | None]) -> list[Row]:
        """Returns each unit with the value that it now holds."""
        if not values:
            return []
        rows = self.context.registry.rows
        near, parameters = rows.near(list(values))
        parts = {"table": rows.table.sql, "filter": rows.filter, "unit": rows.unit, "near": near}
        query = QUERIES["set"].format(
            name=Identifier(column.name),
            column=column.sql,
            type=column.type_sql,
            units=list(values),
            values=list(values.values()),
            **parts,
        )
        return change.rows(query, *parameters)


def _meaning(counter: Counter) -> str:
    where = f", where {counter.where}" if counter.where else ""
    rows = f"the rows of {counter.counted.qualified} whose {counter.reference.name} is its {counter.target.name}{where}"
    return f"the sum of {counter.summed.name} over {rows}" if counter.summed else rows


def _shown(readings: Readings) -> str:
    return "; ".join(f"{name} {stored or 'NULL'} -> {count}" for name, (stored, count) in readings.items())

"""Holds a counter column against the rows that it counts or sums: `counter_drift`."""

import itertools
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from decimal import MAX_PREC, Context, Decimal
from typing import NamedTuple

from psycopg.sql import SQL, Composable, Identifier

from stocktake.core import units
from stocktake.core.config.registry import CounterSettings, split_column
from stocktake.core.errors import ConfigError, Unreadable
from stocktake.core.model import EVERYTHING, SAMPLE_SIZE
from stocktake.core.packing import Packed
from stocktake.db.matching import Value, equalities, is_oddly_spelled_uuid
from stocktake.db.queries import Queries, configured
from stocktake.db.reader import Reader
from stocktake.db.rows import Rows
from stocktake.db.snapshot import Snapshot
from stocktake.db.tables import INTEGER_TYPES, NUMBER_TYPES, Column, Table, fit_in_one_query
from stocktake.detect.outcome import Check, Looks, Outcome, Scope, counted
from stocktake.detect.probes import MOST_LOOKUPS, Faults, Suspect, fingerprint, units_of
from stocktake.site.registries import Registry
from stocktake.site.survey import Site

QUERIES = Queries(__file__)
# Floating-point amounts that were added in another order differ in their last digits.
_TOLERANCES = {"float4": Decimal("1e-5"), "float8": Decimal("1e-11")}
_EXACT = Context(prec=MAX_PREC)
# A site that writes a row and its counter in two transactions is often caught between them on a busy row.
_MOST_LOOKS = 8


class _Link(NamedTuple):
    """One column of a foreign key, or a configured relation."""

    column: str
    target_oid: int
    target_table: str
    target_column: str
    is_whole_key: bool


def counter_target(site: Site, registry: Registry, counted: Table, reference: Column) -> Column:
    """The column that the foreign keys lead to: directly, or through a third table. Without any, it is the key."""
    rows = registry.rows
    leads = {link for link in _links(site, counted) if link.column == reference.name}
    if direct := [link for link in leads if link.target_oid == rows.table.oid]:
        names = {each.target_column for each in direct if each.is_whole_key or (each.target_column,) == rows.table.key}
        why = "its foreign keys do not lead to one column"
    elif leads:
        thirds = {link.target_oid for link in leads}
        own = {link for link in _links(site, rows.table) if link.target_oid in thirds}
        meeting = {(link.target_oid, link.target_column) for link in leads if link.is_whole_key}
        names = {each.column for each in own if each.is_whole_key and (each.target_oid, each.target_column) in meeting}
        names = names if len({link.column for link in own}) == 1 else set()
        third = " and ".join(sorted({link.target_table for link in leads}))
        why = f"it refers to {third}, and {rows.table.name} does not have exactly one foreign key to the same column"
    else:
        names = {rows.key[0].name} if len(rows.key) == 1 else set()
        why = "it has no foreign key, and the registry's key has several columns"
        outward = {link.column for link in _links(site, rows.table) if link.target_oid != rows.table.oid}
        if counted.oid != rows.table.oid and reference.name in outward - names:
            names, why = set(), f"it has no foreign key, and {rows.table.name} has a {reference.name} beside its key"
    if len(names) != 1:
        raise ConfigError(
            f"{registry.option}.counters: cannot tell which column {counted.name}.{reference.name} is matched with, "
            f"because {why}. Name that column of {rows.table.name} in `on`."
        )
    return rows.table.column(names.pop(), f"{registry.option}.counters")


def _links(site: Site, table: Table) -> set[_Link]:
    links = set(map(_Link._make, site.reader.rows(QUERIES["foreign_keys"], table.oid)))
    for registry in site.registries.values():
        if registry.settings.relations and registry.has_rows and registry.rows.table.oid == table.oid:
            for relation in registry.settings.relations:
                name, column = split_column(relation.to) if relation.to else ("", "")
                if relation.report_as == "missing_relation" and (target := site.inventory.find(name)):
                    links.add(_Link(relation.column, target.oid, target.name, column, is_whole_key=True))
    return links


class Reading(NamedTuple):
    """A row whose counter is wrong."""

    name: str
    fingerprint: str
    title: str
    stored: str  # empty for NULL
    live: str


@dataclass(frozen=True)
class Counter:
    """`column` should be the number of rows of `counted` that meet `where` and whose `reference` is `target`.

    With `summed`, it should be the sum of that column over those rows.
    """

    rows: Rows
    column: Column
    target: Column
    counted: Table
    reference: Column
    where: str | None
    summed: Column | None
    uuid_spellings: bool = False  # whether two texts also match if they spell the same UUID

    @classmethod
    def of(cls, site: Site, registry: Registry, settings: CounterSettings) -> "Counter":
        rows, option = registry.rows, f"{registry.option}.counters"
        column = _number_column(rows.table, settings.column, option, "a counter")
        if sum(other.column == column.name for other in registry.settings.counters) > 1:
            raise ConfigError(f"{option}: '{column.name}' is listed twice, and cannot equal two counts.")
        table_name, column_name = split_column(settings.of)
        counted = site.inventory.find(table_name)
        if counted is None:
            raise Unreadable(f"the table {table_name}, which {column.name} counts, does not exist")
        reference = counted.column(column_name, option)
        if reference.category == "A":
            raise ConfigError(f"{option}: '{settings.of}' is an array. Count its elements with a [check] section.")
        if not rows.key:
            raise ConfigError(f"{option}: the table has no key, so set {registry.option}.key to what names a row.")
        if settings.on:
            target = rows.table.column(settings.on, f"{option}.on")
        else:
            target = counter_target(site, registry, counted, reference)
        summed = _number_column(counted, settings.sum, f"{option}.sum", "what is summed") if settings.sum else None
        return cls(rows, column, target, counted, reference, settings.where, summed)

    @property
    def tables(self) -> tuple[Table, Table]:
        return self.rows.table, self.counted

    def fitted_to_data(self, reader: Reader) -> "Counter":
        """Texts are matched as UUIDs, which no index can serve, only if some UUID is not in its usual spelling."""
        if not self.reference.category == self.target.category == "S":
            return self
        for table, column in zip(self.tables, (self.target, self.reference), strict=True):
            with reader.snapshot(table) as snapshot:
                odd = is_oddly_spelled_uuid(Value.of(column))
                answers = list(snapshot.read(QUERIES["exists"].format(table=table.source, condition=odd)))
                if (True,) in answers:
                    return replace(self, uuid_spellings=True)
        return self

    def readings(self, snapshot: Snapshot, among: Sequence[str] | None = None) -> Iterator[Reading]:
        """The wrong rows: all, or at least those `among` some units. One grouped pass, which needs no index."""
        rows, target = self.rows, Value.of(self.target)
        near, parameters = rows.near(among) if among is not None else (SQL("true"), [])
        reference = replace(Value.of(self.reference), sql=Identifier("stocktake_reference"))
        key = replace(target, sql=Identifier("stocktake_key"))
        has_plain_rows = fit_in_one_query(self.counted) and not self.summed
        parts = {
            "target": target.sql,
            "near": near,
            "counted": self._counted_rows(snapshot, None if among is None else near, parameters),
            "total": SQL("count(*)" if has_plain_rows else "sum(stocktake_amount)"),
            "equal": equalities(reference, key, uuid_spellings=self.uuid_spellings)[-1],
            "column": self.column.sql,
            "live": self._live,
        }
        totals = QUERIES["totals" if among is None and self._keys_are_alike else "totals_by_value"]
        row = SQL(", ").join([rows.unit, fingerprint(rows), rows.title])
        table = rows.table.source  # one object in both places, so that both read the same rows
        query = QUERIES["wrong_rows"].format(
            row=row,
            table=table,
            totals=totals.format(table=table, **parts),
            filter=rows.filter,
            differs=self._differs,
            **parts,
        )
        yield from map(Reading._make, snapshot.read(query, *parameters))

    def _counted_rows(self, snapshot: Snapshot, near: Composable | None, parameters: Sequence[object]) -> Composable:
        """A query for the reference and the amount of each counted row. The parts of a table are added up here."""
        reference = Value.of(self.reference)
        amount: Composable = SQL("1") if self.summed is None else self.summed.sql
        if self.summed and self.summed.base_type in _TOLERANCES:
            amount = SQL("{}::numeric").format(amount)
        parts = {"reference": reference.sql, "amount": amount, "where": configured(self.where)}
        if fit_in_one_query(self.counted):
            return QUERIES["counted"].format(table=self.counted.sql, **parts)
        wanted: Composable = SQL("true")
        if near and self._keys_are_alike:
            targets = self.rows.stream(snapshot, Value.of(self.target).text, where=near, parameters=parameters)
            common_type = max(reference.type, self.target.base_type)  # of two integer types, the wider
            if common_type not in INTEGER_TYPES:
                common_type = "text" if reference.is_string else reference.declared_type
            texts = [text for (text,) in targets]
            wanted = SQL("stocktake_reference = ANY ({}::text[]::{}[])").format(texts, SQL(common_type))
        totals: defaultdict[str, Decimal] = defaultdict(Decimal)
        counted = QUERIES["counted"].format(table=self.counted.source, **parts)
        for text, total in snapshot.read(QUERIES["subtotals"].format(counted=counted, wanted=wanted)):
            totals[text] = _EXACT.add(totals[text], total)
        read_back = reference.read_from(SQL("stocktake_text")).sql
        return QUERIES["given"].format(reference=read_back, texts=list(totals), amounts=list(map(str, totals.values())))

    @property
    def _live(self) -> Composable:
        """The right value, with no more decimals than the column can hold."""
        scale = re.fullmatch(r"numeric\(\d+,(-?\d+)\)", self.column.declared_type)
        live = SQL("coalesce(stocktake_totals.stocktake_total, 0)")
        if self.summed and (scale or self.column.base_type in INTEGER_TYPES):
            return SQL("round({}::numeric, {})").format(live, int(scale[1]) if scale else 0)
        return live

    @property
    def _differs(self) -> Composable:
        types = (self.column.base_type, self.summed.base_type) if self.summed else ()
        tolerance = max((_TOLERANCES.get(name, 0) for name in types), default=0)
        parts = {"stored": SQL("coalesce({}, 0)").format(self.column.sql), "live": self._live}
        differs = SQL("{stored} <> {live}").format(**parts)
        if not tolerance:
            return differs
        share = SQL("abs({stored}::numeric - {live}) / greatest(abs({live}), 1)").format(**parts)
        return SQL("{} AND ({} <= {}) IS NOT TRUE").format(differs, share, tolerance)

    @property
    def _keys_are_alike(self) -> bool:
        types = {self.reference.base_type, self.target.base_type}
        alike = len(types) == 1 or types <= INTEGER_TYPES or types <= {"text", "varchar"}
        return alike and self.reference.collation == self.target.collation and not self.uuid_spellings


def _number_column(table: Table, name: str, option: str, role: str) -> Column:
    column = table.column(name, option)
    if column.base_type not in NUMBER_TYPES:
        raise ConfigError(f"{option}: '{name}' is {column.declared_type}, and {role} must be a number.")
    return column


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

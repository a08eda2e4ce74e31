"""Rows without a birth record, rows whose record names another table, and live records whose row is gone.

One check serves many registries, so that the birth table is not read for each. Its first look is one join, or one for
each table where an index leads to that table's records, and gives suspects. Its second reads those rows again, and
looks up all their codes together, in one snapshot.
"""

import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from itertools import groupby
from typing import NamedTuple

from psycopg.errors import QueryCanceled
from psycopg.sql import SQL

from stocktake.catalog.checks import birth_records
from stocktake.catalog.checks.birth_records import MOST_CODES, Answer, BirthRecord, Code, CodedRows, Unmatched
from stocktake.catalog.checks.births import Births, names_of, text_or_null
from stocktake.core.errors import Unreachable, Unreadable
from stocktake.core.packing import Packed, batches
from stocktake.core.units import Units
from stocktake.db.matching import Value
from stocktake.db.queries import configured
from stocktake.db.rows import Rows
from stocktake.db.snapshot import Snapshot
from stocktake.db.tables import fit_in_one_query, quoted
from stocktake.detect.outcome import Check, Looks, Outcome, Scope, Seen, counted
from stocktake.detect.probes import Faults, OrphanCount, Probe, Suspect, units_of
from stocktake.detect.relations import judged_rows
from stocktake.site.registries import Registry
from stocktake.site.survey import Site

# One join takes at most this much of the server's lock table, and this many rows, to stay within statement_timeout.
_MOST_LOCK_SHARE = 0.2
_MOST_ROWS = 20_000_000
_BATCH = 5000
_SEPARATOR = "\x1f"  # between the synthetic code and the row's own, in a suspect's value

_SUMMARIES = {
    "missing_birth": ("row", "has no birth record", "have no birth record"),
    "mis_stabled": ("row", "has a birth record that names another table", "have birth records that name another table"),
    "stranded_birth": ("birth record", "has no row", "have no row"),
}


class _SuspectName(NamedTuple):
    name: str


class _SuspectRecord(NamedTuple):
    code: str
    collection: str


@dataclass
class _BirthFaults:
    """What a look found in one registry."""

    unborn: Packed[Suspect] = field(default_factory=lambda: Packed(Suspect))
    born_elsewhere: Packed[Suspect] = field(default_factory=lambda: Packed(Suspect))
    stranded: Packed[_SuspectRecord] = field(default_factory=lambda: Packed(_SuspectRecord))


@dataclass(eq=False)
class _CheckedRegistry:
    """A registry, and what has been suspect in it at every look so far."""

    code: str
    coded: CodedRows
    # Where a live record that names its table may have its row. Empty if this registry does not report such records.
    homes: Sequence[CodedRows] = ()
    collections: Sequence[str] = ()  # the names of its table for which it reports them
    rows: Packed[_SuspectName] = field(default_factory=lambda: Packed(_SuspectName))
    records: Packed[_SuspectRecord] = field(default_factory=lambda: Packed(_SuspectRecord))
    verdict: _BirthFaults = field(default_factory=_BirthFaults)

    @property
    def has_suspects(self) -> bool:
        return bool(len(self.rows) or len(self.records))


_SuspectOfRegistry = tuple[_CheckedRegistry, Suspect | _SuspectRecord]


def checks(site: Site, births: Births, orphans: Mapping[str, OrphanCount]) -> list[Check]:
    """For the registries whose codes are the keys of `orphans`."""
    planned, subjects = [], []
    homes = _homes_by_table_name(site, births) if births.settings.alive else {}
    for code in orphans:
        registry = site.registries[code]
        try:
            subject = _CheckedRegistry(code, CodedRows(judged_rows(site, registry), births.codes_of(registry)))
        except Unreadable as error:
            planned.append(Check(f"{code}: births", (Scope(code),), partial(Outcome().fail, Scope(code), error)))
            continue
        _assign_records(subject, homes.get(subject.coded.table.name, {}))
        subjects.append(subject)
    for group in _groups(subjects, births):
        scopes = tuple(Scope(subject.code) for subject in group)
        weight = 10 * sum(subject.coded.table.estimated_rows for subject in group)
        planned.append(Check("births", scopes, _BirthCheck(site, births, group, orphans).run, weight))
    return planned


def _homes_by_table_name(site: Site, births: Births) -> dict[str, dict[str, CodedRows]]:
    """All registries with birth codes, whether selected or not. The catalog's, and those of whole tables, lead."""

    def precedence(registry: Registry) -> tuple[bool, bool]:
        return registry.entry is None, registry.settings.where is not None

    homes = defaultdict[str, dict[str, CodedRows]](dict)
    for registry in sorted(filter(births.apply_to, site.registries.values()), key=precedence):
        with suppress(Unreadable):  # its own check says so
            codes = births.codes_of(registry)
            if codes.values:
                homes[registry.rows.table.name][registry.code] = CodedRows(registry.rows, codes)
    return homes


def _assign_records(subject: _CheckedRegistry, namesakes: Mapping[str, CodedRows]) -> None:
    """A record is reported once: by the first registry of its table or, if it names no schema, of any so named."""
    table = subject.coded.table
    of_this_table = [code for code, home in namesakes.items() if home.table.oid == table.oid]
    if of_this_table[:1] != [subject.code]:
        return
    if subject.code == next(iter(namesakes)):
        subject.homes, subject.collections = list(namesakes.values()), names_of(table)
    else:
        subject.homes, subject.collections = [namesakes[code] for code in of_this_table], [table.qualified]


def _groups(subjects: Sequence[_CheckedRegistry], births: Births) -> list[list[_CheckedRegistry]]:
    """A join with a single table is faster for each row, which pays for a further pass if it has most of the rows."""
    most = max(births.table.estimated_rows, sum(subject.coded.table.estimated_rows for subject in subjects)) / 2
    of_this_name = Counter(subject.coded.table.name for subject in subjects)
    alone: list[list[_CheckedRegistry]] = []
    groups: list[list[_CheckedRegistry]] = []
    share, rows = 0.0, 0
    for subject in subjects:
        table = subject.coded.table
        if births.collection and table.estimated_rows > most and of_this_name[table.name] == 1:
            alone.append([subject])
            continue
        if not groups or share + table.lock_share > _MOST_LOCK_SHARE or rows + table.estimated_rows > _MOST_ROWS:
            groups.append([])
            share, rows = 0.0, 0
        groups[-1].append(subject)
        share, rows = share + table.lock_share, rows + table.estimated_rows
    return alone + groups


class _BirthCheck:
    def __init__(
        self, site: Site, births: Births, subjects: Sequence[_CheckedRegistry], orphans: Mapping[str, OrphanCount]
    ) -> None:
        self._site, self._births, self._subjects, self._orphans = site, births, list(subjects), orphans
        self._outcome = Outcome()
        self._seen = Seen(0)

    def run(self) -> Looks:
        self._sparing_the_readable(self._first_look)
        if any(subject.has_suspects for subject in self._subjects):
            yield self._seen
            self._sparing_the_readable(self._look_again)
        units = self._units()
        # Only now is it known which issue a row belongs in, and so whether it is new there and must get time to settle.
        suspects = {f"{condition}:{code}": each.names for (condition, code), each in units.items() if each}
        if any(self._site.memory.has_new_units(key, names) for key, names in suspects.items()):
            yield suspects
            self._sparing_the_readable(self._look_again)
            units = self._units()
        for (condition, code), each in units.items():
            self._record(condition, code, each)
        for subject in self._subjects:
            tally = self._outcome.tallies[subject.code]
            tally.checked["birth check"] += 1
            unborn = [Faults(subject.verdict.unborn)]
            tally.orphan_rows = self._orphans[subject.code].add(unborn, units["missing_birth", subject.code].count)
        return self._outcome

    def _first_look(self) -> None:
        births = self._births
        for subject in self._subjects:
            subject.rows, subject.records = Packed(_SuspectName), Packed(_SuspectRecord)
        tables = [subject.coded.table for subject in self._subjects]
        with self._site.reader.snapshot(births.table, *tables, frozen=True) as snapshot:
            snapshot.rows(SQL("SELECT true"))  # the first query fixes the moment that all of them see
            self._seen = Seen(time.monotonic())
            if not fit_in_one_query(births.table) or self._has_few_rows(snapshot):
                self._look_up_everything(snapshot)
            else:
                self._join(snapshot)

    def _has_few_rows(self, snapshot: Snapshot) -> bool:
        """Whether an index on the codes spares the pass over the birth table."""
        registries = [subject.coded for subject in self._subjects]
        if self._births.settings.alive or not fit_in_one_query(*(each.table for each in registries)):
            return False
        return birth_records.are_few_enough_to_look_up(snapshot, self._births, registries)

    def _join(self, snapshot: Snapshot) -> None:
        births = self._births
        together, homes, unjoined_homes = {}, [], []
        # Tables of one name share their records, which a join for each would read again and again.
        have_own_names = len({subject.coded.table.name for subject in self._subjects}) == len(self._subjects)
        is_indexed = have_own_names and birth_records.are_indexed_by_table(snapshot, births)
        for number, subject in enumerate(self._subjects):
            table = subject.coded.table
            if fit_in_one_query(table) and not is_indexed:
                together[number] = subject.coded
                homes += [home for home in subject.homes if home.table.oid == table.oid]
                continue
            self._suspect(birth_records.join(snapshot, births, {number: subject.coded}, (), by_index=is_indexed))
            if subject.homes:
                unjoined_homes.append(table)
        if together:
            self._suspect(birth_records.join(snapshot, births, together, homes))
        if unjoined_homes:
            self._suspect(birth_records.live_records(snapshot, births, unjoined_homes))
            self._judge(snapshot)

    def _look_up_everything(self, snapshot: Snapshot) -> None:
        for subject in self._subjects:
            rows = subject.coded.rows
            subject.rows.extend(rows.stream(snapshot, rows.unit))
        if tables := [subject.coded.table for subject in self._subjects if subject.homes]:
            self._suspect(birth_records.live_records(snapshot, self._births, tables))
        self._judge(snapshot)

    def _suspect(self, found: Iterator[Unmatched]) -> None:
        reported_by = {collection: subject for subject in self._subjects for collection in subject.collections}
        for batch in batches(found, _BATCH):
            rows, records = defaultdict(list), defaultdict(list)
            for number, name, collection in batch:
                if number is not None:
                    rows[self._subjects[number]].append((name,))
                elif collection in reported_by:
                    records[reported_by[collection]].append((name, collection))
            for subject, names in rows.items():
                subject.rows.extend(names)
            for subject, stranded in records.items():
                subject.records.extend(stranded)

    def _look_again(self) -> None:
        tables = [subject.coded.table for subject in self._subjects if subject.has_suspects]
        with self._site.reader.snapshot(self._births.table, *tables, frozen=True, looks_up=True) as snapshot:
            self._judge(snapshot)

    def _judge(self, snapshot: Snapshot) -> None:
        """Give each registry its verdict, and keep as suspects only those that are still at fault."""
        rows = {subject.code: _read_again(snapshot, subject) for subject in self._subjects}
        records = {subject.code: self._still_without_rows(snapshot, subject) for subject in self._subjects}
        stored = Value.of(self._births.code)

        def wanted() -> Iterator[tuple[_SuspectOfRegistry, list[Code]]]:
            for subject in self._subjects:
                for row in rows[subject.code]:
                    yield (subject, row), _codes_of(subject, row)
                for record in records[subject.code]:
                    yield (subject, record), [(stored, record.code)]

        verdicts = defaultdict[str, _BirthFaults](_BirthFaults)
        answers = birth_records.look_up(snapshot, self._births, wanted)
        for subject, of_one_registry in groupby(answers, key=lambda answer: answer.item[0]):
            for batch in batches(of_one_registry, _BATCH):
                _add_to_verdict(verdicts[subject.code], subject, batch)
        for subject in self._subjects:
            verdict = subject.verdict = verdicts[subject.code]
            subject.rows = Packed(_SuspectName, zip(verdict.unborn.column("name")))
            subject.rows.extend(zip(verdict.born_elsewhere.column("name")))
            subject.records = verdict.stranded

    def _still_without_rows(self, snapshot: Snapshot, subject: _CheckedRegistry) -> Packed[_SuspectRecord]:
        remaining = Packed(_SuspectRecord)
        for batch in batches(subject.records, MOST_CODES):
            records = batch
            for home in subject.homes:
                if not records:
                    break
                with snapshot.releasing_locks():  # thousands of schemas may have a table of this name
                    held = birth_records.held_codes(snapshot, self._births, home, {each.code for each in records})
                fitting = names_of(home.table)
                records = [each for each in records if not (each.code in held and each.collection in fitting)]
            remaining.extend(records)
        return remaining

    def _sparing_the_readable(self, look: Callable[[], None]) -> None:
        """A look reads many tables at once. If it fails, find those that cannot be read, and do without them."""
        try:
            look()
            return
        except Unreadable as error:
            if isinstance(error, Unreachable) or self._site.reader.deserves_another_run:
                raise
            self._require_readable_births()
            readable = [subject for subject in self._subjects if self._is_readable(subject)]
            # If all can be read now, the cause has passed, as a lock does, unless the look was too slow.
            if len(readable) == len(self._subjects) and isinstance(error.__cause__, QueryCanceled):
                raise
        self._subjects = readable
        if readable:
            look()

    def _require_readable_births(self) -> None:
        births = self._births
        with self._site.reader.snapshot(births.table) as snapshot:
            snapshot.rows(
                SQL("SELECT {} FROM {} LIMIT 0").format(births.code.sql, snapshot.sample_source(births.table))
            )
        if births.settings.alive:
            try:
                with self._site.reader.snapshot(births.table) as snapshot:
                    list(Rows(births.table).stream(snapshot, SQL("count(*)"), where=configured(births.settings.alive)))
            except Unreadable as error:
                raise Unreadable(f"births.alive: {error}") from error

    def _is_readable(self, subject: _CheckedRegistry) -> bool:
        try:
            for each in (subject.coded, *subject.homes):
                with self._site.reader.snapshot(each.table) as snapshot:
                    read = [each.rows.unit, *(value.text for value in each.codes.values)]
                    list(each.rows.stream(snapshot, *(SQL("count({})").format(value) for value in read)))
        except Unreadable as error:
            self._outcome.fail(Scope(subject.code), error)
            return False
        return True

    def _units(self) -> dict[tuple[str, str], Units]:
        """By condition and registry."""
        units = {}
        for subject in self._subjects:
            rows, verdict = subject.coded.rows, subject.verdict
            units["missing_birth", subject.code] = units_of(rows, [Faults(verdict.unborn)])
            if self._births.collection:
                units["mis_stabled", subject.code] = units_of(rows, [Faults(verdict.born_elsewhere)])
            if self._births.settings.alive:
                detail = f"no row of {rows.table.qualified} has this code"
                units["stranded_birth", subject.code] = Units.detailed((each.code, detail) for each in verdict.stranded)
        return units

    def _record(self, condition: str, code: str, units: Units) -> None:
        noun, one, many = _SUMMARIES[condition]
        table = self._births.table.qualified
        self._outcome.record(
            condition,
            Scope(code),
            units,
            f"{counted(units, noun, f'of {code} {one}', f'of {code} {many}')} ({table}).",
            checked_against={table: units.count},
            examples=dict(units.first(5)),
        )


def _read_again(snapshot: Snapshot, subject: _CheckedRegistry) -> Packed[Suspect]:
    """The suspect rows as they are now, each with both of its codes as its value."""
    if not len(subject.rows):
        return Packed(Suspect)
    codes = subject.coded.codes
    both = SQL("concat({}, {}::text, {})").format(text_or_null(codes.synthetic), _SEPARATOR, text_or_null(codes.own))
    probe = Probe(subject.coded.rows, SQL("true"), shown=both)
    return Packed(Suspect, probe.find_among(snapshot, subject.rows.column("name")))


def _codes_of(subject: _CheckedRegistry, row: Suspect) -> list[Code]:
    synthetic, _, own = row.value.partition(_SEPARATOR)
    values, codes = subject.coded.codes, []
    if own and values.own:
        codes.append((values.own, own))
    if synthetic and values.synthetic:
        codes.append((values.synthetic, synthetic))
    return codes


def _add_to_verdict(
    verdict: _BirthFaults, subject: _CheckedRegistry, answers: Iterable[Answer[_SuspectOfRegistry]]
) -> None:
    here = {"", *names_of(subject.coded.table)}
    unborn, born_elsewhere, stranded = [], [], []
    for (_, suspect), codes, records in answers:
        if isinstance(suspect, _SuspectRecord):
            if BirthRecord(suspect.collection, is_alive=True) in records:
                stranded.append(suspect)
        elif not records:
            unborn.append((suspect.name, _describe_unborn(subject, codes), suspect.fingerprint, suspect.title))
        elif not any(record.collection in here for record in records):
            detail = f"the birth record {_either(codes)} names {quoted(min(records).collection)}"
            born_elsewhere.append((suspect.name, detail, suspect.fingerprint, suspect.title))
    verdict.unborn.extend(unborn)
    verdict.born_elsewhere.extend(born_elsewhere)
    verdict.stranded.extend(stranded)


def _describe_unborn(subject: _CheckedRegistry, codes: Sequence[Code]) -> str:
    if codes:
        return f"there is no birth record {_either(codes)}"
    if subject.coded.codes.values:
        return "its birth code is empty"
    return "its table has no column for a birth code, and births.synthetic gives it none"


def _either(codes: Sequence[Code]) -> str:
    return " or ".join([quoted(text) for _, text in codes])

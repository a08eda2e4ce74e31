"""Rows without a birth record, and rows whose birth record names another table."""

import sys
import threading
from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace

from psycopg.sql import SQL, Composable, Identifier

from stocktake.config.settings import TABLE_PREFIX
from stocktake.db.lookup import Lookup
from stocktake.db.matching import TARGET, Value, as_target, indexed_equalities, looks_like_uuid
from stocktake.db.queries import Queries, text_array
from stocktake.db.reader import Reader
from stocktake.db.tables import Column, Table
from stocktake.db.titles import quoted
from stocktake.detect.probes import Probe
from stocktake.detect.row_faults import Faults, Suspect
from stocktake.errors import Unreadable
from stocktake.packing import Packed, batches
from stocktake.site import Site
from stocktake.sources.registries import Registry

QUERIES = Queries(__file__)
_MOST_CODES = 200_000  # that are looked up at a time


def _spellings(table: Table) -> list[str]:
    """What a birth record's collection may say for a row of `table`. An empty one fits every table."""
    return ["", table.name, table.qualified, TABLE_PREFIX + table.name]


@dataclass(frozen=True)
class Births:
    table: Table
    code: Column
    collection: Column | None
    row_column: str | None

    @classmethod
    def of(cls, site: Site) -> "Births | None":
        settings = site.config.births
        if settings is None:
            return None
        table = site.inventory.require(settings.table, "births.table")
        collection = table.column(settings.collection, "births.collection") if settings.collection else None
        return cls(table, table.column(settings.code, "births.code"), collection, settings.column)

    def require_row_column(self, site: Site) -> None:
        """A column that no registry has is a misspelling, not many tables without codes."""
        described = (each for each in site.registries.values() if each.has_rows and not each.problem)
        tables = [each.rows.table for each in described if self.apply_to(each)]
        if self.row_column and tables and not any(self.row_column in table.columns for table in tables):
            tables[0].column(self.row_column, "births.column")

    def apply_to(self, registry: Registry) -> bool:
        return registry.settings.births and registry.rows.table.oid != self.table.oid

    def code_of(self, registry: Registry) -> Value:
        """Where a registry's rows hold their birth code."""
        rows = registry.rows
        exempt = f"add one, or set births = false under [{registry.option}]"
        if self.row_column:
            if self.row_column not in rows.table.columns:
                raise Unreadable(f"{rows.table.qualified} has no column '{self.row_column}' for birth codes; {exempt}")
            return Value.of(rows.table.columns[self.row_column])
        if not rows.key:
            raise Unreadable(f"{rows.table.qualified} has no key to serve as its birth code; {exempt}")
        return Value.of(rows.key[0]) if len(rows.key) == 1 else Value(rows.unit)

    def unborn(self, registry: Registry) -> Probe:
        return Probe(registry.rows, SQL("true"), Lookup(self.code_of(registry), self.table, self.code))

    def not_born_here(self, registry: Registry) -> Probe:
        """The rows without a birth record and those born in another table, so that healthy data costs one anti-join."""
        if (collection := self.collection) is None:
            return self.unborn(registry)

        def names_this_table(alias: str) -> Composable:
            query = QUERIES["collection" if collection.not_null else "collection_or_null"]
            return query.format(collection=Identifier(alias, collection.name), names=_spellings(registry.rows.table))

        lookup = Lookup(self.code_of(registry), self.table, self.code, names_this_table)
        return Probe(registry.rows, SQL("true"), lookup)

    def classify(
        self, registry: Registry, suspects: Packed[Suspect], places: "Birthplaces | None"
    ) -> dict[str, Faults]:
        """Split the rows that are `not_born_here` into those without a record, and those with one that is wrong."""
        known: dict[str, list[str]] = {}
        if places:
            for codes in batches(suspects.column("value"), _MOST_CODES):
                known |= places.of(self.code_of(registry), codes)
        if not known:
            return {"missing_birth": Faults(suspects, _describe_unborn)}
        # A record that names this table has arrived since the rows were read.
        here = set(_spellings(registry.rows.table))
        elsewhere = (
            each._replace(value=f"the birth record {quoted(each.value)} names {quoted(min(known[each.value]))}")
            for each in suspects
            if each.value in known and here.isdisjoint(known[each.value])
        )
        unborn = Packed(Suspect, (each for each in suspects if each.value not in known))
        return {"missing_birth": Faults(unborn, _describe_unborn), "mis_stabled": Faults(Packed(Suspect, elsewhere))}


def _describe_unborn(code: str) -> str:
    return f"there is no birth record {quoted(code)}" if code else "its birth code is empty"


class Birthplaces:
    """Finds the collections that birth records name for given codes. All registries of a run share one.

    A birth table that is indexed by collection first must be read in full to find a code. So each registry says in
    its first look which codes it `expects` to ask about, and the first to ask has all of them looked up in one pass.
    """

    def __init__(self, reader: Reader, births: Births) -> None:
        self._reader, self._births = reader, births
        self._lock = threading.Lock()
        self._expected: defaultdict[str, set[str]] = defaultdict(set)  # by the type of the codes
        self._known: defaultdict[str, dict[str, list[str]]] = defaultdict(dict)

    def expect(self, code: Value, codes: Collection[str]) -> None:
        with self._lock:
            if len(self._expected[code.declared_type]) + len(codes) <= _MOST_CODES:
                self._expected[code.declared_type].update(codes)

    def of(self, code: Value, codes: Iterable[str]) -> dict[str, list[str]]:
        """For each of `codes` that has birth records, their collections. `code` gives their type."""
        with self._lock:
            known, wanted = self._known[code.declared_type], set(codes)
            expected = self._expected.pop(code.declared_type, set())
            found = self._read(code, (wanted | expected).difference(known))
            known.update((each, found.get(each, [])) for each in expected if each not in known)
            return {each: places for each in wanted if (places := known.get(each) or found.get(each))}

    def _read(self, code: Value, codes: set[str]) -> dict[str, list[str]]:
        births, found = self._births, defaultdict[str, list[str]](list)
        codes.discard("")
        if not codes or births.collection is None:
            return found
        given = replace(code, collation=None).read_from(SQL("stocktake_given"))
        any_uuids = any(map(looks_like_uuid, codes))
        ways = indexed_equalities(given, Value.of(births.code, TARGET), uuid_spellings=any_uuids)
        collection = Identifier(TARGET, births.collection.name)
        with self._reader.snapshot(births.table) as snapshot:
            for part in snapshot.parts(births.table):
                for equal in ways:
                    query = QUERIES["places"].format(births=as_target(part), collection=collection, equal=equal)
                    for each, place in snapshot.stream(query, text_array(codes)):
                        found[each].append(sys.intern(place))
        return found

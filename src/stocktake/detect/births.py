"""Rows without a birth record, and rows whose birth record names another table."""

import threading
from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace

from psycopg.sql import SQL, Composable, Identifier

from stocktake.config.settings import TABLE_PREFIX
from stocktake.db.lookup import Lookup
from stocktake.db.matching import TARGET, Value, as_target, equalities, looks_like_uuid
from stocktake.db.queries import Queries
from stocktake.db.reader import Reader
from stocktake.db.tables import Column, Table
from stocktake.detect.probes import Probe
from stocktake.errors import Unreadable
from stocktake.site import Site
from stocktake.sources.registries import Registry

QUERIES = Queries(__file__)
MOST_CODES = 200_000  # that are looked up at a time


def spellings(table: Table) -> list[str]:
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
            return query.format(collection=Identifier(alias, collection.name), names=spellings(registry.rows.table))

        lookup = Lookup(self.code_of(registry), self.table, self.code, names_this_table)
        return Probe(registry.rows, SQL("true"), lookup)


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
            if len(self._expected[code.declared_type]) + len(codes) <= MOST_CODES:
                self._expected[code.declared_type].update(codes)

    def of(self, code: Value, codes: Iterable[str]) -> dict[str, list[str]]:
        """For each of `codes`, the collections of its birth records. `code` gives their type."""
        with self._lock:
            known, wanted = self._known[code.declared_type], set(codes)
            expected = self._expected.pop(code.declared_type, set())
            found = self._read(code, (wanted | expected).difference(known))
            known.update((each, found.get(each, [])) for each in expected if each not in known)
            return {each: known.get(each) or found.get(each, []) for each in wanted}

    def _read(self, code: Value, codes: set[str]) -> dict[str, list[str]]:
        births, found = self._births, defaultdict[str, list[str]](list)
        codes.discard("")
        if not codes or births.collection is None:
            return found
        given = replace(code, collation=None).read_from(SQL("stocktake_given"))
        any_uuids = any(map(looks_like_uuid, codes))
        equal = equalities(given, Value.of(births.code, TARGET), uuid_spellings=any_uuids)[-1]
        parts = {"collection": Identifier(TARGET, births.collection.name), "equal": equal}
        with self._reader.snapshot(births.table) as snapshot:
            for part in snapshot.parts(births.table):
                query = QUERIES["places"].format(births=as_target(part), **parts)
                for each, collection in snapshot.stream(query, list(codes)):
                    found[each].append(collection)
        return found

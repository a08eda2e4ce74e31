"""Rows without a birth record, and rows whose birth record names another table."""

from dataclasses import dataclass

from psycopg.sql import SQL, Composable, Identifier

from stocktake.config.settings import TABLE_PREFIX
from stocktake.db.lookup import Lookup
from stocktake.db.matching import Value
from stocktake.db.queries import Queries
from stocktake.db.reader import Reader
from stocktake.db.tables import Column, Table
from stocktake.db.titles import quoted
from stocktake.detect.birthplaces import MOST_CODES, Birthplaces
from stocktake.detect.probes import Probe
from stocktake.detect.row_faults import Faults, Suspect
from stocktake.errors import Unreadable
from stocktake.packing import Packed, batches
from stocktake.site import Site
from stocktake.sources.registries import Registry

QUERIES = Queries(__file__)


def _spellings(table: Table) -> list[str]:
    """What a birth record's collection may say for a row of `table`. An empty one fits every table."""
    return [table.name, table.qualified, TABLE_PREFIX + table.name, ""]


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

    def places(self, reader: Reader) -> Birthplaces | None:
        return Birthplaces(reader, self.table, self.code, self.collection) if self.collection else None

    def classify(self, registry: Registry, suspects: Packed[Suspect], places: Birthplaces | None) -> dict[str, Faults]:
        """Split the rows that are `not_born_here` into those without a record, and those with one that is wrong."""
        known: dict[str, list[str]] = {}
        if places:
            for codes in batches(suspects.column("value"), MOST_CODES):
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

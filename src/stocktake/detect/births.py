"""Rows without a birth record, and rows whose birth record names another table."""

from dataclasses import dataclass

from psycopg.sql import SQL, Composable, Identifier

from stocktake.db.matching import Value, absent
from stocktake.db.tables import Column, Table
from stocktake.detect.probes import Probe
from stocktake.errors import Unreadable
from stocktake.site import Site
from stocktake.sources.registries import Registry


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
        return Probe(registry.rows, absent(self.code_of(registry), self.table, self.code), (self.table,))

    def not_born_here(self, registry: Registry) -> Probe:
        """The unborn and the mis-stabled together, so that healthy data costs one anti-join."""
        if self.collection is None:
            return self.unborn(registry)
        collection, table = self.collection.name, registry.rows.table

        def names_this_table(alias: str) -> Composable:
            spellings = ["", table.name, table.qualified, f"Directus:{table.name}"]
            return SQL("coalesce({}::text, '') = ANY ({})").format(Identifier(alias, collection), spellings)

        return Probe(
            registry.rows, absent(self.code_of(registry), self.table, self.code, names_this_table), (self.table,)
        )

    def mis_stabled(self, registry: Registry) -> Probe:
        fault = SQL("{} AND NOT ({})").format(self.not_born_here(registry).fault, self.unborn(registry).fault)
        return Probe(registry.rows, fault, (self.table,))

"""Rows whose relation dangles, or is NULL where it is required."""

from dataclasses import dataclass

from psycopg.sql import SQL, Composable

from stocktake.config.relations import RelationSettings, split_column
from stocktake.db.matching import Value, absent
from stocktake.db.rows import Rows
from stocktake.db.tables import Column, Table
from stocktake.detect.probes import Probe
from stocktake.errors import ConfigError, Unreadable
from stocktake.site import Site
from stocktake.sources.registries import Registry


@dataclass(frozen=True)
class Relation:
    site: Site
    settings: RelationSettings
    rows: Rows
    column: Column
    table_from: Column | None

    @classmethod
    def all_of(cls, site: Site, registry: Registry) -> list["Relation"]:
        """A registry's relations, with every column that they name checked."""
        relations, table, option = [], registry.rows.table, f"{registry.option}.relations"
        for settings in registry.settings.relations:
            column = table.column(settings.column, option)
            if column.category == "A":
                raise ConfigError(f"{option}: '{column.name}' is an array. Check its elements with a [check] section.")
            if settings.to and (target := site.inventory.find(split_column(settings.to)[0])):
                target.column(split_column(settings.to)[1], option)
            table_from = table.column(settings.table_from, option) if settings.table_from else None
            relations.append(cls(site, settings, registry.rows, column, table_from))
        return relations

    @property
    def label(self) -> str:
        return f"{self.column.name} -> {self.settings.to or f'the table in {self.settings.table_from}'}"

    def probes(self) -> list[Probe | Unreadable]:
        """A probe for each target table, so that one which cannot be read spares the others."""
        if self.table_from is not None:
            return self._polymorphic_probes(self.table_from)
        table_name, column_name = split_column(self.settings.to or "")
        target = self.site.inventory.find(table_name)
        if target is None:
            return [Unreadable(f"the table {table_name}, to which {self.column.name} refers, does not exist")]
        return [self._dangling(target, target.columns[column_name], SQL("true"))]

    def _polymorphic_probes(self, table_from: Column) -> list[Probe | Unreadable]:
        kind = SQL("{}::text").format(table_from.sql)
        with self.site.reader.snapshot(self.rows.table) as snapshot:
            names = [name for (name,) in snapshot.stream(self.rows.select(SQL("DISTINCT ") + kind)) if name is not None]
        inventory, schema = self.site.inventory, self.rows.table.schema
        targets = {name: inventory.find(f"{schema}.{name}") or inventory.find(name) for name in names}
        nowhere = [name for name, target in targets.items() if target is None]
        no_table = SQL("({kind} IS NULL OR {kind} = ANY ({names}::text[]))").format(kind=kind, names=nowhere)
        probes: list[Probe | Unreadable] = [Probe(self.rows, SQL("{} AND {}").format(no_table, self._needs_target))]
        for name, target in targets.items():
            if target and len(target.key) == 1:
                chosen = SQL("{} = {}").format(kind, name)
                probes.append(self._dangling(target, target.columns[target.key[0]], chosen))
            elif target:
                probes.append(Unreadable(f"{name}, which {table_from.name} names, has no one-column primary key"))
        return probes

    @property
    def _needs_target(self) -> Composable:
        return SQL("true") if self.settings.required else SQL("{} IS NOT NULL").format(Value.of(self.column).sql)

    def _dangling(self, target: Table, key: Column, chosen: Composable) -> Probe:
        fault = SQL(" AND ").join([chosen, self._needs_target, absent(Value.of(self.column), target, key)])
        return Probe(self.rows, fault, (target,))

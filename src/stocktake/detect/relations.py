"""Rows whose relation dangles, or is NULL where it is required."""

from dataclasses import dataclass, field, replace
from functools import partial

from psycopg.sql import SQL, Composable

from stocktake.core.config.registry import RelationSettings, split_column
from stocktake.core.errors import ConfigError, Unreadable
from stocktake.db.inventory import LARGE_OBJECTS
from stocktake.db.matching import Lookup, Value
from stocktake.db.queries import configured
from stocktake.db.rows import Rows
from stocktake.db.tables import Column, Table, holds_secrets, quoted
from stocktake.detect.outcome import Check, Outcome
from stocktake.detect.probes import Probe
from stocktake.site.registries import Registry
from stocktake.site.survey import Site


def judged_rows(site: Site, registry: Registry) -> Rows:
    """The registry's rows. Without a key, each is named by its birth code and the columns of its relations."""
    rows, relations, births = registry.rows, registry.settings.relations, site.config.births
    names = [births.column] if births and registry.settings.births else []
    names += [name for each in relations for name in (each.table_from, each.column)]
    columns = [rows.table.columns[name] for name in dict.fromkeys(names) if name and name in rows.table.columns]
    values = [SQL("md5({}::text)").format(each.sql) if holds_secrets(each) else each.sql for each in columns]
    return rows.about(*values, conditions=[configured(each.where) for each in relations if each.where])


@dataclass(frozen=True)
class Relation:
    site: Site
    settings: RelationSettings
    rows: Rows
    column: Column
    table_from: Column | None
    unmapped_kinds: set[str] = field(default_factory=set)  # what `probes` found in `table_from`, and `tables` lacks

    @classmethod
    def all_of(cls, site: Site, registry: Registry) -> list["Relation"]:
        """A registry's relations, with every column that they name checked."""
        relations, table, option = [], registry.rows.table, f"{registry.option}.relations"
        rows = judged_rows(site, registry)
        for settings in registry.settings.relations:
            column = table.column(settings.column, option)
            if column.category == "A":
                raise ConfigError(f"{option}: '{column.name}' is an array. Check its elements with a [check] section.")
            if settings.to and (target := site.inventory.find(split_column(settings.to)[0])):
                target.column(split_column(settings.to)[1], option)
            table_from = table.column(settings.table_from, option) if settings.table_from else None
            relations.append(cls(site, settings, rows, column, table_from))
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
        if target is None and self.settings.absent_table_dangles:
            describe = partial(_describe, self.column, f"{table_name}.{column_name}")
            return [Probe(self.rows, self._applies, shown=self._value.text, describe=describe)]
        if target is None:
            return [Unreadable(f"the table {table_name}, to which {self.column.name} refers, does not exist")]
        return [self._dangling(target, target.columns[column_name], SQL("true"))]

    def _polymorphic_probes(self, table_from: Column) -> list[Probe | Unreadable]:
        kind, mapped = SQL("{}::text").format(table_from.sql), self.settings.tables
        with self.site.reader.snapshot(self.rows.table) as snapshot:
            found = self.rows.stream(snapshot, SQL("DISTINCT ") + kind, where=self._applies)
            kinds = {name for (name,) in found}
        probes: list[Probe | Unreadable] = []
        without_table = [""] if None in kinds and (self.settings.required or not mapped) else []
        for name in sorted(kinds - {None}):
            if mapped and name not in mapped:
                self.unmapped_kinds.add(name)
            elif target := self._table_for(name):
                chosen = SQL("{} = {}").format(kind, name)
                no_key = Unreadable(f"{target.name}, which {table_from.name} names, has no one-column primary key")
                key = target.columns[target.key[0]] if len(target.key) == 1 else None
                probes.append(self._dangling(target, key, chosen) if key else no_key)
            elif mapped:
                probes.append(Unreadable(f"the table {mapped[name]}, which {table_from.name} names, does not exist"))
            else:
                without_table.append(name)
        if without_table:
            applies = SQL("coalesce({}, '') = ANY ({}::text[]) AND {}").format(kind, without_table, self._applies)
            probes.append(Probe(self.rows, applies, shown=kind, describe=partial(_describe_kind, table_from)))
        return probes

    def _table_for(self, kind: str) -> Table | None:
        inventory = self.site.inventory
        if self.settings.tables:
            return inventory.find(self.settings.tables[kind])
        return inventory.find(f"{self.rows.table.schema}.{kind}") or inventory.find(kind)

    @property
    def _value(self) -> Value:
        value = Value.of(self.column)
        if self.settings.tables and value.is_string:  # frameworks store no target as empty text
            return replace(value, sql=SQL("nullif({}, '')").format(value.sql))
        return value

    @property
    def _applies(self) -> Composable:
        where = configured(self.settings.where)
        return where if self.settings.required else SQL("{} AND {} IS NOT NULL").format(where, self._value.sql)

    def _dangling(self, target: Table, key: Column, chosen: Composable) -> Probe:
        describe = partial(_describe, self.column, f"{self.site.inventory.spelling(target)}.{key.name}")
        applies = SQL("{} AND {}").format(chosen, self._applies)
        return Probe(self.rows, applies, Lookup(self._value, target, key), describe=describe)


def large_object_advice(site: Site, registry: Registry) -> list[Check]:
    """A relation finds the rows whose large object is gone. The other direction has a tool of its own."""
    targets = (split_column(relation.to)[0] for relation in registry.settings.relations if relation.to)
    if not any(target in (LARGE_OBJECTS.qualified, LARGE_OBJECTS.name) for target in targets):
        return []
    outcome = Outcome()
    outcome.tallies[registry.code].left_out.append(
        "Large objects that no row names are not looked for. `vacuumlo --dry-run` lists them, but it knows only "
        "columns of type oid or lo, and would remove an object that a text or bigint column names."
    )
    return [Check(f"{registry.code}: large objects", (), lambda: outcome)]


def _describe(column: Column, target: str, value: str) -> str:
    if not value:
        return f"{column.name} is empty, and should be in {target}"
    return f"{column.name} is {quoted(value, column)}, which is not in {target}"


def _describe_kind(table_from: Column, kind: str) -> str:
    return (
        f"{table_from.name} is {quoted(kind, table_from)}, which is no table" if kind else f"{table_from.name} is empty"
    )

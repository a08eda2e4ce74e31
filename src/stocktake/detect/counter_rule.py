"""A counter column, and the SQL that holds it against the rows that it counts."""

from dataclasses import dataclass, replace

from psycopg.sql import SQL, Composable, Composed, Identifier

from stocktake.config.relations import CounterSettings, split_column
from stocktake.db.matching import Value, equalities
from stocktake.db.queries import Queries, configured
from stocktake.db.rows import Rows
from stocktake.db.tables import INTEGER_TYPES, NUMBER_TYPES, Column, Table
from stocktake.errors import ConfigError, Unreadable
from stocktake.site import Site
from stocktake.sources.registries import Registry

QUERIES = Queries(__file__)


@dataclass(frozen=True)
class Counter:
    """`column` should be the number of rows of `counted` that meet `where` and whose `reference` is `target`."""

    rows: Rows
    column: Column
    target: Column
    counted: Table
    reference: Column
    where: str | None

    @classmethod
    def of(cls, site: Site, registry: Registry, settings: CounterSettings) -> "Counter":
        rows, option = registry.rows, f"{registry.option}.counters"
        column = rows.table.column(settings.column, option)
        if column.base_type not in NUMBER_TYPES:
            raise ConfigError(f"{option}: '{column.name}' is {column.declared_type}, and a counter must be a number.")
        if sum(other.column == column.name for other in registry.settings.counters) > 1:
            raise ConfigError(f"{option}: '{column.name}' is listed twice, and cannot equal two counts.")
        table_name, column_name = split_column(settings.of)
        counted = site.inventory.find(table_name)
        if counted is None:
            raise Unreadable(f"the table {table_name}, which {column.name} counts, does not exist")
        reference = counted.column(column_name, option)
        if reference.category == "A":
            raise ConfigError(f"{option}: '{settings.of}' is an array. Count its elements with a [check] section.")
        target = _declared_target(site, rows.table, counted, reference)
        if not rows.key or (target is None and len(rows.key) > 1):
            raise ConfigError(f"{option}: set {registry.option}.key to the one column that {settings.of} refers to.")
        return cls(rows, column, target or rows.key[0], counted, reference, settings.where)

    @property
    def tables(self) -> tuple[Table, Table]:
        return self.rows.table, self.counted

    def readings(self, near: Composable | None = None) -> Composed:
        """The unit, the stored value as text and the live count of each wrong row, among those `near`."""
        return self.wrong_rows(QUERIES["reading"].format(unit=self.rows.unit, column=self.column.sql), near)

    def wrong_rows(self, expressions: Composable, near: Composable | None = None) -> Composed:
        """One grouped pass over the counted table, so that it needs no index."""
        reference = Value.of(self.reference)
        matched = replace(reference, sql=Identifier("stocktake_reference"))
        target = Value.of(self.target)
        parts = {
            "table": self.rows.table.sql,
            "target": target.sql,
            "counted": self.counted.sql,
            "reference": reference.sql,
            "where": configured(self.where),
            "near": near or SQL("true"),
            "equal": equalities(matched, replace(target, sql=Identifier("stocktake_key")))[-1],
        }
        counts = QUERIES["counts" if near is None and self._keys_are_alike else "counts_by_value"].format(**parts)
        return QUERIES["wrong_rows"].format(
            expressions=expressions, counts=counts, filter=self.rows.filter, column=self.column.sql, **parts
        )

    @property
    def _keys_are_alike(self) -> bool:
        types = {self.reference.base_type, self.target.base_type}
        alike = len(types) == 1 or types <= INTEGER_TYPES or types <= {"text", "varchar"}
        return alike and self.reference.collation == self.target.collation


def _declared_target(site: Site, table: Table, counted: Table, reference: Column) -> Column | None:
    """The column of `table` that a foreign key or a configured relation says `reference` refers to."""
    for (name,) in site.reader.rows(QUERIES["referenced_column"], counted.oid, reference.name, table.oid):
        return table.columns.get(name)
    for registry in site.registries.values():
        for relation in registry.settings.relations:
            if relation.to and relation.column == reference.name and registry.has_rows:
                table_name, name = split_column(relation.to)
                if registry.rows.table == counted and site.inventory.find(table_name) == table:
                    return table.columns.get(name)
    return None

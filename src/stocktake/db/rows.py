"""The rows of a registry, and the SQL that names and selects them."""

from collections.abc import Sequence
from dataclasses import dataclass

from psycopg.sql import SQL, Composable, Composed

from stocktake.db.queries import Queries, configured
from stocktake.db.tables import Column, Table
from stocktake.units import NULL_KEY, key_parts

QUERIES = Queries(__file__)


@dataclass(frozen=True)
class Rows:
    """Fragments for a query whose FROM clause holds the table without an alias, as a configured `where` expects."""

    table: Table
    key: tuple[Column, ...] = ()
    where: str | None = None
    own: Composable | None = None  # true for the rows that Stocktake itself wrote, which are never units

    @classmethod
    def whole(cls, table: Table, where: str | None = None, own: Composable | None = None) -> "Rows":
        return cls(table, tuple(table.columns[name] for name in table.key), where, own)

    @property
    def filter(self) -> Composable:
        """True for the rows that belong to the registry."""
        if self.own is None:
            return configured(self.where)
        return SQL("({} AND ({}) IS NOT TRUE)").format(configured(self.where), self.own)

    @property
    def unit(self) -> Composable:
        """A row's name. Without a key, that is its physical place, or in a view a digest of its values."""
        if len(self.key) == 1:
            return QUERIES["key"].format(column=self.key[0].sql, null=NULL_KEY)
        if self.key:
            parts = (QUERIES["key_part"].format(column=column.sql, null=NULL_KEY) for column in self.key)
            return SQL("({})").format(SQL(" || ',' || ").join(parts))
        return QUERIES["place" if self.table.kind in "rmp" else "digest"].format(
            table=self.table.sql, oid=self.table.oid
        )

    def select(self, *expressions: Composable, where: Composable | None = None) -> Composed:
        return QUERIES["select"].format(
            expressions=SQL(", ").join(expressions), table=self.table.sql, filter=self.filter, also=where or SQL("true")
        )

    def near(self, units: Sequence[str]) -> tuple[Composable, list[list[str]]]:
        """A condition that an index can serve, and its parameters. It holds for `units`, and maybe for more rows."""
        if not self.key or self.key[0].category == "A":
            return SQL("true"), []
        first = self.key[0]
        values = {key_parts(unit, len(self.key))[0] for unit in units}
        query = QUERIES["near_or_null" if None in values else "near"]
        present = [value for value in values if value is not None]
        return query.format(column=first.sql, type=first.type_sql), [present]

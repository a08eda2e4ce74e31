"""A registry's `relations` and `counters`."""

from typing import Annotated, ClassVar, Literal

from stocktake.config.section import Section
from stocktake.config.values import Flag, Name, Sql, UnitSql


def split_column(reference: str) -> tuple[str, str]:
    """Split `sales.orders.id` into its table and its column."""
    table, _, column = reference.rpartition(".")
    if not table or not column:
        raise ValueError(f"'{reference}' must be written as table.column")
    return table, column


class RelationSettings(Section):
    # True where a framework vouches for the name in `to`, so that an absent table is no misspelling.
    absent_table_dangles: ClassVar[bool] = False

    column: Name
    to: Name | None = None
    table_from: Name | None = None
    tables: dict[Name, Name] = {}  # for each value of `table_from`, the table that it means
    where: Sql | None = None
    required: Flag = False
    report_as: Literal["missing_relation", "phantom_approval"] = "missing_relation"
    register_sql: UnitSql | None = None

    def validate(self) -> None:
        if (self.to is None) == (self.table_from is None):
            raise ValueError("a relation takes either `to` or `table_from`")
        if self.tables and not self.table_from:
            raise ValueError("`tables` needs `table_from`, the column whose values it maps")
        if self.register_sql and self.report_as == "phantom_approval":
            raise ValueError('`register` has no effect with report_as = "phantom_approval", which gets no plan')
        if self.to:
            split_column(self.to)


def _names_a_column(reference: str) -> str:
    split_column(reference)
    return reference


class CounterSettings(Section):
    column: Name
    of: Annotated[Name, _names_a_column]
    on: Name | None = None
    sum: Name | None = None
    where: Sql | None = None

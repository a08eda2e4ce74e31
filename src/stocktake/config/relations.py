"""A registry's `relations` and `counters`."""

from typing import ClassVar, Literal, Self

from pydantic import Field, field_validator, model_validator

from stocktake.config.values import Name, Section, Sql, UnitSql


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
    tables: dict[Name, Name] = Field(default_factory=dict)  # for each value of `table_from`, the table that it means
    where: Sql | None = None
    required: bool = False
    report_as: Literal["missing_relation", "phantom_approval"] = "missing_relation"
    register_sql: UnitSql | None = Field(None, alias="register")

    @model_validator(mode="after")
    def _has_one_target(self) -> Self:
        if (self.to is None) == (self.table_from is None):
            raise ValueError("a relation takes either `to` or `table_from`")
        if self.tables and not self.table_from:
            raise ValueError("`tables` needs `table_from`, the column whose values it maps")
        if self.register_sql and self.report_as == "phantom_approval":
            raise ValueError('`register` has no effect with report_as = "phantom_approval", which gets no plan')
        if self.to:
            split_column(self.to)
        return self


class CounterSettings(Section):
    column: Name
    of: Name
    on: Name | None = None
    sum: Name | None = None
    where: Sql | None = None

    @field_validator("of")
    @classmethod
    def _names_a_column(cls, reference: str) -> str:
        split_column(reference)
        return reference

"""The `[registry.CODE]` sections, with their relations, counters and links."""

import re
from typing import Annotated, ClassVar, Literal

from stocktake.core.config.files import Files
from stocktake.core.config.mirror import Mirrors
from stocktake.core.config.section import Before, Section
from stocktake.core.config.values import Flag, Interval, Name, Names, Sql, UnitSql, listed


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


def _bare_hosts(hosts: tuple[str, ...]) -> tuple[str, ...]:
    if any(re.search(r"[\s/?#@*]", host) for host in hosts):
        raise ValueError('takes exact host names, such as "www.example.org", without a scheme or a path')
    return tuple(host.lower() for host in hosts)


Hosts = Annotated[Names, _bare_hosts]


def _is_a_path(prefix: str) -> str:
    if "//" in prefix:
        raise ValueError('takes the path alone, such as "/media/"; the host belongs in `hosts`')
    if re.search(r"[\s?#\"'<>]", prefix):
        raise ValueError('must be the start of a URL\'s path, such as "/media/"')
    return prefix


class LinkSettings(Section):
    column: Name
    prefix: Annotated[Name, _is_a_path]
    root: Name | None = None  # what follows the prefix is a file in this folder or bucket
    to: Name | None = None  # what follows the prefix is a value of this `table.column`
    hosts: Hosts = ()

    def validate(self) -> None:
        if (self.root is None) == (self.to is None):
            raise ValueError("a link rule takes either `root` or `to`")
        if self.to:
            split_column(self.to)


Links = Annotated[tuple[LinkSettings, ...], Before(listed)]


class RegistrySettings(Section):
    name: Name | None = None
    table: Name | None = None
    key: Names = ()
    where: Sql | None = None
    births: Flag = True
    group_by: Name | None = None
    composition_level: Name | None = None
    species: Name | None = None
    every: Interval | None = None
    children: Names = ()
    relations: tuple[RelationSettings, ...] = ()
    counters: tuple[CounterSettings, ...] = ()
    files: Files = ()
    links: Links = ()
    mirror: Mirrors = ()
    unused: Flag = False
    remove: UnitSql | None = None

    @property
    def row_options(self) -> list[str]:
        """The options that are set and make sense only with a table."""
        options = ("table", "key", "where", "relations", "counters", "files", "links", "mirror", "unused", "remove")
        return [option for option in options if getattr(self, option)]

    @property
    def only_declares_roots(self) -> bool:
        """Whether it stands for folders that nothing explains yet, and so needs no table."""
        return self.row_options == ["files"] and not any(rule.names_files for rule in self.files)

    def validate(self) -> None:
        if self.children and self.row_options:
            raise ValueError(f"a registry with `children` is a rollup, which takes no `{self.row_options[0]}`")
        if self.children and "births" in self.given:
            raise ValueError("a registry with `children` is a rollup, on which `births` has no effect")

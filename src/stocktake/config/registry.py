"""The `[registry.CODE]` sections."""

import re
from datetime import timedelta
from typing import Literal, Self
from urllib.parse import urlsplit

from pydantic import Field, field_validator, model_validator

from stocktake.config.values import Duration, Interval, Name, Names, Section, Sql, UnitSql, Variable


def split_column(reference: str) -> tuple[str, str]:
    """Split `sales.orders.id` into its table and its column."""
    table, _, column = reference.rpartition(".")
    if not table or not column:
        raise ValueError(f"'{reference}' must be written as table.column")
    return table, column


class RelationSettings(Section):
    column: Name
    to: Name | None = None
    table_from: Name | None = None
    required: bool = False
    report_as: Literal["missing_relation", "phantom_approval"] = "missing_relation"
    register_sql: UnitSql | None = Field(None, alias="register")

    @model_validator(mode="after")
    def _has_one_target(self) -> Self:
        if (self.to is None) == (self.table_from is None):
            raise ValueError("a relation takes either `to` or `table_from`")
        if self.to:
            split_column(self.to)
        return self


class CounterSettings(Section):
    column: Name
    of: Name
    where: Sql | None = None

    @field_validator("of")
    @classmethod
    def _names_a_column(cls, reference: str) -> str:
        split_column(reference)
        return reference


class FilesSettings(Section):
    root: Name | None = None
    column: Name
    path: Sql | None = None  # computes the path, where the column alone is not it
    required: bool = False
    strip_prefix: str = ""
    size: Name | None = None
    ignore: Names = ()
    derived: Name | None = None
    marker: Name | None = None
    grace: Duration = timedelta(hours=1)
    register_sql: UnitSql | None = Field(None, alias="register")

    @field_validator("derived")
    @classmethod
    def _captures_a_stem(cls, pattern: str) -> str:
        try:
            groups = re.compile(pattern).groupindex
        except re.error as error:
            raise ValueError(f"is not a regular expression: {error}") from error
        if "stem" not in groups:
            raise ValueError("needs a group named stem, as in (?P<stem>.+)")
        return pattern

    @field_validator("ignore")
    @classmethod
    def _is_gitignore(cls, patterns: tuple[str, ...]) -> tuple[str, ...]:
        from pathspec import GitIgnoreSpec

        try:
            GitIgnoreSpec.from_lines(patterns)
        except re.error as error:
            raise ValueError(f"holds a pattern that is not valid gitignore syntax: {error}") from error
        return patterns


class VersionSettings(Section):
    column: Name
    mirror: Name


class MirrorSettings(Section):
    qdrant: Name | None = None
    table: Name | None = None
    collection: Name | None = None
    api_key_env: Variable = "QDRANT_API_KEY"
    key: Name | None = None
    where: Sql | None = None
    version: VersionSettings | None = None
    chunks: Name | None = None
    changed: Name | None = None
    grace: Duration = timedelta(minutes=10)

    @field_validator("qdrant")
    @classmethod
    def _is_a_url_or_a_folder(cls, place: str) -> str:
        # The value is not echoed, because it may hold a password.
        if "://" not in place and not re.fullmatch(r"[\w.-]+:\d+/?", place):
            return place
        try:
            url = urlsplit(place)
            well_formed = (
                url.scheme in ("http", "https") and url.hostname and url.port != 0 and url.geturl().isprintable()
            )
        except ValueError:
            well_formed = False
        if not well_formed:
            raise ValueError("must be a folder, or a URL such as http://localhost:6333")
        if "@" in url.netloc or url.query or url.fragment:
            raise ValueError("takes no password or query; put the API key in the variable that `api_key_env` names")
        return place

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        if (self.qdrant is None) == (self.table is None):
            raise ValueError("a mirror takes either `qdrant` or `table`")
        if self.qdrant and not self.collection:
            raise ValueError("a Qdrant mirror needs `collection`")
        return self


class RegistrySettings(Section):
    name: Name | None = None
    table: Name | None = None
    key: Names = ()
    where: Sql | None = None
    births: bool = True
    group_by: Name | None = None
    composition_level: Name | None = None
    species: Name | None = None
    every: Interval | None = None
    children: Names = ()
    relations: tuple[RelationSettings, ...] = ()
    counters: tuple[CounterSettings, ...] = ()
    files: FilesSettings | None = None
    mirror: MirrorSettings | None = None

    @property
    def row_options(self) -> list[str]:
        """The options that are set and make sense only with a table."""
        options = ("table", "key", "where", "relations", "counters", "files", "mirror")
        return [option for option in options if getattr(self, option)]

    @model_validator(mode="after")
    def _rollup_has_no_table(self) -> Self:
        if self.children and self.row_options:
            raise ValueError(f"a registry with `children` is a rollup, which takes no `{self.row_options[0]}`")
        return self

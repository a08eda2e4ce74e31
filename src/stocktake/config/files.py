"""A registry's `files`."""

import re
from datetime import timedelta

from pydantic import Field, field_validator

from stocktake.config.values import Duration, Name, Names, Section, Sql, UnitSql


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

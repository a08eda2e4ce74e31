"""A registry's `files`."""

import re
from typing import Annotated

from stocktake.core.config.section import Before, Section
from stocktake.core.config.values import Duration, Flag, Name, Names, Sql, UnitSql, listed

_ABOUT_THE_ROWS_FILE = ("where", "required", "size", "checksum", "nonempty", "changed", "backup", "remake")


def _captures_a_stem(pattern: str) -> str:
    try:
        groups = re.compile(pattern).groupindex
    except (re.error, OverflowError, RecursionError) as error:
        raise ValueError(f"is not a regular expression: {error}") from error
    if "stem" not in groups:
        raise ValueError("needs a group named stem, as in (?P<stem>.+)")
    return pattern


def _is_gitignore(patterns: tuple[str, ...]) -> tuple[str, ...]:
    from pathspec import GitIgnoreSpec

    try:
        GitIgnoreSpec.from_lines(patterns)
    except re.error as error:
        raise ValueError(f"holds a pattern that is not valid gitignore syntax: {error}") from error
    return patterns


class FilesSettings(Section):
    root: Name | None = None
    column: Name | None = None
    path: Sql | None = None  # computes the path, where the column alone is not it
    template: Names = ()  # any one of them will do
    owns: Names = ()  # templates of files that are the row's too, if they exist
    where: Sql | None = None  # the rows that must have their file; the others still keep theirs from being stray
    required: Flag = False
    strip_prefix: Annotated[tuple[str, ...], Before(listed)] = ()
    size: Name | None = None
    checksum: Name | None = None
    nonempty: Flag = False
    changed: Name | None = None
    backup: Name | None = None
    remake: Name | None = None  # the advice for a lost file, where the application makes it again
    ignore: Annotated[Names, _is_gitignore] = ()
    derived: Annotated[Name, _captures_a_stem] | None = None
    marker: Name | None = None
    grace: Duration | None = None  # by default `scan.grace`
    register_sql: UnitSql | None = None

    @property
    def expects_a_file(self) -> bool:
        """Whether a row has a file that must exist."""
        return bool(self.column or self.path or self.template)

    @property
    def names_files(self) -> bool:
        """A rule that names no file only declares its root, and the options for it."""
        return self.expects_a_file or bool(self.owns)

    def validate(self) -> None:
        if self.template and (self.column or self.path):
            raise ValueError(f"takes `template` in place of `{'column' if self.column else 'path'}`, not beside it")
        needless = [] if self.expects_a_file else [*_ABOUT_THE_ROWS_FILE]
        needless += [] if self.names_files else ["strip_prefix"]
        if option := next((option for option in needless if getattr(self, option)), None):
            raise ValueError(f"`{option}` has no effect without `column`, `template` or `path`")
        if self.backup and self.remake:
            raise ValueError("`backup` has no effect beside `remake`, since such files are made again and not restored")


Files = Annotated[tuple[FilesSettings, ...], Before(listed)]

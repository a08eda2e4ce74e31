"""A registry's `mirror`: one index, or a list of them."""

import re
from collections.abc import Mapping
from datetime import timedelta
from typing import Annotated, Any, Self

from stocktake.core.config.section import Before, Section
from stocktake.core.config.values import Duration, Name, Names, Sql, UnitSql, listed


class Counterparts(Section):
    """A column of the row, and the path or column that holds its counterpart in each point."""

    column: Name
    mirror: Name


def _is_one_word(name: str) -> str:
    if not re.fullmatch(r"[\w-]+", name):
        raise ValueError("may hold only letters, digits, - and _")
    return name


class MirrorSettings(Section):
    """The options that every mirror has. The others say where the index is, and its integration reads them."""

    name: Annotated[Name, _is_one_word] | None = None
    key: Names = ()
    on: Name | None = None
    strip_prefix: Name | None = None
    where: Sql | None = None
    vector: Name | None = None
    version: Counterparts | None = None
    text: Counterparts | None = None
    chunks: Name | None = None
    changed: Name | None = None
    grace: Duration = timedelta(minutes=10)
    reindex: UnitSql | None = None

    @classmethod
    def read(cls, written: Mapping[str, Any], place: str = "") -> Self:
        common = cls.option_names()
        mirror = super().read({name: value for name, value in written.items() if name in common}, place)
        return mirror.replace(index_options={name: value for name, value in written.items() if name not in common})

    @property
    def index_options(self) -> dict[str, Any]:
        return dict(self.given.get("index_options", {}))

    @property
    def place(self) -> str:
        """Equal for mirrors that name one index in the same words."""
        return str(sorted((name, str(value)) for name, value in self.index_options.items() if name != "filter"))

    def scope_code(self, registry_code: str) -> str:
        return f"{registry_code}.{self.name}" if self.name else registry_code

    def validate(self) -> None:
        if "grace" in self.given and not (self.changed or self.reindex):
            raise ValueError("`grace` has no effect without `changed` or `reindex`")


def _can_be_told_apart(mirrors: tuple[MirrorSettings, ...]) -> tuple[MirrorSettings, ...]:
    if len(mirrors) > 1 and len({mirror.name for mirror in mirrors if mirror.name}) < len(mirrors):
        raise ValueError("where there are several mirrors, each needs a `name` of its own")
    return mirrors


Mirrors = Annotated[tuple[MirrorSettings, ...], Before(listed), _can_be_told_apart]

"""A registry's `mirror`: one index, or a list of them."""

import re
from datetime import timedelta
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BeforeValidator, ConfigDict, field_validator, model_validator

from stocktake.config.values import Duration, Name, Names, Section, Sql, UnitSql, listed


class Counterparts(Section):
    """A column of the row, and the path or column that holds its counterpart in each point."""

    column: Name
    mirror: Name


class MirrorSettings(Section):
    """The options that every mirror has. The others say where the index is, and its integration reads them."""

    model_config = ConfigDict(extra="allow")

    name: Name | None = None
    key: Names = ()
    strip_prefix: Name | None = None
    where: Sql | None = None
    vector: Name | None = None
    version: Counterparts | None = None
    text: Counterparts | None = None
    chunks: Name | None = None
    changed: Name | None = None
    grace: Duration = timedelta(minutes=10)
    reindex: UnitSql | None = None

    @property
    def index_options(self) -> dict[str, Any]:
        return self.model_extra or {}

    @property
    def place(self) -> str:
        """Equal for mirrors that name one index in the same words."""
        return str(sorted((name, str(value)) for name, value in self.index_options.items() if name != "filter"))

    def scope_code(self, registry_code: str) -> str:
        return f"{registry_code}.{self.name}" if self.name else registry_code

    @field_validator("name")
    @classmethod
    def _is_one_word(cls, name: str) -> str:
        if not re.fullmatch(r"[\w-]+", name):
            raise ValueError("may hold only letters, digits, - and _")
        return name

    @model_validator(mode="after")
    def _grace_has_an_effect(self) -> Self:
        if "grace" in self.model_fields_set and not (self.changed or self.reindex):
            raise ValueError("`grace` has no effect without `changed` or `reindex`")
        return self


def _can_be_told_apart(mirrors: tuple[MirrorSettings, ...]) -> tuple[MirrorSettings, ...]:
    if len(mirrors) > 1 and len({mirror.name for mirror in mirrors if mirror.name}) < len(mirrors):
        raise ValueError("where there are several mirrors, each needs a `name` of its own")
    return mirrors


Mirrors = Annotated[tuple[MirrorSettings, ...], BeforeValidator(listed), AfterValidator(_can_be_told_apart)]

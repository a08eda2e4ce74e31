"""The `[registry.CODE]` sections."""

from stocktake.config.files import Files
from stocktake.config.links import Links
from stocktake.config.mirror import Mirrors
from stocktake.config.relations import CounterSettings, RelationSettings
from stocktake.config.section import Section
from stocktake.config.values import Flag, Interval, Name, Names, Sql, UnitSql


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

"""A configuration in the making, as sections of commented TOML, and what to tell the person who asked for it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace

from stocktake.core.config.blocks import Block
from stocktake.core.config.editing import comment, lines_of
from stocktake.db.tables import Table
from stocktake.discover.files.place import Place

_PREFACE = (
    "Written by `stocktake init`, and yours to edit. Sections that are commented out are guesses: switch on those "
    "that are right. The database URL stays out of this file, in STOCKTAKE_DATABASE_URL."
)


@dataclass
class RegistryDraft:
    code: str
    table: Table | None
    head: Block
    implied: bool = False  # the catalog, a framework or `count_others` defines it, so it needs no section of its own
    extra: bool = False  # a second view of a table that another registry covers
    catalogued: bool = False
    takes_files: bool = True  # false for a model A catalog row, whose stored counts are about rows
    folder: str | None = None  # the location of the catalog's File: folder
    parts: list[Block] = field(default_factory=list)

    def part(self, name: str, why: str = "", *, active: bool = True, root: str | None = None) -> Block:
        """A further rule. `root` is the folder or bucket that it watches, if any."""
        self.parts.append(Block(("registry", self.code, name), why=why, active=active, repeated=True, root=root))
        return self.parts[-1]

    def file_rule_at(self, root: str) -> Block | None:
        return next((part for part in self.parts if part.root == root and part.header[-1] == "files"), None)

    @property
    def has_files(self) -> bool:
        return any(part.active and part.header[-1] == "files" for part in self.parts)

    @property
    def has_rules(self) -> bool:
        return any(part.active for part in self.parts)

    def lines(self) -> Iterator[str]:
        if self.head.options or not (self.implied or self.has_rules):
            # A section would outlive the catalog row or collection, so it is switched on only where it says something.
            says_something = self.has_rules or not self.implied or any(option.active for option in self.head.options)
            yield from lines_of(replace(self.head, active=says_something))
        for part in self.parts:
            yield from lines_of(part)


@dataclass
class Draft:
    name_of: Callable[[Table], str]  # the shortest name that means a table
    sections: list[Block] = field(default_factory=list)
    registries: dict[str, RegistryDraft] = field(default_factory=dict)
    found: list[str] = field(default_factory=list)
    places: list[Place] = field(default_factory=list)
    shares: list[str] = field(default_factory=list)  # for how many of each root's files a loss would be noticed
    adopts: bool = False
    childless: list[str] = field(default_factory=list)  # catalog rows that can only be rollups
    attention: list[str] = field(default_factory=list)  # what only a person can settle
    _by_table: dict[int, RegistryDraft] = field(default_factory=dict)

    def section(self, *header: str, why: str = "", active: bool = True) -> Block:
        self.sections.append(Block(header, why=why, active=active))
        return self.sections[-1]

    def register(self, code: str, table: Table | None, *, implied: bool = False, extra: bool = False) -> RegistryDraft:
        """A new registry, under `code` if that is free."""
        while code in self.registries:
            code += "_"
        self.registries[code] = RegistryDraft(code, table, Block(("registry", code)), implied, extra)
        if table and not extra:
            self._by_table.setdefault(table.oid, self.registries[code])
        return self.registries[code]

    def register_table(self, table: Table) -> RegistryDraft:
        name = self.name_of(table)
        registry = self.register(table.qualified if name in self.registries else name, table)
        registry.head.set("table", None if registry.code == name else name)
        return registry

    def registry_of(self, table: Table) -> RegistryDraft | None:
        return self._by_table.get(table.oid)

    def registry_for_files(self, table: Table) -> RegistryDraft:
        """The table's own, unless that is a catalog row whose stored counts are about rows and not about files."""
        own, name = self.registry_of(table), self.name_of(table)
        if own is None or own.takes_files:
            return own or self.register_table(table)
        earlier = (each for each in self.registries.values() if each.extra and each.table == table)
        registry = next(earlier, None) or self.register(f"{name}.files", table, extra=True)
        registry.head.set("table", name)
        return registry

    def registry_at(self, root: str) -> RegistryDraft | None:
        """A registry that watches this root, and has a file rule there if any does."""
        watching = (each for each in self.registries.values() if any(part.root == root for part in each.parts))
        return min(watching, key=lambda registry: registry.file_rule_at(root) is None, default=None)

    def is_active(self, section: str) -> bool:
        return any(block.active and block.header == (section,) for block in self.sections)

    @property
    def guesses(self) -> int:
        parts = (part for registry in self.registries.values() for part in registry.parts)
        return sum(not block.active for block in (*self.sections, *parts))

    def text(self) -> str:
        paragraphs = [comment(_PREFACE), *(comment(f"To do: {note}") for note in self.attention)]
        paragraphs += [[line for share in self.shares for line in comment(f"{share[0].upper()}{share[1:]}.")]]
        paragraphs += [list(lines_of(section)) for section in self.sections]
        registries = [list(self.registries[code].lines()) for code in sorted(self.registries)]
        paragraphs += [lines for lines in registries if len(lines) > 1]
        if plain := [lines[0] for lines in registries if len(lines) == 1]:
            paragraphs.append([*comment("These tables are only counted."), *plain])
        return "\n\n".join("\n".join(lines) for lines in paragraphs if lines) + "\n"

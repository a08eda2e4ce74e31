"""A configuration in the making, as sections of commented TOML, and what to tell the person who asked for it."""

import textwrap
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import tomlkit
from tomlkit.items import Array, Item

from stocktake.core.text import printable
from stocktake.db.tables import Table
from stocktake.discover.files.place import Place

Value = bool | int | str | Sequence["Value"] | Mapping[str, "Value"]
_WIDTH = 120
_PREFACE = (
    "Written by `stocktake init`, and yours to edit. Sections that are commented out are guesses: switch on those "
    "that are right. The database URL stays out of this file, in STOCKTAKE_DATABASE_URL."
)
_NAMES_SHOWN = 5


@dataclass
class Option:
    name: str
    value: Value
    why: str = ""
    active: bool = True

    def lines(self, *, active: bool) -> Iterator[str]:
        start = "" if active and self.active else "# "
        item = _item(self.value)
        text = tomlkit.dumps({self.name: item})
        if len(text) > _WIDTH and isinstance(item, Array):
            text = tomlkit.dumps({self.name: item.multiline(True)})
        first, *rest = (start + line for line in text.rstrip("\n").split("\n"))
        if self.why and len(first) + len(self.why) < _WIDTH:
            yield f"{first}  # {printable(self.why)}"
        else:
            yield from (*comment(self.why), first)
        yield from rest


@dataclass
class Block:
    """A section. One that is not `active` is a guess, and is written commented out."""

    header: tuple[str, ...]
    options: list[Option] = field(default_factory=list)
    why: str = ""
    active: bool = True
    repeated: bool = False

    def set(self, name: str, value: Value | None, why: str = "", *, active: bool = True) -> "Block":
        if value is not None:
            self.options = [option for option in self.options if option.name != name]
            self.options.append(Option(name, value, why, active))
        return self

    def without(self, *names: str) -> "Block":
        """A copy."""
        return replace(self, options=[option for option in self.options if option.name not in names])

    def values(self) -> dict[str, Any]:
        """The options that are switched on, as TOML would read them."""
        return {option.name: _item(option.value).unwrap() for option in self.options if option.active}

    def strings(self, name: str) -> list[str]:
        """The value of an option that holds text or a list of texts."""
        value = next((option.value for option in self.options if option.name == name), ())
        return [value] if isinstance(value, str) else list(map(str, value)) if isinstance(value, Sequence) else []

    def lines(self) -> Iterator[str]:
        yield from comment(self.why)
        header = ".".join(tomlkit.key(name).as_string() for name in self.header)
        yield ("" if self.active else "# ") + (f"[[{header}]]" if self.repeated else f"[{header}]")
        for option in self.options:
            yield from option.lines(active=self.active)


def comment(text: str) -> list[str]:
    wrapped = textwrap.wrap(printable(text), _WIDTH - 2, break_long_words=False, break_on_hyphens=False)
    return [f"# {line}" for line in wrapped]


def _item(value: Value) -> Item:
    """Every table is inline, and text with quotes or backslashes is written without escapes where it can be."""
    if isinstance(value, str):
        is_plainer = ('"' in value or "\\" in value) and "'" not in value and value.isprintable()
        return tomlkit.string(value, literal=is_plainer)
    if isinstance(value, Mapping):
        table = tomlkit.inline_table()
        table.update({name: _item(inner) for name, inner in value.items()})
        return table
    if isinstance(value, Sequence):
        array = tomlkit.array()
        array.extend(map(_item, value))
        return array
    return tomlkit.item(value)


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
    _at_root: dict[str, list[Block]] = field(default_factory=dict)

    def part(self, name: str, why: str = "", *, active: bool = True, root: str | None = None) -> Block:
        """A further rule. `root` is the folder or bucket that it watches, if any."""
        self.parts.append(Block(("registry", self.code, name), why=why, active=active, repeated=True))
        if root is not None:
            self._at_root.setdefault(root, []).append(self.parts[-1])
        return self.parts[-1]

    def watches(self, root: str) -> bool:
        return root in self._at_root

    def file_rule_at(self, root: str) -> Block | None:
        return next((part for part in self._at_root.get(root, ()) if part.header[-1] == "files"), None)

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
            yield from replace(self.head, active=says_something).lines()
        for part in self.parts:
            yield from part.lines()


@dataclass
class Draft:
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

    def register_table(self, table: Table, name: str) -> RegistryDraft:
        """A table's own registry. `name` is the shortest that means the table."""
        registry = self.register(table.qualified if name in self.registries else name, table)
        registry.head.set("table", None if registry.code == name else name)
        return registry

    def registry_of(self, table: Table) -> RegistryDraft | None:
        return self._by_table.get(table.oid)

    def registry_for_files(self, table: Table, name: str) -> RegistryDraft:
        """The table's own, unless that is a catalog row whose stored counts are about rows and not about files."""
        own = self.registry_of(table)
        if own is None or own.takes_files:
            return own or self.register_table(table, name)
        earlier = (each for each in self.registries.values() if each.extra and each.table == table)
        registry = next(earlier, None) or self.register(f"{name}.files", table, extra=True)
        registry.head.set("table", name)
        return registry

    def registry_at(self, root: str) -> RegistryDraft | None:
        """A registry that watches this root, and has a file rule there if any does."""
        watching = (registry for registry in self.registries.values() if registry.watches(root))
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
        paragraphs += [list(section.lines()) for section in self.sections]
        registries = [list(self.registries[code].lines()) for code in sorted(self.registries)]
        paragraphs += [lines for lines in registries if len(lines) > 1]
        if plain := [lines[0] for lines in registries if len(lines) == 1]:
            paragraphs.append([*comment("These tables are only counted."), *plain])
        return "\n\n".join("\n".join(lines) for lines in paragraphs if lines) + "\n"


def some(names: Sequence[str]) -> str:
    """The first few of these names, for a sentence."""
    more = f" and {len(names) - _NAMES_SHOWN:,} more" if len(names) > _NAMES_SHOWN else ""
    return ", ".join(names[:_NAMES_SHOWN]) + more

"""Sections of commented TOML. tomlkit spells the keys and the values, so that users' text stays text."""

import textwrap
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import tomlkit
from tomlkit.items import Array, Item

from stocktake.text import printable

Value = bool | int | str | Sequence["Value"] | Mapping[str, "Value"]
_WIDTH = 120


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

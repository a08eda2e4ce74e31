"""Writes commented TOML, which no library in the standard distribution does. Users' text stays text."""

import re
import textwrap
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from stocktake.text import printable

Value = bool | str | Sequence["Value"] | Mapping[str, "Value"]
_WIDTH = 110


@dataclass
class Option:
    name: str
    value: Value
    why: str = ""
    active: bool = True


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

    def lines(self) -> Iterator[str]:
        yield from comment(self.why)
        header = ".".join(map(key, self.header))
        yield _switched(f"[[{header}]]" if self.repeated else f"[{header}]", self.active)
        for option in self.options:
            line = _switched(f"{key(option.name)} = {value(option.value)}", self.active and option.active)
            if option.why and len(line) + len(option.why) < _WIDTH:
                yield f"{line}  # {printable(option.why)}"
            else:
                yield from comment(option.why)
                yield line


def _switched(line: str, active: bool) -> str:
    return line if active else f"# {line}"


def comment(text: str) -> list[str]:
    wrapped = textwrap.wrap(printable(text), _WIDTH, break_long_words=False, break_on_hyphens=False)
    return [f"# {line}" for line in wrapped]


def key(name: str) -> str:
    return name if re.fullmatch(r"[A-Za-z0-9_-]+", name) else _string(name)


def value(item: Value) -> str:
    if isinstance(item, bool):
        return str(item).lower()
    if isinstance(item, str):
        return _string(item)
    if isinstance(item, Mapping):
        return "{ " + ", ".join(f"{key(name)} = {value(inner)}" for name, inner in item.items()) + " }"
    return "[" + ", ".join(map(value, item)) + "]"


def _string(text: str) -> str:
    if re.search(r'["\\]', text) and "'" not in text and printable(text) == text:
        return f"'{text}'"
    escaped = re.sub(r'["\\]', r"\\\g<0>", text)
    return '"' + "".join(char if printable(char) == char else f"\\u{ord(char):04x}" for char in escaped) + '"'

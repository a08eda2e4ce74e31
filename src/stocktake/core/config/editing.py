"""Writes drafted sections as TOML, and adds them to a configuration in which whatever a person wrote stays as it is."""

import re
import textwrap
import tomllib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

import tomlkit
from tomlkit.exceptions import TOMLKitError
from tomlkit.items import Array, Item

from stocktake.core.config.blocks import Block, Option, Value
from stocktake.core.errors import Refused
from stocktake.core.text import printable

_WIDTH = 120
_HEADER = re.compile(r"^([ \t\ufeff]*)\[([^\[\]\n][^\n]*?)\](?=[ \t]*(?:#|\r?$))", re.MULTILINE)


def lines_of(block: Block) -> Iterator[str]:
    yield from comment(block.why)
    header = ".".join(tomlkit.key(name).as_string() for name in block.header)
    yield ("" if block.active else "# ") + (f"[[{header}]]" if block.repeated else f"[{header}]")
    for option in block.options:
        yield from _lines_of_option(option, start="" if block.active and option.active else "# ")


def _lines_of_option(option: Option, start: str) -> Iterator[str]:
    item = _item(option.value)
    text = tomlkit.dumps({option.name: item})
    if len(text) > _WIDTH and isinstance(item, Array):
        text = tomlkit.dumps({option.name: item.multiline(True)})
    first, *rest = (start + line for line in text.rstrip("\n").split("\n"))
    if option.why and len(first) + len(option.why) < _WIDTH:
        yield f"{first}  # {printable(option.why)}"
    else:
        yield from (*comment(option.why), first)
    yield from rest


def comment(text: str) -> list[str]:
    wrapped = textwrap.wrap(printable(text), _WIDTH - 2, break_long_words=False, break_on_hyphens=False)
    return [f"# {line}" for line in wrapped]


def with_section(text: str, header: tuple[str, ...], section: str) -> str:
    """`section` is a whole `[registry.CODE]`, or a `[[registry.CODE.KIND]]` that follows any others of its kind."""
    wanted = _parsed(text)
    parent, added = wanted, tomllib.loads(section)
    for name in header[:-1]:
        parent, added = parent.setdefault(name, {}), added[name]
    name = header[-1]
    if name in parent:
        parent[name] = [*_listed(parent[name]), *added[name]]
    else:
        parent[name] = added[name]
    if "\r\n" in text:
        section = section.replace("\n", "\r\n")
    comments = re.findall(r"#[^#\r\n]*(?=\r?$)", text, re.MULTILINE)
    for edited in _ways_to_add(text, header, section, parent[name]):
        with suppress(tomllib.TOMLDecodeError):
            if _parsed(edited) == wanted and all(comment in edited for comment in comments):
                return edited
    raise Refused(
        f"This cannot be added to {'.'.join(header[:-1])} as that is written, so nothing was changed. Write its "
        f"options under headers in square brackets, or add this by hand:\n{section}"
    )


def without_section(text: str, code: str) -> str:
    """Comments out a registry that is one section with only a `root`. Any other is left as it is."""
    wanted = _parsed(text)
    del wanted["registry"][code]
    for found in re.finditer(r"^\[\[?registry\..*\nroot *=.*\n?", text, re.MULTILINE):
        edited = text[: found.start()] + re.sub("(?m)^(?=.)", "# ", found[0]) + text[found.end() :]
        with suppress(tomllib.TOMLDecodeError):
            if {"registry": {}} | _parsed(edited) == wanted:
                return edited
    return text


def _ways_to_add(text: str, header: tuple[str, ...], section: str, value: Any) -> Iterator[str]:
    """The least intrusive first. TOML lets a header add to a list only if headers made all of that list."""
    newline = "\r\n" if "\r\n" in text else "\n"
    end = (newline if text.endswith("\n") else 2 * newline) + section
    yield text + end
    for found in _HEADER.finditer(text):
        if header[-1] in found[2]:
            yield f"{text[: found.start()]}{found[1]}[[{found[2]}]]{text[found.end() :]}{end}"
    with suppress(TOMLKitError, ValueError):
        document = tomlkit.parse(text.removeprefix("\ufeff"))
        parent: Any = document
        for name in header[:-1]:
            parent = parent.setdefault(name, tomlkit.inline_table())
        if isinstance(parent.get(header[-1]), Array):
            parent[header[-1]].append(_item(value[-1]))
        else:
            parent[header[-1]] = _item(value)
        yield tomlkit.dumps(document)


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


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _parsed(text: str) -> dict[str, Any]:
    return tomllib.loads(text.removeprefix("\ufeff"))

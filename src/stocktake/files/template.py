"""Templates, which say how a row's values make up a path: `{hash[0:2]}/{hash[2:]}.{meta.ext}`, `hls/{id}/**`.

Rendering fills in the fields and leaves the wildcards, which `wildcards.py` matches. Nothing here needs a database.
"""

import hashlib
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from itertools import repeat
from operator import itemgetter, methodcaller
from typing import NamedTuple
from urllib.parse import quote
from uuid import UUID

from stocktake.core.errors import ConfigError
from stocktake.core.paths import base_name, folder_of
from stocktake.core.text import suggestion
from stocktake.files.wildcards import WILDCARDS

Source = tuple[str, ...]  # a column, and then the JSON keys or the parent row's columns that lead to a value
EACH = "*"  # in a source: each element of an array, or each member of an object

_NAME = r'"(?:[^"]|"")+"|[^.\[\]:|{}"]+'
_TOKEN = re.compile(
    r'(?P<escape>\{\{|\}\}|\{\*\})|\{(?P<field>(?:"[^"]*"|[^{}"])*)\}|(?P<wildcard>\*+/?)|(?P<text>[^{}*]+)'
)
_SOURCE = re.compile(rf"(?:{_NAME})(?:\.(?:{_NAME}))*")
_STEP = re.compile(r"\[(?P<slice>[^\]]*)\]|:(?P<format>[^\[|]*)|\|(?P<filter>[^\[|:]*)")
# A step raises ValueError for a value that it cannot take. The template then gives that row no path.
Step = Callable[[str], str]

_DATE_PARTS = {"Y": "year:04", "m": "month:02", "d": "day:02", "H": "hour:02", "-m": "month", "-d": "day"}
_FIRST_MILLISECONDS = 10**11  # as seconds this is the year 5138, and as milliseconds 1973


class TemplateField(NamedTuple):
    source: Source
    steps: tuple[Step, ...]
    position: int  # of its opening brace

    def apply(self, values: Sequence[str]) -> Sequence[str]:
        for step in self.steps:
            values = list(map(step, values))
        return values


@dataclass(frozen=True)
class Template:
    text: str
    option: str  # where it was written, for messages
    parts: tuple[str | TemplateField, ...]

    @classmethod
    def parse(cls, text: str, option: str = "template") -> "Template":
        """Raises ConfigError, with a message that points at the mistake."""
        parts: list[str | TemplateField] = []
        at = 0
        while at < len(text):
            token = _TOKEN.match(text, at)
            try:
                if token is None:
                    raise ValueError("this brace is never closed" if text[at] == "{" else "this brace was never opened")
                if token["field"] is not None:
                    parts.append(_field(token["field"], at))
                elif token["wildcard"]:
                    parts.append(_wildcard(token["wildcard"], starts_a_name=text[at - 1 : at] in ("", "/")))
                else:
                    parts.append(token["text"] or token["escape"][1])
            except ValueError as error:
                raise _mistake(option, text, at, str(error)) from None
            at = token.end()
        template = cls(text, option, tuple(parts))
        if not template.sources:
            raise ConfigError(f"{option}: {text!r} names no column, as {{id}} would. Fixed names belong in `ignore`.")
        return template

    @property
    def fields(self) -> list[TemplateField]:
        return [part for part in self.parts if isinstance(part, TemplateField)]

    @property
    def sources(self) -> list[Source]:
        return list(dict.fromkeys(field.source for field in self.fields))

    def mistake(self, field: TemplateField, problem: str) -> ConfigError:
        return _mistake(self.option, self.text, field.position, problem)

    def render(self, values: Mapping[Source, str | None]) -> str | None:
        """One row's path or pattern. None if a value is NULL or empty, or does not fit a step."""
        if not all(values[source] for source in self.sources):
            return None
        try:
            return self._render({source: [values[source] or ""] for source in self.sources})[0]
        except ValueError:
            return None

    def render_all(self, columns: Mapping[Source, Sequence[str]]) -> list[str]:
        """The same for many rows at once, which is far quicker. Empty text stands for NULL and for no path."""
        sources = self.sources
        rows = zip(*(columns[source] for source in sources), strict=True)
        try:
            if all(all(columns[source]) for source in sources):
                return self._render(columns)
            every_row = list(rows)
            whole = list(filter(all, every_row))
            paths = iter(self._render(dict(zip(sources, zip(*whole, strict=True), strict=True))) if whole else ())
            return [next(paths) if all(row) else "" for row in every_row]
        except ValueError:
            rows = zip(*(columns[source] for source in sources), strict=True)
            return [self.render(dict(zip(sources, row, strict=True))) or "" for row in rows]

    def _render(self, columns: Mapping[Source, Sequence[str]]) -> list[str]:
        parts = (repeat(part) if isinstance(part, str) else part.apply(columns[part.source]) for part in self.parts)
        return list(map("".join, zip(*parts, strict=False)))


def literal(text: str) -> str:
    """Text as it is written in a template, to stand for itself."""
    return text.replace("{", "{{").replace("}", "}}").replace("*", "{*}")


def source_text(source: Source) -> str:
    """A source as it is written in a field, and in `column`, `size` and `checksum`."""
    return ".".join(
        name if re.fullmatch(r"[\w-]+|\*", name) else '"' + name.replace('"', '""') + '"' for name in source
    )


def parse_source(text: str) -> Source:
    """The inverse of `source_text`. Text that is no source is taken for a column's name."""
    if not _SOURCE.fullmatch(text):
        return (text,)
    return tuple(name[1:-1].replace('""', '"') if name[0] == '"' else name for name in re.findall(_NAME, text))


def _field(text: str, position: int) -> TemplateField:
    source = _SOURCE.match(text)
    if source is None:
        raise ValueError("a column's name is missing here")
    steps, at = [], source.end()
    while at < len(text):
        step = _STEP.match(text, at)
        if step is None or step.lastgroup is None:
            raise ValueError(f"{text[at:]!r} is no slice, format or filter")
        make = {"slice": _slice, "format": _format, "filter": _named_filter}[step.lastgroup]
        steps.append(make(step[step.lastgroup]))
        at = step.end()
    return TemplateField(parse_source(source[0]), tuple(steps), position)


def _wildcard(text: str, *, starts_a_name: bool) -> str:
    if text.startswith("***"):
        raise ValueError("a wildcard is * or **")
    if text == "**/" and starts_a_name:
        return WILDCARDS[text]
    return WILDCARDS[text.rstrip("/")] + text.lstrip("*")


def _mistake(option: str, text: str, position: int, problem: str) -> ConfigError:
    end = "" if problem.endswith((".", "?")) else "."
    return ConfigError(f"{option}, at character {position + 1} of {text!r} ({text[position:][:16]!r}): {problem}{end}")


def _split_extension(path: str) -> tuple[str, str]:
    rest, _, extension = path.rpartition(".")
    return (rest, extension) if rest and not rest.endswith("/") and "/" not in extension else (path, "")


def digest(algorithm: str, value: str) -> str:
    return hashlib.new(algorithm, value.encode(errors="replace"), usedforsecurity=False).hexdigest()


_FILTERS: dict[str, Step] = {
    "lower": str.lower,
    "upper": str.upper,
    "nodash": methodcaller("replace", "-", ""),
    "dashed": lambda value: str(UUID(value)),
    "quote": partial(quote, errors="replace"),
    "name": base_name,
    "folder": folder_of,
    "stem": lambda path: _split_extension(path)[0],
    "ext": lambda path: _split_extension(path)[1],
    **{algorithm: partial(digest, algorithm) for algorithm in ("md5", "sha1", "sha256")},
}


def _groups(width: int) -> Step:
    find = re.compile(f".{{{width}}}", re.DOTALL).findall
    return lambda value: "/".join(find(value))


def _up(levels: int) -> Step:
    def folder_above(path: str) -> str:
        folder, *below = path.rsplit("/", levels)
        if len(below) < levels or not folder.strip("/"):
            raise ValueError("has too few folders")
        return folder

    return folder_above


_FILTERS_WITH_A_NUMBER: dict[str, Callable[[int], Step]] = {
    "up": _up,
    "groups": _groups,
    "div": lambda divisor: lambda value: str(int(value) // divisor),
    "mod": lambda divisor: lambda value: str(int(value) % divisor),
}


def _named_filter(text: str) -> Step:
    """The step for `lower` or `div(1000)`."""
    name, _, argument = text.partition("(")
    if name in _FILTERS_WITH_A_NUMBER:
        if not re.fullmatch(r"[1-9]\d{0,8}\)", argument):
            raise ValueError(f"'{name}' takes a number above zero, as in {name}(3)")
        return _FILTERS_WITH_A_NUMBER[name](int(argument[:-1]))
    if text not in _FILTERS:
        names = [*_FILTERS, *_FILTERS_WITH_A_NUMBER]
        raise ValueError(f"there is no filter '{text}'.{suggestion(name, names) or ' There are ' + ', '.join(names)}")
    return _FILTERS[text]


def _slice(text: str) -> Step:
    """The step for what stands between square brackets, as in Python."""
    found = re.fullmatch(r"(-?\d{1,4})|(-?\d{1,4})?:(-?\d{1,4})?", text)
    if not found:
        raise ValueError(f"[{text}] is no slice; write [0:2], [2:], [-2:] or [0]")
    index, start, end = (int(number) if number else None for number in found.groups())
    return itemgetter(slice(start, end) if index is None else slice(index, index + 1 or None))


def _format(text: str) -> Step:
    """The step for what follows a colon: a width to pad to, or the parts of a date."""
    if re.fullmatch(r"0[1-9]\d?", text):
        return methodcaller("zfill", int(text))
    parts = re.split(r"%(-?.?)", text)
    if len(parts) == 1 or not all(part in _DATE_PARTS for part in parts[1::2]):
        raise ValueError(f"':{text}' is neither a width, such as :07, nor a date made of %Y, %m, %d, %H, %-m and %-d")
    parts[1::2] = (f"{{0.{_DATE_PARTS[part]}}}" for part in parts[1::2])
    pattern = "".join(parts)
    return lambda value: pattern.format(_moment(value))


def seconds_in(text: str) -> float:
    """Of a number that counts seconds or milliseconds since 1970."""
    number = float(text)
    return number / 1000 if number >= _FIRST_MILLISECONDS else number


def _moment(value: str) -> datetime:
    """A date, a timestamp, or seconds or milliseconds since 1970. One with a time zone is moved to UTC."""
    try:
        if re.fullmatch(r"\d+(\.\d+)?", value):
            return datetime.fromtimestamp(seconds_in(value), UTC)
        moment = datetime.fromisoformat(value)
        return moment.astimezone(UTC) if moment.tzinfo else moment
    except (OverflowError, OSError) as error:
        raise ValueError("is no date") from error

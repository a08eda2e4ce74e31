"""Templates, which say how a row's values make up a path: `{hash[0:2]}/{hash[2:]}.{meta.ext}`, `hls/{id}/**`.

Rendering fills in the fields and leaves the wildcards, which `wildcards.py` matches. Nothing here needs a database.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import repeat
from typing import NamedTuple

from stocktake.errors import ConfigError
from stocktake.references.template_steps import Step, formatted, named_filter, slice_of
from stocktake.references.wildcards import WILDCARDS, is_pattern

Source = tuple[str, ...]  # a column, and then the JSON keys or the parent row's columns that lead to a value
EACH = "*"  # in a source: each element of an array, or each member of an object

_NAME = r'"(?:[^"]|"")+"|[^.\[\]:|{}"]+'
_TOKEN = re.compile(
    r'(?P<escape>\{\{|\}\}|\{\*\})|\{(?P<field>(?:"[^"]*"|[^{}"])*)\}|(?P<wildcard>\*+/?)|(?P<text>[^{}*]+)'
)
_SOURCE = re.compile(rf"(?:{_NAME})(?:\.(?:{_NAME}))*")
_STEP = re.compile(r"\[(?P<slice>[^\]]*)\]|:(?P<format>[^\[|]*)|\|(?P<filter>[^\[|:]*)")
_STEP_KINDS = {"slice": slice_of, "format": formatted, "filter": named_filter}


class Field(NamedTuple):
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
    parts: tuple[str | Field, ...]

    @classmethod
    def parse(cls, text: str, option: str = "template") -> "Template":
        """Raises ConfigError, with a message that points at the mistake."""
        parts: list[str | Field] = []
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
    def fields(self) -> list[Field]:
        return [part for part in self.parts if isinstance(part, Field)]

    @property
    def sources(self) -> list[Source]:
        return list(dict.fromkeys(field.source for field in self.fields))

    @property
    def has_wildcards(self) -> bool:
        return any(isinstance(part, str) and is_pattern(part) for part in self.parts)

    def mistake(self, field: Field, problem: str) -> ConfigError:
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


def _field(text: str, position: int) -> Field:
    source = _SOURCE.match(text)
    if source is None:
        raise ValueError("a column's name is missing here")
    steps, at = [], source.end()
    while at < len(text):
        step = _STEP.match(text, at)
        if step is None or step.lastgroup is None:
            raise ValueError(f"{text[at:]!r} is no slice, format or filter")
        steps.append(_STEP_KINDS[step.lastgroup](step[step.lastgroup]))
        at = step.end()
    return Field(parse_source(source[0]), tuple(steps), position)


def _wildcard(text: str, *, starts_a_name: bool) -> str:
    if text.startswith("***"):
        raise ValueError("a wildcard is * or **")
    if text == "**/" and starts_a_name:
        return WILDCARDS[text]
    return WILDCARDS[text.rstrip("/")] + text.lstrip("*")


def _mistake(option: str, text: str, position: int, problem: str) -> ConfigError:
    end = "" if problem.endswith((".", "?")) else "."
    return ConfigError(f"{option}, at character {position + 1} of {text!r} ({text[position:][:16]!r}): {problem}{end}")

"""Samples the columns whose values may name files."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from psycopg.sql import SQL, Composable, Identifier
from psycopg.sql import Literal as Constant

from stocktake.db.queries import Queries
from stocktake.db.reader import Row
from stocktake.db.tables import Column, Table
from stocktake.discover.database import SAMPLE_VALUES, Database
from stocktake.discover.layout import MENTIONS, Sample

QUERIES = Queries(__file__)

# json: an array of strings. list: names with separators. stem: a name less its extension. text: mentions names.
Form = Literal["scalar", "array", "json", "list", "stem", "text"]
SEPARATOR = r"\s*[,;|\n]\s*"
LIST = rf"[.]\w{{2,5}}{SEPARATOR}\S"

FILE_WORDS = re.compile(
    r"(?<!pro)file|path|image|img|photo|picture|avatar|logo|(?<![a-z])icon|cover|thumb|attach|upload|document|media|"
    r"banner|video|audio|pdf|(storage|object|s3)_?key",
    re.IGNORECASE,
)
_LABEL_WORDS = re.compile(r"orig|download|display|title|label|caption|(^|_)alt($|_)", re.IGNORECASE)
_HISTORY_WORDS = re.compile(r"(^|_)(logs?|logentry|audits?|history|events?|activity|deleted|outbox|backup|bak)($|_)")
_SIZE_WORDS = re.compile(r"size|bytes|length", re.IGNORECASE)
_EXTENSION_WORDS = re.compile(r"(^|_|file)ext(ension)?$", re.IGNORECASE)
_TEXT_TYPES = ("uuid", "json", "jsonb", "_text", "_varchar")
_LONGEST_PATH = 1024
_LONG_VALUES = 200


@dataclass
class Candidate:
    """A column, and a sample of it."""

    table: Table
    column: Column
    form: Form
    samples: list[Sample]
    size_columns: Sequence[str] = ()
    is_whole: bool = False  # the sample holds every value

    @property
    def label(self) -> str:
        return f"{self.table.name}.{self.column.name}"

    @property
    def sounds_like_files(self) -> bool:
        return bool(FILE_WORDS.search(self.column.name)) and not self.is_label

    @property
    def is_label(self) -> bool:
        return bool(_LABEL_WORDS.search(self.column.name))

    @property
    def is_history(self) -> bool:
        return bool(_HISTORY_WORDS.search(self.table.name.lower()))

    @property
    def may_be_long(self) -> bool:
        return self.column.base_type != "uuid" and (self.column.max_length or math.inf) > _LONGEST_PATH

    @property
    def extension_sql(self) -> Composable:
        names = (name for name in self.table.columns if _EXTENSION_WORDS.search(name) and name != self.column.name)
        return next(map(Identifier, names), SQL("NULL"))

    def value_sql(self, name: Composable) -> Composable:
        if self.form == "scalar":
            return _as_text(self.column, name)
        patterns = SQL(", ").join(map(Constant, MENTIONS))
        value = _as_text(self.column, name) if self.form in ("list", "stem") else name
        return QUERIES[self.form].format(
            value=value, patterns=patterns, separator=SEPARATOR, extension=self.extension_sql
        )

    @property
    def expressions(self) -> list[Composable]:
        """What to select for `as_samples`."""
        columns, key = self.table.columns, self.table.key
        beside = [columns[key[0]].sql if len(key) == 1 else SQL("NULL"), self.extension_sql]
        beside += [columns[name].sql for name in self.size_columns]
        value = SQL("left({}, 50000)").format(self.value_sql(self.column.sql))
        return [value, *(SQL("{}::text").format(each) for each in beside)]

    def readings(self) -> Iterator["Candidate"]:
        """The ways in which the values may name files, the plainest first."""
        yield self
        if self.form != "scalar":
            return
        if any(re.search(LIST, each.value) for each in self.samples) and not any(
            re.search(r'["<]|\]\(', each.value) for each in self.samples
        ):
            parts = [
                Sample(part, each.key) for each in self.samples for part in re.split(SEPARATOR, each.value) if part
            ]
            yield replace(self, form="list", samples=parts, size_columns=())
        if any(each.extension for each in self.samples):
            yield replace(self, form="stem", samples=list(map(_with_extension, self.samples)), is_whole=False)


def text_columns(table: Table) -> list[Column]:
    return [column for column in table.columns.values() if column.category == "S" or column.base_type in _TEXT_TYPES]


def candidates(database: Database, table: Table) -> Iterator[Candidate]:
    sizes = [name for name, column in table.columns.items() if column.category == "N" and _SIZE_WORDS.search(name)]
    for column in text_columns(table):
        is_array = column.category == "A"
        candidate = Candidate(table, column, "array" if is_array else "scalar", [], () if is_array else sizes)
        rows = _sample(database, candidate)
        mentions = {
            found for value, *_ in rows for each in MENTIONS for found in re.findall(each, value) if found != value
        }
        if column.base_type in ("json", "jsonb") and any(re.match(r'\[\s*"', value) for value, *_ in rows):
            candidate = Candidate(table, column, "json", [])
            rows = _sample(database, candidate)
        candidate.samples = as_samples(rows)
        candidate.is_whole = len(rows) < min(SAMPLE_VALUES, _LONG_VALUES) and not database.is_sampled_in_part(table)
        yield candidate
        is_wordy = not candidate.samples or any(re.search(r"\s", value) for value, *_ in rows)
        if not is_array and (mentions or (is_wordy and candidate.may_be_long)):
            yield Candidate(table, column, "text", [Sample(mention) for mention in sorted(mentions)[:1000]])


def _sample(database: Database, candidate: Candidate) -> list[Row]:
    table, expressions = candidate.table, candidate.expressions
    short, long = (QUERIES[name].format(column=candidate.column.sql) for name in ("is_short", "is_long"))
    rows = database.sample(table, expressions, short)
    if not rows and database.is_sampled_in_part(table) and candidate.sounds_like_files:
        rows = database.search(table, expressions, short) or []
    return rows + (database.sample(table, expressions, long, _LONG_VALUES) if candidate.may_be_long else [])


def as_samples(rows: Sequence[Row]) -> list[Sample]:
    return [Sample(value, key, sizes, ext) for value, key, ext, *sizes in rows if len(value) <= _LONGEST_PATH]


def _with_extension(sample: Sample) -> Sample:
    extension = (sample.extension or "").lstrip(".")
    return sample._replace(value=f"{sample.value}.{extension}") if extension else sample


def _as_text(column: Column, name: Composable) -> Composable:
    if column.base_type in ("json", "jsonb"):
        return SQL("({} #>> ARRAY[]::text[])").format(name)
    return name if column.base_type in ("text", "varchar") else SQL("{}::text").format(name)

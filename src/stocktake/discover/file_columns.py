"""Finds the columns whose values name the files of a place."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

from psycopg.sql import SQL, Composable, Identifier

from stocktake.db.queries import Queries
from stocktake.db.tables import Column, Table
from stocktake.discover.database import Database
from stocktake.discover.layout import MENTION, Layout, Sample, best_layout
from stocktake.discover.place import Place, base_name

QUERIES = Queries(__file__)

# owner: each value must have its file. keeper: its files are not stray, and a value without one is no fault.
Role = Literal["owner", "keeper", "guess"]
Form = Literal["scalar", "array", "text"]

FILE_WORDS = re.compile(
    r"(?<!pro)file|path|image|img|photo|picture|avatar|logo|(?<![a-z])icon|cover|thumb|attach|upload|document|media|"
    r"banner|video|audio|pdf|(storage|object|s3)_?key",
    re.IGNORECASE,
)
_LABEL_WORDS = re.compile(r"orig|download|display|title|label|caption|(^|_)alt($|_)", re.IGNORECASE)
_HISTORY_WORDS = re.compile(r"(^|_)(logs?|logentry|audits?|history|events?|activity|deleted|outbox|backup|bak)($|_)")
_SIZE_WORDS = re.compile(r"size|bytes|length", re.IGNORECASE)
_TEXT_TYPES = ("uuid", "json", "jsonb", "_text", "_varchar")
_LONGEST_PATH = 1024
_LONG_VALUES = 200
_SIZES_COMPARED = 25


@dataclass
class Candidate:
    """A column, and a sample of it."""

    table: Table
    column: Column
    form: Form
    samples: list[Sample]
    size_columns: Sequence[str] = ()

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

    def value_sql(self, name: Composable) -> Composable:
        if self.form == "text":
            return SQL("(regexp_matches({}::text, {}, 'g'))[1]").format(name, MENTION)
        return SQL("unnest({})").format(name) if self.form == "array" else _as_text(self.column, name)


@dataclass
class Match:
    candidate: Candidate
    layout: Layout
    hits: dict[str, Sample] = field(repr=False)
    tried: int
    elsewhere: list[str] = field(repr=False)  # files with the name of a value that the layout finds no file for
    role: Role = "guess"
    is_shared: bool = False  # the column also names files in another place

    @property
    def rate(self) -> float:
        return len(self.hits) / self.tried

    @property
    def is_chance(self) -> bool:
        """Whether the files lie in folders that follow a rule other than the layout, which fits only some."""
        return bool(self.layout.folder or self.layout.prefixes) and 4 * len(self.elsewhere) > len(self.hits)

    def path_sql(self) -> str | None:
        """None where `column` and `strip_prefix` say it all."""
        candidate = self.candidate
        if candidate.form == "scalar" and not self.layout.needs_sql:
            return None
        value = candidate.value_sql(Identifier(candidate.column.name))
        key = SQL("{}::text").format(Identifier(candidate.table.key[0] if candidate.table.key else "ctid"))
        return (self.layout.sql(value, key) if self.layout.needs_sql else value).as_string()

    def size_column(self, place: Place) -> str | None:
        compared = list(self.hits.items())[:_SIZES_COMPARED]
        for index, name in enumerate(self.candidate.size_columns):
            pairs = [(str(place.size(path)), sample.sizes[index]) for path, sample in compared if sample.sizes[index]]
            equal = sum(actual == stored for actual, stored in pairs)
            # A default of 0 in rows that predate the column is no truncated file.
            if 2 * equal > len(pairs) and not any(stored == "0" != actual for actual, stored in pairs):
                return name
        return None


def text_columns(table: Table) -> list[Column]:
    return [column for column in table.columns.values() if column.category == "S" or column.base_type in _TEXT_TYPES]


def candidates(database: Database, table: Table) -> Iterator[Candidate]:
    sizes = [name for name, column in table.columns.items() if column.category == "N" and _SIZE_WORDS.search(name)]
    key = SQL("{}::text").format(table.columns[table.key[0]].sql) if len(table.key) == 1 else SQL("NULL")
    beside = [key, *(SQL("{}::text").format(table.columns[name].sql) for name in sizes)]
    for column in text_columns(table):
        form: Form = "array" if column.category == "A" else "scalar"
        candidate = Candidate(table, column, form, [], sizes if form == "scalar" else ())
        expressions = [SQL("left({}, 50000)").format(candidate.value_sql(column.sql)), *beside]
        short, long = (QUERIES[name].format(column=column.sql) for name in ("is_short", "is_long"))
        rows = database.sample(table, expressions, short)
        if not rows and database.is_sampled_in_part(table) and candidate.sounds_like_files:
            rows = database.search(table, expressions, short) or []
        if column.base_type != "uuid" and (column.max_length or math.inf) > _LONGEST_PATH:
            rows += database.sample(table, expressions, long, _LONG_VALUES)
        candidate.samples = [Sample(value, key, rest) for value, key, *rest in rows if len(value) <= _LONGEST_PATH]
        yield candidate
        if form == "scalar" and (mentions := {found for value, *_ in rows for found in re.findall(MENTION, value)}):
            yield Candidate(table, column, "text", [Sample(mention) for mention in sorted(mentions)[:1000]])


def _as_text(column: Column, name: Composable) -> Composable:
    if column.base_type in ("json", "jsonb"):
        return SQL("({} #>> ARRAY[]::text[])").format(name)
    return name if column.base_type in ("text", "varchar") else SQL("{}::text").format(name)


def _match(candidate: Candidate, place: Place) -> Match | None:
    layout = best_layout(candidate.samples, place)
    if layout is None:
        return None
    hits = layout.hits(candidate.samples, place)
    local = [sample for sample in candidate.samples if not layout.passes_over(sample)]
    tried = len({layout.path(sample, place) or sample.value for sample in local})
    if not hits:
        return None
    missed = {base_name(sample.value) for sample in local if not layout.hits([sample], place)}
    elsewhere = [path for name in missed for path in place.by_base_name.get(name, ()) if path not in hits]
    return Match(candidate, layout, hits, max(tried, len(hits)), elsewhere)


def matches_among(candidate: Candidate, places: Sequence[Place]) -> dict[Place, Match]:
    """A place counts only if it has files for values that no better place has, so that a row is judged once."""
    found = {place: each for place in places if (each := _match(candidate, place))}
    chosen: dict[Place, Match] = {}
    placed: set[str] = set()
    for place in sorted(found, key=lambda place: (-len(found[place].hits), found[place].layout.needs_sql)):
        values = {sample.value for sample in found[place].hits.values()}
        if not placed >= values:
            chosen[place] = found[place]
            placed |= values
    prefixes = [each.layout.prefixes for each in chosen.values()]
    for each in chosen.values() if len(chosen) > 1 else ():
        each.is_shared = True
        each.layout = replace(each.layout, only_prefixed=all(prefixes) and len(set(prefixes)) == len(prefixes))
    return chosen

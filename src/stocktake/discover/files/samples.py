"""Some rows of a table, and every value that a template could take from them.

An *anchor* is such a value by which a row can be told from a file's path: a file name, a hash or an id.
"""

import json
import re
import statistics
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

from psycopg.sql import SQL, Composable, Identifier

from stocktake.core.errors import unless_unreadable
from stocktake.db.snapshot import Row
from stocktake.db.tables import INTEGER_TYPES, Column, Table
from stocktake.discover import hints
from stocktake.discover.database import Database
from stocktake.discover.files.shapes import extension, is_word
from stocktake.files.template import EACH, Source, source_text

SAMPLE_ROWS = 100
FEW_ROWS = 10  # of each unusual kind
IS_FILLED = SQL("{column}::text <> ''")
LIST_OF_NAMES = re.compile(r"\.\w{2,5}\s*([,;|\n])\s*\S")
_PART_OF_A_PATH = re.compile("[^\0\n\ud800-\udfff]{1,1024}")
_ID = re.compile("[0-9@]|.{20}")
_DEEPEST_KEY = 3  # deeper JSON is content, which `links` reads
_MOST_SOURCES = 40  # from one JSON column, and from all parents of a table
PROSE = re.compile(r"""<\w|\]\(|\s(\w+:)?/""")  # text with a link in it, which is no path itself


class RowEntry(NamedTuple):
    """One value of one row. A row has several where the value comes from an array."""

    row: int
    value: str


def column_sql(column: Column) -> Composable | None:
    """The column as text; None if it can have nothing to do with files."""
    if not column.readable or re.search("passw", column.name, re.IGNORECASE):
        return None
    if column.category in "SNBE" or column.base_type in ("uuid", "json", "jsonb"):
        text = SQL("left({column}::text, 20000)")
    elif column.base_type in ("_text", "_varchar", "_uuid"):
        text = SQL("left(to_jsonb({column})::text, 20000)")
    elif column.base_type in ("timestamp", "timestamptz"):
        text = SQL("extract(epoch FROM {column})::text")
    elif column.base_type == "bytea":
        # Only a digest or a key is of use, and asking for the length fetches nothing.
        text = SQL("CASE WHEN octet_length({column}) <= 128 THEN encode({column}, 'hex') END")
    else:
        return None
    return text.format(column=Identifier(column.name))


class Sample:
    """Rows are numbered, and held by column. NULL is empty text."""

    def __init__(self, database: Database, table: Table, names: Collection[str] | None = None) -> None:
        self.database, self.table = database, table
        wanted = (column for name, column in table.columns.items() if names is None or name in names)
        self._sql = {column.name: sql for column in wanted if (sql := column_sql(column))}
        self.columns: dict[str, list[str]] = {name: [] for name in self._sql}
        self.size = 0
        self.is_whole = False
        self.scale = 1.0  # how many of the table's rows each of these stands for
        self._values: dict[Source, list[tuple[str, ...]]] = {}
        self._parents: dict[str, Sample | None] = {}

    @classmethod
    def take(cls, database: Database, table: Table) -> Self:
        sample = cls(database, table)
        rows, total = database.mixed_rows(table, [*sample._sql.values()], SAMPLE_ROWS) if sample._sql else ([], 0)
        sample._add(rows)
        sample.is_whole = total == len(rows) and not database.is_sampled_in_part(table)
        sample.scale = max(total / max(len(rows), 1), 1)
        # A column that few rows fill, such as an avatar, may have no value in a sample of whole rows.
        for name in filter(hints.names_files, sample.columns):
            if not sample.is_whole and sum(map(bool, sample.columns[name])) < FEW_ROWS:
                sample.add_rows(IS_FILLED.format(column=Identifier(name)), 2 * FEW_ROWS)
        return sample

    def add_rows(self, where: Composable, most: int, seconds: int = 1) -> int:
        """Adds the rows that are new, of those found in that time. Returns how many they are."""
        rows: list[Row] = []
        with unless_unreadable():  # A search only improves on the sample, so it may be given up.
            rows += self.database.scan(self.table, list(self._sql.values()), where, most, seconds)
        known = set(zip(*self.columns.values(), strict=True))
        rows = [row for row in rows if tuple(value or "" for value in row) not in known]
        self._add(rows)
        return len(rows)

    def is_among(self, name: str, values: list[str]) -> Composable:
        """Of values as they were sampled. An index on a key can serve it."""
        column = self.table.columns[name]
        if column.base_type == "uuid" or column.category in "NS":
            return SQL("{} = ANY ({}::text[]::{}[])").format(Identifier(name), values, column.type_sql)
        return SQL("{} = ANY ({}::text[])").format(column_sql(column), values)

    def _add(self, rows: Sequence[Row]) -> None:
        for number, values in enumerate(self.columns.values()):
            values += (row[number] or "" for row in rows)
        if rows:
            self.size += len(rows)
            self._values, self._parents = {}, {}
            self.__dict__.pop("sources", None)

    @cached_property
    def sources(self) -> list[Source]:
        """The row's own values: its columns, and the paths into those that hold JSON, an array or a list."""
        found: list[Source] = []
        for name, texts in self.columns.items():
            documents = [document for text in texts if (document := _parsed(text)) is not None]
            rows = Counter(path for each in _without_ids(documents) for path in dict.fromkeys(_paths(each, ())))
            # A long code that only one row has as a key may be a token, which a rule must not spell out.
            paths = [path for path in rows if rows[path] > 1 or all(len(key) < 20 or is_word(key) for key in path)]
            general = [path for path in paths if not any(_is_instance(path, other) for other in paths if EACH in other)]
            found += [(name, *path) for path in general[:_MOST_SOURCES]]
            if len(documents) < sum(map(bool, texts)):
                found += [(name,), (name, EACH)] if self.separator(name) else [(name,)]
        return found

    def parent_sources(self, hops: int = 2) -> list[Source]:
        found: list[Source] = []
        for name in self.columns:
            if hops and (parent := self._parent(name)):
                own = [source for source in parent.sources if len(source) == 1]
                inherited = [*own, *parent.parent_sources(hops - 1)]
                found += [(name, *each) for each in inherited if parent.texts(each) != self.columns[name]]
        return sorted(found, key=len)[:_MOST_SOURCES]

    def copies_its_parent(self, source: Source) -> bool:
        """Whether most rows repeat this value and two others of a row that they refer to, as earlier versions do."""
        for parent in filter(None, map(self._parent, self.columns)):
            shared = map(set.intersection, self._contents(), parent._contents())
            copies = sum(text in both and len(both) > 2 for text, both in zip(self.texts(source), shared, strict=True))
            if 2 * copies > self.size and not hints.keeps_old_versions(parent.table.name):
                return True
        return False

    def _contents(self) -> list[set[str]]:
        """Each row's values, without ids, times and flags, which any row may share with its parent."""
        names = (name for name in self.columns if self.table.columns[name].category in "SN")
        columns = [self.columns[name] for name in names if not hints.refers_to_a_row(name)]
        return [{texts[row] for texts in columns if len(texts[row]) > 1} for row in range(self.size)]

    def separator(self, name: str) -> str | None:
        """What stands between the names, in a text column that holds lists of them."""
        texts = self.columns[name] if self.table.columns[name].category == "S" else []
        found = next(filter(None, map(LIST_OF_NAMES.search, texts)), None)
        return found[1] if found and not any(re.search(r'["<]|\]\(', text) for text in texts) else None

    def values(self, source: Source) -> list[tuple[str, ...]]:
        """Each row's values."""
        if source not in self._values:
            name, path = source[0], source[1:]
            if path and (parent := self._parent(name)):
                self._values[source] = parent.values(path)
            else:
                separator = self.separator(name) if path == (EACH,) else None
                self._values[source] = [values_in(text, path, separator) for text in self.columns[name]]
        return self._values[source]

    def texts(self, source: Source) -> list[str]:
        """Each row's first value."""
        return self.columns[source[0]] if len(source) == 1 else [(*each, "")[0] for each in self.values(source)]

    def entries(self, source: Source) -> list[RowEntry]:
        return [RowEntry(row, value) for row, values in enumerate(self.values(source)) for value in values]

    def _parent(self, name: str) -> "Sample | None":
        """The rows that a foreign key refers to, in the order of the rows that refer to them."""
        if name not in self._parents:
            self._parents[name] = None
            key = self.database.reference(self.table, name)
            if key and (table := self.database.by_oid(key.target_oid)) and self.table.columns[name].category != "D":
                self._parents[name] = self._look_up(table, table.columns[key.target_columns[0]], self.columns[name])
        return self._parents[name]

    def _look_up(self, table: Table, key: Column, values: Sequence[str]) -> "Sample | None":
        parent, wanted = Sample(self.database, table), sorted(set(values) - {""})
        if key.name not in parent.columns or not wanted:
            return None
        parent.add_rows(parent.is_among(key.name, wanted), len(wanted), seconds=10)
        rows = {value: row for row, value in enumerate(parent.columns[key.name])}
        for name, texts in parent.columns.items():
            parent.columns[name] = [texts[rows[value]] if value in rows else "" for value in values]
        parent.size = len(values)
        return parent


def values_in(text: str, path: Source, separator: str | None = None) -> tuple[str, ...]:
    """The values at a path in a column's text, where they are short enough to be part of a file's path."""
    found: list[object] = [text]
    if path and (document := _parsed(text)) is not None:
        found = [document]
        for key in path:
            found = [value for each in found for name, value in _members(each) if key in (name, EACH)]
    elif path:
        found = [part.strip(" ") for part in text.split(separator)] if separator else []
    return tuple(each for each in found if isinstance(each, str) and _PART_OF_A_PATH.fullmatch(each))


def _parsed(text: str) -> object:
    """A JSON object or array, with its numbers as text; None if the text is neither."""
    if text.startswith(("{", "[")):
        with suppress(ValueError, RecursionError):
            return json.loads(text, parse_int=str, parse_float=str)
    return None


def _members(document: object) -> list[tuple[str, object]]:
    if isinstance(document, list):
        return [(EACH, value) for value in document]
    return list(document.items()) if isinstance(document, dict) else []


def _without_ids(documents: Sequence[object]) -> Sequence[object]:
    """Objects are as good as lists if their keys are ids that differ from row to row, and their values are alike."""
    members = [member for document in documents for member in _members(document)]
    keys = {key for key, _ in members}
    kinds = {bool(extension(value)) if isinstance(value, str) else type(value) for _, value in members}
    are_ids = len(documents) > 2 and 2 * len(keys) > len(members) and all(map(_ID.search, keys))
    is_a_list = are_ids and len(kinds) == 1 and list not in kinds
    return [[value for _, value in _members(document)] for document in documents] if is_a_list else documents


def _paths(document: object, path: Source) -> Iterator[Source]:
    """The paths to a document's values. Members that are built alike, as the sizes of an image are, share one.

    So do those whose keys are the names of files, which differ from row to row.
    """
    if isinstance(document, str):
        yield path
    elif len(path) < _DEEPEST_KEY:
        members = _members(document)
        keys = [set(value) if isinstance(value, dict) else set() for _, value in members]
        is_collection = len(members) > 1 and bool(set.intersection(*keys))
        for name, value in members:
            is_keyed_by_a_file = isinstance(value, dict) and extension(name)
            step = EACH if is_collection or is_keyed_by_a_file else name
            if step and step.isprintable() and not (step == EACH and EACH in path):
                yield from _paths(value, (*path, step))


def _is_instance(path: Source, general: Source) -> bool:
    if path == general or len(path) != len(general):
        return False
    return all(step in (key, EACH) for key, step in zip(path, general, strict=True))


@dataclass(frozen=True)
class Anchor:
    sample: Sample
    source: Source

    @property
    def table(self) -> Table:
        return self.sample.table

    @property
    def column(self) -> str:
        return self.source[0]

    @property
    def text(self) -> str:
        """As a template spells it."""
        return source_text(self.source)

    @property
    def label(self) -> str:
        return f"{self.table.name}.{'.'.join(self.source)}"

    @property
    def entries(self) -> list[RowEntry]:
        return self.sample.entries(self.source)

    @property
    def is_key(self) -> bool:
        return self.source == self.table.key

    @property
    def has_several_values(self) -> bool:
        return EACH in self.source

    @property
    def is_list(self) -> bool:
        """Whether it is text with separators, which only SQL can take apart."""
        return self.source[1:] == (EACH,) and (self.column,) in self.sample.sources

    @property
    def is_deep(self) -> bool:
        """Whether it lies in an object within JSON, which is content or a copy of another row."""
        return len(self.source) > 2

    @property
    def is_label(self) -> bool:
        return hints.is_label(" ".join(self.source))

    @property
    def sounds_like_files(self) -> bool:
        return hints.names_files(" ".join(self.source)) and not self.is_label

    @cached_property
    def is_number(self) -> bool:
        return all(re.fullmatch("-?[0-9]+", value) for _, value in self.entries)

    @cached_property
    def is_shared(self) -> bool:
        """Whether it is a number that several rows have, such as a parent's id, which needs a second value."""
        return self.is_number and not self.is_distinctive and not _are_mostly_distinct(self.entries, 0.9)

    @cached_property
    def holds_file_names(self) -> bool:
        return 2 * sum(bool(extension(value.partition("?")[0])) for _, value in self.entries) > len(self.entries)

    @cached_property
    def is_distinctive(self) -> bool:
        """Whether its values would hardly turn up in a path by chance, as a small number or a word may."""
        return self.holds_file_names or statistics.median_high(len(value) for _, value in self.entries) >= 10

    @cached_property
    def describes_one_file(self) -> bool:
        """Whether a type, a name or a checksum stands beside it, in the row or in the same JSON object."""
        beside = (source[-1] for source in self.sample.sources if source[0] == self.column)
        names = " ".join(beside if self.source[1:] else self.table.columns)
        return bool(re.search(r"mime|content_?type|file_?name|checksum", names, re.IGNORECASE))

    @property
    def is_about_files(self) -> bool:
        """Whether each row of the table seems to stand for a file."""
        is_named_so = hints.names_files(self.table.name) or hints.is_size(" ".join(self.table.columns))
        return (is_named_so or self.describes_one_file) and not self.is_about_people

    @property
    def is_about_people(self) -> bool:
        return hints.is_about_people(self.table.name.rpartition("_")[2])


def anchors_of(sample: Sample) -> Iterator[Anchor]:
    for source in sample.sources:
        anchor, column = Anchor(sample, source), sample.table.columns[source[0]]
        if not (entries := anchor.entries) or column.category in "BDE":
            continue
        if 2 * sum(bool(PROSE.search(value)) for _, value in entries) >= len(entries):
            continue
        if column.category == "N":
            is_named_like_one = anchor.is_key or hints.is_identifier(column.name)
            varies = anchor.is_key or len({value for _, value in entries}) > 1
            if column.base_type in INTEGER_TYPES and is_named_like_one and varies:
                yield anchor
        elif anchor.is_distinctive or anchor.sounds_like_files or _are_mostly_distinct(entries, 0.7):
            yield anchor


def _are_mostly_distinct(entries: Sequence[RowEntry], share: float) -> bool:
    return len({value for _, value in entries}) >= share * len(entries)

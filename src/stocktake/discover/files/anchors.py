"""Anchors: the values by which a row can be told from a file's path, such as a file name, a hash or an id."""

import re
import statistics
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from stocktake.db.tables import INTEGER_TYPES, Table
from stocktake.discover import hints
from stocktake.discover.files.keys import extension
from stocktake.discover.files.samples import Entry, Sample
from stocktake.references.template import EACH, Source, source_text

PROSE = re.compile(r"""<\w|\]\(|\s(\w+:)?/""")  # text with a link in it, which is no path itself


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
    def entries(self) -> list[Entry]:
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

    def as_a_list(self) -> "Anchor | None":
        """The same column, taken apart at its separators, if it has any."""
        return Anchor(self.sample, (self.column, EACH)) if self.sample.separator(self.column) else None


def anchors_of(sample: Sample) -> Iterator[Anchor]:
    for source in sample.sources:
        anchor, column = Anchor(sample, source), sample.table.columns[source[0]]
        if not (entries := anchor.entries) or column.category in "BDE":
            continue
        if 2 * sum(bool(PROSE.search(value)) for _, value in entries) >= len(entries):
            continue
        if column.category == "N":
            is_named_like_one = anchor.is_key or hints.is_identifier(column.name)
            if column.base_type in INTEGER_TYPES and is_named_like_one and len({value for _, value in entries}) > 1:
                yield anchor
        elif anchor.is_distinctive or anchor.sounds_like_files or _are_mostly_distinct(entries, 0.7):
            yield anchor


def _are_mostly_distinct(entries: Sequence[Entry], share: float) -> bool:
    return len({value for _, value in entries}) >= share * len(entries)

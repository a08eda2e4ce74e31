"""Goes beyond the sample of a large table: from the sampled files back to their rows, and to unusual rows."""

import re
import time
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from urllib.parse import quote

from psycopg.sql import SQL, Identifier

from stocktake.core.errors import unless_unreadable
from stocktake.core.paths import base_name
from stocktake.discover import hints
from stocktake.discover.files.place import Place
from stocktake.discover.files.samples import FEW_ROWS, IS_FILLED, LIST_OF_NAMES, Anchor, Sample, column_sql, values_in
from stocktake.discover.files.shapes import extension, folder_shape
from stocktake.discover.files.trials import Trial

_IS_A_NEW_KIND = SQL("coalesce({value}, '') <> ALL ({values}::text[])")
_HOLDS_ANY = SQL("""lower(concat_ws(' ', {columns}) COLLATE "C") ~ {pattern}""")
MOST_VALUES = 3_000_000
_SECONDS_FOR_A_COLUMN = 20
_SECONDS_FOR_ALL_SEARCHES = 10
_NAMES_SOUGHT = 60
_START = re.compile(r"(?:\w+:)?/+[^/]*/")


class WholeTables:
    def __init__(self, places: Sequence[Place]) -> None:
        self._places = places
        self._of_sampled_files: dict[Anchor, list[str]] = {}
        self.cut_short: list[str] = []  # the columns and tables that could not be read to the end

    def add_unusual_rows(self, anchor: Anchor) -> bool:
        """Reads the anchor's whole column, once. Returns whether its sample has grown."""
        sample = anchor.sample
        if sample.is_whole or anchor in self._of_sampled_files:
            return False
        unusual = self._read_column(anchor)
        size = sample.size
        if unusual:
            sample.add_rows(sample.is_among(anchor.column, unusual), 3 * len(unusual), _SECONDS_FOR_A_COLUMN)
        for name in _telling_columns(sample):
            kinds, column = sorted(set(sample.columns[name])), sample.table.columns[name]
            if len(kinds) <= FEW_ROWS:
                sample.add_rows(_IS_A_NEW_KIND.format(value=column_sql(column), values=kinds), FEW_ROWS)
        return sample.size > size

    def _read_column(self, anchor: Anchor) -> list[str]:
        """Keeps the values that may belong to a sampled file, and returns a few of each unusual kind."""
        sample, path = anchor.sample, anchor.source[1:]
        separator = sample.separator(anchor.column)
        kept: set[str] = set()
        unusual: list[str] = []
        kinds = Counter({_kind(value): FEW_ROWS for _, value in anchor.entries})
        expression = column_sql(sample.table.columns[anchor.column]) or SQL("NULL")
        is_filled = IS_FILLED.format(column=Identifier(anchor.column))
        rows = sample.database.scan(sample.table, [expression], is_filled, MOST_VALUES, _SECONDS_FOR_A_COLUMN)
        with unless_unreadable(lambda _: self.cut_short.append(anchor.label)):
            for count, (text,) in enumerate(rows, 1):
                for value in values_in(text or "", path, separator) if path else (text or "",):
                    for place in self._places:
                        if place.may_be_sampled(value):
                            kept.add(text)
                    if kinds[kind := _kind(value)] < FEW_ROWS and len(kinds) < 100:
                        kinds[kind] += 1
                        unusual.append(text)
                if count == MOST_VALUES:
                    self.cut_short.append(anchor.label)
        self._of_sampled_files[anchor] = sorted(kept)
        return unusual

    def files_of_all_rows(self, trial: Trial) -> set[str]:
        """The trial's files, among them all the sampled ones that any row of the table has."""
        anchor, sample = trial.anchor, trial.anchor.sample
        if sample.is_whole:
            return trial.paths
        if anchor not in self._of_sampled_files:
            self._read_column(anchor)
        values = self._of_sampled_files[anchor]
        rows = Sample(sample.database, sample.table, {source[0] for source in trial.template.sources})
        if values:
            rows.add_rows(sample.is_among(anchor.column, values), 20 * len(values) + 100_000, _SECONDS_FOR_A_COLUMN)
        return trial.paths | replace(trial, anchor=Anchor(rows, anchor.source)).paths

    def add_rows_that_name(self, paths: Iterable[str], samples: Sequence[Sample]) -> list[Sample]:
        """Seeks a few unexplained files of each kind in the large tables. Returns the samples that have grown."""
        names = _some_names(paths)
        pattern = "|".join(re.sub(r"[^\w%]", r"\\\g<0>", name) for name in names)
        deadline, grown = time.monotonic() + _SECONDS_FOR_ALL_SEARCHES, []
        large = [sample for sample in samples if names and not sample.is_whole]
        large.sort(key=lambda each: (not hints.names_files(" ".join((each.table.name, *each.columns))), each.scale))
        for sample in large:
            columns = [column for name in sample.columns if (column := sample.table.columns[name]).category in "SUA"]
            if time.monotonic() > deadline:
                self.cut_short.append(sample.table.name)
            elif columns:
                listed = SQL(", ").join(Identifier(column.name) for column in columns)
                if sample.add_rows(_HOLDS_ANY.format(columns=listed, pattern=pattern), 2 * _NAMES_SOUGHT):
                    grown.append(sample)
        return grown


def _kind(value: str) -> tuple[str, bool]:
    """Values of one kind start alike, and are all lists or all not."""
    start = _START.match(value)
    return start[0] if start else "", bool(LIST_OF_NAMES.search(value))


def _telling_columns(sample: Sample) -> list[str]:
    names = (name for name in sample.columns if hints.names_a_store(name) or not hints.is_identifier(name))
    signs = hints.says_there_is_no_file, hints.says_folder, hints.names_a_store, hints.sorts_rows
    return [name for name in names if any(sign(name) for sign in signs)][:5]


def _some_names(paths: Iterable[str]) -> list[str]:
    """The starts of a few long names would be cut off as folders, so it is their ends that are sought."""
    seen: Counter[str] = Counter()
    ranked = []
    for path in sorted(paths):
        seen[shape := folder_shape(path)] += 1
        ranked.append((seen[shape], base_name(path)))
    names = set()
    for _, name in sorted(ranked)[:_NAMES_SOUGHT]:
        stem = name.removesuffix(extension(name))
        sought = stem[-16:] if len(stem) >= 16 else name
        if len(sought) > 4 and sought.isprintable():
            names |= {quote(sought).lower(), sought.encode().lower().decode()}
    return sorted(names)

"""Finds a rule's `where`: what sets apart the rows that have no file here, and are not meant to have one.

A lost file must stay a finding. So a condition needs more than that it fits: the value says that its file lies
elsewhere, or the column's name says why there is none, or the fit is too good for chance.
"""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from stocktake.db.titles import looks_secret
from stocktake.discover import hints
from stocktake.discover.database import sql_literal
from stocktake.discover.files.anchors import Anchor
from stocktake.discover.files.keys import base_name, extension
from stocktake.discover.files.samples import Entry, Sample
from stocktake.discover.files.trials import Trial, pieces_of
from stocktake.references.template import EACH

_MOST_KINDS = 20
_CHANCE = 0.001
_SHARED_BY = 3


class Exemption(NamedTuple):
    sql: str  # holds for the rows that need their file
    rows: set[int]  # the sampled rows for which it does not


def exemptions(trials: Sequence[Trial], elsewhere: Collection[Entry]) -> list[Exemption]:
    """`elsewhere` holds the entries whose files lie in another root."""
    main = trials[0]
    found = {entry for trial in trials for entry in trial.files}
    absent = {entry: path for trial in trials for entry, path in trial.rendered.items() if entry not in found}
    result = list(_by_value(main, found, set(absent)))
    left = {entry for entry in absent if not any(entry.row in each.rows for each in result)}
    harmless = {entry.row for entry in left if entry in elsewhere or _is_a_folder(main, absent[entry])}
    if (
        all(extension(value) for _, value in found)
        and len(odd := {row for row, value in left if not extension(value)}) > 1
    ):
        harmless |= odd
    with_file = {row for row, _ in found}
    rows = _Rows(main.anchor.sample, with_file, {row for row, _ in left} - with_file, harmless)
    others = (name for name in rows.sample.columns if name != main.anchor.column)
    # That all the files of one user or tenant are absent is a loss, however well it fits.
    names = [name for name in others if not hints.refers_to_a_row(name) and not looks_secret(name)]
    while options := [each for name in names if rows.without for each in rows.kinds_without_files(name)]:
        result.append(max(options, key=lambda each: len(each.rows)))
        rows.without -= result[-1].rows
    return result


def _is_a_folder(trial: Trial, rendered: str) -> bool:
    place, rest = trial.place, trial.stripped(rendered)
    if not trial.wildcards:
        return place.starting_with(f"{rest}/") != []
    end = pieces_of(rest)[-1]
    return bool(end) and any(f"{end}/" in path for path in place.near(rest))


def _by_value(trial: Trial, found: set[Entry], absent: set[Entry]) -> Iterator[Exemption]:
    """Values that point outside the root, and placeholders."""
    anchor, prefixes = trial.anchor, trial.prefixes
    value, is_whole_value = _value_sql(anchor)
    outside = {entry for entry in absent if "/" in entry.value and not entry.value.startswith(prefixes)}
    if not is_whole_value:
        if remote := {row for row, text in outside if "://" in text and not any("://" in each for each in prefixes)}:
            yield Exemption(f"{value} NOT LIKE '%://%'", remote)
        return
    inside = [f"starts_with({value}, {sql_literal(prefix)})" for prefix in prefixes]
    unprefixed = [text for _, text in found if not text.startswith(prefixes)]
    if unprefixed:
        signs = {"'%://%'": "[^/]*://", "'/%'": "/"}
        signs = {like: start for like, start in signs.items() if not any(re.match(start, each) for each in unprefixed)}
        signs = {like: start for like, start in signs.items() if any(re.match(start, each) for _, each in outside)}
        outside = {entry for entry in outside if any(re.match(start, entry.value) for start in signs.values())}
        inside.append(" AND ".join(f"{value} NOT LIKE {like}" for like in signs))
    if outside:
        yield Exemption(f"({' OR '.join(inside)})" if inside[1:] else inside[0], {row for row, _ in outside})
    shared = Counter(text for _, text in absent - outside)
    names = (text for text in shared if hints.is_placeholder(base_name(text)) and "@" not in text)
    if placeholders := sorted(text for text in names if shared[text] >= _SHARED_BY or _is_only_a_placeholder(text))[:3]:
        listed = ", ".join(map(sql_literal, placeholders))
        yield Exemption(f"{value} NOT IN ({listed})", {row for row, text in absent if text in placeholders})


def _is_only_a_placeholder(value: str) -> bool:
    """`default.png` is, and `missing-persons-report.pdf` is not."""
    return base_name(value).lower().startswith(("default.", "placeholder."))


def _value_sql(anchor: Anchor) -> tuple[str, bool]:
    """SQL for text, and whether that is the anchor's value itself or only holds it."""
    column, name = anchor.table.columns[anchor.column], anchor.sample.database.quoted(anchor.column)
    if anchor.source[1:] and EACH not in anchor.source and column.base_type in ("json", "jsonb"):
        *keys, last = map(sql_literal, anchor.source[1:])
        return f"({'->'.join([name, *keys])}->>{last})", True
    return name if column.category == "S" else f"{name}::text", not anchor.source[1:]


@dataclass
class _Rows:
    """The sampled rows by whether they have their file."""

    sample: Sample
    with_file: set[int]
    without: set[int]
    harmless: set[int]  # those without one that plainly need none here

    def kinds_without_files(self, name: str) -> Iterator[Exemption]:
        """The kinds of row, by this column, of which none has a file."""
        texts, category = self.sample.columns[name], self.sample.table.columns[name].category
        kept = {texts[row] for row in self.with_file}
        if hints.is_size(name):
            rows = {row for row in self.without if texts[row] in ("", "0", "-1")}
            if rows and category == "N" and kept.isdisjoint(("", "0")):
                yield Exemption(f"{self.sample.database.quoted(name)} > 0", rows)
            return
        if kept == {""} or "" not in kept:
            rows = {row for row in self.without if bool(texts[row]) == (kept == {""})}
            if rows and (hints.says_there_is_no_file(name) or rows == self.harmless or self._is_beyond_chance(rows, 1)):
                yield Exemption(_emptiness_sql(self.sample, name, is_empty=kept == {""}), rows)
        has_few_values = len(kept) <= max(1, len(self.with_file) / 2) or hints.sorts_rows(name)
        if has_few_values and len(kept) <= _MOST_KINDS and category in "SBEN" and (kinds := self._kinds(name, kept)):
            yield Exemption(_kinds_sql(self.sample, name, kept, sorted(kinds)), set().union(*kinds.values()))

    def _kinds(self, name: str, kept: set[str]) -> dict[str, set[int]]:
        texts, kinds = self.sample.columns[name], defaultdict(set)
        for row in self.without:
            if texts[row] not in kept and 0 < len(texts[row]) <= 40:
                kinds[texts[row]].add(row)
        common: set[int] = set().union(*(rows for rows in kinds.values() if len(rows) > 1))
        is_proved = bool(common) and self._is_beyond_chance(common, len(kinds))
        is_telling = hints.says_there_is_no_file(name) and self.sample.table.columns[name].category != "N"
        return {
            text: rows
            for text, rows in kinds.items()
            if rows <= self.harmless
            or (is_proved and rows <= common)
            or (is_telling and "" not in kept and "url" not in name.lower())
            or (hints.sorts_rows(name) and hints.says_there_is_no_file(text))
        }

    def _is_beyond_chance(self, rows: set[int], kinds: int) -> bool:
        """Whether files that were lost at random would hardly be just those of these rows."""
        without, total = len(self.without), len(self.without) + len(self.with_file)
        chance = math.comb(without, len(rows)) / math.comb(total, len(rows))
        return bool(chance * len(self.sample.columns) * 2**kinds < _CHANCE)


def _emptiness_sql(sample: Sample, name: str, *, is_empty: bool) -> str:
    quoted = sample.database.quoted(name)
    if sample.table.columns[name].category == "S":
        return f"coalesce({quoted}, '') = ''" if is_empty else f"{quoted} <> ''"
    return f"{quoted} IS NULL" if is_empty else f"{quoted} IS NOT NULL"


def _kinds_sql(sample: Sample, name: str, kept: set[str], left_out: Sequence[str]) -> str:
    quoted = sample.database.quoted(name)
    if len(left_out) > max(len(kept), 2) and "" not in kept:
        return f"{quoted} IN ({', '.join(map(sql_literal, sorted(kept)))})"
    return " AND ".join(f"{quoted} IS DISTINCT FROM {sql_literal(text)}" for text in left_out)

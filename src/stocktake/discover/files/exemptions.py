"""Finds a rule's `where`: what sets apart the rows that have no file here, and are not meant to have one.

A lost file must stay a finding. A row that holds a file's name or path claims that file, and is excused only if it
says why there is none: it lies elsewhere, is deleted, or is a folder. Where files are only named after an id, a fit
that is too good for chance will do as well.
"""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from stocktake.core.paths import base_name, folders_above
from stocktake.db.queries import sql_literal
from stocktake.db.tables import looks_secret
from stocktake.discover import hints
from stocktake.discover.files.place import Place
from stocktake.discover.files.samples import Anchor, RowEntry, Sample
from stocktake.discover.files.shapes import extension
from stocktake.discover.files.trials import Trial
from stocktake.files.spellings import host_of
from stocktake.files.wildcards import pieces_of

_MOST_KINDS = 20
_CHANCE, _CHANCE_FOR_A_FLAG = 0.001, 0.05  # a flag is a state more often than it is a kind
_FEWEST_OF_A_KIND = 4


class Exemption(NamedTuple):
    sql: str  # holds for the rows that need their file. It is empty where `check` excuses the others by itself
    rows: set[int]  # the sampled rows for which it does not


def split_by_root(anchor: Anchor, trials: Mapping[Place, Sequence[Trial]]) -> dict[Place, Exemption]:
    """Where a column says which of several roots holds a row's file: for each root, the rows of the others."""
    found = {place: {row for trial in each for row, _ in trial.files} for place, each in trials.items() if each}
    found = {place: rows for place, rows in found.items() if not trials[place][0].is_derived}
    sample, with_a_file = anchor.sample, set[int]().union(*found.values())
    if len(found) < 2:
        return {}
    for name in sorted(sample.columns, key=lambda name: not hints.names_a_store(name)):
        texts = sample.columns[name]
        kinds = Counter(texts[row] for row in with_a_file)
        names_a_store = hints.names_a_store(" ".join((name, *kinds))[:200])
        if not 1 < len(kinds) <= (_MOST_KINDS if names_a_store else len(with_a_file) / _FEWEST_OF_A_KIND):
            continue
        held = {}
        for place, rows in found.items():
            here = Counter(texts[row] for row in rows)
            held[place] = {kind for kind in here if 2 * here[kind] > kinds[kind]}
        if names_a_store:
            held = _without_copies(held)
        elif any(texts[row] not in held[place] for place, rows in found.items() for row in rows):
            continue
        others = {place: set[str]().union(*held.values()) - own for place, own in held.items()}
        if all(held.values()) and any(others.values()) and not (looks_secret(name) or name == anchor.column):
            return {place: _of_kinds(sample, name, held[place], others[place]) for place in held}
    return {}


def _without_copies(held: Mapping[Place, set[str]]) -> dict[Place, set[str]]:
    """In the middle of a move, two roots hold the files of one kind of row, and the other kinds are in only one.

    That kind then belongs to the root that it names, or else to the one with fewer kinds. The other has mere copies.
    """

    def is_named(place: Place, kind: str) -> bool:
        """The kind `s3` names the root `s3://media`, and then no other kind does."""
        return place.root.startswith(f"{kind.lower()}://")

    named = {place for place, kinds in held.items() if any(is_named(place, kind) for kind in kinds)}
    homes: dict[Place, set[str]] = {place: set() for place in held}
    for kind in set[str]().union(*held.values()):
        holders = [place for place in held if kind in held[place]]
        homes[min(holders, key=lambda each: (not is_named(each, kind), each in named, len(held[each])))].add(kind)
    return homes


def exemptions(
    trials: Sequence[Trial], elsewhere: Collection[RowEntry], settled: Sequence[Exemption] = ()
) -> list[Exemption]:
    """`elsewhere` holds the entries whose files lie in another root. `settled` comes first in the result."""
    main, anchor = trials[0], trials[0].anchor
    found = {entry for trial in trials for entry in trial.files}
    absent = {entry for trial in trials for entry in trial.rendered} - found
    absent = {entry for entry in absent if not any(entry.row in each.rows for each in settled)}
    result = [*settled, *_by_value(main, found, absent, elsewhere)]
    absent = {entry for entry in absent if not any(entry.row in each.rows for each in result)}
    with_file = {row for row, _ in found}
    is_claimed = anchor.holds_file_names or anchor.sounds_like_files or any("/" in value for _, value in found)
    harmless = {row for row, _ in absent.intersection(elsewhere)} | _no_files_by_name(main, found, absent)
    rows = _Rows(anchor.sample, with_file, {row for row, _ in absent} - with_file, harmless, is_claimed)
    others = (name for name in rows.sample.columns if name != anchor.column)
    # That all the files of one user or tenant are absent is a loss, however well it fits.
    names = [name for name in others if not hints.refers_to_a_row(name) and not looks_secret(name)]
    while options := [each for name in names if rows.without for each in rows.kinds_without_files(name)]:
        result.append(max(options, key=lambda each: (len(each.rows), -each.sql.count(" AND "))))
        rows.without -= result[-1].rows
    return result


def _no_files_by_name(trial: Trial, found: set[RowEntry], absent: set[RowEntry]) -> set[int]:
    """The rows that stand for folders, and those whose value is no file's name, as in a table of settings."""
    sample, rows = trial.anchor.sample, {entry.row for entry in absent if _leads_to_a_folder(trial, entry)}
    for name, texts in sample.columns.items():
        if 5 * sum(bool(extension(texts[row])) for row, _ in found) >= 4 * len(found):
            bare = {row for row, _ in absent if not extension(texts[row])}
            folders = {folder for text in texts for folder in folders_above(text[:1024])}
            are_folders = not rows.isdisjoint(bare) or any(f"{texts[row]}/" in folders for row in bare)
            is_the_name = name == trial.anchor.column or not trial.anchor.holds_file_names
            if are_folders or (is_the_name and len(bare) > 1 and not any("/" in texts[row] for row in bare)):
                rows |= bare
    return rows


def _leads_to_a_folder(trial: Trial, entry: RowEntry) -> bool:
    path = trial.stripped(trial.rendered[entry])
    end = pieces_of(path)[-1]
    return bool(end) and (trial.place.has_folder(path) or any(f"{end}/" in each for each in trial.place.near(path)))


def _by_value(
    trial: Trial, found: set[RowEntry], absent: set[RowEntry], elsewhere: Collection[RowEntry]
) -> Iterator[Exemption]:
    """Values that point outside the root, and placeholders."""
    anchor, prefixes = trial.anchor, trial.prefixes
    own_hosts = {"", *map(host_of, (trial.place.root, *prefixes))}
    # The rule of another root makes its host the site's, so `check` would not excuse those rows by itself.
    nowhere = absent.difference(elsewhere)
    if external := {entry for entry in nowhere if host_of(trial.rendered.get(entry, "")) not in own_hosts}:
        yield Exemption("", {row for row, _ in external})
    absent = absent - external
    if (value := _value_sql(anchor)) is None:
        return
    # A value such as `file:1a2b` says by its start that it names a file, where the template cuts that start off.
    if cut := re.search(rf"\{{{re.escape(anchor.text)}\[(\d+):\]", trial.text):
        start, *other_starts = {text[: int(cut[1])] for _, text in found}
        if not other_starts and not start[-1].isalnum():
            others = {entry for entry in absent if not entry.value.startswith(start)}
            yield Exemption(f"starts_with({value}, {sql_literal(start)})", {row for row, _ in others})
            absent -= others
    outside = {entry for entry in absent if "/" in entry.value and not entry.value.startswith(prefixes)}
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
    names = sorted(text for _, text in absent - outside if hints.is_placeholder(base_name(text)))
    for text, rows in Counter(names).most_common(3):
        if rows > 1 or base_name(text).startswith("default."):  # `missing-persons.pdf` is a file that may be lost
            yield Exemption(f"{value} <> {sql_literal(text)}", {row for row, each in absent if each == text})


def _value_sql(anchor: Anchor) -> str | None:
    """The anchor's value as text. None for an array, and for JSON in a column of text."""
    column = anchor.table.columns[anchor.column]
    value = anchor.sample.database.value_sql(anchor.column, anchor.source[1:])
    if not anchor.source[1:]:
        return value if column.category == "S" else f"{value}::text"
    return f"({value})" if column.base_type in ("json", "jsonb") and not anchor.has_several_values else None


@dataclass
class _Rows:
    """The sampled rows by whether they have their file."""

    sample: Sample
    with_file: set[int]
    without: set[int]
    harmless: set[int]  # those without one that plainly need none here
    is_claimed: bool  # whether each holds the name or the path of its file

    def kinds_without_files(self, name: str) -> Iterator[Exemption]:
        """The kinds of row, by this column, of which none has a file."""
        texts, column = self.sample.columns[name], self.sample.table.columns[name]
        kept = {texts[row] for row in self.with_file}
        if hints.is_size(name):
            rows = {row for row in self.without if texts[row] in ("", "0", "-1")}
            if rows and column.category == "N" and kept.isdisjoint(("", "0")):
                yield Exemption(f"{self.sample.database.quoted(name)} > 0", rows)
            return
        if kept == {""} or "" not in kept:
            rows = {row for row in self.without if bool(texts[row]) == (kept == {""})}
            says_why = hints.says_there_is_no_file(name) or hints.names_a_store(name)
            if rows and (says_why or rows == self.harmless or self._is_beyond_chance(name, rows, 1)):
                yield Exemption(self.sample.database.emptiness_sql(column, is_empty=kept == {""}), rows)
        has_few_values = len(kept) <= max(1, len(self.with_file) / 2) or hints.sorts_rows(name)
        has_kinds = has_few_values and len(kept) <= _MOST_KINDS and column.category in "SBEN"
        if has_kinds and (kinds := self._kinds(name, kept)):
            yield _of_kinds(self.sample, name, kept, kinds)

    def _kinds(self, name: str, kept: set[str]) -> set[str]:
        texts, category, kinds = self.sample.columns[name], self.sample.table.columns[name].category, defaultdict(set)
        for row in self.without:
            if texts[row] not in kept and 0 < len(texts[row]) <= 40:
                kinds[texts[row]].add(row)
        common = set[int]().union(*(rows for rows in kinds.values() if len(rows) > 1))
        is_proved = bool(common) and self._is_beyond_chance(name, common, len(kinds))
        if category == "B":
            says_why = _says_why(name) or hints.names_a_store(name)
        else:
            says_why = category != "N" and "" not in kept and hints.names_a_store(name)
        return {
            text
            for text, rows in kinds.items()
            if says_why
            or rows <= self.harmless
            or (is_proved and rows <= common)
            or (hints.sorts_rows(name) and _says_why(text))
        }

    def _is_beyond_chance(self, name: str, rows: set[int], kinds: int) -> bool:
        """Whether files that were lost at random would hardly be just those of these rows.

        A whole kind of file is easily lost with its folder, so that excuses no claim unless the kinds are stores.
        """
        if self.is_claimed and not (hints.names_a_store(name) or hints.says_there_is_no_file(name)):
            return False
        without, total = len(self.without), len(self.without) + len(self.with_file)
        chance = math.comb(without, len(rows)) / math.comb(total, len(rows))
        most = _CHANCE_FOR_A_FLAG if self.sample.table.columns[name].category == "B" else _CHANCE
        return bool(chance * len(self.sample.columns) * 2**kinds < most)


def _says_why(words: str) -> bool:
    return hints.says_there_is_no_file(words) or hints.says_folder(words)


def _of_kinds(sample: Sample, name: str, kept: set[str], left_out: set[str]) -> Exemption:
    """Unless they are most kinds, it names those that are left out, so that a new kind is checked."""
    quoted = sample.database.quoted(name)
    rows = {row for row, text in enumerate(sample.columns[name]) if text in left_out}
    if len(left_out) > max(len(kept), 2) and "" not in kept:
        return Exemption(f"{quoted} IN ({', '.join(map(sql_literal, sorted(kept)))})", rows)
    conditions = [f"{quoted} IS DISTINCT FROM {sql_literal(text)}" for text in sorted(left_out - {""})]
    if "" in left_out:
        conditions.append(sample.database.emptiness_sql(sample.table.columns[name], is_empty=False))
    return Exemption(" AND ".join(conditions), rows)

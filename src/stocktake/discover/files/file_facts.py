"""Turns on `size`, `checksum`, `nonempty` and `changed`, each only where the sampled files bear it out."""

import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from stocktake.db.tables import NUMBER_TYPES
from stocktake.discover import hints
from stocktake.discover.files.learner import Rule
from stocktake.errors import Unreadable
from stocktake.integrations.file_store import FileFacts
from stocktake.references.checksums import Checksum, parse_checksum
from stocktake.references.template import EACH, Source, source_text

_FILES_COMPARED = 40
_FILES_READ = 8
_BYTES_READ = 64 * 10**6
_CLOCKS_MAY_DIFFER_BY = 15 * 3600  # seconds, since a column may hold local time
_A_WHILE = 3600  # seconds, as the default `grace`
_SMALLEST_TIME = 10**8  # seconds since 1970
_MILLISECONDS_FROM = 10**11


class _File(NamedTuple):
    row: int
    path: str
    facts: FileFacts


def options_of(rule: Rule) -> Iterator[tuple[str, str | bool]]:
    is_a_folder = rule.main[0].is_a_folder
    found = {entry: paths for trial in rule.main for entry, paths in trial.files.items()}
    paths = {entry: each[0] for entry, each in found.items() if len(each) == 1 or is_a_folder}
    chosen = list(paths.items())[:_FILES_COMPARED]
    files = [_File(entry.row, path, facts) for entry, path in chosen if (facts := rule.place.facts(path))]
    if not files:
        return
    sample = rule.anchor.sample
    sources = [source for source in sample.sources if EACH not in source]
    of_one_file = [] if rule.anchor.has_several_values or is_a_folder else sources
    size = next((source for source in of_one_file if _holds_sizes(source, sample.texts(source), files)), None)
    checksum = _checksum(rule, of_one_file, files)
    yield from ((name, source_text(found)) for name, found in (("size", size), ("checksum", checksum)) if found)
    every = (rule.place.facts(path) for path in paths.values())
    if not (size or checksum or is_a_folder) and all(facts.size for facts in every if facts):
        yield "nonempty", True
    if changed := _changed(rule, files):
        yield "changed", changed


def _agree(outcomes: Sequence[bool]) -> bool:
    """A site may have a damaged file or two. Many would rather show that the column means something else."""
    wrong = outcomes.count(False)
    return 2 * wrong < len(outcomes) and wrong <= max(1, len(outcomes) // 5)


def _holds_sizes(source: Source, texts: Sequence[str], files: Sequence[_File]) -> bool:
    pairs = [(texts[file.row], str(file.facts.size)) for file in files if texts[file.row]]
    equal = {stored for stored, actual in pairs if stored == actual}
    # A default of 0 or -1 in rows that predate the column is no truncated file.
    if any(stored != actual and (stored == "0" or not stored.isdigit()) for stored, actual in pairs):
        return False
    is_no_coincidence = hints.is_size(" ".join(source)) or len(equal) > 2
    return is_no_coincidence and _agree([stored == actual for stored, actual in pairs])


def _checksum(rule: Rule, sources: Sequence[Source], files: Sequence[_File]) -> Source | None:
    """Some such columns hold the digest of a path or of the upload as it arrived, so the files have to be read."""
    for source in sources:
        texts = rule.anchor.sample.texts(source)
        checksums = {row: parse_checksum(texts[row]) for row, _ in rule.found if texts[row]}
        if not checksums or None in checksums.values():
            continue
        outcomes: list[bool] = []
        budget = _BYTES_READ
        for file in sorted(files, key=lambda file: file.facts.size > _BYTES_READ // _FILES_READ):
            checksum = checksums.get(file.row)
            if checksum and file.facts.size <= budget and len(outcomes) < _FILES_READ and outcomes.count(False) < 2:
                budget -= file.facts.size
                with suppress(Unreadable):  # A file that cannot be read is no evidence either way.
                    outcomes += _compare(rule, file, checksum)
        if _agree(outcomes):
            return source
    return None


def _compare(rule: Rule, file: _File, checksum: Checksum) -> list[bool]:
    """Empty where only a download could tell."""
    store = rule.place.store
    if store.reading_is_paid:
        known = store.md5(file.path) if checksum.algorithm == "md5" else None
        return [known == str(checksum)] if known else []
    hasher = checksum.hasher()
    with store.open(file.path) as content:
        while chunk := content.read(2**20):
            hasher.update(chunk)
    return [hasher.digest() == checksum.digest]


def _changed(rule: Rule, files: Sequence[_File]) -> str | None:
    """A time that keeps moving on, as with each view, would keep a lost file pending for ever."""
    sample, ranks = rule.anchor.sample, {}
    a_while_ago = time.time() - _A_WHILE
    for name, texts in sample.columns.items():
        is_a_time = hints.is_time_of_change(name) or hints.is_time_of_upload(name)
        column = sample.table.columns[name]
        if (
            is_a_time
            and (column.category == "D" or column.base_type in NUMBER_TYPES)
            and not hints.refers_to_a_row(name)
        ):
            times = [(_seconds(texts[file.row]), file.facts.modified + _CLOCKS_MAY_DIFFER_BY) for file in files]
            is_the_files_time = _agree([_SMALLEST_TIME < stored <= written for stored, written in times])
            if is_the_files_time or _agree([_SMALLEST_TIME < stored <= a_while_ago for stored, _ in times]):
                ranks[name] = is_the_files_time, hints.likeness(name, rule.anchor.text), hints.is_time_of_change(name)
    return max(ranks, key=ranks.__getitem__, default=None)


def _seconds(text: str) -> float:
    number = float(text or 0)
    return number / 1000 if number >= _MILLISECONDS_FROM else number

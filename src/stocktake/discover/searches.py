"""Bounded searches for what a sample misses: rare spellings, placeholders, and the rest of a column's files."""

import re
from collections.abc import Sequence
from dataclasses import replace
from urllib.parse import quote, unquote

from psycopg.sql import SQL, Composable

from stocktake.db.queries import Queries
from stocktake.discover.database import Database
from stocktake.discover.file_columns import LIST, Candidate, as_samples
from stocktake.discover.layout import Sample, any_of
from stocktake.discover.matches import Match, matches_among
from stocktake.discover.place import MOST_FILES, Place, base_name

QUERIES = Queries(__file__)
_PLACEHOLDER_WORDS = re.compile(r"default|placeholder|missing|blank|no[-_]?(image|photo|avatar)", re.IGNORECASE)
_MOST_VALUES = 2 * MOST_FILES
_ODD_VALUES = 50
_NAMES_SOUGHT = 50
_MOST_PLACEHOLDERS = 3
_SHARED_BY = 3


def thorough_matches(database: Database, candidate: Candidate, places: Sequence[Place]) -> dict[Place, Match]:
    """`matches_among`, chosen again in the light of the values that the sample left out."""
    found = matches_among(candidate, places)
    odd = _odd_values(database, found) if found and not (candidate.is_whole or candidate.form == "text") else []
    if odd:
        matched = next(iter(found.values())).candidate
        found = matches_among(replace(matched, samples=[*matched.samples, *odd]), places) or found
    for place, match in found.items():
        match.layout = replace(match.layout, placeholders=_placeholders(database, match, place))
        if not match.candidate.is_whole:
            rows = database.search(
                candidate.table, match.candidate.expressions, SQL("true"), _MOST_VALUES, distinct=True
            )
            paths = (match.layout.path(sample, place) for sample in as_samples(rows or []))
            match.files.update(path for path in paths if path and place.lists(path))
            match.is_whole = odd is not None and rows is not None and len(rows) < _MOST_VALUES
    return found


def mentions_of(database: Database, candidate: Candidate, paths: Sequence[str]) -> list[Sample] | None:
    """How a text column mentions a few of these files; None if the search was given up."""
    spread = paths[:: len(paths) // _NAMES_SOUGHT + 1]
    names = {base_name(path) for path in spread if path.isprintable()}
    if not names:
        return []
    pattern = any_of(sorted({*names, *map(quote, names)}))
    where = QUERIES["is_like"].format(column=candidate.column.sql, pattern=pattern)
    rows = database.search(candidate.table, candidate.expressions, where, _MOST_VALUES, distinct=True)
    return None if rows is None else [each for each in as_samples(rows) if _name(each) in names][:_ODD_VALUES]


def _name(sample: Sample) -> str:
    return unquote(base_name(sample.value.partition("?")[0]))


def _has_value_like(candidate: Candidate, pattern: str) -> Composable:
    return QUERIES["has_value_like"].format(value=candidate.value_sql(candidate.column.sql), pattern=pattern)


def _odd_values(database: Database, found: dict[Place, Match]) -> list[Sample] | None:
    best = next(iter(found.values()))
    where = _has_value_like(best.candidate, f"{best.layout.odd_pattern}|{LIST}")
    rows = database.search(best.candidate.table, best.candidate.expressions, where, _MOST_VALUES, distinct=True)
    if rows is None:
        return None
    seen = {sample.value for sample in best.candidate.samples}
    odd = [
        sample
        for sample in as_samples(rows)
        if sample.value not in seen
        and not any(place.lists(each.layout.path(sample, place) or "") for place, each in found.items())
    ]
    # Thousands of other sites' URLs must not crowd out the two that name files here.
    odd.sort(key=lambda sample: not any(_name(sample) in place.by_base_name for place in found))
    return odd if len(odd) <= 2 * _ODD_VALUES else odd[:_ODD_VALUES] + odd[-_ODD_VALUES // 5 :]


def _placeholders(database: Database, match: Match, place: Place) -> tuple[str, ...]:
    """Values without a file that show two of three signs: the name, a place outside the root, and several rows."""
    candidate, layout = match.candidate, match.layout
    signs = {
        each.value: bool(_PLACEHOLDER_WORDS.search(base_name(each.value)))
        + (not layout.path(each, place) or not each.value.startswith(layout.prefixes or ""))
        for each in (candidate.samples if candidate.form != "text" else ())
        if not (layout.passes_over(each) or layout.is_remote(each) or layout.hits([each], place))
    }

    def is_shared(value: str) -> bool:
        where = _has_value_like(candidate, f"^{any_of([value])}$")
        return len(database.search(candidate.table, [SQL("ctid::text")], where, _SHARED_BY) or ()) == _SHARED_BY

    likely = sorted(filter(signs.get, signs), key=lambda value: -signs[value])[:_MOST_PLACEHOLDERS]
    return tuple(value for value in likely if signs[value] == 2 or is_shared(value))

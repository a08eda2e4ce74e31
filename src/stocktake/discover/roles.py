"""Decides what to make of each column whose values name some files."""

import re
from collections.abc import Sequence

from stocktake.discover.matches import Match, Role
from stocktake.discover.place import base_name

_FILE_SHAPE = re.compile(r"\.\w{2,5}$|/|^[\w-]{16,}$")
_HIGH_RATE = 0.75


def assign_roles(matches: Sequence[Match], explained: set[str]) -> list[Match]:
    """Best first. `explained` holds the paths that something else accounts for, and grows."""
    ranked = sorted(matches, key=_rank)
    owners: list[Match] = []
    is_sure = True  # that `explained` holds every file of the better columns
    for each in ranked:
        fresh = len(each.hits.keys() - explained)
        stands_alone = is_sure and each.rate >= _HIGH_RATE and 2 * fresh > len(each.hits)
        each.role = _role(each, owners, is_needed=fresh > 0, is_first=not explained, stands_alone=stands_alone)
        if each.role == "guess" and any("." in base_name(path) for path in each.files - explained):
            each.role = "keeper"
        if each.role != "guess":
            explained.update(each.files)
            is_sure = is_sure and each.is_whole
        if each.role == "owner":
            owners.append(each)
    return ranked


def _rank(match: Match) -> tuple[object, ...]:
    candidate = match.candidate
    doubts = (candidate.form == "text", candidate.is_history, candidate.is_label)
    return (*doubts, -len(match.hits), -match.rate, match.path_sql() is not None, not candidate.sounds_like_files)


def _role(match: Match, owners: Sequence[Match], *, is_needed: bool, is_first: bool, stands_alone: bool) -> Role:
    """A wrong owner makes false phantoms and a missed one false strays, so a doubtful column only keeps."""
    candidate = match.candidate
    shaped = 2 * sum(bool(_FILE_SHAPE.search(each.value)) for each in candidate.samples) > len(candidate.samples)
    if not (shaped or candidate.sounds_like_files or (len(match.hits) >= 3 and match.rate >= 0.5)):
        return "keeper" if is_needed and any("." in base_name(path) for path in match.hits) else "guess"
    is_split = match.is_shared and not match.layout.only_prefixed
    doubtful = (candidate.is_history or candidate.is_label) and not stands_alone
    if candidate.form == "text" or (doubtful and not is_first) or match.is_chance or is_split:
        return "keeper" if is_needed else "guess"
    if is_needed:
        return "owner" if is_first or match.rate >= 0.5 or candidate.sounds_like_files else "keeper"
    is_copy = doubtful or any(owner.candidate.table == candidate.table for owner in owners)
    return "owner" if candidate.sounds_like_files and match.rate >= 0.5 and not is_copy else "guess"

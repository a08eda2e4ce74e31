"""Picks a file for each row whose claim is more than one plain path: alternatives, wildcards, or an odd spelling."""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from stocktake.integrations.quarantined import in_quarantine
from stocktake.packing import BUCKETS, Buckets, Packed, batches
from stocktake.references.fingerprints import Fingerprints
from stocktake.references.rules import Claim, FileRule
from stocktake.references.spellings import OR
from stocktake.references.wildcards import Patterns, is_pattern


class Listed(NamedTuple):
    path: str
    size: str  # empty where a listing does not tell it


class Choice(NamedTuple):
    path: str  # empty if the row names nothing that could be in the root
    wanted: str
    unit: str
    size: str
    checksum: str


class _Match(NamedTuple):
    pattern: str
    path: str


class Chooser:
    def __init__(self, files: Buckets[Listed]) -> None:
        self._files = files

    def _paths(self) -> Iterator[str]:
        for bucket in range(BUCKETS):
            yield from self._files.columns(bucket, "path")[0]

    @cached_property
    def _listed(self) -> Fingerprints:
        return Fingerprints(self._paths())

    def choose(self, rule: FileRule, claims: Packed[Claim]) -> Iterator[Choice]:
        """For each claim, the first of its paths that is listed; failing that, a file that fits one of its patterns."""
        undecided = Packed(Choice)
        for batch in batches(claims, 5000):
            waiting = []
            for claim in batch:
                places = rule.places(claim.wanted)
                paths = [place for place in places if not is_pattern(place)]
                listed = next(filter(self._listed.__contains__, paths), "") if len(places) > 1 else ""
                if listed or len(paths) == len(places):
                    yield Choice(listed or next(iter(paths), ""), *claim)
                else:
                    waiting.append((OR.join(places), *claim))
            undecided.extend(waiting)
        if len(undecided):
            yield from self._by_pattern(undecided)

    def _by_pattern(self, undecided: Packed[Choice]) -> Iterator[Choice]:
        """The `path` of an undecided choice holds all of its places."""
        patterns = Patterns(place for each in undecided.column("path") for place in each.split(OR) if is_pattern(place))
        matches, matched = Buckets(_Match), Fingerprints()
        for batch in batches(patterns.matching(path for path in self._paths() if not in_quarantine(path)), 5000):
            matches.extend((match[0], match) for match in batch)
            matched.update(pattern for pattern, _ in batch)
        del patterns
        by_pattern = Buckets(Choice)
        for some in batches(undecided, 5000):
            chosen = []
            for places, *claim in some:
                if pattern := next(filter(matched.__contains__, places.split(OR)), ""):
                    chosen.append((pattern, (pattern, *claim)))
                else:
                    yield Choice(next((place for place in places.split(OR) if not is_pattern(place)), ""), *claim)
            by_pattern.extend(chosen)
        for bucket in range(BUCKETS):
            first_path = dict(sorted(matches.records(bucket), reverse=True))
            for pattern, *claim in by_pattern.records(bucket):
                yield Choice(first_path.get(pattern, ""), *claim)
            matches.discard(bucket)
            by_pattern.discard(bucket)

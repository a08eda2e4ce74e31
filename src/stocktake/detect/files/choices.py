"""Picks a file for each row whose claim is more than one plain path: alternatives, wildcards, or an odd spelling."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import chain, filterfalse
from typing import NamedTuple

from stocktake.detect.files.ignored import is_litter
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

    def choose(self, rule: FileRule, claims: Packed[Claim]) -> Iterator[Sequence[tuple[str, ...]]]:
        """Batches of `Choice`s: each claim's first listed path; failing that, a file that fits one of its patterns."""
        undecided, patterns = Packed(Choice), Patterns()
        for batch in batches(claims, 5000):
            every_place = rule.places_of_all([claim.wanted for claim in batch])
            places = list(chain.from_iterable(every_place))
            with_wildcards = set(filter(is_pattern, places))
            paths = [place for place in places if place not in with_wildcards]
            listed = set(self._listed.select(paths, paths)) if paths else set()
            decided, waiting = [], []
            for claim, own in zip(batch, every_place, strict=True):
                if not listed.isdisjoint(own):
                    decided.append((next(filter(listed.__contains__, own)), *claim))
                elif with_wildcards.isdisjoint(own):
                    decided.append((own[0] if own else "", *claim))
                else:
                    waiting.append((OR.join(own), *claim))
            undecided.extend(waiting)
            patterns.update(with_wildcards if waiting else ())
            yield decided
        if len(undecided):
            yield from self._by_pattern(undecided, patterns)

    def _by_pattern(self, undecided: Packed[Choice], patterns: Patterns) -> Iterator[Sequence[tuple[str, ...]]]:
        """The `path` of an undecided choice holds all of its places."""
        matches, matched = Buckets(_Match), Fingerprints()
        for batch in batches(patterns.matching(filterfalse(is_litter, self._paths())), 5000):
            keys = [pattern for pattern, _ in batch]
            matches.extend(zip(keys, batch, strict=True))
            matched.update(keys)
        by_pattern = Buckets(Choice)
        for some in batches(undecided, 5000):
            chosen = [each if OR not in each.path else _narrowed(each, matched) for each in some]
            by_pattern.extend(zip((each.path for each in chosen), chosen, strict=True))
        for bucket in range(BUCKETS):
            first_path = dict(sorted(zip(*matches.columns(bucket, *_Match._fields), strict=True), reverse=True))
            places, *claims = by_pattern.columns(bucket, *Choice._fields)
            paths = [first_path.get(place) or ("" if is_pattern(place) else place) for place in places]
            matches.discard(bucket)
            by_pattern.discard(bucket)
            yield list(zip(paths, *claims, strict=True))


def _narrowed(choice: Choice, matched: Fingerprints) -> Choice:
    """Keep one place: the first pattern that some file fits, or else the first path, whose twin may be there."""
    places = choice.path.split(OR)
    best = chain(filter(matched.__contains__, places), filterfalse(is_pattern, places), places)
    return choice._replace(path=next(best))

"""Picks a file for each row whose claim is more than one plain path: alternatives, wildcards, or an odd spelling."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import chain, filterfalse
from typing import NamedTuple

from stocktake.detect.files.ignored import is_litter
from stocktake.packing import BUCKETS, Buckets, batches
from stocktake.references.fingerprints import Fingerprints
from stocktake.references.rules import FileRule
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


class Listing:
    """A root's files, in buckets by their folded path."""

    def __init__(self) -> None:
        self.files = Buckets(Listed)

    def paths(self) -> Iterator[str]:
        for bucket in range(BUCKETS):
            yield from self.files.columns(bucket, "path")[0]

    @cached_property
    def fingerprints(self) -> Fingerprints:
        return Fingerprints(self.paths())


class Chooser:
    """For one rule. It gives each claim its first listed path; failing that, a file that fits one of its patterns."""

    def __init__(self, rule: FileRule, listing: Listing) -> None:
        self._rule, self._listing = rule, listing
        self._patterns = Patterns()
        # The claims that wait for the patterns to be matched. In place of a path, each holds its places.
        self._with_one_place = Buckets(Choice)
        self._with_several = Buckets(Choice)

    def choose(self, claims: Sequence[tuple[str, ...]]) -> Sequence[tuple[str, ...]]:
        """The `Choice`s that can be made at once. Plain claims need no look at the file system."""
        every_place = self._rule.places_of_all([wanted for wanted, *_ in claims])
        places = list(chain.from_iterable(every_place))
        patterns = set(filter(is_pattern, places))
        paths = [place for place in places if place not in patterns]
        listed = set(self._listing.fingerprints.select(paths, paths)) if paths else set()
        chosen, waiting = [], []
        for claim, own in zip(claims, every_place, strict=True):
            if not listed.isdisjoint(own):
                chosen.append((next(filter(listed.__contains__, own)), *claim))
            elif patterns.isdisjoint(own):
                chosen.append((own[0] if own else "", *claim))
            else:
                waiting.append((OR.join(own), *claim))
        self._with_one_place.extend((each[0], each) for each in waiting if OR not in each[0])
        self._with_several.extend((each[0], each) for each in waiting if OR in each[0])
        self._patterns.update(patterns if waiting else ())
        return chosen

    def choose_the_rest(self) -> Iterator[Sequence[tuple[str, ...]]]:
        matches, matched = Buckets(_Match), Fingerprints()
        for batch in batches(self._patterns.matching(filterfalse(is_litter, self._listing.paths())), 5000):
            matches.extend((match[0], match) for match in batch)
            matched.update(pattern for pattern, _ in (batch if len(self._with_several) else ()))
        self._patterns, waiting = Patterns(), self._with_one_place
        narrowed = (_narrowed(choice, matched) for choice in self._with_several.drain())
        waiting.extend((choice.path, choice) for choice in narrowed)
        for bucket in range(BUCKETS if len(waiting) else 0):
            first_path = dict(sorted(zip(*matches.columns(bucket, *_Match._fields), strict=True), reverse=True))
            places, *claims = waiting.columns(bucket, *Choice._fields)
            paths = [first_path.get(place) or ("" if is_pattern(place) else place) for place in places]
            matches.discard(bucket)
            waiting.discard(bucket)
            yield list(zip(paths, *claims, strict=True))


def _narrowed(choice: Choice, matched: Fingerprints) -> Choice:
    """Keep one place: the first pattern that some file fits, or else the first path, whose twin may be there."""
    places = choice.path.split(OR)
    best = chain(filter(matched.__contains__, places), filterfalse(is_pattern, places), places)
    return choice._replace(path=next(best))

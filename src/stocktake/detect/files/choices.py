"""Picks a file for each row whose claim is more than one plain path: alternatives, wildcards, or an odd spelling."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import chain, filterfalse
from operator import itemgetter
from typing import NamedTuple

from stocktake.core.fingerprints import Fingerprints
from stocktake.core.packing import Buckets, Packed, batches, join
from stocktake.detect.files.ignored import own_matches
from stocktake.files.rules import Claim, FileRule
from stocktake.files.spellings import OR, are_plain
from stocktake.files.wildcards import Patterns, is_pattern


class ListedFile(NamedTuple):
    path: str
    size: str  # empty where a listing does not tell it


class PlacedClaim(NamedTuple):
    """A `Claim`, after the path that was chosen for it."""

    path: str  # empty if the row names nothing that could be in the root
    wanted: str
    unit: str
    size: str
    checksum: str


class _Match(NamedTuple):
    pattern: str
    path: str


class RootListing:
    """A root's files, keyed by their folded path."""

    def __init__(self) -> None:
        self.files = Buckets(ListedFile)

    def paths(self) -> Iterator[str]:
        return chain.from_iterable(files.column("path") for (files,) in join(self.files, keep=True))

    @cached_property
    def fingerprints(self) -> Fingerprints:
        return Fingerprints(self.paths())


class Chooser:
    """For one rule. It gives each claim its first listed path; failing that, a file that fits one of its patterns."""

    def __init__(self, rule: FileRule, listing: RootListing) -> None:
        self._rule, self._listing = rule, listing
        self._patterns = Patterns()
        # The claims that wait for the patterns to be matched. In place of a path, a `PlacedClaim` holds its places.
        self._single_patterns = Buckets(Claim)
        self._with_one_place = Buckets(PlacedClaim)
        self._with_several = Packed(PlacedClaim)
        self.guesses = Fingerprints()  # the files that were picked from several that fit one pattern

    def choose(self, claims: Sequence[tuple[str, ...]]) -> Sequence[tuple[str, ...]]:
        """The `PlacedClaim`s that can be made at once. Plain claims need no look at the file system."""
        all_wanted = list(map(itemgetter(0), claims))
        if OR not in "".join(all_wanted) and are_plain(all_wanted) and all(map(is_pattern, all_wanted)):
            self._patterns.update(all_wanted)
            self._single_patterns.add(all_wanted, claims)
            return []
        every_place = self._rule.places_of_all(all_wanted)
        places = list(chain.from_iterable(every_place))
        patterns = set(filter(is_pattern, places))
        paths = [place for place in places if place not in patterns]
        listed = set(self._listing.fingerprints.select(paths, paths)) if paths else set()
        placed, waiting = [], []
        for claim, own in zip(claims, every_place, strict=True):
            if not listed.isdisjoint(own):
                placed.append((next(filter(listed.__contains__, own)), *claim))
            elif patterns.isdisjoint(own):
                placed.append((own[0] if own else "", *claim))
            else:
                waiting.append((OR.join(own), *claim))
        if waiting:
            self._with_several.extend(waiting)
            self._patterns.update(patterns)
        return placed

    def choose_the_rest(self) -> Iterator[Sequence[tuple[str, ...]]]:
        if not self._patterns:
            return
        matches, matched = Buckets(_Match), Fingerprints()
        for batch in batches(own_matches(self._patterns, self._listing.paths()), 5000):
            patterns = list(map(itemgetter(0), batch))
            matches.add(patterns, batch)
            if len(self._with_several):
                matched.update(patterns)
        self._patterns = Patterns()
        narrowed = (_narrowed(claim, matched) for claim in self._with_several.drain())
        self._with_one_place.extend((claim.path, claim) for claim in narrowed)
        for some_matches, single, with_one_place in join(matches, self._single_patterns, self._with_one_place):
            first_path = self._first_paths(*some_matches.columns(*_Match._fields))
            columns = single.columns(*Claim._fields)
            yield list(zip((first_path.get(pattern, "") for pattern in columns[0]), *columns, strict=True))
            placed = []
            for place, *claim in with_one_place:
                placed.append((first_path.get(place, "") if is_pattern(place) else place, *claim))
            yield placed

    def _first_paths(self, patterns: Sequence[str], paths: Sequence[str]) -> dict[str, str]:
        """Of the files that fit a pattern, each scan picks the same one."""
        first = dict(zip(patterns, paths, strict=True))
        if len(first) < len(patterns):
            with_several = set()
            for pattern, path in zip(patterns, paths, strict=True):
                if path != first[pattern]:
                    with_several.add(pattern)
                    first[pattern] = min(path, first[pattern])
            self.guesses.update(first[pattern] for pattern in with_several)
        return first


def _narrowed(claim: PlacedClaim, matched: Fingerprints) -> PlacedClaim:
    """Keep one place: the first pattern that some file fits, or else the first path, whose twin may be there."""
    places = claim.path.split(OR)
    best = chain(filter(matched.__contains__, places), filterfalse(is_pattern, places), places)
    return claim._replace(path=next(best))

"""Lists ranges of keys side by side, since a page can only be asked for when the one before it has come.

A listing begins as one range. When a page arrives, the rest of its range may be cut in two at a made-up key, and the
upper part is listed from there with `StartAfter`. No folders are needed.

Ranges do not overlap, so no key is doubled. Each range reads on until it meets a key beyond its end, and that must be
the very key with which the next range began, so none is lost. A store that fails this proof, or lists out of order, is
listed in one range.

Each cut costs at most one request, and is made only if the listing then still takes at most half again as many
requests as one range would.
"""

from array import array
from bisect import bisect_right
from collections import defaultdict, deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from os.path import commonprefix
from typing import Any, NamedTuple

from stocktake.integrations.s3.client import Pace

_MOST_REQUESTS = 1.5  # for each page of keys
_PAIRS_STUDIED = 50  # of neighbouring keys in a page, to learn where keys differ
_SHARDS = 2**16


class Page(NamedTuple):
    keys: list[str]
    entries: list[Any]  # one for each key
    token: str | None  # leads to the next page


class RangesUnusable(Exception):
    """The store refuses `StartAfter`, or its ranges do not join up."""


@dataclass(eq=False)
class KeyRange:
    after: str | None = None  # it holds the keys above this ...
    end: str | None = None  # ... up to and including this
    token: str | None = None
    latest: str | None = None  # the last key that it has read
    tokens: set[str] = field(default_factory=set)  # all that it was given, to notice a listing that goes in a circle


class RangeListing:
    """One listing. `fetch` gives the page at a range's token, or else its first page."""

    def __init__(self, fetch: Callable[[KeyRange], Page], pace: Pace, *, is_ordered: bool = True) -> None:
        self._fetch, self._pace = fetch, pace
        self.is_ordered = is_ordered  # False once the store has shown otherwise
        self._waiting = deque([KeyRange()])
        self._open_ranges = 1
        self._is_cut = False
        self._requests = 0
        self._page_size = 1
        self._given = array("q")  # the hash of each key so far, in case the listing must start again
        # The first key above each cut, as the range below it saw that, and as the range above did.
        self._ran_into: dict[str, str | None] = {}
        self._began_with: dict[str, str | None] = {}
        self._shape = _KeyShape()

    def entries(self) -> Iterator[Any]:
        """Each key's entry once, in no order."""
        try:
            for key_range, page in self._pace.side_by_side(self._fetch, self._waiting):
                yield from self._take(key_range, page)
        except RangesUnusable:
            self.is_ordered = False
            yield from self._rest_in_one_range()

    def _take(self, key_range: KeyRange, page: Page) -> list[Any]:
        """Return the page's entries that lie in the range, and queue what follows."""
        keys = page.keys
        self._requests += 1
        self._page_size = max(self._page_size, len(keys))
        if self.is_ordered and not _ascend(key_range.latest or key_range.after, keys):
            if self._is_cut:
                raise RangesUnusable
            self.is_ordered = False

        if key_range.after is not None and key_range.latest is None and (keys or not page.token):
            self._began_with[key_range.after] = keys[0] if keys else None
            self._prove_seam(key_range.after)
        inside = len(keys) if key_range.end is None else bisect_right(keys, key_range.end)
        is_finished = inside < len(keys) or not page.token
        if is_finished and key_range.end is not None:
            self._ran_into[key_range.end] = keys[inside] if inside < len(keys) else None
            self._prove_seam(key_range.end)

        if self.is_ordered:
            self._given.extend(map(hash, keys[:inside]))
            self._shape.learn(key_range.latest, keys)
        key_range.token = page.token
        key_range.latest = keys[-1] if keys else key_range.latest
        if is_finished:
            self._open_ranges -= 1
        else:
            self._waiting.append(key_range)
            self._cut(key_range, keys)
        return page.entries[:inside]

    def _prove_seam(self, cut: str) -> None:
        if cut not in self._ran_into or cut not in self._began_with:
            return
        ran_into, began_with = self._ran_into.pop(cut), self._began_with.pop(cut)
        if ran_into == began_with:
            return
        # The site may have written or deleted just there since the upper range began. Then a fresh start agrees.
        [(_, page)] = self._pace.side_by_side(self._fetch, deque([KeyRange(after=cut)]))
        self._requests += 1
        if next(iter(page.keys), None) != ran_into:
            raise RangesUnusable

    def _cut(self, key_range: KeyRange, keys: Sequence[str]) -> None:
        while self.is_ordered and keys and self._may_open_a_range():
            cut = self._shape.key_between(keys[0], keys[-1], key_range.end)
            if cut is None:
                return
            self._waiting.append(KeyRange(after=cut, end=key_range.end))
            key_range.end, self._is_cut = cut, True
            self._open_ranges += 1

    def _may_open_a_range(self) -> bool:
        """Each open range will end with one page that is partly, or wholly, the next range's."""
        allowed = _MOST_REQUESTS * len(self._given) / self._page_size
        return self._open_ranges < self._pace.at_once and self._requests + self._open_ranges + 1 <= allowed

    def _rest_in_one_range(self) -> Iterator[Any]:
        given: defaultdict[int, array[int]] = defaultdict(lambda: array("q"))  # a set would take eight times the memory
        for number in self._given:
            given[number % _SHARDS].append(number)
        del self._given[:]
        waiting = deque([KeyRange()])
        for key_range, page in self._pace.side_by_side(self._fetch, waiting):
            for key, entry in zip(page.keys, page.entries, strict=True):
                if hash(key) not in given.get(hash(key) % _SHARDS, ()):
                    yield entry
            if page.token:
                key_range.token = page.token
                waiting.append(key_range)


def _ascend(before: str | None, keys: Sequence[str]) -> bool:
    """Python orders text by code points, which is the order of its UTF-8 bytes, as in S3."""
    if before is not None and keys and keys[0] <= before:
        return False
    return all(lower < upper for lower, upper in pairwise(keys))


def _parting(one: str, other: str) -> int:
    """The first position at which two keys differ."""
    return len(commonprefix([one, other]))  # noqa: RUF071 - characters are meant, not folders


class _KeyShape:
    """Learns at which positions neighbouring keys part, and with which characters, to guess where more keys lie."""

    def __init__(self) -> None:
        self._positions: set[int] = set()
        self._alphabet: set[str] = set()

    def learn(self, before: str | None, keys: Sequence[str]) -> None:
        sample = [before] if before else []
        for start in range(0, len(keys), len(keys) // _PAIRS_STUDIED + 1):
            sample += keys[start : start + 2]
        for lower, upper in pairwise([*sample, *keys[-1:]]):
            position = _parting(lower, upper)
            if position < min(len(lower), len(upper)):
                self._positions.add(position)
                self._alphabet.update((lower[position], upper[position]))

    def key_between(self, first: str, last: str, end: str | None) -> str | None:
        """A key about halfway from `last` to `end`; None if little seems left. `first` to `last` was the newest page.

        It changes one character of `last`, as early as possible: after `2024/03/7f.jpg` it may give `2024/07`.
        """
        page_parts_at = _parting(first, last)
        # A store may echo the key in its answer, and XML cannot hold every character.
        alphabet = sorted(filter(str.isprintable, self._alphabet))
        for position in sorted(self._positions):
            stem = last[:position]
            if position > page_parts_at or position >= len(last) or not stem.isprintable():
                return None
            later = [stem + each for each in alphabet if each > last[position] and (end is None or stem + each < end)]
            page_spans = 0
            if position == page_parts_at:
                page_spans = sum(first[position : position + 1] < each <= last[position] for each in alphabet)
            if len(later) > page_spans:
                return later[(len(later) - 1) // 2]
        return None

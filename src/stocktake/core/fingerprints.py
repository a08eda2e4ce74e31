"""A set of texts that takes eight bytes for each, however long they are."""

from array import array
from bisect import bisect_left
from collections.abc import Iterable, Iterator
from itertools import compress
from typing import TypeVar

from stocktake.core.packing import batches

_MOST_IN_A_SET = 250_000  # a set is quicker, and takes ten times the memory
_SHARDS = 256
_LARGEST = 2**63 - 1
_Item = TypeVar("_Item")


class Fingerprints:
    """It holds only hashes. With a million texts on each side, one run in ten million takes one text for another.

    Python seeds its hashes afresh in each process, so such a mistake is not repeated. Callers use a hit only to keep a
    file, or to choose what to look at more closely.
    """

    def __init__(self, texts: Iterable[str] = ()) -> None:
        self._few: set[int] = set()
        self._shards: list[array[int]] = []
        self._is_sorted = True
        self.update(texts)

    def update(self, texts: Iterable[str]) -> None:
        for batch in batches(map(hash, texts), 5000):
            self._few.update(batch)
            if len(self._few) > _MOST_IN_A_SET:
                self._spill()

    def _spill(self) -> None:
        # Each shard holds the largest number, so that a search never runs off its end.
        self._shards = self._shards or [array("q", [_LARGEST]) for _ in range(_SHARDS)]
        for number in self._few:
            self._shards[number % _SHARDS].append(number)
        self._few, self._is_sorted = set(), False

    def _sort(self) -> None:
        for place, shard in enumerate(self._shards):
            self._shards[place] = array("q", sorted(shard))
        self._is_sorted = True

    def __contains__(self, text: str) -> bool:
        return self._has_hash(hash(text))

    def _has_hash(self, number: int) -> bool:
        if number in self._few:
            return True
        if not self._shards:
            return False
        if not self._is_sorted:
            self._sort()
        shard = self._shards[number % _SHARDS]
        return shard[bisect_left(shard, number)] == number

    def select(self, items: Iterable[_Item], keys: Iterable[str]) -> Iterator[_Item]:
        """The items whose key is in the set."""
        has_hash = self._has_hash if self._shards else self._few.__contains__
        return compress(items, map(has_hash, map(hash, keys)))

    def __bool__(self) -> bool:
        return bool(self._few or self._shards)

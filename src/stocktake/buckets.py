"""Holds millions of short strings in little memory, split so that equal keys meet in the same bucket."""

import zlib
from collections.abc import Iterable, Iterator

from stocktake.packing import batches

BUCKETS = 64
_LOOSE_FIELDS = 50_000  # joined while still in the processor's cache, a bucket's strings later come out side by side
_UNCOMPRESSED_FIELDS = 700_000  # up to here, compressing would cost time and save little


class Buckets:
    """Records of `width` strings, none of which may hold NUL. Join two of them one bucket at a time."""

    def __init__(self, width: int = 1) -> None:
        self._width = width
        self._loose: list[list[str]] = [[] for _ in range(BUCKETS)]
        self._packed: list[list[bytes]] = [[] for _ in range(BUCKETS)]
        self._loose_fields = 0
        self._count = 0
        self._level = 0

    def extend(self, keyed: Iterable[tuple[str, tuple[str, ...]]]) -> None:
        """Add each record to the bucket of its key."""
        loose = self._loose
        for batch in batches(keyed, 5000):
            for key, record in batch:
                loose[hash(key) % BUCKETS] += record
            self._count += len(batch)
            self._loose_fields += len(batch) * self._width
            if self._loose_fields > _LOOSE_FIELDS:
                self._pack()

    def _pack(self) -> None:
        if not self._level and self._count * self._width > _UNCOMPRESSED_FIELDS:
            self._level = 1
            for packed in self._packed:
                packed[:] = [zlib.compress(b"\0".join(map(zlib.decompress, packed)), self._level)] if packed else []
        for fields, packed in zip(self._loose, self._packed, strict=True):
            if fields:
                packed.append(zlib.compress("\0".join(fields).encode(errors="surrogatepass"), self._level))
                fields.clear()
        self._loose_fields = 0

    def columns(self, bucket: int) -> list[list[str]]:
        """One bucket's records, as a list for each of their fields."""
        fields: list[str] = []
        for packed in self._packed[bucket]:
            fields += zlib.decompress(packed).decode(errors="surrogatepass").split("\0")
        fields += self._loose[bucket]
        return [fields[start :: self._width] for start in range(self._width)]

    def discard(self, bucket: int) -> None:
        """Free a bucket that has been joined."""
        self._packed[bucket], self._loose[bucket] = [], []

    def drain(self) -> Iterator[tuple[str, ...]]:
        """Iterate for the last time, freeing each bucket on the way."""
        for bucket in range(BUCKETS):
            columns = self.columns(bucket)
            self.discard(bucket)
            yield from zip(*columns, strict=True)

    def __iter__(self) -> Iterator[tuple[str, ...]]:
        for bucket in range(BUCKETS):
            yield from zip(*self.columns(bucket), strict=True)

    def __len__(self) -> int:
        return self._count

"""Units are the rows, files and points that a finding is about, each named by text."""

import hashlib
import heapq
import itertools
import re
import zlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

MAX_UNITS = 1_000_000
NULL_KEY = r"\N"
_RUN = 100_000  # names that are sorted in memory at a time
_CHUNK = 2000

_NEEDS_ESCAPE = re.compile(r"\\(?=x(?:5c|[89a-f][0-9a-f]))|[\udc80-\udcff]")
_ESCAPE = re.compile(r"\\x(5c|[89a-f][0-9a-f])")
_KEY_PART = re.compile(r"(?:\A|,)((?:[^\\,]|\\.)*)", re.DOTALL)
_Item = TypeVar("_Item")


class _Packed(Sequence[str]):
    """Names in compressed chunks. A million of them take a tenth of the memory of a list."""

    def __init__(self, names: Iterable[str]) -> None:
        self._chunks: list[bytes] = []
        self._length = 0
        for chunk in batches(names, _CHUNK):
            self._chunks.append(zlib.compress("\0".join(chunk).encode(), level=1))
            self._length += len(chunk)

    def _unpack(self, chunk: bytes) -> list[str]:
        return zlib.decompress(chunk).decode().split("\0")

    def __iter__(self) -> Iterator[str]:
        return itertools.chain.from_iterable(map(self._unpack, self._chunks))

    def __len__(self) -> int:
        return self._length

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return list(itertools.islice(self, *index.indices(self._length)))
        chunk, place = divmod(range(self._length)[index], _CHUNK)
        return self._unpack(self._chunks[chunk])[place]


@dataclass(frozen=True)
class Units:
    """A sorted set of unit names. Past MAX_UNITS the list is cut; the count and the digest still cover all."""

    names: Sequence[str] = field(default_factory=list, repr=False)
    count: int = 0
    _cut_checksum: int = field(default=0, repr=False)

    @classmethod
    def of(cls, names: Iterable[str]) -> "Units":
        """No name may hold NUL, which PostgreSQL could not store either."""
        runs: list[Sequence[str]] = []
        for batch in batches(names, _RUN):
            run = sorted(set(batch), key=_order)
            runs.append(run if len(batch) < _RUN else _Packed(run))
        if len(runs) <= 1 and sum(map(len, runs)) <= MAX_UNITS:
            return cls(runs[0], len(runs[0])) if runs else cls()
        merged = (name for name, _ in itertools.groupby(heapq.merge(*runs, key=_order)))
        kept, cut, checksum = _Packed(itertools.islice(merged, MAX_UNITS)), 0, 0
        for name in merged:
            cut, checksum = cut + 1, checksum + zlib.crc32(name.encode())
        return cls(kept, len(kept) + cut, checksum)

    @classmethod
    def unnamed(cls, count: int) -> "Units":
        return cls([], count)

    @property
    def is_cut(self) -> bool:
        return 0 < len(self.names) < self.count

    def digest(self) -> str:
        digest = hashlib.sha256(f"{self.count} {self._cut_checksum}".encode())
        for batch in batches(self.names, 10_000):
            digest.update(("\0" + "\0".join(batch)).encode())
        return digest.hexdigest()

    def __bool__(self) -> bool:
        return self.count > 0


def _order(name: str) -> str:
    """Whole numbers sort by value."""
    return name.zfill(20) + name if name.isdigit() else name


def batches(items: Iterable[_Item], size: int) -> Iterator[list[_Item]]:
    iterator = iter(items)
    while batch := list(itertools.islice(iterator, size)):
        yield batch


def file_unit(path: str) -> str:
    r"""Name a file. A byte that is not UTF-8 reads `\xe9`, and a backslash that would look like one reads `\x5c`."""
    return _NEEDS_ESCAPE.sub(lambda found: f"\\x{ord(found[0]) & 0xFF:02x}", path)


def file_path(unit: str) -> str:
    """The inverse of `file_unit`."""
    return _ESCAPE.sub(lambda found: bytes.fromhex(found[1]).decode(errors="surrogateescape"), unit)


def key_parts(unit: str, width: int) -> list[str | None]:
    """The values of the `width` key columns that a row's unit names."""
    if width == 1:
        return [None if unit == NULL_KEY else unit]
    return [None if part == NULL_KEY else re.sub(r"\\([\\,])", r"\1", part) for part in _KEY_PART.findall(unit)]

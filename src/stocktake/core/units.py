"""Units are the rows, files and points that a finding is about, each named by text."""

import heapq
import itertools
import re
import zlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from stocktake.core.packing import Packed, batches

MAX_UNITS = 1_000_000
NULL_KEY = r"\N"
_RUN = 100_000  # names that are sorted in memory at a time
_LONGEST_JOINED_DETAIL = 500

_NEEDS_ESCAPE = re.compile(r"\\(?=x(?:5c|[89a-f][0-9a-f]))|[\udc80-\udcff]")
_ESCAPE = re.compile(r"\\x(5c|[89a-f][0-9a-f])")
_KEY_PART = re.compile(r"(?:\A|,)((?:[^\\,]|\\.)*)", re.DOTALL)


class Unit(NamedTuple):
    name: str
    detail: str = ""  # what is wrong with it, for a person: the absent path, both sizes, the value that dangles


@dataclass(frozen=True)
class Units:
    """A set of units, sorted by name. Past MAX_UNITS the list is cut; the count and the digest still cover all."""

    _kept: Packed[Unit] = field(default_factory=lambda: Packed(Unit), repr=False)
    count: int = 0
    _cut_checksum: int = field(default=0, repr=False)

    @classmethod
    def of(cls, names: Iterable[str]) -> "Units":
        return cls.detailed(zip(names, itertools.repeat("")))

    @classmethod
    def detailed(cls, units: Iterable[tuple[str, str]]) -> "Units":
        """From names with their details, neither of which may hold NUL. A repeated name keeps all of its details."""
        runs = list(map(_sorted_run, batches(units, _RUN)))
        if len(runs) == 1 and len(runs[0]) <= MAX_UNITS:
            return cls(runs[0], len(runs[0]))
        merged = _joined(heapq.merge(*(run.drain() for run in runs), key=_order))
        kept, cut, checksum = Packed(Unit, itertools.islice(merged, MAX_UNITS)), 0, 0
        for name, _ in merged:
            cut, checksum = cut + 1, checksum + zlib.crc32(name.encode())
        return cls(kept, len(kept) + cut, checksum)

    @classmethod
    def unnamed(cls, count: int) -> "Units":
        return cls(count=count)

    def to_json(self) -> list[Any]:
        return [self._kept.to_json(), self.count, self._cut_checksum]

    @classmethod
    def from_json(cls, given: Sequence[Any]) -> "Units":
        kept, count, cut_checksum = given
        return cls(Packed.from_json(Unit, kept), count, cut_checksum)

    @property
    def names(self) -> Sequence[str]:
        return self._kept.column("name")

    @property
    def is_cut(self) -> bool:
        return 0 < len(self._kept) < self.count

    def first(self, count: int) -> list[Unit]:
        return list(itertools.islice(self, count))

    def digest(self) -> str:
        """Of the names alone: a detail that changes does not make an issue another one."""
        import hashlib  # loading OpenSSL's digests takes time, and `check` needs none

        digest = hashlib.sha256(f"{self.count} {self._cut_checksum}".encode())
        for batch in batches(self.names, 10_000):
            digest.update(("\0" + "\0".join(batch)).encode())
        return digest.hexdigest()

    def __iter__(self) -> Iterator[Unit]:
        return iter(self._kept)

    def __bool__(self) -> bool:
        return self.count > 0


def _sorted_run(batch: list[tuple[str, str]]) -> Packed[Unit]:
    batch.sort(key=_order)
    run = Packed(Unit, _joined(batch), small_chunks=True)
    batch.clear()  # or it would stay in memory while the next is gathered
    return run


def _order(unit: tuple[str, str]) -> str:
    """Whole numbers sort by value."""
    name = unit[0]
    return name.zfill(20) + name if name.isdigit() else name


def _joined(units: Iterable[tuple[str, str]]) -> Iterator[tuple[str, str]]:
    """Make one unit of each run of sorted units that have the same name."""
    name, details = None, ""
    for following, detail in units:
        if following != name:
            if name is not None:
                yield name, details
            name, details = following, detail
        elif detail and len(details) < _LONGEST_JOINED_DETAIL and detail not in details.split("; "):
            details = f"{details}; {detail}" if details else detail
    if name is not None:
        yield name, details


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

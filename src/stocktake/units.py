"""Units are the rows, files and points that a finding is about, each named by text."""

import hashlib
import itertools
import re
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import TypeVar

MAX_UNITS = 1_000_000
NULL_KEY = r"\N"

_NEEDS_ESCAPE = re.compile(r"\\(?=x(?:5c|[89a-f][0-9a-f]))|[\udc80-\udcff]")
_ESCAPE = re.compile(r"\\x(5c|[89a-f][0-9a-f])")
_KEY_PART = re.compile(r"(?:\A|,)((?:[^\\,]|\\.)*)", re.DOTALL)
_Item = TypeVar("_Item")


@dataclass(frozen=True)
class Units:
    """A sorted set of unit names. Past MAX_UNITS the list is cut; the count and the digest still cover all."""

    names: list[str] = field(default_factory=list, repr=False)
    count: int = 0
    _cut_checksum: int = field(default=0, repr=False)

    @classmethod
    def of(cls, names: Iterable[str]) -> "Units":
        kept: list[str] = []
        cut = checksum = 0
        for batch in batches(names, MAX_UNITS // 4):
            kept += batch
            if len(kept) > MAX_UNITS:
                # Keeping the smallest names makes the cut the same whatever order they arrive in.
                kept = _sorted_once(kept)
                cut += len(kept[MAX_UNITS:])
                checksum += sum(zlib.crc32(name.encode()) for name in kept[MAX_UNITS:])
                del kept[MAX_UNITS:]
        kept = _sorted_once(kept)
        if all(map(str.isdigit, kept)):
            kept.sort(key=len)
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


def _sorted_once(names: list[str]) -> list[str]:
    names.sort()
    return [name for name, _ in itertools.groupby(names)]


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

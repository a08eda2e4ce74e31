"""Compares chunks with their rows' text, where the two are not in one database.

A million chunks do not fit in memory, so each is reduced to a fingerprint as it arrives: its length, a few characters
from its middle by which to find it, and a hash. The row's text is then fetched once, and searched for these.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from stocktake.db.titles import with_title
from stocktake.detect.mirrors.mirror import Mirror
from stocktake.detect.mirrors.records import Claim, Fault, Row
from stocktake.integrations.index import Scalar
from stocktake.text import plural

# The characters at which `str.split` splits, as a regular expression for PostgreSQL.
SPACING = r"[\t-\r\u001c- \u0085\u00a0\u1680\u2000-\u200a\u2028\u2029\u202f\u205f\u3000]"
_ANCHOR_LENGTH = 10
_BATCH_BYTES, _BATCH_ROWS = 8 * 2**20, 10_000


class Fingerprint(NamedTuple):
    length: int = 0
    anchor: str = ""
    hash: int = 0

    @classmethod
    def of(cls, values: Sequence[Scalar]) -> "Fingerprint":
        text = without_spacing(str(values[0])) if len(values) == 1 else ""
        start = _anchor_start(len(text))
        return cls(len(text), text[start : start + _ANCHOR_LENGTH], _hash(text))

    def occurrences(self, text: str, enough: int) -> int:
        """How often the chunk occurs in a text without spacing. Chunks may overlap, so occurrences may too."""
        offset, found = _anchor_start(self.length), 0
        place = text.find(self.anchor, offset)
        while place >= 0 and found < enough:
            found += _hash(text[place - offset : place - offset + self.length]) == self.hash
            place = text.find(self.anchor, place + 1) if found < enough else -1
        return found


def without_spacing(text: str) -> str:
    return "".join(text.split())


def _anchor_start(length: int) -> int:
    """Chunks often begin alike, so their middles tell them apart better."""
    return max(length - _ANCHOR_LENGTH, 0) // 2


def _hash(text: str) -> int:
    return hash(text) >> 16


def text_fault(key: str, unit: str, digest: object, absent: int, repeated: int, title: str) -> Fault:
    parts = [f"the text of {plural(absent, 'chunk')} is not in the row"] if absent else []
    parts += [f"{plural(repeated, 'chunk')} indexed more often than the row has it"] if repeated else []
    return Fault(key, unit, "text", str(digest), with_title(", and ".join(parts), title))


class TextComparison:
    """Collects rows with their chunks, and fetches the rows' text a batch at a time."""

    def __init__(self, mirror: Mirror) -> None:
        self._mirror = mirror
        self._waiting: dict[str, tuple[Row, Counter[Fingerprint]]] = {}
        self._bytes = 0

    def add(self, row: Row, claims: Sequence[Claim]) -> bool:
        """Returns whether the batch is full."""
        chunks = Counter(Fingerprint(c.text_length, c.text_anchor, c.text_hash) for c in claims if c.text_length)
        if chunks:
            self._waiting[row.unit] = row, chunks
            self._bytes += row.text_size
        return self._bytes > _BATCH_BYTES or len(self._waiting) >= _BATCH_ROWS

    def faults(self) -> Iterator[tuple[Row, Fault]]:
        """Compare the batch, and begin another."""
        waiting, self._waiting, self._bytes = self._waiting, {}, 0
        if not waiting:
            return
        mirror = self._mirror
        where, parameters = mirror.wanted_among(list(waiting))
        texts: defaultdict[str, list[str]] = defaultdict(list)  # rows may share a key
        for unit, text in mirror.select(mirror.registry.rows.unit, mirror.text, where=where, parameters=parameters):
            texts[unit].append(without_spacing(text))
        for unit, parts in texts.items():
            (row, chunks), text = waiting[unit], " ".join(sorted(parts))
            found = [(chunk.occurrences(text, copies), copies) for chunk, copies in chunks.items()]
            absent, repeated = sum(not times for times, _ in found), sum(0 < times < copies for times, copies in found)
            if absent or repeated:
                yield row, text_fault(row.key, unit, hash(text), absent, repeated, row.title)

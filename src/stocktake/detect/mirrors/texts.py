"""Compares chunks with their rows' text, where the two are not in one database.

A million chunks do not fit in memory, so each is reduced to a fingerprint as it arrives: its length, a few characters
from its middle by which to find it, and a hash. The row's text is then fetched once, and searched for these.

Text travels within a budget, so rows are dealt into slots by their keys.
A scan takes the slots of the rows that are stale already, up to half of its budget, and then goes on where the last
scan stopped. So every row comes round, and only one number is remembered.
"""

import itertools
import zlib
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from psycopg.sql import SQL

from stocktake.core.model import Memory, Note
from stocktake.core.text import plural
from stocktake.db.tables import with_title
from stocktake.detect.mirrors.mirror import Mirror
from stocktake.detect.mirrors.records import MirroredRow, PointKey, RowFault
from stocktake.integrations.index import Scalar

# The characters at which `str.split` splits, as a regular expression for PostgreSQL.
SPACING = r"[\t-\r\u001c- \u0085\u00a0\u1680\u2000-\u200a\u2028\u2029\u202f\u205f\u3000]"
_ANCHOR_LENGTH = 10
_BATCH_BYTES, _BATCH_ROWS = 8 * 2**20, 10_000
TOPIC = "mirror text"
_SLOTS = 2**16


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


def text_fault(key: str, unit: str, digest: object, absent: int, repeated: int, title: str) -> RowFault:
    parts = [f"the text of {plural(absent, 'chunk')} is not in the row"] if absent else []
    parts += [f"{plural(repeated, 'chunk')} indexed more often than the row has it"] if repeated else []
    return RowFault(key, unit, "text", str(digest), with_title(", and ".join(parts), title))


class TextComparison:
    """Collects rows with their chunks, and fetches the rows' text a batch at a time."""

    def __init__(self, mirror: Mirror) -> None:
        self._mirror = mirror
        self._waiting: dict[str, tuple[MirroredRow, Counter[Fingerprint]]] = {}
        self._bytes = 0

    def add(self, row: MirroredRow, claims: Sequence[PointKey]) -> bool:
        """Returns whether the batch is full."""
        chunks = Counter(Fingerprint(c.text_length, c.text_anchor, c.text_hash) for c in claims if c.text_length)
        if chunks:
            self._waiting[row.unit] = row, chunks
            self._bytes += row.text_size
        return self._bytes > _BATCH_BYTES or len(self._waiting) >= _BATCH_ROWS

    def faults(self) -> Iterator[tuple[MirroredRow, RowFault]]:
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


def _slot(form: str) -> int:
    return zlib.crc32(form.encode(errors="surrogatepass")) % _SLOTS


@dataclass(frozen=True)
class TextShare:
    slots: frozenset[int] | None = None  # None for all
    rows: int = 0
    of_rows: int = 0
    bytes_for_all: int = 0
    note: Note | None = None

    def holds(self, form: str) -> bool:
        return self.slots is None or _slot(form) in self.slots


ALL_TEXT = TextShare()


def choose_share(mirror: Mirror, budget: int, memory: Memory) -> TextShare:
    """A row costs twice its size, since its chunks travel too. With any budget at all, something is read."""
    totals = mirror.select(SQL("coalesce(2 * sum({}), 0)").format(mirror.text_size), where=mirror.is_wanted)
    if budget and sum(total for (total,) in totals) <= budget:
        return ALL_TEXT
    costs, rows = [0] * _SLOTS, [0] * _SLOTS
    for key, size in mirror.select(mirror.named_rows.unit, mirror.text_size, where=mirror.is_wanted):
        slot = _slot(mirror.keys.form(key))
        costs[slot] += 2 * size
        rows[slot] += 1
    chosen, spent = set(), 0
    stale = mirror.keys_of(memory.units_of(f"stale_index:{mirror.code}")).values()
    for slot in sorted({_slot(mirror.keys.form(key)) for key in stale}):
        if budget and spent + costs[slot] <= budget // 2:
            chosen.add(slot)
            spent += costs[slot]
    start = following = next((int(note.value) for note in memory.recall(TOPIC) if note.key == mirror.code), 0)
    has_advanced = False
    for slot in itertools.chain(range(start, _SLOTS), range(start)) if budget else ():
        if rows[slot] and slot not in chosen:
            if has_advanced and spent + costs[slot] > budget:
                break
            chosen.add(slot)
            spent, following, has_advanced = spent + costs[slot], (slot + 1) % _SLOTS, True
    read = sum(rows[slot] for slot in chosen)
    return TextShare(frozenset(chosen), read, sum(rows), sum(costs), Note(mirror.code, str(following)))

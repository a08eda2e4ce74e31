"""Chooses whose text one scan compares, where text has to travel.

Rows are dealt into slots by their keys. A scan takes the slots of the rows that are stale already, up to half of its
budget, and then goes on where the last scan stopped. So every row comes round, and only one number is remembered.
"""

import itertools
import zlib
from dataclasses import dataclass

from psycopg.sql import SQL

from stocktake.detect.mirrors.mirror import Mirror
from stocktake.model import Memory, Note

TOPIC = "mirror text"
_SLOTS = 2**16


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

"""Remembers which row had which item: a file under one rule, or a key in one mirror.

A scan passes `Sightings` every pair of an item and a row that it sees, and saves them. A pair that it no longer sees
is kept, with the time at which it was last seen, for as long as the item exists. That is the only evidence on which a
plan removes anything unasked.

The store holds the texts themselves, compressed, so no item can be taken for another. Each bucket is a log of changes,
and a scan writes only its own. Of two scans that overlap, the first to save wins, and the other saves nothing.
"""

import hashlib
import math
import time
import zlib
from collections import defaultdict
from collections.abc import Callable, Collection, Container, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import filterfalse, repeat
from typing import NamedTuple

from stocktake.core.errors import Unreachable, Unreadable
from stocktake.core.fingerprints import Fingerprints
from stocktake.core.model import EvidenceHead, EvidencePage, Memory
from stocktake.core.packing import BUCKETS, Buckets, Text, batches, join
from stocktake.core.paths import fold, fold_all
from stocktake.db.queries import Queries
from stocktake.db.rows import Rows
from stocktake.db.tables import Table
from stocktake.site.survey import Site

QUERIES = Queries(__file__)
_UNITS_IN_A_QUERY = 20_000
_BYTES_FOR_MERGING = 250_000  # in one scan, beyond as many as its own changes take
_FEWEST_PAGES_TO_MERGE = 8

# An entry is `item NUL row` for a pair that the last scan saw, `item NUL row NUL time` for one that was last seen at
# that time, and `NUL row NUL time` for a row that lacks its item and appeared at that time. That time is zero if the
# row had an item before.
_Entry = bytes
_Fields = tuple[str, str, float | None]
_BETWEEN_ENTRIES = b"\xff"  # no UTF-8 holds this byte


class Sighting(NamedTuple):
    item: str
    row: str
    last_seen: float  # by `time.time`
    is_shared: bool  # whether another row had the item too


class _FormerPair(NamedTuple):
    item: str
    row: str
    last_seen: float
    item_exists: bool
    is_stored: bool


class _Arrival(NamedTuple):
    row: str
    appeared_at: float


def subject_of(kind: str, rows: Rows, *facts: object) -> str:
    """The name under which sightings are kept. With another table, key or `facts`, nothing is known.

    `kind` is one word, such as `files`.
    """
    # A key that is widened to bigint names the same rows. One that becomes a UUID does not.
    key = [(column.name, column.category) for column in rows.key] or rows.unit.as_string()
    described = ascii((BUCKETS, rows.table.qualified, rows.table.oid, key, facts))
    return f"{kind} {hashlib.sha256(described.encode()).hexdigest()[:32]}"


class Sightings:
    """What is remembered of one subject. A scan makes this just before it reads the rows.

    A scan calls `observe_all`, or `observe` for each bucket, and then `save`. Anyone may ask `of` and `items_of`.
    """

    def __init__(self, memory: Memory, subject: str) -> None:
        self._memory, self.subject = memory, subject
        self._head = memory.evidence_head(subject)
        self._opened_at = time.time()
        self._pages_to_observe = memory.evidence_pages(subject, self._head)
        self._buckets_observed = 0
        self._former = Buckets(_FormerPair)
        self._arrivals = Buckets(_Arrival)
        self._new_pages: list[EvidencePage] = []
        self._bytes_for_merging = _BYTES_FOR_MERGING

    def observe_all(self, pairs: Iterable[tuple[str, str]], existing: Iterable[str]) -> None:
        """`pairs` are all items with the rows that have them now. `existing` holds the other items that exist."""
        seen, others = Buckets(Sighting), Buckets(Text)
        seen.extend((fold(item), (item, row, 0, False)) for item, row in pairs)
        others.extend((fold(item), (item,)) for item in existing)
        for some_seen, some_others in join(seen, others):
            items, rows = some_seen.columns("item", "row")
            self.observe(items, rows, {*items, *some_others.column("text")})

    def observe(self, items: Sequence[str], rows: Sequence[str], existing: Container[str]) -> None:
        """The same for the next bucket of a join by `fold(item)`."""
        bucket, pages = self._buckets_observed, next(self._pages_to_observe)
        stored, _ = _merged(pages)
        seen = _encoded([f"{item}\0{row}" for item, row in zip(items, rows, strict=True)])
        added = set(filterfalse(stored.__contains__, seen))
        stored.difference_update(seen)
        removed, former, arrivals = [], [], []
        for entry in stored:
            item, row, last_seen = _decoded(entry)
            if last_seen is None:
                removed.append(entry)
                former.append(_FormerPair(item, row, self._head.seen_at, item in existing, is_stored=False))
            elif not item:
                arrivals.append(_Arrival(row, last_seen))
            elif entry.rpartition(b"\0")[0] in added:
                removed.append(entry)
            else:
                former.append(_FormerPair(item, row, last_seen, item in existing, is_stored=True))
        self._former.extend((fold(pair.item), pair) for pair in former)
        self._arrivals.extend((arrival.row, arrival) for arrival in arrivals)
        self._merge_small_pages(pages)
        self._add_page(bucket, self._head.version + 1, added, removed)
        self._buckets_observed += 1

    def save(self, lacking: Iterable[str] = (), may_return: Callable[[str], bool] = lambda _: False) -> None:
        """Store what was observed.

        `lacking` are the rows that should have an item and have none; what they once had stays known. So does an absent
        item that `may_return`, as from the quarantine.
        """
        assert self._is_observed
        rows = _by_row(lacking)
        lacking_rows = Fingerprints(row for (row,) in rows)
        were_sound = self._rows_that_were_sound()
        number = self._head.version + 2
        for bucket, (former, arrivals, some_rows) in enumerate(join(self._former, self._arrivals, rows, keep=True)):
            added, removed = [], []
            for pair in former:
                stays = pair.item_exists or pair.row in lacking_rows or may_return(pair.item)
                if stays and not pair.is_stored:
                    added.append(_timed(pair.item, pair.row, pair.last_seen))
                elif pair.is_stored and not stays:
                    removed.append(_timed(pair.item, pair.row, pair.last_seen))
            appeared_at = dict(iter(arrivals))
            lacking_now = set(some_rows.column("text"))
            for row in lacking_now - appeared_at.keys():
                added.append(_timed("", row, 0.0 if row in were_sound else self._opened_at))
            removed += (_timed("", row, appeared_at[row]) for row in appeared_at.keys() - lacking_now)
            self._add_page(bucket, number, _encoded(added), _encoded(removed))
        pages, self._new_pages = self._new_pages, []
        self._memory.save_evidence(self.subject, self._head, EvidenceHead(number, self._opened_at), pages)

    def of(self, items: Iterable[str]) -> Iterator[Sighting]:
        """Each row that was seen to have one of these items. After `observe`, only those that have it no longer."""
        asked = Buckets(Text)
        for batch in batches(items, 5000):
            asked.extend(zip(fold_all(batch), zip(batch), strict=True))
        if not len(asked):
            return
        pairs_of = self._former_pairs_of if self._is_observed else self._stored_pairs_of
        for pairs in pairs_of(asked):
            last_seen: defaultdict[str, dict[str, float]] = defaultdict(dict)
            for item, row, moment in pairs:
                last_seen[item][row] = moment or self._head.seen_at
            for item, rows in last_seen.items():
                yield from (Sighting(item, row, moment, len(rows) > 1) for row, moment in rows.items())

    def items_of(self, rows: Iterable[str]) -> dict[str, list[str]]:
        """The items that each of these rows was seen to have, as far as that is saved."""
        wanted, found = set(_encoded(rows)), defaultdict(list)
        if wanted:
            for entries in self._stored_entries():
                for item, row, _ in (_decoded(entry) for entry in entries if entry.split(b"\0")[1] in wanted):
                    if item:
                        found[row].append(item)
        return dict(found)

    def latest_arrival(self, lacking: Iterable[str]) -> float:
        """When the newest of these rows appeared, leaving out those that have lost an item. Zero for none."""
        rows = _by_row(lacking)
        if not len(rows):
            return 0
        if self._is_observed:
            were_sound, arrivals = self._rows_that_were_sound(), self._arrivals
        else:
            were_sound, arrivals = Fingerprints(), Buckets(_Arrival)
            for entries in self._stored_entries():
                decoded = list(map(_decoded, entries))
                were_sound.update(row for _, row, moment in decoded if moment is None)
                arrivals.extend((row, (row, moment)) for item, row, moment in decoded if not item)
        latest = 0.0
        for some_rows, some_arrivals in join(rows, arrivals, keep=True):
            appeared_at = dict(iter(some_arrivals))
            for (row,) in some_rows:
                if row in appeared_at:
                    latest = max(latest, appeared_at[row])
                elif row not in were_sound:
                    return math.inf
        return latest

    @property
    def _is_observed(self) -> bool:
        return self._buckets_observed == BUCKETS

    def _rows_that_were_sound(self) -> Fingerprints:
        """Those that had an item at the last scan, and have it no longer. An older row's key may have been reused."""
        return Fingerprints(pair.row for pair in self._former if not pair.is_stored)

    def _former_pairs_of(self, items: Buckets[Text]) -> Iterator[list[_Fields]]:
        for some_items, former in join(items, self._former, keep=True):
            wanted = set(some_items.column("text"))
            yield [(pair.item, pair.row, pair.last_seen) for pair in former if pair.item in wanted]

    def _stored_pairs_of(self, items: Buckets[Text]) -> Iterator[list[_Fields]]:
        for (some_items,), entries in zip(join(items), self._stored_entries(), strict=True):
            wanted = set(_encoded(some_items.column("text"))) - {b""}
            yield [_decoded(entry) for entry in entries if entry.partition(b"\0")[0] in wanted]

    def _stored_entries(self) -> Iterator[set[_Entry]]:
        """Those of each bucket in turn."""
        for pages in self._memory.evidence_pages(self.subject, self._head):
            entries, _ = _merged(pages)
            yield entries

    def _add_page(self, bucket: int, number: int, added: Collection[_Entry], removed: Collection[_Entry]) -> None:
        if added or removed:
            page = EvidencePage(bucket, number, number, _packed(added), _packed(removed))
            self._new_pages.append(page)
            self._bytes_for_merging += page.size

    def _merge_small_pages(self, pages: Sequence[EvidencePage]) -> None:
        """Keep the log short. A page is written again only when as many bytes have come after it, so that is rare."""
        later_bytes = sum(page.size for page in pages)
        for place, page in enumerate(pages):
            later_bytes -= page.size
            if page.size <= later_bytes:
                if len(pages) - place >= _FEWEST_PAGES_TO_MERGE and self._bytes_for_merging > 0:
                    added, removed = map(_packed, _merged(pages[place:]))
                    merged = page._replace(last_number=pages[-1].last_number, added=added, removed=removed)
                    self._new_pages.append(merged)
                    self._bytes_for_merging -= merged.size
                return


def _merged(pages: Iterable[EvidencePage]) -> tuple[set[_Entry], set[_Entry]]:
    """What the pages add and remove together. A page adds only what is not there, and removes only what is."""
    added, removed = set[_Entry](), set[_Entry]()
    for page in pages:
        for entry in _unpacked(page.removed):
            if entry in added:
                added.remove(entry)
            else:
                removed.add(entry)
        entries = _unpacked(page.added)
        added.update(entries)
        if removed:
            returned = removed.intersection(entries)
            added -= returned
            removed -= returned
    return added, removed


def _packed(entries: Collection[_Entry]) -> bytes:
    return zlib.compress(_BETWEEN_ENTRIES.join(entries), 1) if entries else b""


def _unpacked(data: bytes) -> list[_Entry]:
    return zlib.decompress(data).split(_BETWEEN_ENTRIES) if data else []


def _timed(item: str, row: str, moment: float) -> str:
    return f"{item}\0{row}\0{moment!r}"


def _encoded(texts: Iterable[str]) -> list[_Entry]:
    return list(map(str.encode, texts, repeat("utf-8"), repeat("surrogatepass")))


def _decoded(entry: _Entry) -> _Fields:
    item, row, *moment = entry.decode("utf-8", "surrogatepass").split("\0")
    return item, row, float(moment[0]) if moment else None


def _by_row(rows: Iterable[str]) -> Buckets[Text]:
    buckets = Buckets(Text)
    buckets.extend((row, (row,)) for row in rows)
    return buckets


def archived(
    site: Site, rows: Rows, units: Sequence[str], named_by: Sequence[str] = (), *, are_its_keys: bool = True
) -> Iterator[str]:
    """Those of `units` whose key is in an archive, or in the table behind a view that no longer shows it.

    Where such a table cannot be asked, that is all of them. `named_by` are the columns that name a row without a key.
    Unless the units `are_its_keys`, they may be of any type.
    """
    if not units:
        return
    key = [column.name for column in rows.key]
    naming_columns = key or named_by
    for name in _tables_that_may_hold(site, rows.table):
        other = site.inventory.find(name)
        if other is None or not naming_columns or not other.columns.keys() >= set(naming_columns):
            yield from units
            return
        kept = Rows(other, tuple(other.columns[column] for column in key))
        kept = replace(kept, named_by=tuple(other.columns[column].sql for column in named_by))
        is_lookup = are_its_keys and bool(key) and kept.key[0].declared_type == rows.key[0].declared_type
        try:
            yield from _held_by(site, kept, units, is_lookup=is_lookup)
        except Unreachable:
            raise
        except Unreadable:
            yield from units
            return


def _tables_that_may_hold(site: Site, table: Table) -> list[str]:
    """An archive is any other table with all of this one's columns."""
    columns = list(table.columns)
    found = site.reader.rows(QUERIES["tables_with_all_columns"], table.oid, columns, site.config.store.schema_name)
    if table.kind in ("v", "m"):
        found = [*found, *site.reader.rows(QUERIES["table_behind_a_view"], table.oid, columns)]
    return list(dict.fromkeys(name for (name,) in found))


def _held_by(site: Site, rows: Rows, units: Sequence[str], *, is_lookup: bool) -> Iterator[str]:
    """`is_lookup` says that the units are values of the key's type, so that PostgreSQL can pick their rows."""
    wanted = Fingerprints(units)
    with site.reader.snapshot(rows.table) as snapshot:
        where, parameters = rows.near(units) if is_lookup and len(units) <= _UNITS_IN_A_QUERY else (None, [])
        for (unit,) in rows.stream(snapshot, rows.unit, where=where, parameters=parameters):
            if unit in wanted:
                yield unit

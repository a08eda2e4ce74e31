"""Turns what several queries found wrong with a registry's rows into units, with each row counted once."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from psycopg.sql import SQL, Composable

from stocktake.db.rows import Rows
from stocktake.db.titles import with_title
from stocktake.packing import BUCKETS, Buckets, Packed
from stocktake.units import Units


class RowFault(NamedTuple):
    name: str
    fingerprint: str  # tells apart the rows that share a name
    title: str
    detail: str


def fingerprint(rows: Rows) -> Composable:
    """A digest of the values given to `Rows.about`. Every query judges two rows with the same one alike."""
    if rows.has_unique_names:
        return SQL("''::text")
    return SQL("md5(ROW({})::text)").format(SQL(", ").join(rows.named_by + rows.conditions))


def units_of(rows: Rows, results: Iterable[Packed[RowFault]]) -> Units:
    """Each of `results` holds what one query found, with one fault for each row."""
    found = [faults for faults in results if len(faults)]
    faults = found[0] if len(found) == 1 else _merged(found)
    return Units.detailed(rows.numbered((name, with_title(detail, title)) for name, _, title, detail in faults))


def _merged(results: Sequence[Packed[RowFault]]) -> Iterator[RowFault]:
    """If one query found a row three times and another twice, there are three such rows, and two have both faults."""
    buckets = [Buckets(RowFault) for _ in results]
    for each, faults in zip(buckets, results, strict=True):
        each.extend((fault.name, fault) for fault in faults)
    for bucket in range(BUCKETS if results else 0):
        by_row: defaultdict[tuple[str, str, int], list[RowFault]] = defaultdict(list)
        for each in buckets:
            times = Counter[tuple[str, str]]()
            for fault in each.records(bucket):
                times[fault.name, fault.fingerprint] += 1
                by_row[fault.name, fault.fingerprint, times[fault.name, fault.fingerprint]].append(fault)
            each.discard(bucket)
        for faults_of_row in by_row.values():
            yield faults_of_row[0]._replace(detail="; ".join(fault.detail for fault in faults_of_row))

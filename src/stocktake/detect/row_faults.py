"""Turns what several queries found wrong with a registry's rows into units, with each row counted once."""

import threading
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

from psycopg.sql import SQL, Composable

from stocktake.db.rows import Rows
from stocktake.db.titles import with_title
from stocktake.packing import Buckets, Packed, join
from stocktake.units import Units


class Suspect(NamedTuple):
    """A row that a query found."""

    name: str
    value: str  # what is wrong with it, such as the value that dangles; empty for NULL
    fingerprint: str  # tells apart the rows that share a name
    title: str


class Faults(NamedTuple):
    """What one query found, with one entry for each row."""

    suspects: Packed[Suspect]
    describe: Callable[[str], str] = str  # a unit's detail, from the suspect's value


def fingerprint(rows: Rows) -> Composable:
    """A digest of the values given to `Rows.about`. Every query judges two rows with the same one alike."""
    if rows.has_unique_names:
        return SQL("''::text")
    return SQL("md5(ROW({})::text)").format(SQL(", ").join(rows.named_by + rows.conditions))


def units_of(rows: Rows, results: Iterable[Faults]) -> Units:
    found = [faults for faults in results if len(faults.suspects)]
    if not found:
        return Units()
    suspects, describe = found[0] if len(found) == 1 else (_merged(found), str)
    units = ((name, with_title(describe(value), title)) for name, value, _, title in suspects)
    return Units.detailed(rows.numbered(units))


class OrphanCount:
    """Counts a registry's orphaned rows, each once, although its births and its relations are checked apart."""

    def __init__(self, rows: Rows, checks: int) -> None:
        self._rows, self._awaited = rows, checks
        self._faults: list[Faults] = []
        self._counts: list[int] = []
        self._lock = threading.Lock()

    def add(self, faults: Iterable[Faults], count: int) -> int | None:
        """Take in what one check found, which is `count` rows. The last check gets the total, and the others None."""
        with self._lock:
            self._awaited -= 1
            if count:
                self._faults += faults
                self._counts.append(count)
            if self._awaited:
                return None
            found, self._faults = self._faults, []
            if len(self._counts) > 1:
                return units_of(self._rows, found).count
            return sum(self._counts)


def _merged(results: Sequence[Faults]) -> Iterator[Suspect]:
    """Each row once, with its details as its value.

    If one query found a row three times and another twice, there are three such rows, and two have both faults.
    """
    buckets = [Buckets(Suspect) for _ in results]
    for each, faults in zip(buckets, results, strict=True):
        each.extend((suspect.name, suspect) for suspect in faults.suspects)
    for step in join(*buckets):
        by_row: dict[tuple[str, str, int], Suspect] = {}
        for suspects, faults in zip(step, results, strict=True):
            times = Counter[tuple[str, str]]()
            for name, value, mark, title in suspects:
                times[name, mark] += 1
                row, detail = (name, mark, times[name, mark]), faults.describe(value)
                if row in by_row:
                    detail = f"{by_row[row].value}; {detail}"
                by_row[row] = Suspect(name, detail, mark, title)
        yield from by_row.values()

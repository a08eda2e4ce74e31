"""The full list of units that is kept beside each issue."""

import itertools
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager
from typing import Any, NamedTuple

from stocktake.core.errors import Refused
from stocktake.core.model import Coverage
from stocktake.core.packing import Buckets, batches, join
from stocktake.core.units import Unit, Units
from stocktake.db.queries import Queries
from stocktake.store.issues.lookup import StoredFinding
from stocktake.store.session import Transaction

QUERIES = Queries(__file__)
_BATCH = 20_000
_COMPARED_AT_ONCE = 125_000


class _StoredUnit(NamedTuple):
    place: str  # the row's ctid
    name: str
    wrong_since: str  # empty for a unit that the issue was opened with


def _stream(transaction: Transaction, query: str, **parameters: object) -> Iterator[tuple[Any, ...]]:
    return transaction.connection.cursor().stream(transaction.compose(QUERIES[query]), parameters, size=_BATCH)


def start_units(transaction: Transaction, finding_id: int, units: Units) -> int:
    """Store the units of an issue that has none, and return how many they are."""
    _copy(transaction, "copy_first", ((finding_id, *unit) for unit in units))
    return len(units.names)


def replace_units(transaction: Transaction, finding_id: int, units: Units) -> int:
    """Write only the difference from what is stored, and return how many units are new."""
    stored, wanted = _differences(transaction, finding_id, units)
    for places in batches((row.place for row in stored), _BATCH):
        transaction.execute(QUERIES["delete"], {"places": places})
    now, new = transaction.value(QUERIES["now"]), 0

    def rows() -> Iterator[tuple[object, ...]]:
        nonlocal new
        for some_stored, some_wanted in join(stored, wanted):
            earlier = dict(zip(*some_stored.columns("name", "wrong_since"), strict=True))
            for name, detail in some_wanted:
                new += name not in earlier
                yield finding_id, name, detail, earlier.get(name, now) or None

    if wanted:
        _copy(transaction, "copy_later", rows())
    return new


def _differences(transaction: Transaction, finding_id: int, units: Units) -> tuple[Buckets[_StoredUnit], Buckets[Unit]]:
    """The stored units that are not wanted as they are, and the wanted ones that are not stored as they are.

    Most units are the same on both sides. Comparing their hashes takes a third of the memory of comparing their texts.
    """
    unmatched, stored, wanted = set(map(hash, units)), Buckets(_StoredUnit), Buckets(Unit)

    def unwanted() -> Iterator[tuple[str, tuple[str, ...]]]:
        for place, name, detail, wrong_since in _stream(transaction, "stored", finding=finding_id):
            if (key := hash((name, detail))) in unmatched:
                unmatched.remove(key)
            else:
                yield name, (place, name, wrong_since)

    stored.extend(unwanted())
    if unmatched:
        wanted.extend((unit.name, unit) for unit in units if hash(unit) in unmatched)
    return stored, wanted


def _copy(transaction: Transaction, query: str, rows: Iterable[tuple[object, ...]]) -> None:
    if transaction.copy(QUERIES[query], rows) > _BATCH:
        transaction.execute(QUERIES["analyze"])


def units_left_out(transaction: Transaction, finding_id: int, coverage: Coverage, found: Units) -> Units:
    """The issue's units that a check neither found wrong again nor saw sound."""

    def left_out() -> Iterator[tuple[str, str]]:
        for rows in batches(_stream(transaction, "unordered", finding=finding_id), _COMPARED_AT_ONCE):
            batch: dict[str, str] = dict(rows)
            if names := coverage.left_out(batch):
                names.difference_update(found.names)
                yield from ((name, batch[name]) for name in names)

    return Units() if coverage.is_everything else Units.detailed(left_out())


def union(first: Units, second: Units) -> Units:
    return Units.detailed(itertools.chain(first, second))


def forget_units(transaction: Transaction, finding_id: int) -> None:
    transaction.execute(QUERIES["forget"], {"finding": finding_id})


def first_names(transaction: Transaction, finding_id: int, limit: int | None) -> list[str]:
    """The names of an issue's units in order; all of them if `limit` is None."""
    return [name for name, _ in _stream(transaction, "first", finding=finding_id, limit=limit)]


def read_units(transaction: Transaction, finding_id: int, limit: int | None) -> list[Unit]:
    """An issue's units in order; all of them if `limit` is None."""
    return list(map(Unit._make, _stream(transaction, "first", finding=finding_id, limit=limit)))


def stream_units(begin: Callable[[], AbstractContextManager[Transaction]], issue: StoredFinding) -> Iterator[Unit]:
    """An issue's units in order, a page for each transaction, so that a slow reader holds none open.

    Raises `Refused` if a scan changes them meanwhile: the pages would add up to a list that never was.
    """
    after = ""
    while True:
        with begin() as transaction:
            page = transaction.rows(QUERIES["page"], {"finding": issue.finding_id, "after": after, "limit": _BATCH})
            if not transaction.row(QUERIES["unchanged"], vars(issue)):
                raise Refused(f"A scan changed {issue.coalesce_key}, so this list is incomplete. Ask for it again.")
        yield from (Unit(row["unit"], row["detail"]) for row in page)
        if len(page) < _BATCH:
            return
        after = page[-1]["place"] + "\x01"  # the least text that sorts after it

"""The full list of units that is kept beside each issue."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager

from stocktake.db.queries import Queries
from stocktake.errors import Refused
from stocktake.model import Extent
from stocktake.packing import batches
from stocktake.store.session import Record, Transaction
from stocktake.units import Units

QUERIES = Queries(__file__)
_BATCH = 20_000


def replace_units(transaction: Transaction, finding_id: int, units: Units) -> int:
    """Write only the difference from what is stored, and return how many units are new."""
    new, gone = set(units.names), []
    stored = transaction.compose(QUERIES["stored"])
    for place, unit in transaction.connection.cursor().stream(stored, {"finding": finding_id}, size=_BATCH):
        if unit in new:
            new.remove(unit)
        else:
            gone.append(place)
    for places in batches(gone, _BATCH):
        transaction.execute(QUERIES["delete"], {"places": places})
    if new:
        with transaction.connection.cursor().copy(transaction.compose(QUERIES["copy"]), {}) as copy:
            for unit in units.names:
                if unit in new:
                    copy.write_row((finding_id, unit))
    if len(new) > _BATCH:
        transaction.execute(QUERIES["analyze"])
    return len(new)


def covers_issue(transaction: Transaction, extent: Extent, coalesce_key: str, finding_id: int) -> bool:
    """Whether a scan has a verdict on every unit that the issue holds."""
    coverage = extent.coverage(coalesce_key)
    if coverage is None:
        return False
    return coverage.is_everything or not coverage.left_out(first_units(transaction, finding_id, None))


def forget_units(transaction: Transaction, finding_id: int) -> None:
    transaction.execute(QUERIES["forget"], {"finding": finding_id})


def first_units(transaction: Transaction, finding_id: int, limit: int | None) -> list[str]:
    """An issue's units in order; all of them if `limit` is None."""
    query = transaction.compose(QUERIES["first"])
    rows = transaction.connection.cursor().stream(query, {"finding": finding_id, "limit": limit}, size=_BATCH)
    return [unit for (unit,) in rows]


def all_units(begin: Callable[[], AbstractContextManager[Transaction]], issue: Record) -> Iterator[str]:
    """An issue's units in order, a page for each transaction, so that a slow reader holds none open.

    Raises `Refused` if a scan changes them meanwhile: the pages would add up to a list that never was.
    """
    after = ""
    while True:
        with begin() as transaction:
            page = transaction.rows(QUERIES["page"], {"finding": issue["finding_id"], "after": after, "limit": _BATCH})
            if not transaction.row(QUERIES["unchanged"], issue):
                raise Refused(f"A scan changed {issue['coalesce_key']}, so this list is incomplete. Ask for it again.")
        yield from (row["unit"] for row in page)
        if len(page) < _BATCH:
            return
        after = page[-1]["place"] + "\x01"  # the least text that sorts after it

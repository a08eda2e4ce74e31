"""Pages through an issue's units, and searches them."""

from dataclasses import dataclass

from stocktake.db.queries import Queries
from stocktake.store.session import Transaction
from stocktake.web.matching import found_in, patterns
from stocktake.web.parameters import UnitFilter

QUERIES = Queries(__file__)
_SORTED_LENGTH = 400  # unit_order() looks no further


@dataclass(frozen=True)
class UnitPage:
    units: list[str]
    has_more: bool
    next: str | None


def unit_page(transaction: Transaction, finding_id: int, wanted: UnitFilter) -> UnitPage:
    values: dict[str, object] = {"finding": finding_id, "limit": wanted.per_page, "after": wanted.after}
    if wanted.q.strip():
        rows = transaction.rows(QUERIES["search"], values | patterns(wanted.q), matches=found_in("unit"))
        found = [row["unit"] for row in rows]
        return UnitPage(found[: wanted.per_page], len(found) > wanted.per_page, None)
    units = [row["unit"] for row in transaction.rows(QUERIES["page"], values)]
    last = units[-1][:_SORTED_LENGTH] if units else None
    has_more = last is not None and bool(transaction.row(QUERIES["page"], values | {"after": last, "limit": 1}))
    return UnitPage(units, has_more, last if has_more else None)

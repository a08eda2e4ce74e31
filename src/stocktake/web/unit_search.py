"""Pages through an issue's units, and searches them."""

from collections.abc import Iterator
from dataclasses import dataclass

from stocktake.db.queries import Queries
from stocktake.issues.unit_lists import all_units
from stocktake.store.session import Store, Transaction
from stocktake.web.matching import fold, like_patterns, rough_pattern, spellings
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
    if patterns := like_patterns(wanted.q):
        values |= {"patterns": patterns, "rough": rough_pattern(wanted.q)}
        found = [row["unit"] for row in transaction.rows(QUERIES["search"], values)]
        return UnitPage(found[: wanted.per_page], len(found) > wanted.per_page, None)
    units = [row["unit"] for row in transaction.rows(QUERIES["page"], values)]
    last = units[-1][:_SORTED_LENGTH] if units else None
    has_more = last is not None and bool(transaction.row(QUERIES["page"], values | {"after": last, "limit": 1}))
    return UnitPage(units, has_more, last if has_more else None)


def matching_units(store: Store, finding_id: int, wanted: str) -> Iterator[str]:
    """Every unit that a search for `wanted` matches, in order."""
    units, parts = all_units(store, finding_id), spellings(wanted)
    return (unit for unit in units if any(map(fold(unit).__contains__, parts))) if wanted.strip() else units

"""Pages through an issue's units, and searches their names and details."""

from dataclasses import dataclass

from psycopg.sql import Composable, Identifier

from stocktake.db.queries import Queries
from stocktake.issues.lookup import StoredFinding
from stocktake.issues.matching import Search
from stocktake.store.session import Transaction
from stocktake.units import Unit

QUERIES = Queries(__file__)
_SORTED_LENGTH = 400  # unit_order() looks no further
_FEW = 10_000  # so many matches are sorted; to find the first of more, it is quicker to walk the index


@dataclass(frozen=True)
class UnitPage:
    units: list[Unit]
    next: str | None  # what to pass as `after` for the following page


class MatchingUnits:
    """The units of an issue that a search finds. An empty search finds all of them."""

    def __init__(self, transaction: Transaction, issue: StoredFinding, search: Search) -> None:
        self._transaction = transaction
        self._values = search.parameters | {"finding": issue.finding_id}
        self._rows = transaction.compose(QUERIES["matches"], matches=in_a_unit(search))
        self.total = issue.units_kept
        if search:
            values = self._values | {"limit": _FEW + 1}
            places = transaction.column(QUERIES["places"], values, matches=in_a_unit(search))
            if len(places) > _FEW:
                self.total = transaction.value(QUERIES["count_units"], self._values, rows=self._rows)
            else:
                self.total, self._rows = len(places), transaction.compose(QUERIES["at_places"])
                self._values = {"places": places}

    def window(self, limit: int, offset: int = 0) -> list[Unit]:
        return self._read("window", limit=limit, offset=offset)

    def page_after(self, after: str | None, limit: int) -> UnitPage:
        """Unlike a window, a late page costs no more than the first."""
        units = self._read("after", after=after, limit=limit)
        last = units[-1].name[:_SORTED_LENGTH] if len(units) >= limit else None
        return UnitPage(units, last if last is not None and self._read("after", after=last, limit=1) else None)

    def _read(self, query: str, **values: object) -> list[Unit]:
        return self._transaction.records(Unit, QUERIES[query], self._values | values, rows=self._rows)


def in_a_unit(search: Search) -> Composable:
    return search.condition(Identifier("unit"), Identifier("detail"))

"""Ways to group a registry's rows, as `group_by` writes them: `kind`, `prefix(code)`, `month(created_at)`."""

import heapq
import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from psycopg.sql import SQL, Composable

from stocktake.core.text import plural
from stocktake.db.queries import Queries
from stocktake.db.rows import Rows
from stocktake.db.snapshot import Row, Snapshot
from stocktake.db.tables import Column, Table, fit_in_one_query

QUERIES = Queries(__file__)
MOST_GROUPS = 60
TIME_TYPES = ("date", "timestamp", "timestamptz")

_LABEL_OF_FORM = {
    "column": SQL("nullif(left({}::text, 200), '')"),
    "prefix": SQL("""substring(left({}::text, 200) COLLATE "C" FROM '^([A-Za-z][A-Za-z0-9]{{0,15}})[-_][^ ]+$')"""),
    "folder": SQL("""substring(left({}::text, 1000) COLLATE "C" FROM '^(.+)/')"""),
    "top_folder": SQL("""substring(left({}::text, 1000) COLLATE "C" FROM '^[./]*([^/]+)/')"""),
    "month": SQL("to_char({}, 'YYYY-MM')"),
    "year": SQL("to_char({}, 'YYYY')"),
}
_CALL = re.compile(r"(prefix|folder|top_folder|month|year)\((.+)\)")
_SHOWN_GROUPS = 12
_LONGEST_LABEL = 60


@dataclass(frozen=True)
class Groups:
    """The sizes of the largest groups, largest first. The label None holds the rows that have no value."""

    sizes: dict[str | None, int]
    count: int
    rows: int

    def to_json(self) -> list[dict[str, Any]]:
        """A short list whose rows add up to the registry's."""
        largest = list(self.sizes.items())[:_SHOWN_GROUPS]
        shown = [("(none)" if label is None else label[:_LONGEST_LABEL], size) for label, size in largest]
        if self.count > len(shown):
            rest = self.rows - sum(size for _, size in shown)
            shown.append((f"({plural(self.count - len(shown), 'more group')})", rest))
        return [{"label": label, "rows": size} for label, size in shown]


@dataclass(frozen=True)
class Dimension:
    form: str
    column: Column

    @classmethod
    def parse(cls, text: str, table: Table) -> "Dimension | None":
        """None where `text` names no dimension of `table`. The text itself never reaches SQL."""
        if text in table.columns:
            return cls("column", table.columns[text])
        call = _CALL.fullmatch(text)
        column = table.columns.get(call[2]) if call else None
        if not call or not column or (call[1] in ("month", "year") and column.base_type not in TIME_TYPES):
            return None
        return cls(call[1], column)

    def __str__(self) -> str:
        return self.column.name if self.form == "column" else f"{self.form}({self.column.name})"

    @property
    def sql(self) -> Composable:
        """A row's label."""
        value: Composable = self.column.sql
        if self.column.base_type == "timestamptz":  # the groups must not depend on who asks
            value = SQL("({} AT TIME ZONE 'UTC')").format(value)
        return _LABEL_OF_FORM[self.form].format(value)

    def groups(self, snapshot: Snapshot, rows: Rows) -> Groups:
        labelled = rows.select(self.sql, SQL("count(*)"))
        if not fit_in_one_query(rows.table):  # each query may count some rows of a group, so they are added up here
            return _largest(snapshot.read(labelled + SQL(" GROUP BY 1")))
        found = snapshot.rows(QUERIES["largest_groups"].format(labelled=labelled), MOST_GROUPS)
        count, total = found[0][2:] if found else (0, 0)
        return Groups({label: size for label, size, *_ in found}, count, total)


def _largest(labels_and_sizes: Iterable[Row]) -> Groups:
    sizes = Counter[str | None]()
    for label, size in labels_and_sizes:
        sizes[label] += size
    largest = heapq.nsmallest(MOST_GROUPS, sizes.items(), key=lambda group: (-group[1], group[0] or ""))
    return Groups(dict(largest), len(sizes), sizes.total())

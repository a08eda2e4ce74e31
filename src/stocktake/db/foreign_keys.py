"""The foreign keys of a database, and whether PostgreSQL stands behind each."""

from typing import NamedTuple

from stocktake.db.queries import Queries
from stocktake.db.snapshot import Snapshot

QUERIES = Queries(__file__)


class ForeignKey(NamedTuple):
    name: str
    table_oid: int
    target_oid: int
    columns: list[str]
    target_columns: list[str]
    enforced: bool
    on_delete: str  # pg_constraint.confdeltype: c cascades, n sets NULL, d sets the default, a and r refuse


def foreign_keys(snapshot: Snapshot) -> list[ForeignKey]:
    return [ForeignKey(*row) for row in snapshot.stream(QUERIES["all"])]

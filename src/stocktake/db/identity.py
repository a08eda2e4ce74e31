"""Tells one database from another, and from a copy of itself."""

from collections.abc import Callable
from typing import Any, NamedTuple

from stocktake.db.queries import Queries

QUERIES = Queries(__file__)


class DatabaseIdentity(NamedTuple):
    """A standby has the identity of its primary. A restored dump has another, unless it replaces the original."""

    name: str
    system_identifier: str | None  # None where the role may not read it

    def is_same_as(self, other: "DatabaseIdentity") -> bool:
        both_known = self.system_identifier and other.system_identifier
        return self.name == other.name and (not both_known or self.system_identifier == other.system_identifier)

    def __str__(self) -> str:
        return f"'{self.name}'" + (f" (system identifier {self.system_identifier})" if self.system_identifier else "")


def identify(fetch: Callable[..., list[tuple[Any, ...]]]) -> DatabaseIdentity:
    """`fetch(query)` returns a query's rows, as `Reader.rows` and `Snapshot.rows` do."""
    [(name, may_read)] = fetch(QUERIES["name"])
    return DatabaseIdentity(name, fetch(QUERIES["system_identifier"])[0][0] if may_read else None)

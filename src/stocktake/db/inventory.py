"""Finds tables by the names that people write, and lists the foreign keys between them."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from stocktake.core.errors import ConfigError
from stocktake.core.text import suggestion
from stocktake.db.queries import Queries
from stocktake.db.snapshot import Snapshot
from stocktake.db.tables import LOCK_SHARE, Column, Table, TableName

QUERIES = Queries(__file__)
# One row for each large object. It is the only table of PostgreSQL's own that a configuration may name.
LARGE_OBJECTS = TableName(2995, "pg_catalog", "pg_largeobject_metadata", "r", False, False, 0)


class _Locking(NamedTuple):
    has_children: bool
    is_read_in_parts: bool
    is_too_wide_a_view: bool
    lockable: bool
    lock_share: float


class Inventory:
    """The tables and views of one database, whether or not the role may read them.

    `fetch(query, *parameters)` runs a query with $1 placeholders, as `Reader.rows` does.
    """

    def __init__(self, fetch: Callable[..., list[tuple[Any, ...]]], store_schema: str) -> None:
        self._fetch = fetch
        self._described: dict[int, Table] = {}
        self._by_name = {LARGE_OBJECTS.qualified: LARGE_OBJECTS, LARGE_OBJECTS.name: LARGE_OBJECTS}
        self.tables: list[TableName] = []
        self._by_oid: dict[int, TableName] = {}
        for *fields, on_search_path in fetch(QUERIES["tables"], store_schema):
            table = TableName(*fields)
            self.tables.append(table)
            self._by_oid[table.oid] = table
            self._by_name.setdefault(table.qualified, table)
            if on_search_path:
                self._by_name.setdefault(table.name, table)

    def schemas(self) -> set[str]:
        return {name for (name,) in self._fetch(QUERIES["schemas"])}

    def exists(self, name: str) -> bool:
        return name in self._by_name

    def spelling(self, table: TableName) -> str:
        """The shortest name that means this table."""
        return table.name if self.exists(table.name) and self._by_name[table.name].oid == table.oid else table.qualified

    def find(self, name: str) -> Table | None:
        """The table that `block_Hero` or `sales.orders` names. Names are exact: nothing is folded or quoted."""
        self.preload([name])
        return self._described.get(self._by_name[name].oid) if name in self._by_name else None

    def by_oid(self, oid: int) -> Table | None:
        return self.find(self._by_oid[oid].qualified) if oid in self._by_oid else None

    def require(self, name: str, option: str) -> Table:
        if table := self.find(name):
            return table
        raise ConfigError(f"{option}: there is no table '{name}'.{suggestion(name, self._by_name)}")

    def preload(self, names: Iterable[str]) -> None:
        """Describe many tables in one round trip."""
        named = (self._by_name[name] for name in names if name in self._by_name)
        wanted = {table.oid: table for table in named if table.oid not in self._described}
        if not wanted:
            return
        locking = {
            oid: _Locking._make(facts) for oid, *facts in self._fetch(QUERIES["locking"], list(wanted), LOCK_SHARE)
        }
        columns: defaultdict[int, dict[str, Column]] = defaultdict(dict)
        for oid, name, *facts in self._fetch(QUERIES["columns"], list(wanted)):
            facts.append(locking[oid].is_read_in_parts)
            columns[oid][name] = Column(wanted[oid].schema, wanted[oid].name, name, *facts)
        keys = {oid: tuple(key) for oid, key in self._fetch(QUERIES["keys"], list(wanted))}
        for oid, table in wanted.items():
            self._described[oid] = Table(
                **vars(table), columns=columns[oid], key=keys.get(oid, ()), **locking[oid]._asdict()
            )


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


def tables_with_same_rows(snapshot: Snapshot, table: Table) -> set[int]:
    """The oids of a table, of its partitions, children and parents, and of the views that read any of them."""
    return {oid for (oid,) in snapshot.stream(QUERIES["same_rows"], table.oid)}

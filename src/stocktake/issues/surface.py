"""Reads the SQL views. The command line, the pages and the API show no figure that the views do not give."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from typing import Any, Literal

from stocktake.conditions import CONDITIONS
from stocktake.db.queries import Queries
from stocktake.errors import NotFound
from stocktake.model import Model, VerificationStatus
from stocktake.store.session import Transaction
from stocktake.wording import Amount, Content, Details, brief, is_only_counted

QUERIES = Queries(__file__)
DIMENSIONS = ("composition_level", "species", "model", "verification_status")

# The flags of a registry that come from no finding.
STATE_FLAGS = {
    "not_rechecked": "The last scan did not check one of its issues",
    "partly_checked": "A part could not be checked",
    "never_scanned": "No scan has reached it yet",
    "stale": "Its last scan is too old to rely on",
}


@dataclass(frozen=True)
class Flag:
    """A finding that still holds."""

    coalesce_key: str
    flag: str
    condition: str
    scope: str
    registry_code: str | None
    count: int
    names_units: bool
    summary: str
    next_action: str
    archived: bool
    unfiled: str | None  # why it has no issue

    @property
    def title(self) -> str:
        return CONDITIONS[self.condition].title

    @property
    def amount(self) -> Amount:
        return Amount(self.condition, self.scope, self.count, self.names_units)

    def to_json(self) -> dict[str, Any]:
        return vars(self) | {"title": self.title}


@dataclass
class RegistryStatus:
    """A row of `registry_status`. None is a figure that could not be measured."""

    code: str
    name: str
    model: Model
    table_name: str | None
    parent_code: str | None
    composition_level: str | None
    species: str | None
    group_by: str | None
    counted: int | None
    actual: int | None
    orphan: int | None
    phantom: int | None
    gap: int | None
    verification_status: VerificationStatus
    warning_flags: list[str]
    next_action: str | None
    is_leaf: bool
    pinned: bool
    scanned_at: datetime | None
    is_stale: bool
    details: Details
    every: timedelta
    cost: timedelta | None  # how long its last scan took
    flags: Sequence[Flag] = ()
    depth: int = 0  # in the tree in which it is shown

    @property
    def state_flags(self) -> dict[str, str]:
        return {flag: STATE_FLAGS[flag] for flag in self.warning_flags if flag in STATE_FLAGS}

    @property
    def is_only_counted(self) -> bool:
        """Whether it is a table in good order, about which there is nothing to tell but its size."""
        return self.model == "A" and self.verification_status == "verified" and is_only_counted(self.details)

    @property
    def content(self) -> Content | None:
        return Content.of([self.details])

    @property
    def pace(self) -> str:
        return brief(self.every)

    @property
    def time_taken(self) -> str | None:
        return None if self.cost is None else brief(self.cost)

    def to_json(self) -> dict[str, Any]:
        spans = {"every": self.every.total_seconds(), "cost": None if self.cost is None else self.cost.total_seconds()}
        return vars(self) | spans | {"flags": [flag.to_json() for flag in self.flags]}


@dataclass(frozen=True)
class Total:
    """A row of `registry_pivot`."""

    dimension: str
    value: str | None
    registries: int
    counted: int | None
    actual: int | None
    orphan: int | None
    phantom: int | None
    gap: int | None
    phantom_status: Literal["RATIFIED", "PIVOT_MISSING"]
    unmeasured: int


@dataclass(frozen=True)
class WatchdogRow:
    code: str
    ok: bool
    reason: str


def flags(transaction: Transaction) -> list[Flag]:
    """Most urgent first."""
    return transaction.records(Flag, QUERIES["flags"])


def registries(transaction: Transaction, all_flags: Sequence[Flag]) -> list[RegistryStatus]:
    """Every registry with its flags: pinned ones first, and then the worst."""
    by_registry: defaultdict[str | None, list[Flag]] = defaultdict(list)
    for flag in all_flags:
        by_registry[flag.registry_code].append(flag)
    rows = transaction.records(RegistryStatus, QUERIES["registries"])
    for row in rows:
        row.flags = by_registry[row.code]
    return rows


def as_tree(rows: Sequence[RegistryStatus]) -> list[RegistryStatus]:
    """Each row after its parent, with its `depth`. One that is pinned, or whose parent is not here, is a root."""
    codes = {row.code for row in rows}
    children: defaultdict[str | None, list[RegistryStatus]] = defaultdict(list)
    for row in rows:
        children[row.parent_code if row.parent_code in codes and not row.pinned else None].append(row)
    ordered, waiting = [], [(row, 0) for row in reversed(children[None])]
    while waiting:
        row, depth = waiting.pop()
        ordered.append(row if row.depth == depth else replace(row, depth=depth))
        waiting += ((child, depth + 1) for child in reversed(children[row.code]))
    return ordered


def find_registry(rows: Sequence[RegistryStatus], code: str) -> RegistryStatus:
    for row in rows:
        if row.code == code:
            return row
    raise NotFound(f"No scan has recorded a registry '{code}'.")


def totals(transaction: Transaction) -> dict[str, list[Total]]:
    """The leaves' totals along each dimension. That of `all` is the grand total."""
    by_dimension: dict[str, list[Total]] = {dimension: [] for dimension in ("all", *DIMENSIONS)}
    for total in transaction.records(Total, QUERIES["pivot"]):
        by_dimension[total.dimension].append(total)
    return by_dimension


def custom_checks_run(transaction: Transaction) -> int:
    """How many of the configured checks a scan has run to the end."""
    return int(transaction.value(QUERIES["custom_checks_run"], {"names": list(transaction.config.check)}))


def watchdog(transaction: Transaction) -> list[WatchdogRow]:
    """The rows of `fn_count_integrity_check()`."""
    return transaction.records(WatchdogRow, QUERIES["watchdog"])

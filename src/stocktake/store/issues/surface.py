"""Reads the SQL views. The command line, the pages and the API show no figure that the views do not give."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from typing import Any, Literal

from stocktake.core.conditions import CONDITIONS, Severity
from stocktake.core.errors import NotFound
from stocktake.core.measured import Checked, Quantity, is_only_counted
from stocktake.core.model import Model, VerificationStatus
from stocktake.core.wording import Amount, Details, brief
from stocktake.db.queries import Queries
from stocktake.store.issues.decisions import Definition
from stocktake.store.session import Transaction

QUERIES = Queries(__file__)
DIMENSIONS = ("composition_level", "species", "model", "verification_status")

# What people read in place of a catalog's figures. Each but the first two is the units of one condition.
PLAIN_FIGURES = ("rows", "files", "missing", "damaged", "stray")
_CONDITIONS = {"missing": "phantom", "damaged": "corrupt_file", "stray": "stray_file"}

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
    severity: Severity
    scope: str
    registry_code: str | None
    count: int
    names_units: bool
    summary: str
    next_action: str
    rechecked: bool  # False where the last scan could not tell whether it still holds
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
    def standing(self) -> str:
        """Its status for people: a table whose rows were only counted is not called verified."""
        if self.verification_status == "verified" and self.is_leaf and is_only_counted(self.details):
            return "counted"
        return self.verification_status

    @property
    def has_only_a_size(self) -> bool:
        """Whether it is a table in good order, about which there is nothing else to tell."""
        return self.standing == "counted" and not any(map(self.details.get, ("left_out", "notes", "groups")))

    @property
    def has_unknown_files(self) -> bool:
        return self.model == "B" and self.actual is None

    @property
    def plain_figures(self) -> dict[str, Quantity | None]:
        """Those of `PLAIN_FIGURES` that it has. None is one that could not be measured."""
        measured = {"rows": self.details.get("rows", self.counted)}
        if self.model == "B":
            measured |= {"files": self._files, "stray": None if self.actual is None else 0}
            if self._notices_loss:
                measured["missing"] = self.phantom
        if "content" in self.details:
            measured["damaged"] = 0 if self.details["content"]["files_read"] else None
        for name, condition in _CONDITIONS.items():
            for flag in self.flags:
                if flag.condition == condition:
                    measured[name] = flag.count
        sized = self._sized_figures()
        figures: dict[str, Quantity | None] = {}
        for name, number in measured.items():
            if name in sized and sized[name].number == number:
                figures[name] = sized[name]
            else:
                figures[name] = None if number is None else Quantity(number)
        return figures

    @property
    def _notices_loss(self) -> bool:
        """False where its rules only keep files, as `owns` does, so that none can be missing."""
        return bool(self.details.get("notices_loss", True))

    @property
    def _files(self) -> int | None:
        """`actual` leaves out derived and mentioned files. What was checked leaves out those of an earlier registry."""
        if self.actual is None:
            return None
        checked: int = self.details.get("checked", {}).get("file", 0)
        return max(checked, self.actual) if self._notices_loss else checked

    @property
    def checked(self) -> Checked:
        """What its own check looked at. It has no shares, which are of the whole site."""
        checked = Checked.of([self])
        counts = Counter(checked.counts)
        if self.model == "B" and self._files:
            counts["file"] = self._files
        content = checked.content and replace(checked.content, all_bytes=None, all_files=None)
        return replace(checked, counts=counts, files=None, content=content)

    def _sized_figures(self) -> dict[str, Quantity]:
        """What the last scan knows the bytes of. A root's files are this registry's only if their number agrees."""
        sized = {name: Quantity.from_json(self.details[name]) for name in _CONDITIONS if self.details.get(name)}
        if self.model == "B" and (in_roots := Checked.of([self]).checked_files):
            sized["files"] = in_roots
        return sized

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


@dataclass(frozen=True)
class PendingPlan:
    """Enough of a plan to link to it."""

    id: int
    coalesce_key: str
    condition: str
    action: str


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


def has_catalog(transaction: Transaction) -> bool:
    """As of the last scan. Whoever reads the store may have no configuration."""
    return bool(transaction.value(QUERIES["has_catalog"]))


def pending_plans(transaction: Transaction) -> dict[str, list[PendingPlan]]:
    """By their issue's coalesce key."""
    by_issue = defaultdict(list)
    for plan in transaction.records(PendingPlan, QUERIES["pending_plans"]):
        by_issue[plan.coalesce_key].append(plan)
    return dict(by_issue)


def ratified(transaction: Transaction) -> list[Definition]:
    return transaction.records(Definition, QUERIES["surface_ratified"])


def watchdog(transaction: Transaction) -> list[WatchdogRow]:
    """The rows of `fn_count_integrity_check()`."""
    return transaction.records(WatchdogRow, QUERIES["watchdog"])

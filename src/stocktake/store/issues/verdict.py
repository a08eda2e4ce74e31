"""The one verdict on the whole site, which the command line, the pages and the API all give."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from operator import attrgetter
from typing import Any

from stocktake.core.conditions import CONDITIONS, Severity
from stocktake.core.measured import Checked, Quantity
from stocktake.core.model import VerificationStatus
from stocktake.core.text import plural
from stocktake.core.wording import what_is_wrong
from stocktake.detect.report import is_passed_over
from stocktake.store.events import jobs
from stocktake.store.issues import surface
from stocktake.store.issues.blind_spots import BlindSpot, LastScan, blind_spots, last_scan
from stocktake.store.issues.decisions import Definition
from stocktake.store.issues.surface import Flag, RegistryStatus, Total, WatchdogRow
from stocktake.store.session import Transaction

ONLY_COUNTED = "Only counted"
_FEW_TABLES = 3  # not worth a section of their own


@dataclass(frozen=True)
class Verdict:
    status: VerificationStatus
    headline: str
    summary: str  # what is wrong, and how much; empty if nothing is


@dataclass(frozen=True)
class RegistrySection:
    title: str
    rows: list[RegistryStatus]


@dataclass(frozen=True)
class Status:
    registries: list[RegistryStatus]
    flags: list[Flag]
    checks: list[WatchdogRow]
    totals: dict[str, list[Total]]
    last_scan: LastScan | None
    blind_spots: list[BlindSpot]
    dead_jobs: int
    custom_checks: int
    has_catalog: bool
    ratified: list[Definition]

    @property
    def ok(self) -> bool:
        """Whether `fn_count_integrity_check()` passes."""
        return all(check.ok for check in self.checks)

    @property
    def total(self) -> Total | None:
        return next(iter(self.totals["all"]), None)

    @cached_property
    def outside(self) -> list[Flag]:
        """The findings that no registry's row shows."""
        codes = {row.code for row in self.registries}
        return [flag for flag in self.flags if flag.registry_code not in codes]

    @cached_property
    def checked(self) -> Checked:
        leaves = [row for row in self.registries if row.is_leaf]
        unscanned = [row for row in leaves if not row.scanned_at]  # their files are unknown, which leaves no share
        scanned = sorted((row for row in leaves if row.scanned_at), key=attrgetter("scanned_at", "code"))
        return Checked.of([*unscanned, *scanned], self.custom_checks)

    @cached_property
    def plain_totals(self) -> dict[str, Quantity | None]:
        """The sums of the leaves' `plain_figures`. One that has an unmeasured part is None."""
        parts: defaultdict[str, list[Quantity | None]] = defaultdict(list)
        for row in self.registries:
            if row.is_leaf:
                for name, quantity in row.plain_figures.items():
                    parts[name].append(quantity)
        totals = {name: None if None in each else Quantity.total(filter(None, each)) for name, each in parts.items()}
        if self.checked.roots:  # two registries may have the same file
            totals["files"] = self.checked.checked_files
        return totals

    @cached_property
    def verdict(self) -> Verdict:
        sentences = [what_is_wrong(flag.amount for flag in self.flags if not flag.archived)]
        if archived := what_is_wrong(flag.amount for flag in self.flags if flag.archived):
            sentences.append(f"Archived: {archived}")
        if self.dead_jobs:
            sentences.append(f"The worker has given up on {plural(self.dead_jobs, 'job')}.")
        return Verdict(*self._judge(), " ".join(filter(None, sentences)))

    def _judge(self) -> tuple[VerificationStatus, str]:
        """Verified only if the watchdog passes, and nothing that was archived still holds."""
        statuses = {row.verification_status for row in self.registries}
        mismatches = [flag for flag in self.flags if CONDITIONS[flag.condition].is_mismatch]
        if self.last_scan is None:
            return "unverified", "Nothing has been scanned yet"
        if any(not flag.archived for flag in mismatches):
            return "failed", "Mismatches need attention"
        if "unverified" in statuses or any(not flag.archived for flag in self.flags):
            return "unverified", "Not everything could be checked"
        if any(row.is_stale for row in self.registries) or any(check.code == "(scans)" for check in self.checks):
            return "stale", "These figures are out of date"
        if self.dead_jobs:
            return "failed", "A repair or a notification has failed"
        if self.flags or not self.ok:
            return "failed" if "failed" in statuses else "unverified", "Only archived issues remain"
        if not self.checked.is_complete:
            return "verified", "No mismatch in what was checked"
        return "verified", "Everything is verified"

    def to_json(self) -> dict[str, Any]:
        archived: defaultdict[str, list[str]] = defaultdict(list)
        for flag in self.outside:
            if flag.archived:
                archived[flag.scope].append(flag.flag)
        content = self.checked.content
        return {
            "ok": self.ok,
            "verdict": asdict(self.verdict),
            "blind_spots": [spot.text for spot in self.blind_spots],
            "last_scan": self.last_scan and asdict(self.last_scan),
            "checked": dict(self.checked.counts),
            "left_out": self.checked.left_out,
            "content": content and asdict(content) | {"share": content.share},
            "roots": [root.as_given for root in self.checked.roots],
            "total": self.total and asdict(self.total),
            "flags": [flag.to_json() for flag in self.flags],
            "archived": [{"code": code, "reason": ", ".join(flags)} for code, flags in sorted(archived.items())],
        }


def read_status(transaction: Transaction) -> Status:
    flags, last = surface.flags(transaction), last_scan(transaction)
    return Status(
        surface.registries(transaction, flags),
        flags,
        surface.watchdog(transaction),
        surface.totals(transaction),
        last,
        blind_spots(transaction),
        jobs.job_counts(transaction).dead,
        surface.custom_checks_run(transaction),
        surface.has_catalog(transaction),
        surface.ratified(transaction),
    )


def failing_checks(transaction: Transaction, fail_on: Severity | None = None) -> list[WatchdogRow]:
    """The watchdog's rows that fail, less those that fail only for findings that are milder than `fail_on`."""
    failing = [check for check in surface.watchdog(transaction) if not check.ok]
    if fail_on is None or not failing:
        return failing
    flags = surface.flags(transaction)
    rows = {row.code: row for row in surface.registries(transaction, flags)}
    # A rollup that fails only with its children is passed over, and those speak for themselves.
    passed_over = {*rows, *(flag.scope for flag in flags)}
    passed_over -= {code for code, row in rows.items() if row.state_flags}
    for flag in flags:
        if not (flag.rechecked and is_passed_over(flag.condition, flag.severity, fail_on)):
            passed_over -= {flag.scope, flag.registry_code}
    return [check for check in failing if check.code not in passed_over]


def in_sections(rows: Sequence[RegistryStatus]) -> list[RegistrySection]:
    """The order in which people see registries, so that no row in good order comes before one that is not."""
    sections: dict[str, list[RegistryStatus]] = {"Pinned": [], "Need attention": [], "In order": [], ONLY_COUNTED: []}
    folds = sum(row.has_only_a_size and not row.pinned for row in rows) > _FEW_TABLES
    for row in rows:
        if row.pinned:
            title = "Pinned"
        elif row.verification_status != "verified":
            title = "Need attention"
        elif folds and row.has_only_a_size:
            title = ONLY_COUNTED
        else:
            title = "In order"
        sections[title].append(row)
    return [RegistrySection(title, surface.as_tree(members)) for title, members in sections.items() if members]

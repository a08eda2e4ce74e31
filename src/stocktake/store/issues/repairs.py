"""`phantom_approval` for Stocktake's own plans: a unit that a plan claims to have fixed, and a scan still finds."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

from stocktake.core.model import EVERYTHING, Finding, Report
from stocktake.core.text import plural
from stocktake.core.units import Units
from stocktake.db.queries import Queries
from stocktake.store.session import Transaction

QUERIES = Queries(__file__)


@dataclass(frozen=True)
class _Repair:
    """A plan that no scan has confirmed yet."""

    id: int
    action: str
    finished_after_scan: int
    coalesce_key: str
    scope: str
    entity_type: str
    registry_code: str | None
    is_due: bool  # False while the site still has time to act on it


def with_failed_repairs(
    transaction: Transaction, scan_id: int, started_at: datetime, report: Report, overtaken: Collection[str]
) -> Report:
    findings = {finding.coalesce_key: finding for finding in report.findings}
    plans_by_scope: defaultdict[str, list[_Repair]] = defaultdict(list)
    for plan in transaction.records(_Repair, QUERIES["unconfirmed"], {"started_at": started_at}):
        plans_by_scope[plan.scope].append(plan)
    checked = dict(report.extent.checked)
    for scope, plans in plans_by_scope.items():
        key = f"phantom_approval:{scope}"
        if scope in overtaken or not all(
            report.extent.coverage(plan.coalesce_key) is not None and plan.finished_after_scan < scan_id
            for plan in plans
        ):
            checked.pop(key, None)
            continue
        checked[key] = EVERYTHING
        unfixed = {plan.id: _unfixed(transaction, plan, findings.get(plan.coalesce_key)) for plan in plans}
        held = [plan.id for plan in plans if not unfixed[plan.id] and not _has_pending(transaction, plan, report)]
        transaction.execute(QUERIES["confirm"], {"ids": held})
        if failed := {plan.id: unfixed[plan.id] for plan in plans if unfixed[plan.id] and plan.is_due}:
            findings[key] = _finding(plans[0], failed, findings.get(key))
    return replace(report, findings=list(findings.values()), extent=replace(report.extent, checked=checked))


def _has_pending(transaction: Transaction, plan: _Repair, report: Report) -> bool:
    """Whether the scan has no verdict yet on a unit that the plan claims to have fixed."""
    coverage = report.extent.coverage(plan.coalesce_key)
    if coverage is None or coverage.is_everything:
        return False
    return bool(coverage.left_out(transaction.column(QUERIES["claimed"], {"id": plan.id})))


def _unfixed(transaction: Transaction, plan: _Repair, finding: Finding | None) -> list[str]:
    if finding is None or finding.condition == "reported_orphans":  # a plan promises nothing of the site's own figure
        return []
    claimed = transaction.rows(QUERIES["claimed"], {"id": plan.id})
    if plan.action == "recount" and finding.condition != "counter_drift":
        return [row["unit"] for row in claimed if _count_did_not_hold(row["unit"], row["saved"], finding)]
    units = {row["unit"] for row in claimed}
    return list(units.intersection(finding.unit_set.names) if finding.unit_set.names else units)


def _count_did_not_hold(column: str, saved: Mapping[str, Any], finding: Finding) -> bool:
    """A table and its stored count both move on within moments. Only a write that was lost or taken back has failed."""
    stored = {name: pair["stored"] for name, pair in finding.evidence.get("columns", {}).items()}
    if finding.condition == "phantom":
        stored = {"record_count": finding.evidence["counted"]}
    if column not in stored:
        return False
    return stored[column] == saved["before"] or not saved.get("held", True)


def _finding(about: _Repair, unfixed: dict[int, list[str]], sites_own: Finding | None) -> Finding:
    """A registry that is itself an approval table has the same key, so the two findings become one."""
    claimed = ((unit, f"plan {plan} claims to have fixed it") for plan, names in unfixed.items() for unit in names)
    units = Units.detailed([*claimed, *(sites_own.unit_set if sites_own else ())])
    plans = ", ".join(map(str, unfixed))
    summary = (
        f"A scan still finds {plural(units.count, 'unit')} of {about.scope} that plan {plans} claims to have fixed."
    )
    return Finding(
        "phantom_approval",
        about.entity_type,
        about.scope,
        f"{sites_own.summary} {summary}" if sites_own else summary,
        "Find what keeps the repair from holding, such as a trigger or another writer.",
        units,
        {**(sites_own.evidence if sites_own else {}), "plans": list(unfixed)},
        about.registry_code if about.registry_code != about.scope else None,
    )

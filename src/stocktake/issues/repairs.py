"""`phantom_approval` for Stocktake's own plans: a unit that a plan claims to have fixed, and a scan still finds."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import replace

from stocktake.db.queries import Queries
from stocktake.issues.unit_lists import covers_issue
from stocktake.model import EVERYTHING, Finding, Report
from stocktake.store.session import Record, Transaction
from stocktake.text import plural
from stocktake.units import Units

QUERIES = Queries(__file__)


def with_failed_repairs(transaction: Transaction, scan_id: int, report: Report, overtaken: Collection[str]) -> Report:
    findings = {finding.coalesce_key: finding for finding in report.findings}
    plans_by_scope: defaultdict[str, list[Record]] = defaultdict(list)
    for plan in transaction.rows(QUERIES["unconfirmed"]):
        plans_by_scope[plan["scope"]].append(plan)
    checked = dict(report.extent.checked)
    for scope, plans in plans_by_scope.items():
        key = f"phantom_approval:{scope}"
        if scope in overtaken or not all(
            covers_issue(transaction, report.extent, plan["coalesce_key"], plan["finding_id"])
            and plan["finished_after_scan"] < scan_id
            for plan in plans
        ):
            checked.pop(key, None)
            continue
        checked[key] = EVERYTHING
        unfixed = {plan["id"]: _unfixed(transaction, plan, findings.get(plan["coalesce_key"])) for plan in plans}
        transaction.execute(QUERIES["confirm"], {"ids": [plan_id for plan_id, units in unfixed.items() if not units]})
        if any(unfixed.values()):
            findings[key] = _finding(
                plans[0], {plan: units for plan, units in unfixed.items() if units}, findings.get(key)
            )
    return replace(report, findings=list(findings.values()), extent=replace(report.extent, checked=checked))


def _unfixed(transaction: Transaction, plan: Record, finding: Finding | None) -> list[str]:
    if finding is None:
        return []
    claimed = transaction.rows(QUERIES["claimed"], plan)
    if finding.condition in ("drift", "rollup_mismatch", "phantom"):
        # A busy table drifts again within moments. The repair held if the stored count is the one that it wrote.
        stored = {name: pair["stored"] for name, pair in finding.evidence.get("columns", {}).items()}
        stored = stored or {"record_count": finding.evidence["counted"]}
        return [row["unit"] for row in claimed if stored.get(row["unit"], row["wrote"]) != row["wrote"]]
    units = {row["unit"] for row in claimed}
    return list(units.intersection(finding.unit_set.names) if finding.unit_set.names else units)


def _finding(about: Record, unfixed: dict[int, list[str]], sites_own: Finding | None) -> Finding:
    """A registry that is itself an approval table has the same key, so the two findings become one."""
    units = Units.of([*(unit for units in unfixed.values() for unit in units), *(sites_own.units if sites_own else ())])
    plans = ", ".join(map(str, unfixed))
    summary = (
        f"A scan still finds {plural(units.count, 'unit')} of {about['scope']} that plan {plans} claims to have fixed."
    )
    return Finding(
        "phantom_approval",
        about["entity_type"],
        about["scope"],
        f"{sites_own.summary} {summary}" if sites_own else summary,
        "Find what keeps the repair from holding, such as a trigger or another writer.",
        units,
        {**(sites_own.evidence if sites_own else {}), "plans": list(unfixed)},
    )

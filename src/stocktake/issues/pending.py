"""Pending resolves nothing: a unit on which a scan has no verdict stays in its issue."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from stocktake.conditions import CONDITIONS, URGENCY
from stocktake.db.queries import Queries
from stocktake.issues.lifecycle import Unsettled
from stocktake.issues.lookup import StoredFinding, find_finding
from stocktake.issues.unit_lists import union, units_left_out
from stocktake.model import Finding, RegistryResult, Report
from stocktake.store.session import Transaction
from stocktake.text import plural
from stocktake.units import Units

QUERIES = Queries(__file__)


def with_pending_units(transaction: Transaction, report: Report, holding: Iterable[Unsettled]) -> Report:
    """The report, with the units that stay in the issues of `holding` added to its findings."""
    findings = {finding.coalesce_key: finding for finding in report.findings}
    carried, checked = [], dict(report.extent.checked)
    for known in holding:
        coverage, found = report.extent.coverage(known.coalesce_key), findings.get(known.coalesce_key)
        if coverage is None or known.id is None or (found and found.unit_set.is_cut):
            continue
        wrong = found.unit_set if found else Units()
        if not (pending := units_left_out(transaction, known.id, coverage, wrong)):
            continue
        stored = find_finding(transaction, known.id)
        if coverage.is_only and not wrong.names and pending.count == stored.units_kept:
            del checked[known.coalesce_key]  # the check was about other things, so the issue was not checked at all
        else:
            findings[known.coalesce_key] = _with(found, pending, stored)
            if not found:
                carried.append(findings[known.coalesce_key])
    ordered = sorted(findings.values(), key=lambda finding: (URGENCY[finding.condition], finding.entity_code))
    registries = _flagged(transaction, report.registries, carried)
    return replace(report, findings=ordered, registries=registries, extent=replace(report.extent, checked=checked))


def _with(found: Finding | None, pending: Units, stored: StoredFinding) -> Finding:
    units = union(found.unit_set, pending) if found else pending
    if units.digest() == stored.digest:
        summary = stored.summary
    elif found:
        summary = f"{found.summary} {plural(pending.count, 'unit')} found earlier could not be seen sound yet."
    else:
        title, count = CONDITIONS[stored.condition].title, plural(pending.count, "unit")
        summary = f"{title}: {count} of {stored.entity_code} found earlier could not be seen sound yet."
    if found:
        return replace(found, unit_set=units, summary=summary, evidence={**found.evidence, "pending": pending.count})
    evidence = {**stored.evidence, "pending": pending.count}
    if units.digest() != stored.digest:
        for name in ("examples", "groups"):  # they may name units that are sound now
            evidence.pop(name, None)
    part_of = stored.registry_code if stored.registry_code != stored.entity_code else None
    return Finding(
        stored.condition, stored.entity_type, stored.entity_code, summary, stored.next_action, units, evidence, part_of
    )


def _flagged(
    transaction: Transaction, registries: Sequence[RegistryResult], findings: Iterable[Finding]
) -> list[RegistryResult]:
    """A registry whose issue stays open is not verified, and neither are the rollups above it."""
    results = {result.code: result for result in registries}
    for finding in findings:
        if result := results.get(finding.registry_code or ""):
            ratified = transaction.column(QUERIES["ratified"]) if transaction.config.catalog else CONDITIONS
            flag = finding.kind.flag(ratified)
            flags, next_action = [*result.warning_flags, flag], result.next_action or finding.next_action
            result = replace(result, warning_flags=flags, next_action=next_action)
        while result:
            results[result.code] = replace(result, verification_status="failed")
            result = results.get(result.outline.parent_code or "")
    return list(results.values())

"""Records one scan: all of it, or none."""

import json
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, replace
from datetime import datetime, timedelta
from typing import Literal

from stocktake.core.conditions import CONDITIONS, URGENCY
from stocktake.core.config.settings import Config
from stocktake.core.errors import StoreError, Unreachable
from stocktake.core.model import Extent, Finding, RegistryOutline, RegistryResult, Report
from stocktake.core.text import plural
from stocktake.core.units import Units
from stocktake.db.queries import Queries
from stocktake.store import memory
from stocktake.store.events import outbox
from stocktake.store.issues import history, lifecycle
from stocktake.store.issues.lifecycle import Unsettled
from stocktake.store.issues.lookup import StoredFinding, find_finding
from stocktake.store.issues.repairs import with_failed_repairs
from stocktake.store.issues.unit_lists import union, units_left_out
from stocktake.store.session import Store, Transaction

QUERIES = Queries(__file__)
Cause = Literal["plan", "recheck"]

# Ordered like scopes, so that an old scan cannot bring back what a newer one has removed.
_REGISTRY_LIST = "\x1fregistries"
_SITE_CHECKS = "\x1fsite checks"
# Removing the registry is how these are fixed. Any other issue stays open when its check is removed.
_ABOUT_THE_DEFINITION = ("missing_table", "unmonitored")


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


@dataclass(frozen=True)
class Ticket:
    """A scan's place in the order of scans, drawn before it reads anything."""

    scan_id: int
    started_at: datetime
    cause: Cause | None


def draw_ticket(store: Store, cause: Cause | None = None) -> Ticket:
    with store.transaction() as transaction:
        schema = {"schema": store.config.store.schema_name}
        return Ticket(**transaction.rows(QUERIES["ticket"], schema)[0], cause=cause)


def has_scans(store: Store) -> bool:
    with store.transaction() as transaction:
        return bool(transaction.value(QUERIES["has_scans"]))


@contextmanager
def recording(store: Store, ticket: Ticket, report: Report) -> Iterator[Transaction]:
    """The transaction that records a scan. If the store refuses it, the watchdog fails until another is recorded."""
    try:
        with store.transaction() as transaction:
            yield transaction
    except StoreError as refusal:
        unrecorded = {"scopes": _measured(report), "scan": ticket.scan_id, "reason": str(refusal)}
        # A store that refuses this too can only go stale. The first refusal is the one to report.
        with suppress(StoreError, Unreachable), store.transaction() as transaction:
            lifecycle.lock_issues(transaction)
            transaction.execute(QUERIES["note_unrecorded"], unrecorded)
        raise


def _measured(report: Report) -> list[str]:
    """What a scan has news of. A scan of one registry does not make up for a scan of all that was refused."""
    scopes = [_REGISTRY_LIST, *(result.code for result in report.registries)]
    if report.extent.site_checks:
        scopes.append(_SITE_CHECKS)
    return scopes


def record(transaction: Transaction, ticket: Ticket, report: Report) -> Report:
    """Return the report, with the findings that only the store can add."""
    lifecycle.lock_issues(transaction)
    lifecycle.lock_the_issue_table(transaction)
    overtaken = _claim_scopes(transaction, ticket, report)
    outbox.remember(transaction)
    swept_later = tuple(overtaken & report.extent.swept)

    def is_current(coalesce_key: str, scope: str) -> bool:
        return scope not in overtaken and not coalesce_key.startswith(swept_later)

    unsettled = {known.coalesce_key: known for known in lifecycle.unsettled(transaction)}
    report = with_failed_repairs(transaction, ticket.scan_id, ticket.started_at, report, overtaken)
    holding = [known for key, known in unsettled.items() if known.holds and is_current(key, known.scope)]
    report = with_pending_units(transaction, report, holding)
    observed, unfiled = [], {}
    for finding in report.findings:
        key = finding.coalesce_key
        # A check that could not finish has only a part of the units, which must not replace the whole.
        is_partial = key in unsettled and unsettled[key].holds and report.extent.coverage(key) is None
        if is_partial or lifecycle.is_filed_by_another_store(transaction, finding):
            continue
        if is_current(key, finding.entity_code):
            if refusal := lifecycle.observe(transaction, finding, ticket.scan_id):
                unfiled[key] = replace(finding, summary=f"{finding.summary} It could not be filed: {refusal}")
            unsettled.pop(key, None)
            observed.append(finding)
    if ticket.cause != "plan":
        outbox.wake_workflow_if_due(transaction, ticket.scan_id, observed)
    knows_the_list = report.extent.defined is not None and _REGISTRY_LIST not in overtaken
    defined = {outline.code for outline in report.extent.defined or ()} if knows_the_list else None
    for key, known in unsettled.items():
        if is_current(key, known.scope):
            _settle(transaction, known, ticket, report.extent, defined)
    _record_registries(transaction, ticket, report, overtaken)
    history.record_worst(transaction, ticket.started_at)
    _record_scan(transaction, ticket, report, overtaken)
    memory.remember(transaction, report.notes)
    severities = {row["coalesce_key"]: row["severity"] for row in transaction.rows(QUERIES["severities"])}
    findings = []
    for finding in report.findings:
        severity = severities.get(finding.coalesce_key, finding.severity)  # an old issue may have escalated
        findings.append(replace(unfiled.get(finding.coalesce_key, finding), severity=severity))
    return replace(report, findings=findings, not_rechecked=transaction.column(QUERIES["record_not_rechecked"]))


def _claim_scopes(transaction: Transaction, ticket: Ticket, report: Report) -> set[str]:
    """Make this the last scan of its scopes, and return the scopes that a newer scan has already recorded."""
    extent = report.extent
    scopes = {_REGISTRY_LIST, *extent.scopes, *extent.swept, *([_SITE_CHECKS] if extent.site_checks else [])}
    transaction.execute(QUERIES["claim"], {"scopes": sorted(scopes), "scan": ticket.scan_id})
    return set(transaction.column(QUERIES["overtaken"], {"scan": ticket.scan_id}))


def _settle(
    transaction: Transaction, known: lifecycle.Unsettled, ticket: Ticket, extent: Extent, defined: set[str] | None
) -> None:
    """Deal with an issue that this scan did not find, and in which no unit is pending."""
    registry = known.registry_code
    removed = registry is not None and defined is not None and registry not in defined
    was_tried = known.scope in extent.scopes or registry in extent.scopes or (extent.site_checks and registry is None)
    if extent.coverage(known.coalesce_key) is not None or (removed and known.condition in _ABOUT_THE_DEFINITION):
        lifecycle.resolve(transaction, known, ticket.scan_id)
    elif removed or was_tried or extent.defined is None:
        lifecycle.leave_unchecked(transaction, known)


def _record_registries(transaction: Transaction, ticket: Ticket, report: Report, overtaken: set[str]) -> None:
    defined, is_newest = report.extent.defined, _REGISTRY_LIST not in overtaken
    measured_costs = {code: timedelta(seconds=seconds) for code, seconds in report.costs.items()}
    if is_newest and defined is None:
        transaction.execute(QUERIES["doubt_registries"])
    elif is_newest and defined is not None:
        costs = {row["code"]: row["cost"] for row in transaction.rows(QUERIES["costs"])} | measured_costs
        outlines = json.dumps(
            [asdict(outline) for outline in _paced(transaction.config, defined, costs)], default=_interval
        )
        transaction.execute(QUERIES["define_registries"], {"outlines": outlines})
    figures = [
        {
            "code": result.code,
            **asdict(result.figures),
            "fully_checked": result.fully_checked,
            "details": result.details,
            "cost": measured_costs.get(result.code),
        }
        for result in report.registries
        if result.code not in overtaken
    ]
    measured = {"figures": json.dumps(figures, default=_interval), "started_at": ticket.started_at}
    transaction.execute(QUERIES["measure_registries"], measured)
    transaction.execute(QUERIES["follow_leaves"], measured)


def _paced(
    config: Config, outlines: Sequence[RegistryOutline], costs: Mapping[str, timedelta]
) -> list[RegistryOutline]:
    """The outlines, with the scans of a costly registry spaced so that they take at most `scan.duty` of the time."""
    own = {outline.code: _pace(config, outline, costs.get(outline.code, timedelta())) for outline in outlines}
    paced = []
    for outline in outlines:
        # Scanning a rollup scans its leaves, so it must not come round more often than any of them.
        pace = max(own[code] for code in (outline.code, *outline.leaves))
        if pace == outline.every:
            paced.append(outline)
        else:
            paced.append(replace(outline, every=pace, stale_after=config.scan.staleness(pace)))
    return paced


def _pace(config: Config, outline: RegistryOutline, cost: timedelta) -> timedelta:
    """A whole number of the schedule's intervals, because scans start only when the schedule comes round."""
    scan, settings = config.scan, config.registry.get(outline.code)
    if "every" in scan.given or (settings and settings.every):
        return outline.every
    intervals = math.ceil(cost / outline.every / scan.duty)
    if scan.stale_after:  # pacing must not set off the alarm that a person has asked for
        intervals = min(intervals, (scan.stale_after - cost) // outline.every - 1)
    return outline.every * max(intervals, 1)


def _interval(span: timedelta) -> str:
    return f"{span.total_seconds():f} seconds"


def _record_scan(transaction: Transaction, ticket: Ticket, report: Report, overtaken: set[str]) -> None:
    config = transaction.config
    transaction.execute(QUERIES["definitions_apply"], {"applies": config.catalog is not None})
    if not config.has_site_checks:
        transaction.execute(QUERIES["no_site_checks"])
    elif _SITE_CHECKS not in overtaken:
        scanned_at = ticket.started_at if report.extent.site_checks else None
        facts = {"stale_after": config.scan.staleness(config.scan.every), "scanned_at": scanned_at}
        transaction.execute(QUERIES["site_checks"], facts)
    made_up_for = {"scopes": _measured(report), "scan": ticket.scan_id, "others": [_REGISTRY_LIST, _SITE_CHECKS]}
    transaction.execute(QUERIES["forget_unrecorded"], made_up_for)
    transaction.execute(QUERIES["finish"], asdict(ticket) | {"complete": report.complete})

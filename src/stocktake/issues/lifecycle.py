"""Opens, changes, escalates, resolves and reopens issues. Each change emits in the same transaction."""

import hashlib
import json
from dataclasses import asdict, dataclass

from stocktake.conditions import URGENCY
from stocktake.db.queries import Queries
from stocktake.events.outbox import Event, emit
from stocktake.issues.unit_lists import forget_units, replace_units, start_units
from stocktake.model import Finding
from stocktake.packing import batches
from stocktake.store.session import Transaction
from stocktake.store.shared_rows import KeyTaken, changing_columns, insert_issue, taking_a_key
from stocktake.units import Units

QUERIES = Queries(__file__)


@dataclass(frozen=True)
class _Before:
    """What the store knew about a finding before this scan."""

    holds: bool
    units_kept: int
    digest: str
    details_digest: str | None
    escalated: bool
    archived_count: int | None
    archive_expired: bool | None
    overdue: bool


@dataclass(frozen=True)
class _IssueRow:
    id: str
    status: str | None
    severity: str | None
    overdue: bool | None


@dataclass(frozen=True)
class Unsettled:
    """A finding that still holds, or an open issue. An issue that is older than the store has no finding, or `id`."""

    id: int | None
    coalesce_key: str
    issue_key: str
    condition: str | None
    entity_type: str | None
    scope: str
    registry_code: str | None
    holds: bool


def lock_issues(transaction: Transaction) -> None:
    """Whoever changes issues holds this, so that concurrent scans record one after the other."""
    transaction.lock("issues")


def observe(transaction: Transaction, finding: Finding, scan_id: int) -> str | None:
    """A scan saw `finding`. If the issue table has no room for it, it is remembered anyway, and this returns why."""
    try:
        _observe(transaction, finding, scan_id)
    except KeyTaken as refusal:
        transaction.execute(QUERIES["unfiled"], {"coalesce_key": finding.coalesce_key, "reason": str(refusal)})
        return str(refusal)
    return None


def _observe(transaction: Transaction, finding: Finding, scan_id: int) -> None:
    issues, digest, details = transaction.layout.issues, finding.unit_set.digest(), _digest_details(finding.unit_set)
    keys: dict[str, object] = {
        "coalesce_key": finding.coalesce_key,
        "issue_key": issues.shortened_key("coalesce_key", finding.coalesce_key),
        "escalate_after": transaction.config.scan.escalate_after,
    }
    before = transaction.record(_Before, QUERIES["finding"], keys)
    issue = transaction.record(_IssueRow, QUERIES["issue"], keys)
    finding_id = keys["id"] = transaction.value(QUERIES["remember"], keys | _facts(finding, digest, details))
    held = before if before and before.holds else None
    is_same = held is not None and (held.digest, held.details_digest) == (digest, details)
    write_units = replace_units if held else start_units
    new_units = 0 if is_same else write_units(transaction, finding_id, finding.unit_set)

    def signal(event_type: str, issue_id: str, severity: str | None, note: str | None = None) -> None:
        event = Event(event_type, issues.table.name, issue_id, finding_id, scan_id, finding.count, severity, note=note)
        emit(transaction, event)

    if issue is None:
        transaction.execute(QUERIES["restart"], keys)
        signal("issue_opened", insert_issue(transaction.connection, issues, finding, digest), finding.kind.severity)
        return
    transaction.execute(QUERIES["seen"], keys | changing_columns(issues, finding, digest))
    if held is None or _must_reopen(issue, held, finding, new_units):
        transaction.execute(QUERIES["restart"], keys)
        with taking_a_key(transaction.connection, issues):
            transaction.execute(QUERIES["reopen"], keys | {"severity": finding.kind.severity})
        signal("issue_opened", issue.id, finding.kind.severity, "reopened")
    elif issue.status == "open":
        if held.digest != digest:
            signal("count_integrity.changed", issue.id, issue.severity)
        may_escalate = (held.overdue or issue.overdue) and finding.kind.escalates_to and not held.escalated
        if may_escalate and (not finding.unit_set.names or transaction.value(QUERIES["has_old_unit"], keys)):
            transaction.execute(QUERIES["escalate"], keys | {"severity": finding.kind.escalates_to})
            signal("count_integrity.escalated", issue.id, finding.kind.escalates_to)
        if held.archived_count is not None:  # someone opened the archived issue by hand
            transaction.execute(QUERIES["forget_archiving"], keys)


def _must_reopen(issue: _IssueRow, held: _Before, finding: Finding, new_units: int) -> bool:
    if issue.status == "archived" and held.archived_count is not None:
        # What was about a few named units, and is now about the whole source, is worse whatever its count.
        has_spread = held.units_kept and not finding.unit_set.names
        return bool(new_units or has_spread or finding.count > held.archived_count or held.archive_expired)
    return issue.status != "open"


def _digest_details(units: Units) -> str:
    digest = hashlib.sha256()
    for batch in batches(units, 10_000):
        digest.update("\0".join([unit.detail for unit in batch]).encode())
    return digest.hexdigest()


def _facts(finding: Finding, digest: str, details_digest: str) -> dict[str, object]:
    return {
        "condition": finding.condition,
        "entity_type": finding.entity_type,
        "scope": finding.entity_code,
        "registry_code": finding.registry_code,
        "is_mismatch": finding.kind.is_mismatch,
        "urgency": URGENCY[finding.condition],
        "summary": finding.summary,
        "next_action": finding.next_action,
        "evidence": json.dumps(dict(finding.evidence)),
        "unit_count": finding.count,
        "units_kept": len(finding.unit_set.names),
        "digest": digest,
        "details_digest": details_digest,
    }


def unsettled(transaction: Transaction) -> list[Unsettled]:
    return transaction.records(Unsettled, QUERIES["unsettled"])


def resolve(transaction: Transaction, known: Unsettled, scan_id: int) -> None:
    """A scan saw every unit of `known` sound."""
    if known.id is not None:
        transaction.execute(QUERIES["gone"], {"id": known.id})
        forget_units(transaction, known.id)
    if issue := transaction.row(QUERIES["resolve"], asdict(known)):
        table = transaction.layout.issues.table.name
        emit(transaction, Event("issue_resolved", table, issue["id"], known.id, scan_id, 0, issue["severity"]))


def leave_unchecked(transaction: Transaction, known: Unsettled) -> None:
    transaction.execute(QUERIES["not_rechecked"], {"id": known.id})

"""Opens, changes, escalates, resolves, reopens and archives issues. Each change emits in the same transaction."""

import json
from datetime import datetime

from stocktake.conditions import URGENCY
from stocktake.db.queries import Queries
from stocktake.errors import Refused
from stocktake.events.outbox import Event, emit
from stocktake.issues.lookup import find_issue
from stocktake.issues.unit_lists import forget_units, replace_units
from stocktake.model import Finding
from stocktake.store.session import Record, Transaction
from stocktake.store.shared_rows import changing_columns, insert_issue

QUERIES = Queries(__file__)


def lock_issues(transaction: Transaction) -> None:
    """Whoever changes issues holds this, so that concurrent scans record one after the other."""
    transaction.lock("issues")


def observe(transaction: Transaction, finding: Finding, scan_id: int) -> None:
    """A scan saw `finding`."""
    issues, digest = transaction.layout.issues, finding.unit_set.digest()
    keys = {
        "coalesce_key": finding.coalesce_key,
        "issue_key": issues.shortened_key("coalesce_key", finding.coalesce_key),
    }
    before = transaction.row(QUERIES["finding"], keys | {"escalate_after": transaction.config.scan.escalate_after})
    issue = transaction.row(QUERIES["issue"], keys | {"escalate_after": transaction.config.scan.escalate_after})
    finding_id = transaction.value(QUERIES["remember"], keys | _facts(finding, digest))
    held = before if before and before["holds"] else None
    changed = held is None or held["digest"] != digest
    new_units = replace_units(transaction, finding_id, finding.unit_set) if changed else 0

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
        transaction.execute(QUERIES["reopen"], keys | {"severity": finding.kind.severity})
        signal("issue_opened", issue["id"], finding.kind.severity, "reopened")
    elif issue["status"] == "open":
        if changed:
            signal("count_integrity.changed", issue["id"], issue["severity"])
        overdue = held["overdue"] or issue["overdue"]
        if overdue and finding.kind.escalates_to and not held["escalated"]:
            transaction.execute(QUERIES["escalate"], keys | {"severity": finding.kind.escalates_to})
            signal("count_integrity.escalated", issue["id"], finding.kind.escalates_to)
        if held["archived_count"] is not None:  # someone opened the archived issue by hand
            transaction.execute(QUERIES["unarchive"], keys)


def _must_reopen(issue: Record, held: Record, finding: Finding, new_units: int) -> bool:
    if issue["status"] == "archived" and held["archived_count"] is not None:
        return bool(new_units or finding.count > held["archived_count"] or held["archive_expired"])
    return bool(issue["status"] != "open")


def _facts(finding: Finding, digest: str) -> dict[str, object]:
    return {
        "condition": finding.condition,
        "entity_type": finding.entity_type,
        "scope": finding.entity_code,
        "is_mismatch": finding.kind.is_mismatch,
        "urgency": URGENCY[finding.condition],
        "summary": finding.summary,
        "next_action": finding.next_action,
        "evidence": json.dumps(dict(finding.evidence)),
        "unit_count": finding.count,
        "units_kept": len(finding.unit_set.names),
        "digest": digest,
    }


def unsettled(transaction: Transaction) -> list[Record]:
    """The findings that still hold, or whose issue is open although they do not."""
    return transaction.rows(QUERIES["unsettled"])


def resolve(transaction: Transaction, known: Record, scan_id: int) -> None:
    """A scan checked `known`, a row of `unsettled`, in full and did not see it."""
    transaction.execute(QUERIES["gone"], known)
    forget_units(transaction, known["id"])
    if issue := transaction.row(QUERIES["resolve"], known):
        table = transaction.layout.issues.table.name
        emit(transaction, Event("issue_resolved", table, issue["id"], known["id"], scan_id, 0, issue["severity"]))


def leave_unchecked(transaction: Transaction, known: Record) -> None:
    transaction.execute(QUERIES["not_rechecked"], known)


def archive(transaction: Transaction, name: str, *, reason: str, by: str, until: datetime | None = None) -> Record:
    """Silence an issue until it has a new unit or a higher count, or `until` passes. It stays flagged."""
    lock_issues(transaction)
    issue = find_issue(transaction, name)
    if not reason.strip():
        raise Refused("Archiving needs a reason.")
    if issue["status"] not in ("open", "archived") or not issue["holds"]:
        raise Refused(f"{issue['coalesce_key']} is {issue['status']}; only an open issue can be archived.")
    if not transaction.execute(QUERIES["archive"], issue | {"until": until}).rowcount:
        raise Refused("The time to archive until has already passed.")
    table = transaction.layout.issues.table.name
    facts = (issue["finding_id"], None, issue["count"], issue["severity"], by, reason.strip())
    emit(transaction, Event("issue_archived", table, str(issue["id"]), *facts))
    return find_issue(transaction, issue["coalesce_key"])

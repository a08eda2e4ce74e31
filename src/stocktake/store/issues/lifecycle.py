"""Opens, changes, escalates, resolves and reopens issues. Each change emits in the same transaction."""

import hashlib
import json
from dataclasses import asdict, dataclass

from psycopg.sql import SQL, Composable

from stocktake.core.conditions import ISSUE_SOURCE, URGENCY, Severity
from stocktake.core.model import Finding
from stocktake.core.packing import batches
from stocktake.core.units import Units
from stocktake.db.queries import Queries
from stocktake.store.events.outbox import Event, emit
from stocktake.store.issues.unit_lists import forget_units, replace_units, start_units
from stocktake.store.session import Transaction
from stocktake.store.shared_rows import KeyTaken, changing_a_status, changing_columns, insert_issue, site_severity
from stocktake.store.shared_tables import escaped

QUERIES = Queries(__file__)


@dataclass(frozen=True)
class _Before:
    """What the store knew about a finding before this scan."""

    holds: bool
    units_kept: int
    digest: str
    details_digest: str | None
    severity: Severity
    escalated: bool
    archived_count: int | None
    archive_expired: bool | None
    overdue: bool


@dataclass(frozen=True)
class _IssueRow:
    id: str
    issue_key: str
    status: str | None
    is_anothers: bool  # filed by another store that shares the table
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
    severity: Severity | None
    holds: bool


def lock_issues(transaction: Transaction) -> None:
    """Whoever changes issues holds this, so that concurrent scans record one after the other."""
    transaction.lock("issues")


def lock_the_issue_table(transaction: Transaction) -> None:
    """Stores that share a site's table record one after the other too, so that they cannot both take one key."""
    if transaction.layout.issues.is_adopted:
        transaction.execute(QUERIES["lock_table"], {"name": f"stocktake:table {transaction.layout.issues.table.oid}"})


def is_filed_by_another_store(transaction: Transaction, finding: Finding) -> bool:
    """Every store that shares an issue table finds the same untyped issues in it. Only the first files them."""
    if finding.condition != "untyped_issues":
        return False
    _, _, rows = _keys_and_rows(transaction, finding.coalesce_key)
    return any(row.is_anothers for row in rows)


def observe(transaction: Transaction, finding: Finding, scan_id: int) -> str | None:
    """A scan saw `finding`. If the issue table has no room for it, it is remembered anyway, and this returns why."""
    try:
        _Sighting(transaction, finding, scan_id).record()
    except KeyTaken as refusal:
        transaction.execute(QUERIES["unfiled"], {"coalesce_key": finding.coalesce_key, "reason": str(refusal)})
        return str(refusal)
    return None


class _Sighting:
    """What one scan's finding does to its issue."""

    def __init__(self, transaction: Transaction, finding: Finding, scan_id: int) -> None:
        self._transaction, self._finding, self._scan_id = transaction, finding, scan_id
        self._at_first, self._escalates_to = transaction.config.severities_of(finding)
        self._issue_key, self._issue = _find_row(transaction, finding.coalesce_key)
        self._digest = finding.unit_set.digest()
        self._finding_id: int | None = None

    def record(self) -> None:
        transaction, finding, issue = self._transaction, self._finding, self._issue
        before = transaction.record(_Before, QUERIES["finding"], self._keys)
        held = before if before and before.holds else None
        new_units = self._remember(held)
        if issue is None:
            transaction.execute(QUERIES["restart"], self._keys)
            issue_id = insert_issue(transaction, finding, self._issue_key, self._digest, self._at_first)
            self._emit("issue_opened", issue_id, self._at_first)
            return
        columns = changing_columns(transaction, finding, self._issue_key, self._digest)
        transaction.execute(QUERIES["seen"], self._keys | columns)
        if held is None or _must_reopen(issue, held, finding, new_units):
            self._reopen(issue)
        else:
            self._carry_on(issue, held)

    @property
    def _keys(self) -> dict[str, object]:
        return {
            "id": self._finding_id,
            "coalesce_key": self._finding.coalesce_key,
            "issue_key": self._issue_key,
            "escalate_after": self._transaction.config.scan.escalate_after,
            "severity": self._at_first,
        }

    def _remember(self, held: _Before | None) -> int:
        """Store the finding and its units, and return how many of those are new."""
        transaction, units = self._transaction, self._finding.unit_set
        details = _digest_details(units)
        facts = _facts(self._finding, self._digest, details)
        self._finding_id = finding_id = transaction.value(QUERIES["remember"], self._keys | facts)
        if held is None:
            return start_units(transaction, finding_id, units)
        if (held.digest, held.details_digest) == (self._digest, details):
            return 0
        return replace_units(transaction, finding_id, units)

    def _reopen(self, issue: _IssueRow) -> None:
        transaction = self._transaction
        transaction.execute(QUERIES["restart"], self._keys)
        with changing_a_status(transaction):
            transaction.execute(QUERIES["reopen"], self._keys | {"word": site_severity(transaction, self._at_first)})
        self._emit("issue_opened", issue.id, self._at_first, "reopened")

    def _carry_on(self, issue: _IssueRow, held: _Before) -> None:
        """The issue stays open, or stays archived."""
        severity = self._at_first
        if held.escalated and self._escalates_to:
            severity = self._escalates_to
        if severity != held.severity:  # `[severity]` has been edited, or a count that was too high is now a loss
            self._set_severity(severity, escalated=held.escalated)
        if issue.status != "open":
            return
        if held.digest != self._digest:
            self._emit("count_integrity.changed", issue.id, severity)
        if self._escalates_to and not held.escalated and (held.overdue or issue.overdue) and self._has_an_old_unit():
            self._set_severity(self._escalates_to, escalated=True)
            self._emit("count_integrity.escalated", issue.id, self._escalates_to)
        if held.archived_count is not None:  # someone opened the archived issue by hand
            self._transaction.execute(QUERIES["forget_archiving"], self._keys)

    def _has_an_old_unit(self) -> bool:
        return not self._finding.unit_set.names or self._transaction.value(QUERIES["has_old_unit"], self._keys)

    def _set_severity(self, severity: Severity, *, escalated: bool) -> None:
        change = {"severity": severity, "word": site_severity(self._transaction, severity), "escalated": escalated}
        self._transaction.execute(QUERIES["set_severity"], self._keys | change)

    def _emit(self, event_type: str, issue_id: str, severity: Severity, note: str | None = None) -> None:
        table, count = self._transaction.layout.issues.table.name, self._finding.count
        event = Event(event_type, table, issue_id, self._finding_id, self._scan_id, count, severity, note=note)
        emit(self._transaction, event)


def _find_row(transaction: Transaction, coalesce_key: str) -> tuple[str, _IssueRow | None]:
    """The key that a finding has in the issue table, and its row there if it has one.

    Where another store has filed the same key, as for a table that two databases have, ours ends in our schema's name.
    """
    plain, marked, rows = _keys_and_rows(transaction, coalesce_key)
    for row in rows:
        if not row.is_anothers:
            return row.issue_key, row
    return (marked if rows else plain), None


def _keys_and_rows(transaction: Transaction, coalesce_key: str) -> tuple[str, str, list[_IssueRow]]:
    """The two keys that a finding may have in the issue table, and the rows that have either."""
    issues, schema = transaction.layout.issues, transaction.config.store.schema_name
    plain = issues.shortened_key("coalesce_key", coalesce_key)
    marked = issues.shortened_key("coalesce_key", f"{coalesce_key}@{schema}")
    wanted = {"plain": plain, "marked": marked, "escalate_after": transaction.config.scan.escalate_after}
    rows = transaction.records(_IssueRow, QUERIES["issue"], wanted, is_anothers=_is_anothers(transaction))
    return plain, marked, rows


def _is_anothers(transaction: Transaction) -> Composable:
    """SQL for whether a row of the issue table belongs to another store. One whose store is gone is free to take."""
    if not transaction.layout.issues.is_adopted:
        return SQL("false")
    # CASE keeps the cast away from other sources' rows, which may hold any text.
    store = SQL("CASE WHEN source = {} THEN evidence_snapshot::jsonb ->> 'store' END").format(ISSUE_SOURCE)
    exists = SQL("EXISTS (SELECT FROM pg_namespace WHERE nspname = {} AND nspname <> {})")
    return escaped(exists.format(store, transaction.config.store.schema_name))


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
    return transaction.records(Unsettled, QUERIES["unsettled"], is_anothers=_is_anothers(transaction))


def resolve(transaction: Transaction, known: Unsettled, scan_id: int) -> None:
    """A scan saw every unit of `known` sound."""
    if known.id is not None:
        transaction.execute(QUERIES["gone"], {"id": known.id})
        forget_units(transaction, known.id)
    with changing_a_status(transaction):
        issue_id = transaction.value(QUERIES["resolve"], asdict(known), is_anothers=_is_anothers(transaction))
    if issue_id is not None:
        table = transaction.layout.issues.table.name
        emit(transaction, Event("issue_resolved", table, issue_id, known.id, scan_id, 0, known.severity))


def leave_unchecked(transaction: Transaction, known: Unsettled) -> None:
    transaction.execute(QUERIES["not_rechecked"], {"id": known.id})

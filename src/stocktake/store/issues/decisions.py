"""What people settle: archived issues, ratified definitions and pins."""

from dataclasses import dataclass
from datetime import datetime

from stocktake.core.conditions import CONDITIONS
from stocktake.core.errors import AlreadyDone, NotFound, Outdated, Refused, moment
from stocktake.core.text import plural, suggestion
from stocktake.db.queries import Queries
from stocktake.store.events.outbox import Event, emit
from stocktake.store.issues.lifecycle import lock_issues
from stocktake.store.issues.lookup import Issue, find_issue
from stocktake.store.session import Transaction
from stocktake.store.shared_rows import changing_a_status

QUERIES = Queries(__file__)
UNARCHIVED = "unarchived"  # the note of the `issue_opened` event that ends an archiving


@dataclass(frozen=True)
class _Decision:
    """The event that gave an issue its status, if a person caused it."""

    actor: str
    note: str | None
    created_at: datetime


def archive(
    transaction: Transaction, name: str, *, reason: str, by: str, until: datetime | None = None, seen: str | None = None
) -> Issue:
    """Silence an issue until it has a new unit or a higher count, or `until` passes. It stays flagged.

    Archiving it again without `until` keeps the earlier date. `seen` is the `Issue.state` that the person saw.
    """
    lock_issues(transaction)
    issue, reason = find_issue(transaction, name), reason.strip()
    if not reason:
        raise Refused("Archiving needs a reason.")
    if seen not in (None, issue.state):
        last = _last_decision(transaction, issue)
        is_repeat = last is not None and (last.actor, last.note, issue.status) == (by, reason, "archived")
        if is_repeat and until in (None, issue.archived_until):
            raise AlreadyDone(_news(issue, last, seen))
        raise Outdated(f"{_news(issue, last, seen)} Nothing was done.")
    if issue.status not in ("open", "archived") or not issue.holds:
        raise Refused(f"{issue.coalesce_key} is {issue.status}; only an open issue can be archived.")
    with changing_a_status(transaction):
        archived = transaction.execute(QUERIES["archive"], {"id": issue.finding_id, "until": until}).rowcount
    if not archived:
        raise Refused("The time to archive until has already passed.")
    return _signal(transaction, "issue_archived", issue, by, reason)


def unarchive(transaction: Transaction, name: str, *, by: str, seen: str | None = None) -> Issue:
    """Open an archived issue again."""
    lock_issues(transaction)
    issue = find_issue(transaction, name)
    last = _last_decision(transaction, issue)
    if issue.status == "open" and last and last.actor == by:
        raise AlreadyDone(_news(issue, last, seen))
    if seen not in (None, issue.state):
        raise Outdated(f"{_news(issue, last, seen)} Nothing was done.")
    if issue.status != "archived" or not issue.holds:
        raise Refused(f"{issue.coalesce_key} is {issue.status}; only an archived issue can be unarchived.")
    with changing_a_status(transaction):
        transaction.execute(QUERIES["unarchive"], {"id": issue.finding_id})
    return _signal(transaction, "issue_opened", issue, by, UNARCHIVED)


def _signal(transaction: Transaction, event_type: str, issue: Issue, by: str, note: str) -> Issue:
    table, facts = transaction.layout.issues.table.name, (issue.finding_id, None, issue.count, issue.severity)
    emit(transaction, Event(event_type, table, str(issue.id), *facts, actor=by, note=note))
    return find_issue(transaction, issue.coalesce_key)


def _last_decision(transaction: Transaction, issue: Issue) -> _Decision | None:
    return transaction.record(_Decision, QUERIES["last_decision"], {"id": issue.finding_id})


def _news(issue: Issue, last: _Decision | None, seen: str | None) -> str:
    key, units = issue.coalesce_key, plural(issue.count, "unit")
    if not issue.holds:
        return f"A scan has resolved {key} since you saw it."
    if last and issue.status == "archived":
        until = f", until {moment(issue.archived_until)}" if issue.archived_until else ""
        return f"{last.actor} archived {key} at {moment(last.created_at)}{until} ({last.note}). It has {units}."
    if last:
        return f"{last.actor} unarchived {key} at {moment(last.created_at)}. It has {units}."
    shown = (seen or "").partition("-")[0]  # a state starts with the count
    than = f", not {int(shown):,}" if shown.isdecimal() and len(shown) < 20 and int(shown) != issue.count else ""
    return f"{key} has changed since you saw it. It now has {units}{than}. {issue.summary}"


@dataclass(frozen=True)
class Definition:
    condition: str
    status: str
    ratified_by: str | None
    ratified_at: datetime | None


@dataclass(frozen=True)
class Pin:
    id: int
    code: str
    pinned_at: datetime
    removed_at: datetime | None


def ratify(transaction: Transaction, condition: str, by: str) -> Definition:
    """Ratify a definition, and return its row. The first ratification stands."""
    transaction.execute(QUERIES["ratify"], {"condition": condition, "by": by})
    definition = transaction.record(Definition, QUERIES["definition"], {"condition": condition})
    if definition is None:
        choices = " and ".join(name for name, kind in CONDITIONS.items() if kind.needs_ratifying)
        raise NotFound(f"'{condition}' needs no ratifying; only {choices} do.")
    return definition


def pin(transaction: Transaction, code: str, by: str | None = None) -> bool:
    """Return whether anything changed."""
    _require_registry(transaction, code)
    return _signal_pin(transaction, "pin.created", transaction.value(QUERIES["pin"], {"code": code}), code, by)


def unpin(transaction: Transaction, code: str, by: str | None = None) -> bool:
    """Return whether anything changed. The pin of a registry that is gone can still be removed."""
    changed = _signal_pin(transaction, "pin.removed", transaction.value(QUERIES["unpin"], {"code": code}), code, by)
    if not changed:
        _require_registry(transaction, code)
    return changed


def find_pin(transaction: Transaction, pin_id: str) -> Pin | None:
    return transaction.record(Pin, QUERIES["find_pin"], {"id": pin_id})


def _signal_pin(transaction: Transaction, event_type: str, pin_id: int | None, code: str, by: str | None) -> bool:
    if pin_id is not None:
        emit(transaction, Event(event_type, "pins", str(pin_id), actor=by, note=code))
    return pin_id is not None


def _require_registry(transaction: Transaction, code: str) -> None:
    codes = [*transaction.config.registry, *transaction.column(QUERIES["codes"])]
    if code not in codes:
        raise NotFound(f"No scan has recorded a registry '{code}'.{suggestion(code, codes)}")

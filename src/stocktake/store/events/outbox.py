"""Emits an event, and a job for each of its subscribers, in the transaction of the change that it tells of."""

import json
import zlib
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from datetime import datetime
from typing import Any

from psycopg.sql import SQL

from stocktake.core.conditions import CONDITIONS
from stocktake.core.model import Finding
from stocktake.db.queries import Queries
from stocktake.store.events import jobs
from stocktake.store.session import Transaction
from stocktake.store.shared_rows import insert_event

QUERIES = Queries(__file__)
_WAKE_THE_WORKFLOW = ("issue_opened", "count_integrity.changed", "issue_resolved", "issue_archived")
# The fields of `LoggedEvent`. Each query adds its own WHERE.
_EVENTS = SQL("""
SELECT e.id, e.event_type, e.ref_table, e.ref_id, e.outbox_id, f.coalesce_key, e.unit_count AS count, e.severity,
       e.actor, e.note, e.created_at
FROM {schema}.events e LEFT JOIN {schema}.findings f ON f.id = e.finding_id
""")


def remember(transaction: Transaction, *, forget_others: bool = False) -> None:
    """Add the configuration's subscribers. Only a worker forgets any: a scan from CI may not list them all."""
    config = transaction.config
    subscribers: list[dict[str, object]] = []
    for name, notify in config.notify.items():
        subscribers.append({"kind": "notify", "name": name, "min_severity": notify.min_severity})
    for name, webhook in config.webhook.items():
        subscribers.append({"kind": "webhook", "name": name, "conditions": _conditions(webhook.issue_types)})
    transaction.execute(QUERIES["remember"], {"subscribers": json.dumps(subscribers), "forget": forget_others})


def _conditions(issue_types: Sequence[str] | None) -> list[str] | None:
    if issue_types is None:
        return None
    return [kind.name for kind in CONDITIONS.values() if kind.issue_type in issue_types]


def fan_out(transaction: Transaction, event_id: int, event_type: str, finding_id: int | None, about: str) -> None:
    """`about` names the row that the event refers to. A webhook gets the events about one row in order."""
    finding = transaction.row(QUERIES["finding"], {"id": finding_id}) or {"condition": None, "coalesce_key": None}
    if finding_id is not None and event_type in _WAKE_THE_WORKFLOW:
        wake_workflow(transaction, finding["coalesce_key"], event_id)
    subject = f"{event_type} {finding['coalesce_key'] or about}"
    for webhook in transaction.rows(QUERIES["interested"], finding):
        subscriber, arguments = f"webhook.{webhook['name']}", {"webhook": webhook["name"], "event_id": event_id}
        jobs.defer(
            transaction, "webhook", subscriber, subject, arguments, event_id=event_id, line=f"{subscriber} {about}"
        )


def wake_workflow(transaction: Transaction, coalesce_key: str, event_id: int | None = None) -> None:
    """The workflow reads the issue afresh, so one waiting job does for any number of events.

    The caller holds the issue lock, which the workflow takes before it reads: a job that starts between this look
    and the commit still sees the change.
    """
    if not jobs.is_waiting(transaction, "workflow", coalesce_key):
        jobs.defer(transaction, "workflow", "cleanup", coalesce_key, {"coalesce_key": coalesce_key}, event_id=event_id)


def wake_workflow_if_due(transaction: Transaction, scan_id: int, findings: Sequence[Finding]) -> None:
    """After an ordinary scan: the workflow also looks again where the options have changed, or where it asked to."""
    config = transaction.config
    shared = repr((config.cleanup, config.births, config.catalog))
    settings = (config.registry.get(finding.registry_code or finding.entity_code) for finding in findings)
    digests = [zlib.crc32(f"{shared}{each!r}".encode()) for each in settings]
    seen = {"scan": scan_id, "keys": [finding.coalesce_key for finding in findings], "digests": list(map(str, digests))}
    for finding in transaction.rows(QUERIES["seen"], seen):
        if finding["is_due"]:
            wake_workflow(transaction, finding["coalesce_key"])


@dataclass(frozen=True)
class Event:
    """The outbox gets the type and the reference. The rest stays in Stocktake's schema, for timelines and digests."""

    event_type: str
    ref_table: str
    ref_id: str
    finding_id: int | None = None
    scan_id: int | None = None
    unit_count: int | None = None
    severity: str | None = None
    actor: str | None = None
    note: str | None = None


@dataclass(frozen=True)
class LoggedEvent:
    """An event that has been emitted."""

    id: int
    event_type: str
    ref_table: str
    ref_id: str
    outbox_id: str | None
    coalesce_key: str | None
    count: int | None
    severity: str | None
    actor: str | None
    note: str | None
    created_at: datetime

    def to_json(self) -> dict[str, Any]:
        return dict(vars(self))


def emit(transaction: Transaction, event: Event) -> int:
    """Write the event and a job for each subscriber, and return its id in `events`.

    The timeline and the subscribers get it even if a site's outbox leaves it out as a repeat.
    """
    row = insert_event(transaction, event.event_type, event.ref_table, event.ref_id)
    event_id = int(transaction.value(QUERIES["log"], asdict(event) | {"outbox_id": row.id if row else None}))
    fan_out(transaction, event_id, event.event_type, event.finding_id, f"{event.ref_table} {event.ref_id}")
    return event_id


def recent_events(
    transaction: Transaction, limit: int, finding_id: int | None = None, offset: int = 0
) -> list[LoggedEvent]:
    """Stocktake's own events, newest first."""
    wanted = {"limit": limit, "finding_id": finding_id, "offset": offset}
    return transaction.records(LoggedEvent, QUERIES["recent"], wanted, events=transaction.compose(_EVENTS))


def find_event(transaction: Transaction, event_id: int) -> LoggedEvent:
    events = transaction.compose(_EVENTS)
    return transaction.records(LoggedEvent, QUERIES["outbox_find"], {"id": event_id}, events=events)[0]


def event_count(transaction: Transaction) -> int:
    return int(transaction.value(QUERIES["count"]))

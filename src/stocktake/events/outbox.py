"""Emits events in the caller's transaction, so that a change and its signal commit together."""

from dataclasses import asdict, dataclass
from datetime import datetime
from typing import Any

from psycopg.sql import SQL

from stocktake.db.queries import Queries
from stocktake.events.subscribers import fan_out
from stocktake.store.session import Transaction
from stocktake.store.shared_rows import insert_event

QUERIES = Queries(__file__)
# The fields of `LoggedEvent`. Each query adds its own WHERE.
_EVENTS = SQL("""
SELECT e.id, e.event_type, e.ref_table, e.ref_id, e.outbox_id, f.coalesce_key, e.unit_count AS count, e.severity,
       e.actor, e.note, e.created_at
FROM {schema}.events e LEFT JOIN {schema}.findings f ON f.id = e.finding_id
""")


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
    return transaction.records(LoggedEvent, QUERIES["find"], {"id": event_id}, events=events)[0]


def event_count(transaction: Transaction) -> int:
    return int(transaction.value(QUERIES["count"]))

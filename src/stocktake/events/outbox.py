"""Emits events in the caller's transaction, so that a change and its signal commit together."""

from dataclasses import asdict, dataclass

from stocktake.db.queries import Queries
from stocktake.events.subscribers import fan_out
from stocktake.store.session import Record, Transaction
from stocktake.store.shared_rows import insert_event

QUERIES = Queries(__file__)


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


def emit(transaction: Transaction, event: Event) -> int:
    """Write the event and a job for each subscriber, and return its id in `events`."""
    outbox = transaction.layout.outbox
    outbox_id = insert_event(transaction.connection, outbox, event.event_type, event.ref_table, event.ref_id)
    event_id = int(transaction.value(QUERIES["log"], asdict(event) | {"outbox_id": outbox_id}))
    fan_out(transaction, event_id, event.event_type, event.finding_id)
    return event_id


def recent_events(transaction: Transaction, limit: int, finding_id: int | None = None) -> list[Record]:
    """Stocktake's own events, newest first."""
    return transaction.rows(QUERIES["recent"], {"limit": limit, "finding_id": finding_id})

"""Keeps the store from growing for ever. What a person decided, and what an undo needs, is never removed."""

from datetime import timedelta

from stocktake.db.queries import Queries
from stocktake.store.session import Store

QUERIES = Queries(__file__)
KEEP_HISTORY = timedelta(days=90)  # scans, hourly figures and events
KEEP_CHURN = timedelta(days=14)  # what every scan of a changing issue adds: an event, and a superseded plan
KEEP_JOBS = timedelta(days=7)
_BATCH = 5000


def prune(store: Store) -> None:
    """Remove what is too old, in short transactions."""
    limits = {"history": KEEP_HISTORY, "churn": KEEP_CHURN, "jobs": KEEP_JOBS, "batch": _BATCH}
    events = "events_only" if store.config.store.outbox else "events_and_outbox"
    for name in ("jobs", events, "plans", "scans", "figures", "pieces"):
        removed = _BATCH
        while removed >= _BATCH:
            with store.transaction() as transaction:
                if not transaction.try_lock("prune"):
                    return
                old_events = transaction.compose(QUERIES["old_events"])
                removed = transaction.execute(QUERIES[name], limits, old_events=old_events).rowcount

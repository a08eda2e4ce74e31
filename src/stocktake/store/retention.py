"""Keeps the store from growing for ever. What a person decided, and what an undo needs, is never removed."""

from datetime import timedelta

from psycopg.sql import SQL

from stocktake.db.queries import Queries
from stocktake.store.session import Store

QUERIES = Queries(__file__)
KEEP_HISTORY = timedelta(days=90)  # scans, hourly figures and events
KEEP_CHURN = timedelta(days=14)  # what every scan of a changing issue adds: an event, and a superseded plan
KEEP_JOBS = timedelta(days=7)
_BATCH = 5000
# An event stays if a person caused it, if a job has yet to deliver it, or if it is the last of its kind for its
# issue, because the workflow, the digests and the timeline look those up.
_OLD_EVENTS = SQL("""
SELECT e.id FROM {schema}.events e
WHERE e.actor IS NULL AND e.created_at < now() - %(churn)s
  AND (e.event_type = 'count_integrity.changed' OR e.created_at < now() - %(history)s)
  AND NOT EXISTS (SELECT FROM {schema}.job_details d WHERE d.event_id = e.id)
  AND (e.finding_id IS NULL OR (
      SELECT true FROM {schema}.events later
      WHERE later.finding_id = e.finding_id AND later.event_type = e.event_type AND later.id > e.id
      ORDER BY later.id LIMIT 1))
LIMIT %(batch)s
""")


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
                old_events = transaction.compose(_OLD_EVENTS)
                removed = transaction.execute(QUERIES[name], limits, old_events=old_events).rowcount

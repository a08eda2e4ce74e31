"""Decides what people hear about a scan, in the scan's own transaction."""

from datetime import timedelta

from stocktake.conditions import SEVERITIES, Severity
from stocktake.db.queries import Queries
from stocktake.events import jobs
from stocktake.store.session import Record, Transaction

QUERIES = Queries(__file__)
QUIET_AFTER_A_MENTION = timedelta(days=1)


def announce(transaction: Transaction, scan_id: int) -> None:
    """Fix the scan's digest, and defer one job for each destination that it has news for."""
    destinations = transaction.rows(QUERIES["destinations"])
    if not destinations:
        return
    for step in ("note_openings", "tell_openings", "tell_the_rest", "note_the_rest"):
        transaction.execute(QUERIES[step], {"scan": scan_id, "quiet": QUIET_AFTER_A_MENTION})
    for destination in destinations:
        if digest_items(transaction, scan_id, destination["min_severity"]):
            name, subject = destination["name"], f"digest of scan {scan_id}"
            jobs.defer(transaction, "digest", f"notify.{name}", subject, destination=name, scan_id=scan_id)


def digest_items(transaction: Transaction, scan_id: int, min_severity: Severity) -> list[Record]:
    severities = list(SEVERITIES[SEVERITIES.index(min_severity) :])
    return transaction.rows(QUERIES["items"], {"scan": scan_id, "severities": severities})

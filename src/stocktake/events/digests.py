"""Decides what people hear about a scan, in the scan's own transaction."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Literal

from stocktake.conditions import SEVERITIES, Severity
from stocktake.db.queries import Queries
from stocktake.events import jobs
from stocktake.store.session import Transaction

QUERIES = Queries(__file__)
QUIET_AFTER_A_MENTION = timedelta(days=1)


@dataclass(frozen=True)
class DigestItem:
    """One piece of news, as it was when its scan finished."""

    coalesce_key: str
    change: Literal["opened", "escalated", "resolved"]
    condition: str
    severity: str
    summary: str
    next_action: str
    unit_count: int | None  # for a resolution, how many units the issue last had
    finished_at: datetime


def note_news(transaction: Transaction, scan_id: int) -> bool:
    """Fix what people will hear about a scan, so that a retry sends the same. Return whether there is anything."""
    if not transaction.rows(QUERIES["destinations"]):
        return False
    facts = {"scan": scan_id, "quiet": QUIET_AFTER_A_MENTION}
    transaction.execute(QUERIES["note_openings"], facts)
    told = sum(transaction.execute(QUERIES[step], facts).rowcount for step in ("tell_openings", "tell_the_rest"))
    transaction.execute(QUERIES["note_the_rest"], facts)
    return told > 0


def announce(transaction: Transaction, scan_id: int) -> None:
    """Put all news that has not been sent into this scan's digest, with a job for each destination that wants it."""
    if not transaction.execute(QUERIES["announce"], {"scan": scan_id}).rowcount:
        return
    for destination in transaction.rows(QUERIES["destinations"]):
        if digest_items(transaction, scan_id, destination["min_severity"]):
            subscriber, arguments = (
                f"notify.{destination['name']}",
                {"destination": destination["name"], "scan_id": scan_id},
            )
            jobs.defer(transaction, "digest", subscriber, f"digest of scan {scan_id}", arguments, line=subscriber)


def digest_items(transaction: Transaction, scan_id: int, min_severity: Severity) -> list[DigestItem]:
    severities = list(SEVERITIES[SEVERITIES.index(min_severity) :])
    return transaction.records(DigestItem, QUERIES["items"], {"scan": scan_id, "severities": severities})

"""Decides what people hear about a scan, in the scan's own transaction."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Literal

from stocktake.core.conditions import SEVERITIES, Severity
from stocktake.db.queries import Queries
from stocktake.store.events import jobs
from stocktake.store.session import Transaction

QUERIES = Queries(__file__)
QUIET_AFTER_AN_OPENING = timedelta(days=1)


@dataclass(frozen=True)
class DigestItem:
    """One piece of news, as it was when its scan finished."""

    coalesce_key: str
    change: Literal["opened", "grown", "escalated", "resolved"]
    condition: str
    severity: Severity
    summary: str
    next_action: str
    unit_count: int | None  # for a resolution, how many units the issue last had
    finished_at: datetime
    earlier_count: int | None = None  # for an issue that has grown, what people had last heard
    names_units: bool = True


def announce(transaction: Transaction, scan_id: int) -> None:
    """Fix what people will hear about a scan, so that a retry sends the same, and queue a job for each destination."""
    if not (destinations := transaction.rows(QUERIES["destinations"])):
        return
    parameters = {"scan": scan_id, "quiet": QUIET_AFTER_AN_OPENING, "severities": list(SEVERITIES)}
    for step in ("note_openings", "note_unheard", "news"):
        transaction.execute(QUERIES[step], parameters)
    for destination in destinations:
        if digest_items(transaction, scan_id, destination["min_severity"]):
            subscriber = f"notify.{destination['name']}"
            arguments = {"destination": destination["name"], "scan_id": scan_id}
            jobs.defer(transaction, "digest", subscriber, f"digest of scan {scan_id}", arguments, line=subscriber)


def digest_items(transaction: Transaction, scan_id: int, min_severity: Severity) -> list[DigestItem]:
    severities = list(SEVERITIES[SEVERITIES.index(min_severity) :])
    return transaction.records(DigestItem, QUERIES["items"], {"scan": scan_id, "severities": severities})

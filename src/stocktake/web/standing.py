"""Reads how the registries stand, now and over time. Every figure is the SQL surface's own."""

from collections.abc import Sequence
from dataclasses import dataclass

from stocktake.db.queries import Queries
from stocktake.errors import NotFound
from stocktake.store.session import Record, Transaction

QUERIES = Queries(__file__)
TREND_DAYS = 14
HISTORY_DAYS = 90


@dataclass(frozen=True)
class Verdict:
    tone: str
    headline: str


def verdict(
    checks: Sequence[Record], registries: Sequence[Record], archived: Sequence[Record], last_scan: Record | None
) -> Verdict:
    """Green only if `fn_count_integrity_check()` passes, nothing archived holds, and something was there to check."""
    statuses = {row["verification_status"] for row in registries}
    if last_scan is None:
        return Verdict("unverified", "Nothing has been scanned yet")
    if "failed" in statuses:
        return Verdict("failed", "Mismatches need attention")
    if "unverified" in statuses or not last_scan["complete"]:
        return Verdict("unverified", "Not everything could be checked")
    if "stale" in statuses:
        return Verdict("stale", "These figures are out of date")
    if not all(check["ok"] for check in checks):
        return Verdict("failed", "Something outside the registries needs attention")
    if archived:
        return Verdict("unverified", "Only archived issues remain")
    if not registries:
        return Verdict("unverified", "No check fails, but no registry is defined")
    return Verdict("verified", "Everything is verified")


def status_counts(transaction: Transaction) -> dict[str, int]:
    """How many registries have each status, and how many there are in `all`."""
    return {row["status"]: row["count"] for row in transaction.rows(QUERIES["status_counts"])}


def find_registry(transaction: Transaction, code: str) -> Record:
    if (registry := transaction.row(QUERIES["registry"], {"code": code})) is None:
        raise NotFound(f"No scan has recorded a registry '{code}'.")
    return registry


def children(transaction: Transaction, code: str) -> list[Record]:
    return transaction.rows(QUERIES["children"], {"code": code})


def trends(transaction: Transaction, codes: Sequence[str]) -> dict[str, list[int | None]]:
    """Each registry's orphans plus phantoms, for each of the last TREND_DAYS."""
    rows = transaction.rows(
        QUERIES["trends"], {"codes": list(codes), "days": TREND_DAYS}, days=transaction.compose(QUERIES["days"])
    )
    return {row["code"]: row["trend"] for row in rows}


def history(transaction: Transaction, code: str) -> list[Record]:
    """A row for each of the last HISTORY_DAYS, oldest first. A day without a scan has no figures."""
    values = {"codes": [code], "days": HISTORY_DAYS}
    return transaction.rows(QUERIES["history"], values, days=transaction.compose(QUERIES["days"]))

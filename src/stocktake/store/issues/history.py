"""What happened over time: an issue's timeline, and how much was wrong with a registry each day."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta

from psycopg.sql import SQL

from stocktake.core.text import plural
from stocktake.core.wording import event_title
from stocktake.db.queries import Queries
from stocktake.store.session import Transaction

QUERIES = Queries(__file__)
_HISTORY_DAYS = 90

# Each day is one range of the index. An hour without `worst` was not checked in full, so its zeros prove nothing.
_PERIODS = SQL("""
    unnest(%(codes)s::text[]) AS wanted (code)
    CROSS JOIN unnest(%(starts)s::timestamptz[], %(ends)s::timestamptz[]) AS days (since, until)
    CROSS JOIN LATERAL (
        SELECT max(coalesce(worst, nullif(orphan + phantom, 0))) AS worst, max(hour) AS last_hour
        FROM {schema}.registry_history h
        WHERE h.code = wanted.code AND hour >= since AND hour < until
    ) period
""")


@dataclass(frozen=True)
class Entry:
    """One event, or a run of `times` changes with the facts of its last."""

    event_type: str
    times: int
    since: datetime
    at: datetime
    count: int | None
    highest_count: int | None
    severity: str | None
    actor: str | None
    note: str | None

    @property
    def title(self) -> str:
        title = event_title(self.event_type, self.note)
        return f"{title} {self.times:,} times" if self.times > 1 else title

    @property
    def facts(self) -> str:
        if self.event_type == "count_integrity.escalated":
            return f"to {self.severity}"
        peak = f", at most {self.highest_count:,}" if self.highest_count != self.count else ""
        return f"{plural(self.count, 'unit')}{peak}" if self.count else ""

    @property
    def reason(self) -> str | None:
        return self.note if self.event_type == "issue_archived" else None


def timeline(transaction: Transaction, finding_id: int) -> list[Entry]:
    """All of it, newest first."""
    return transaction.records(Entry, QUERIES["timeline"], {"finding": finding_id})


@dataclass(frozen=True)
class Day:
    """A day in this machine's time zone, which ends at `until`. Without a scan in it, every figure is None."""

    until: datetime
    worst: int | None  # the most that was wrong at any one scan, over all conditions
    counted: int | None  # this and the rest are the last of the day
    actual: int | None
    orphan: int | None
    phantom: int | None
    gap: int | None

    @property
    def date(self) -> date:
        return (self.until - timedelta(hours=12)).astimezone().date()


def record_worst(transaction: Transaction, started_at: datetime) -> None:
    """Keep each hour's peak for the registries that this scan measured, so that a fault shows however soon it ends."""
    transaction.execute(QUERIES["record_worst"], {"started_at": started_at})


def history(transaction: Transaction, code: str) -> list[Day]:
    """Oldest first."""
    periods = transaction.compose(_PERIODS)
    return transaction.records(Day, QUERIES["history"], _wanted([code], _HISTORY_DAYS), periods=periods)


def worst_by_day(transaction: Transaction, codes: Sequence[str], days: int) -> dict[str, list[int | None]]:
    """For each registry, `Day.worst` of each day, oldest first."""
    periods = transaction.compose(_PERIODS)
    rows = transaction.rows(QUERIES["worst_by_day"], _wanted(codes, days), periods=periods)
    return {row["code"]: row["trend"] for row in rows}


def today() -> date:
    return datetime.now().astimezone().date()


def _wanted(codes: Sequence[str], days: int) -> dict[str, object]:
    ends = [datetime.combine(today() + timedelta(1 - age), time()).astimezone() for age in range(days + 1)]
    return {"codes": list(codes), "starts": ends[1:], "ends": ends[:-1]}

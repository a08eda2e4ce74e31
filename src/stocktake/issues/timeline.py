"""An issue's history. A busy issue changes with every scan, so each run of changes is folded into one entry."""

from dataclasses import dataclass
from datetime import datetime

from stocktake.db.queries import Queries
from stocktake.store.session import Transaction
from stocktake.text import plural
from stocktake.wording import event_title

QUERIES = Queries(__file__)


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

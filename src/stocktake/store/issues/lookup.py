"""Reads Stocktake's own issues."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any
from uuid import UUID

from psycopg.sql import Composed

from stocktake.core.errors import NotFound
from stocktake.db.queries import Queries
from stocktake.store.session import Transaction

QUERIES = Queries(__file__)
INTERNAL = ("finding_id", "issue_key", "urgency", "holds", "digest", "archived_count")


@dataclass(frozen=True)
class StoredFinding:
    """What scans know about an issue. It outlives the issue's own row, which a site may delete from its table."""

    finding_id: int
    coalesce_key: str
    issue_key: str  # the coalesce key, shortened to fit the issue table
    condition: str
    entity_type: str
    entity_code: str
    registry_code: str | None
    summary: str
    next_action: str
    count: int
    units_kept: int  # how many units are listed by name
    evidence: Mapping[str, Any]
    holds: bool
    rechecked: bool
    archived_count: int | None  # not None while a person's archiving stands
    archived_until: datetime | None
    urgency: int
    digest: str


@dataclass(frozen=True)
class Issue(StoredFinding):
    """A finding, with its row in the issue table. Other programs may write to that row."""

    id: int | str | UUID
    issue_type: str
    severity: str
    status: str
    occurrence_count: int
    reopen_count: int
    first_seen_at: datetime
    last_seen_at: datetime

    @property
    def state(self) -> str:
        """Changes whenever a decision about the issue would have to be made again. A form sends it back as `seen`."""
        until = self.archived_until and self.archived_until.timestamp()
        facts = f"{self.digest} {self.summary} {self.status} {until} {self.reopen_count}"
        return f"{self.count}-{hashlib.sha256(facts.encode()).hexdigest()[:16]}"

    def to_json(self) -> dict[str, Any]:
        shown = {name: value for name, value in vars(self).items() if name not in INTERNAL}
        return {"id": self.id, **shown, "state": self.state}


def own_issues(transaction: Transaction) -> Composed:
    """A query for all of Stocktake's issues, whose columns are the fields of `Issue`."""
    return transaction.compose(QUERIES["own"])


def list_issues(transaction: Transaction, status: str | None) -> list[Issue]:
    """The issues with `status`, or all of them, most urgent first."""
    return transaction.records(Issue, QUERIES["list"], {"status": status}, own=own_issues(transaction))


def find_issue(transaction: Transaction, name: str) -> Issue:
    """The issue whose id or coalesce_key is `name`."""
    issue = transaction.record(Issue, QUERIES["find"], {"name": name}, own=own_issues(transaction))
    if issue is None:
        if unfiled := transaction.value(QUERIES["lookup_unfiled"], {"name": name}):
            raise NotFound(f"{name} holds, but has no issue: {unfiled}")
        raise NotFound(f"Stocktake has no issue '{name}'. `stocktake issues list` shows the ids and keys.")
    return issue


def find_finding(transaction: Transaction, finding_id: int) -> StoredFinding:
    findings = transaction.compose(QUERIES["findings"])
    return transaction.records(StoredFinding, QUERIES["lookup_finding"], {"id": finding_id}, findings=findings)[0]


def keys_in_a_digest(transaction: Transaction, job_id: int) -> list[str]:
    """The coalesce keys of the issues that a digest's job tells people of."""
    return transaction.column(QUERIES["keys_in_a_digest"], {"job": job_id})

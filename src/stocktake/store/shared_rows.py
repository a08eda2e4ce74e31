"""Inserts Stocktake's rows into the issue table and the outbox, whoever owns them."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from psycopg.errors import UniqueViolation
from psycopg.sql import SQL, Composed, Identifier

from stocktake.conditions import ISSUE_SOURCE
from stocktake.db.connections import Connection
from stocktake.db.queries import Queries
from stocktake.errors import StoreError
from stocktake.event_types import OUTBOX_MARKER
from stocktake.model import Finding
from stocktake.store.shared_tables import SharedTable
from stocktake.text import printable

QUERIES = Queries(__file__)


class KeyTaken(StoreError):
    """A unique constraint of the site's refuses an issue. The transaction can go on."""


def changing_columns(issues: SharedTable, finding: Finding, digest: str) -> dict[str, Any]:
    """The columns of an issue that every sighting rewrites."""
    evidence = {**finding.evidence, "count": finding.count, "next_action": finding.next_action}
    return {
        "title": issues.clipped("title", printable(finding.summary)),
        "violation_hash": digest[: issues.table.columns["violation_hash"].max_length],
        "evidence_snapshot": json.dumps(evidence, ensure_ascii=False),
    }


def insert_issue(connection: Connection, issues: SharedTable, finding: Finding, digest: str) -> str:
    columns = changing_columns(issues, finding, digest) | {
        "issue_type": finding.kind.issue_type,
        "severity": finding.kind.severity,
        "status": "open",
        "entity_type": finding.entity_type,
        "entity_code": issues.clipped("entity_code", finding.entity_code),
        "source": ISSUE_SOURCE,
        "issue_class": finding.kind.issue_class,
        "sub_class": finding.condition,
        "coalesce_key": issues.shortened_key("coalesce_key", finding.coalesce_key),
        "occurrence_count": 1,
        "reopen_count": 0,
    }
    statement = issues.insert_returning_key(columns, first_seen_at=SQL("now()"), last_seen_at=SQL("now()"))
    with taking_a_key(connection, issues):
        return str(_run(connection, statement, columns))


@contextmanager
def taking_a_key(connection: Connection, issues: SharedTable) -> Iterator[None]:
    """For a statement that opens an issue. A site may allow only one row for each key, or only one open row."""
    if not issues.is_adopted:
        yield
        return
    # A deferred constraint would object only at the commit, and so undo the whole scan.
    for name in connection.execute(QUERIES["deferred_unique"], {"table": issues.table.oid}).fetchall():
        connection.execute(QUERIES["check_at_once"].format(constraint=Identifier(*name)))
    try:
        with connection.transaction():
            yield
    except UniqueViolation as error:
        raise KeyTaken(
            f"the constraint {error.diag.constraint_name} of {issues.table.qualified} refuses its row, because "
            "another row has the same value. Change that row, or limit the constraint to the site's own sources."
        ) from error


def insert_event(
    connection: Connection, outbox: SharedTable, event_type: str, ref_table: str, ref_id: str
) -> str | None:
    columns = {"event_type": event_type, "payload": json.dumps({"ref_table": ref_table, "ref_id": ref_id})}
    if OUTBOX_MARKER in outbox.table.columns:
        columns[OUTBOX_MARKER] = event_type
    return _run(connection, outbox.insert_returning_key(columns), columns)


def _run(connection: Connection, statement: Composed, columns: Mapping[str, Any]) -> str | None:
    row = connection.execute(statement, columns).fetchone()
    if row is None:
        raise StoreError("A trigger or rule on an adopted table discarded Stocktake's row.")
    key: str | None = row[0]
    return key

"""Writes Stocktake's rows into the issue table and the outbox, whoever owns them.

A site's constraints and triggers stay as they are, so each write to an adopted table is ready for their answer.
"""

import hashlib
import json
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import psycopg
from psycopg.errors import UniqueViolation
from psycopg.sql import SQL, Composable, Identifier

from stocktake.core.conditions import ISSUE_SOURCE, OUTBOX_MARKER, SHARED_EVENT_TYPES, Severity
from stocktake.core.errors import StoreError
from stocktake.core.model import Finding
from stocktake.core.text import printable
from stocktake.db.queries import Queries, configured
from stocktake.store.session import Transaction
from stocktake.store.shared_tables import SharedTable, escaped

QUERIES = Queries(__file__)
# Programs that read `evidence_snapshot` can count on these, also in an issue that belongs to no registry.
NO_FIGURES = dict.fromkeys(("counted", "actual", "orphan", "phantom", "gap", "last_scan_date"))


class KeyTaken(StoreError):
    """A unique constraint of the site's refuses an issue. The transaction can go on."""


class OutboxRow(NamedTuple):
    id: str | None  # None where the outbox has no key


def is_a_refusal(error: psycopg.Error) -> bool:
    """Whether the server objects to the statement itself, so that trying again would be of no use."""
    return bool(error.sqlstate) and not isinstance(error, psycopg.OperationalError)


def site_severity(transaction: Transaction, severity: Severity) -> str:
    """The word that the issue table takes for this severity."""
    return transaction.config.store.severities.get(severity, severity)


def changing_columns(transaction: Transaction, finding: Finding, issue_key: str, digest: str) -> dict[str, Any]:
    """The columns of an issue that every sighting rewrites. `digest` is that of the finding's units."""
    issues = transaction.layout.issues
    evidence = {**NO_FIGURES, **finding.evidence, "count": finding.count, "next_action": finding.next_action}
    if issues.is_adopted:  # several stores may file into one table
        evidence["store"] = transaction.config.store.schema_name
    violation_hash = hashlib.sha256(f"{issue_key} {digest}".encode()).hexdigest()
    return {
        "title": issues.clipped("title", printable(finding.summary)),
        "violation_hash": violation_hash[: issues.table.columns["violation_hash"].max_length],
        "evidence_snapshot": json.dumps(evidence, ensure_ascii=False),
    }


def insert_issue(transaction: Transaction, finding: Finding, issue_key: str, digest: str, severity: Severity) -> str:
    """Return the new issue's id."""
    issues = transaction.layout.issues
    columns = changing_columns(transaction, finding, issue_key, digest) | {
        "issue_type": finding.kind.issue_type,
        "severity": site_severity(transaction, severity),
        "status": "open",
        "entity_type": finding.entity_type,
        "entity_code": issues.clipped("entity_code", finding.entity_code),
        "source": ISSUE_SOURCE,
        "issue_class": finding.kind.issue_class,
        "sub_class": finding.condition,
        "coalesce_key": issue_key,
        "occurrence_count": 1,
        "reopen_count": 0,
    }
    statement = issues.insert_returning(columns, first_seen_at=SQL("now()"), last_seen_at=SQL("now()"))
    with changing_a_status(transaction):
        row = transaction.connection.execute(statement, list(columns.values())).fetchone()
    if row is None:
        raise StoreError(f"A trigger or rule on {issues.table.qualified} discarded Stocktake's issue.")
    return str(row[0])


@contextmanager
def changing_a_status(transaction: Transaction) -> Iterator[None]:
    """For a statement that gives an issue a status. A site may allow only one row, or one open row, for a key.

    The savepoint also gives the change a transaction id of its own, by which its triggers' events are found.
    """
    issues = transaction.layout.issues
    if not issues.is_adopted:
        yield
        return
    _stop_deferring_keys(transaction)
    try:
        with transaction.connection.transaction():
            yield
    except UniqueViolation as error:
        raise KeyTaken(
            f"the constraint {error.diag.constraint_name} of {error.diag.schema_name}.{error.diag.table_name} refuses "
            "its row, because another row has the same value. "
            "Change that row, or limit the constraint to the site's own sources."
        ) from error


def _stop_deferring_keys(transaction: Transaction) -> None:
    """A deferred key would object only at the commit, and so undo the whole scan."""
    tables = {"tables": [transaction.layout.issues.table.oid, transaction.layout.outbox.table.oid]}
    for name in transaction.connection.execute(QUERIES["deferred_keys"], tables).fetchall():
        transaction.connection.execute(QUERIES["check_at_once"].format(constraints=Identifier(*name)))


def _run_deferred_triggers(transaction: Transaction) -> None:
    """A trigger that waits for the commit would write its event after Stocktake has looked for it."""
    connection = transaction.connection
    names = [Identifier(*name) for name in connection.execute(QUERIES["deferred_triggers"])]
    if not names:
        return
    try:
        with connection.transaction():
            for step in ("check_at_once", "defer_again"):
                connection.execute(QUERIES[step].format(constraints=SQL(", ").join(names)))
    except psycopg.Error as error:
        # A trigger that objects may be waiting for the very event that comes next. It runs again at the commit.
        if not is_a_refusal(error):
            raise


def insert_event(transaction: Transaction, event_type: str, ref_table: str, ref_id: str) -> OutboxRow | None:
    """Return the row that carries the event: the new one, or the one that a trigger of the site's has just written.

    None means that the site's outbox takes no repeat of this event.
    """
    outbox, connection = transaction.layout.outbox, transaction.connection
    columns = _event_columns(transaction, event_type, ref_table, ref_id)
    statement, values = outbox.insert_returning(columns), list(columns.values())
    if not outbox.is_adopted:
        return OutboxRow(*connection.execute(statement, values).fetchall()[0])
    _stop_deferring_keys(transaction)
    may_be_triggered = _may_be_written_by_a_trigger(transaction, event_type)
    if may_be_triggered:
        _run_deferred_triggers(transaction)
    triggered = None
    # The site's key is asked first, because it answers from an index where a look for the trigger's row cannot.
    try:
        with connection.transaction():
            inserted = connection.execute(statement, values).fetchone()
            if may_be_triggered:
                triggered = _written_by_a_trigger(transaction, event_type, ref_id)
            if triggered:
                raise psycopg.Rollback
    except UniqueViolation as error:
        if not _refuses_repeats(transaction, error):
            raise
        return None
    if triggered:
        return triggered
    return OutboxRow(*inserted) if inserted else None  # a trigger may drop repeats, in place of a key


def _event_columns(transaction: Transaction, event_type: str, ref_table: str, ref_id: str) -> dict[str, Any]:
    outbox, names = transaction.layout.outbox, transaction.config.store.outbox_columns
    columns = {outbox.type_column: event_type}
    if names.ref_table and names.ref_id:
        columns |= {names.ref_table: ref_table, names.ref_id: ref_id}
    if outbox.takes_a_payload:
        columns["payload"] = json.dumps({"ref_table": ref_table, "ref_id": ref_id})
    if outbox.is_adopted:
        columns[OUTBOX_MARKER] = event_type
    return columns | _values_of_the_type(transaction, event_type)


def _values_of_the_type(transaction: Transaction, event_type: str) -> dict[str, Any]:
    outbox, types = transaction.layout.outbox, transaction.layout.event_types
    names = outbox.taken_from(types)
    if not names:
        return {}
    row = transaction.row(
        QUERIES["type"],
        {"type": event_type},
        columns=SQL(", ").join(SQL("{0}::text AS {0}").format(escaped(Identifier(name))) for name in names),
        types=escaped(types.table.sql),
        type=escaped(Identifier(types.type_column)),
        likeness=_likeness(outbox, types),
    )
    if row is None:
        raise StoreError(f"{types.table.qualified} has lost the event type {event_type}. Run `stocktake migrate`.")
    return row


def _likeness(outbox: SharedTable, types: SharedTable) -> Composable:
    """A site may register one type in several domains. This counts how many configured values a type's row has."""
    matches: list[Composable] = [SQL("0::int")]
    for values in (outbox.site_values, types.site_values):
        for name, sql in values.items():
            if name in outbox.table.columns and name in types.table.columns and name not in outbox.own_key:
                matches.append(SQL("({}::text = {}::text IS TRUE)::int").format(Identifier(name), configured(sql)))
    return escaped(SQL(" + ").join(matches))


def _may_be_written_by_a_trigger(transaction: Transaction, event_type: str) -> bool:
    issues = transaction.layout.issues
    if event_type not in SHARED_EVENT_TYPES or not issues.is_adopted:
        return False
    return bool(transaction.value(QUERIES["has_triggers"], {"table": issues.table.oid}))


def _written_by_a_trigger(transaction: Transaction, event_type: str, issue_id: str) -> OutboxRow | None:
    """A row of this type that the site has added to the outbox in this transaction, since the issue was changed.

    How the row refers to its issue is the site's affair: by id, by code, or somewhere in a payload.
    """
    outbox = transaction.layout.outbox
    return transaction.record(
        OutboxRow,
        QUERIES["written_with_the_issue"],
        {"type": event_type, "issue": issue_id},
        id=outbox.id_sql,
        outbox=escaped(outbox.table.sql),
        type=escaped(Identifier(outbox.type_column)),
        marker=Identifier(OUTBOX_MARKER),
    )


def _refuses_repeats(transaction: Transaction, error: UniqueViolation) -> bool:
    """Whether a key of the outbox objected, other than its id. A clash of ids, or in another table, is a fault."""
    outbox = transaction.layout.outbox
    index = {"outbox": outbox.table.oid, "schema": error.diag.schema_name, "index": error.diag.constraint_name}
    columns = transaction.value(QUERIES["columns_of_an_index"], index)
    if columns is None:
        return False
    is_the_id = bool(outbox.own_key) and set(columns) == set(outbox.own_key)
    return not is_the_id or not outbox.written.keys().isdisjoint(columns)

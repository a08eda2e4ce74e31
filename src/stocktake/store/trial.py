"""Tries all that Stocktake may write on a site's own tables, and rolls it back.

Only real writes show what the site's constraints and triggers accept. A refusal that is not found here would stop every
scan from the day that it is met.
"""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import psycopg
from psycopg.sql import SQL, Identifier

from stocktake.core.conditions import EVENT_TYPES, SEVERITIES, Severity
from stocktake.core.errors import ConfigError, StoreError
from stocktake.core.model import Finding
from stocktake.core.units import Units
from stocktake.core.wording import joined
from stocktake.db.connections import safe_message
from stocktake.store.session import Transaction
from stocktake.store.shared_rows import OutboxRow, insert_event, insert_issue, is_a_refusal, site_severity

# Every change of status that an issue can go through, from its opening.
_STATUSES = ("resolved", "open", "archived", "open", "archived", "resolved")
_EVENT_OF_STATUS = {"open": "issue_opened", "resolved": "issue_resolved", "archived": "issue_archived"}
_UNUSED_PIN_IDS = ["2147483646", "2147483647"]
_PLURALS = {"severity": "severities", "status": "statuses", "event": "events"}


class _Refusal(NamedTuple):
    """What is refused for one cause is told in one sentence."""

    table: str
    noun: str
    cause: str
    advice: str


def try_the_sites_tables(transaction: Transaction) -> None:
    """Raise a `ConfigError` that names all that is refused."""
    trial = _Trial(transaction)
    with transaction.connection.transaction(force_rollback=True):
        # Two issues, because a unique column that is given a constant takes one row.
        if issue_ids := trial.open_issues(2):
            trial.try_events(issue_ids)
            trial.try_severities(issue_ids[0])
            trial.try_statuses(issue_ids[0])
    if not trial.refusals:
        trial.try_the_commit()
    if trial.refusals:
        sentences = []
        for refusal, names in trial.refusals.items():
            what = refusal.noun if len(names) == 1 else _PLURALS[refusal.noun]
            sentences.append(f"{refusal.table} refuses the {what} {joined(names)}: {refusal.cause}. {refusal.advice}")
        raise ConfigError(f"{' '.join(sentences)} Nothing was changed.")


class _Trial:
    def __init__(self, transaction: Transaction) -> None:
        self._transaction = transaction
        self._issues, self._outbox = transaction.layout.issues.table, transaction.layout.outbox.table
        self.refusals: defaultdict[_Refusal, list[str]] = defaultdict(list)

    def open_issues(self, count: int) -> list[str]:
        """Return their ids, or none if they are refused. Any severity will do here: each is tried later."""
        for severity in SEVERITIES:
            self.refusals.clear()
            advice = "See store.issue_values and store.severities."
            with self._trying(self._issues.qualified, "trial", "issue", advice):
                return [self._open_issue(number, severity) for number in range(count)]
        return []

    def _open_issue(self, number: int, severity: Severity) -> str:
        scope = f"trial-{number}"
        finding = Finding("stray_file", "registry", scope, f"Trial {number}.", "", Units.unnamed(1), {})
        return insert_issue(self._transaction, finding, f"stocktake:{scope}", "", severity)

    def try_severities(self, issue_id: str) -> None:
        for severity in SEVERITIES:
            word = site_severity(self._transaction, severity)
            advice = f'Give the site\'s own word in store.severities, such as {{ {severity} = "…" }}.'
            with self._trying(self._issues.qualified, "severity", f"'{word}'", advice):
                self._set(issue_id, "severity", word)

    def try_statuses(self, issue_id: str) -> None:
        for status in _STATUSES:
            with self._trying(
                self._issues.qualified, "status", f"'{status}'", "It must take open, resolved and archived."
            ):
                self._set(issue_id, "status", status)

    def try_events(self, issue_ids: list[str]) -> None:
        advice = "See store.outbox_values, store.outbox_columns and store.event_type_values."
        for event_type in EVENT_TYPES:
            with self._trying(self._outbox.qualified, "event", event_type, advice):
                rows = self._emit(event_type, issue_ids)
                # The site's own trigger may have written the opening already.
                if None in rows and event_type != "issue_opened":
                    raise StoreError("a trigger or a unique key leaves it out, although it is no repeat")
                raise psycopg.Rollback

    def try_the_commit(self) -> None:
        """Deferred constraints are asked last, with an issue that has its events, since they may demand those."""
        advice = "That constraint is deferred to the commit. See store.severities and the _values options."
        with self._trying(self._issues.qualified, "trial", "issue", advice):
            issue_id = self._open_issue(0, SEVERITIES[0])
            for event_type in EVENT_TYPES:
                if event_type not in ("issue_resolved", "issue_archived"):  # these follow with their statuses
                    self._emit(event_type, [issue_id])
            for severity in SEVERITIES:
                self._set(issue_id, "severity", site_severity(self._transaction, severity))
                self._check_as_a_commit_would()
            for status in _STATUSES:
                self._set(issue_id, "status", status)
                self._emit(_EVENT_OF_STATUS[status], [issue_id])
                self._check_as_a_commit_would()
            raise psycopg.Rollback

    def _check_as_a_commit_would(self) -> None:
        with self._transaction.connection.transaction(force_rollback=True):
            self._transaction.connection.execute("SET CONSTRAINTS ALL IMMEDIATE")

    def _emit(self, event_type: str, issue_ids: list[str]) -> list[OutboxRow | None]:
        """One event for each issue. A pin's event gets as many pins instead."""
        table, ids = self._issues.name, issue_ids
        if event_type.startswith("pin."):
            table, ids = "pins", _UNUSED_PIN_IDS[: len(issue_ids)]
        return [insert_event(self._transaction, event_type, table, ref_id) for ref_id in ids]

    def _set(self, issue_id: str, column: str, value: str) -> None:
        update = SQL("UPDATE {issues} SET {column} = %(value)s WHERE id = %(id)s")
        self._transaction.execute(update, {"value": value, "id": issue_id}, column=Identifier(column))

    @contextmanager
    def _trying(self, table: str, noun: str, name: str, advice: str) -> Iterator[None]:
        try:
            with self._transaction.connection.transaction():
                yield
            return
        except StoreError as error:
            cause = str(error).rstrip(".")
        except psycopg.Error as error:
            if not is_a_refusal(error):
                raise
            cause = safe_message(error)
            if isinstance(error, psycopg.errors.InsufficientPrivilege):
                advice = "Grant that to the role of STOCKTAKE_STORE_URL."
        refused = self.refusals[_Refusal(table, noun, cause, advice)]
        if name not in refused:
            refused.append(name)

"""Who gets a job for an event. Deferring it with the event means that no order of commits can lose one."""

import json

from stocktake.conditions import CONDITIONS
from stocktake.db.queries import Queries
from stocktake.events import jobs
from stocktake.store.session import Transaction

QUERIES = Queries(__file__)
_WAKE_THE_WORKFLOW = ("issue_opened", "count_integrity.changed", "issue_resolved", "issue_archived")


def remember_webhooks(transaction: Transaction) -> None:
    conditions = {
        name: None
        if webhook.issue_types is None
        else [kind.name for kind in CONDITIONS.values() if kind.issue_type in webhook.issue_types]
        for name, webhook in transaction.config.webhook.items()
    }
    webhooks = [{"name": name, "conditions": wanted} for name, wanted in conditions.items()]
    transaction.execute(QUERIES["remember"], {"webhooks": json.dumps(webhooks)})


def fan_out(transaction: Transaction, event_id: int, event_type: str, finding_id: int | None) -> None:
    finding = transaction.row(QUERIES["finding"], {"id": finding_id}) or {"condition": None, "coalesce_key": None}
    if finding_id is not None and event_type in _WAKE_THE_WORKFLOW:
        wake_workflow(transaction, finding["coalesce_key"], event_id)
    subject = f"{event_type} {finding['coalesce_key'] or ''}".strip()
    for webhook in transaction.rows(QUERIES["interested"], finding):
        name = webhook["name"]
        jobs.defer(transaction, "webhook", f"webhook.{name}", subject, event_id, webhook=name, event_id=event_id)


def wake_workflow(transaction: Transaction, coalesce_key: str, event_id: int | None = None) -> None:
    """The workflow reads the issue afresh, so one waiting job does for any number of events.

    The caller holds the issue lock, which the workflow takes before it reads: a job that starts between this look
    and the commit still sees the change.
    """
    if not jobs.is_waiting(transaction, "workflow", coalesce_key):
        jobs.defer(transaction, "workflow", "cleanup", coalesce_key, event_id, coalesce_key=coalesce_key)

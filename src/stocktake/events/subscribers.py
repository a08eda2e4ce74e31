"""Who gets a job for an event. Deferring it with the event means that no order of commits can lose one."""

import json
import zlib
from collections.abc import Sequence

from stocktake.conditions import CONDITIONS
from stocktake.db.queries import Queries
from stocktake.events import jobs
from stocktake.model import Finding
from stocktake.store.session import Transaction

QUERIES = Queries(__file__)
_WAKE_THE_WORKFLOW = ("issue_opened", "count_integrity.changed", "issue_resolved", "issue_archived")


def remember(transaction: Transaction, *, forget_others: bool = False) -> None:
    """Add the configuration's subscribers. Only a worker forgets any: a scan from CI may not list them all."""
    config = transaction.config
    subscribers: list[dict[str, object]] = []
    for name, notify in config.notify.items():
        subscribers.append({"kind": "notify", "name": name, "min_severity": notify.min_severity})
    for name, webhook in config.webhook.items():
        subscribers.append({"kind": "webhook", "name": name, "conditions": _conditions(webhook.issue_types)})
    transaction.execute(QUERIES["remember"], {"subscribers": json.dumps(subscribers), "forget": forget_others})


def _conditions(issue_types: Sequence[str] | None) -> list[str] | None:
    if issue_types is None:
        return None
    return [kind.name for kind in CONDITIONS.values() if kind.issue_type in issue_types]


def fan_out(transaction: Transaction, event_id: int, event_type: str, finding_id: int | None, about: str) -> None:
    """`about` names the row that the event refers to. A webhook gets the events about one row in order."""
    finding = transaction.row(QUERIES["finding"], {"id": finding_id}) or {"condition": None, "coalesce_key": None}
    if finding_id is not None and event_type in _WAKE_THE_WORKFLOW:
        wake_workflow(transaction, finding["coalesce_key"], event_id)
    subject = f"{event_type} {finding['coalesce_key'] or about}"
    for webhook in transaction.rows(QUERIES["interested"], finding):
        subscriber, arguments = f"webhook.{webhook['name']}", {"webhook": webhook["name"], "event_id": event_id}
        jobs.defer(
            transaction, "webhook", subscriber, subject, arguments, event_id=event_id, line=f"{subscriber} {about}"
        )


def wake_workflow(transaction: Transaction, coalesce_key: str, event_id: int | None = None) -> None:
    """The workflow reads the issue afresh, so one waiting job does for any number of events.

    The caller holds the issue lock, which the workflow takes before it reads: a job that starts between this look
    and the commit still sees the change.
    """
    if not jobs.is_waiting(transaction, "workflow", coalesce_key):
        jobs.defer(transaction, "workflow", "cleanup", coalesce_key, {"coalesce_key": coalesce_key}, event_id=event_id)


def wake_workflow_if_due(transaction: Transaction, scan_id: int, findings: Sequence[Finding]) -> None:
    """After an ordinary scan: the workflow also looks again where the options have changed, or where it asked to."""
    config = transaction.config
    shared = repr((config.cleanup, config.births, config.catalog))
    settings = (config.registry.get(finding.registry_code or finding.entity_code) for finding in findings)
    digests = [zlib.crc32(f"{shared}{each!r}".encode()) for each in settings]
    seen = {"scan": scan_id, "keys": [finding.coalesce_key for finding in findings], "digests": list(map(str, digests))}
    for finding in transaction.rows(QUERIES["seen"], seen):
        if finding["is_due"]:
            wake_workflow(transaction, finding["coalesce_key"])

"""What each kind of job does. Any of them may run twice."""

from collections.abc import Callable, Mapping

from stocktake.cleanup import execute, workflow
from stocktake.notify.destinations import Destination, Webhook
from stocktake.notify.digest import Sender, write_digest
from stocktake.store.binding import bound_database
from stocktake.store.events.digests import digest_items
from stocktake.store.events.jobs import Task
from stocktake.store.events.outbox import find_event
from stocktake.store.session import Store
from stocktake.worker.scheduled_scan import scan, share


def digest(store: Store, destination: str, scan_id: int) -> None:
    service = Destination.of(store.config, destination)
    with store.transaction() as transaction:
        items = digest_items(transaction, scan_id, store.config.notify[destination].min_severity)
        database = bound_database(transaction)
    if items:
        service.send(write_digest(items, Sender.of(store.config, database.name if database else None)))


def webhook(store: Store, webhook: str, event_id: int) -> None:
    with store.transaction() as transaction:
        event = find_event(transaction, event_id)
    Webhook.of(store.config, webhook).send_event(event)


TASKS: Mapping[Task, Callable[..., None]] = {
    "scan": scan,
    "share": share,
    "plan": execute.advance,
    "workflow": workflow.attend,
    "digest": digest,
    "webhook": webhook,
}

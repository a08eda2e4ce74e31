"""Jobs: deferring them in the caller's transaction, and the dead-letter queue."""

import json
from collections.abc import Sequence
from typing import Literal

from stocktake.db.queries import Queries
from stocktake.errors import NotFound
from stocktake.store.session import Record, Transaction

QUERIES = Queries(__file__)

Task = Literal["scan", "plan", "workflow", "digest", "webhook"]
# A backlog for one slow receiver must not hold up scans, repairs or people's messages.
PRIORITIES: dict[Task, int] = {"scan": 4, "plan": 3, "digest": 2, "workflow": 1, "webhook": 0}


def defer(
    transaction: Transaction, task: Task, subscriber: str, subject: str, cause: int | None = None, **arguments: object
) -> None:
    """Queue a job that commits or rolls back with the transaction. `cause` is the event that it delivers."""
    job = {"task": task, "priority": PRIORITIES[task], "arguments": json.dumps(arguments)}
    transaction.execute(QUERIES["defer"], job | {"subscriber": subscriber, "subject": subject, "event_id": cause})


def is_waiting(transaction: Transaction, task: Task, subject: str) -> bool:
    """Whether such a job is due, and has not been started."""
    return bool(transaction.value(QUERIES["is_waiting"], {"task": task, "subject": subject}))


def dead_jobs(transaction: Transaction, limit: int | None = None) -> list[Record]:
    return transaction.rows(QUERIES["dead"], {"limit": limit}, jobs=transaction.compose(QUERIES["jobs"]))


def deliveries(transaction: Transaction, event_ids: Sequence[int]) -> list[Record]:
    """The jobs that carry these events. A finished one is kept for a week."""
    return transaction.rows(QUERIES["of_events"], {"ids": list(event_ids)}, jobs=transaction.compose(QUERIES["jobs"]))


def retry(transaction: Transaction, job_id: int, by: str) -> None:
    """Give a dead job a full set of attempts again, starting now."""
    _decide(transaction, job_id, by, "retried")
    transaction.execute(QUERIES["retry"], {"id": job_id})
    transaction.execute(QUERIES["forget_attempts"], {"id": job_id})


def discard(transaction: Transaction, job_id: int, by: str) -> None:
    _decide(transaction, job_id, by, "discarded")
    transaction.execute(QUERIES["discard"], {"id": job_id, "by": by})


def decisions(transaction: Transaction, limit: int) -> list[Record]:
    """Who retried or discarded which job, newest first."""
    return transaction.rows(QUERIES["decisions"], {"limit": limit})


def _decide(transaction: Transaction, job_id: int, by: str, act: str) -> None:
    if not transaction.row(QUERIES["lock_dead"], {"id": job_id}):
        raise NotFound(f"Job {job_id} is not in the dead-letter queue. `stocktake events dead` lists what is.")
    transaction.execute(QUERIES["decide"], {"id": job_id, "by": by, "act": act})

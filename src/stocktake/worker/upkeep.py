"""What every worker does between jobs: queue scans that are due, and recover lost jobs."""

import logging
from dataclasses import dataclass
from datetime import datetime, timedelta

from stocktake.db.queries import Queries
from stocktake.events import jobs
from stocktake.store.session import Store, Transaction
from stocktake.text import roughly
from stocktake.worker.policy import Policy

QUERIES = Queries(__file__)
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Stalled:
    id: int
    task_name: str
    attempts: int


def keep_up(store: Store, policy: Policy, own_id: int | None) -> float:
    """Do what is due, and return in how many seconds more will be: 0 if there was anything to do."""
    config = store.config
    intervals = {config.scan.every, *(registry.every for registry in config.registry.values() if registry.every)}
    seconds: float = store.ask(
        QUERIES["seconds_of_rest"], {"intervals": list(intervals), "silence": jobs.STALLED_AFTER}
    )
    if seconds > 0:
        return seconds
    recover_stalled_jobs(store, policy, own_id)
    for every in intervals:
        _queue_scan_if_due(store, every)
    return 0


def _queue_scan_if_due(store: Store, every: timedelta) -> None:
    """Registries with the same `every` are scanned together. Of several workers, one wins each due time."""
    with store.transaction() as transaction:
        if transaction.row(QUERIES["claim_due_time"], {"every": every, "seconds": every.total_seconds()}):
            subject = f"scan every {roughly(every)}"
            jobs.defer(transaction, "scan", "schedule", subject, {"every_seconds": every.total_seconds()})


def recover_stalled_jobs(store: Store, policy: Policy, own_id: int | None) -> None:
    """The job of a worker that died counts as a failed attempt, so one that kills every worker ends up dead.

    The worker `own_id` is alive, even if a busy store has held up its heartbeats.
    """
    with store.transaction() as transaction:
        for job in transaction.records(_Stalled, QUERIES["stalled"], {"silence": jobs.STALLED_AFTER, "own_id": own_id}):
            delay = policy.delay(job.task_name, job.attempts)
            note_failure(transaction, job.id, "its worker stopped without finishing it")
            if delay is None:
                transaction.execute(QUERIES["bury"], {"id": job.id})
            else:
                # The first time, the job is hardly to blame, and it has waited long enough.
                transaction.execute(QUERIES["requeue"], {"id": job.id, "delay": delay if job.attempts else timedelta()})
            log.warning("Job %s lost its worker, and %s.", job.id, "is dead" if delay is None else "is queued again")


def note_failure(transaction: Transaction, job_id: int | None, reason: str) -> None:
    transaction.execute(QUERIES["note_failure"], {"id": job_id, "reason": reason})


def send_heartbeat(store: Store, worker_id: int) -> None:
    store.ask(QUERIES["heartbeat"], {"id": worker_id})


def store_time(store: Store) -> datetime:
    with store.transaction() as transaction:
        now: datetime = transaction.value(QUERIES["now"])
    return now


def has_due_job(store: Store, queues: list[str] | None = None) -> bool:
    return bool(store.ask(QUERIES["has_due_job"], {"queues": queues}))


def has_work(store: Store, since: datetime) -> bool:
    """Whether a job is due, or is held by a worker that has given no sign of life `since`."""
    return has_due_job(store) or bool(store.ask(QUERIES["has_doubtful_job"], {"since": since}))

"""What every worker does between jobs: queue scans that are due, recover lost jobs, and prune old ones."""

import logging
from datetime import datetime, timedelta

from stocktake.db.queries import Queries
from stocktake.events import jobs
from stocktake.store.session import Store, Transaction
from stocktake.text import roughly
from stocktake.worker.policy import Policy

QUERIES = Queries(__file__)
KEEP_FINISHED_JOBS = timedelta(days=7)
log = logging.getLogger(__name__)


def queue_due_scans(store: Store) -> None:
    """Registries with the same `every` are scanned together. Of several workers, one wins each due time."""
    config = store.config
    for every in {config.scan.every, *(registry.every for registry in config.registry.values() if registry.every)}:
        with store.transaction() as transaction:
            if transaction.row(QUERIES["claim_due_time"], {"every": every, "seconds": every.total_seconds()}):
                subject = f"scan every {roughly(every)}"
                jobs.defer(transaction, "scan", "schedule", subject, every_seconds=every.total_seconds())


def recover_stalled_jobs(store: Store, policy: Policy) -> None:
    """The job of a worker that died counts as a failed attempt, so one that kills every worker ends up dead."""
    with store.transaction() as transaction:
        for job in transaction.rows(QUERIES["stalled"], {"silence": jobs.STALLED_AFTER}):
            delay = policy.delay(job["task_name"], job["attempts"])
            note_failure(transaction, job["id"], "its worker stopped without finishing it")
            if delay is None:
                transaction.execute(QUERIES["bury"], job)
            else:
                # The first time, the job is hardly to blame, and it has waited long enough.
                transaction.execute(QUERIES["requeue"], job | {"delay": delay if job["attempts"] else timedelta()})
            log.warning("Job %s lost its worker, and %s.", job["id"], "is dead" if delay is None else "is queued again")


def note_failure(transaction: Transaction, job_id: int | None, reason: str) -> None:
    transaction.execute(QUERIES["note_failure"], {"id": job_id, "reason": reason})


def prune_finished_jobs(store: Store) -> None:
    with store.transaction() as transaction:
        transaction.execute(QUERIES["prune"], {"age": KEEP_FINISHED_JOBS})


def store_time(store: Store) -> datetime:
    with store.transaction() as transaction:
        now: datetime = transaction.value(QUERIES["now"])
    return now


def has_work(store: Store, since: datetime) -> bool:
    """Whether a job is due, or is held by a worker that has given no sign of life `since`."""
    with store.transaction() as transaction:
        return bool(transaction.value(QUERIES["has_work"], {"since": since}))

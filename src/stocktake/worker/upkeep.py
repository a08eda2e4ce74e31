"""How long a job may take and when it is retried, and what every worker does between jobs."""

import logging
from dataclasses import dataclass
from datetime import datetime, timedelta

from stocktake.core.text import roughly
from stocktake.db.queries import Queries
from stocktake.store.events import jobs
from stocktake.store.session import Store, Transaction

QUERIES = Queries(__file__)
POLL_SECONDS = 2  # how long an idle worker takes to notice a job
HEARTBEAT_SECONDS = 4
SHUTDOWN_SECONDS = 10  # a stopping worker sends no heartbeat, so the two must add up to less than STALLED_AFTER

_FIRST_DELAY_SECONDS = 5
_LONGEST_DELAY_SECONDS = 4 * 3600
_LONGEST_RETRY_AFTER_SECONDS = 7 * 24 * 3600
_SCAN_RETRIES = 2  # the next scheduled scan is a better retry than a late one
_DELIVERY_TIMEOUT = timedelta(minutes=2)
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Policy:
    concurrency: int = 3
    retry_for: timedelta = timedelta(hours=24)
    job_timeout: timedelta = timedelta(hours=2)

    def timeout(self, task: str) -> timedelta:
        return min(self.job_timeout, _DELIVERY_TIMEOUT) if task in ("digest", "webhook") else self.job_timeout

    def delay(self, task: str, earlier_attempts: int, retry_after: float = 0) -> timedelta | None:
        """The wait after a failed attempt: 5 s, then three times the last, up to 4 h. None means that it is dead."""
        delays = [min(_FIRST_DELAY_SECONDS * 3**step, _LONGEST_DELAY_SECONDS) for step in range(earlier_attempts + 1)]
        if sum(delays[:-1]) >= self.retry_for.total_seconds() or (task == "scan" and earlier_attempts >= _SCAN_RETRIES):
            return None
        return timedelta(seconds=max(delays[-1], min(retry_after, _LONGEST_RETRY_AFTER_SECONDS)))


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

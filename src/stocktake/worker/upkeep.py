"""How long a job may take and when it is retried, and what every worker does between jobs.

Jobs lie in a queue in the store. Between jobs, a worker sends heartbeats, queues the scans that are due, and takes back
the jobs of workers that have gone silent. A job that has used up its retries is dead, and waits for a person.
"""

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
# A stopping worker sends no heartbeat, so this and HEARTBEAT_SECONDS must add up to less than `jobs.STALLED_AFTER`.
SHUTDOWN_SECONDS = 10

_FIRST_DELAY_SECONDS = 5
_LONGEST_DELAY_SECONDS = 4 * 3600
_LONGEST_RETRY_AFTER_SECONDS = 7 * 24 * 3600
_SCAN_RETRIES = 2  # the next scheduled scan is a better retry than a late one
_DELIVERY_TIMEOUT = timedelta(minutes=2)
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Policy:
    """How many jobs a worker runs at once, for how long a failing job is retried, and how long one attempt may take."""

    concurrency: int = 3
    retry_for: timedelta = timedelta(hours=24)
    job_timeout: timedelta = timedelta(hours=2)

    def timeout(self, task: str) -> timedelta:
        if task in ("digest", "webhook"):  # these only send a message
            return min(self.job_timeout, _DELIVERY_TIMEOUT)
        return self.job_timeout

    def delay(self, task: str, earlier_attempts: int, retry_after: float = 0) -> timedelta | None:
        """The wait after a failed attempt: 5 s, then three times the last, up to 4 h. None means that the job is dead.

        `retry_after` is the least number of seconds that the receiver of a message has asked for.
        """
        if task == "scan" and earlier_attempts >= _SCAN_RETRIES:
            return None
        already_waited = sum(map(_usual_delay, range(earlier_attempts)))
        if already_waited >= self.retry_for.total_seconds():
            return None
        asked_for = min(retry_after, _LONGEST_RETRY_AFTER_SECONDS)
        return timedelta(seconds=max(_usual_delay(earlier_attempts), asked_for))


def _usual_delay(earlier_attempts: int) -> int:
    return int(min(_FIRST_DELAY_SECONDS * 3**earlier_attempts, _LONGEST_DELAY_SECONDS))


@dataclass(frozen=True)
class _Stalled:
    id: int
    task_name: str
    attempts: int


def keep_up(store: Store, policy: Policy, own_id: int | None) -> float:
    """Queue the scans that are due, and take back stalled jobs. `own_id` is the calling worker's id in the queue.

    Returns how many seconds the worker may rest before it calls again: 0 if there was anything to do.
    """
    intervals = {store.config.scan.every}
    intervals.update(registry.every for registry in store.config.registry.values() if registry.every)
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
                transaction.execute(QUERIES["mark_dead"], {"id": job.id})
                log.warning("Job %s lost its worker, and is dead.", job.id)
                continue
            if job.attempts == 0:  # the job is hardly to blame, and it has waited long enough
                delay = timedelta()
            transaction.execute(QUERIES["requeue"], {"id": job.id, "delay": delay})
            log.warning("Job %s lost its worker, and is queued again.", job.id)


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

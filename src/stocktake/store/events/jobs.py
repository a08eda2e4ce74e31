"""Jobs: deferring them in the caller's transaction, and the dead-letter queue."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any, Literal

from psycopg.sql import SQL

from stocktake.core.errors import AlreadyDone, NotFound, Outdated, moment
from stocktake.db.queries import Queries
from stocktake.store.session import Transaction

QUERIES = Queries(__file__)

Task = Literal["scan", "share", "plan", "workflow", "digest", "webhook"]
# A backlog for one slow receiver must not hold up scans, repairs or people's messages.
PRIORITIES: dict[Task, int] = {"scan": 4, "share": 4, "plan": 3, "digest": 2, "workflow": 1, "webhook": 0}
MAIN_QUEUE = "stocktake"
SHARES_QUEUE = "shares"  # for the jobs that help with another worker's scan
STALLED_AFTER = timedelta(seconds=15)  # a worker that has been silent for this long is taken for dead
# The fields of `Job`. Each query adds its own WHERE.
_JOBS = SQL("""
SELECT j.id, j.task_name AS task, d.subscriber, d.subject, d.event_id, j.attempts, d.created_at,
       CASE WHEN j.status <> 'succeeded' THEN d.last_error END AS last_error,
       CASE WHEN j.status <> 'succeeded' THEN d.failed_at END AS failed_at,
       (j.args ->> 'plan_id')::bigint AS plan_id,
       coalesce(j.args ->> 'coalesce_key', (
           SELECT coalesce_key FROM {schema}.findings WHERE id = coalesce(
               (SELECT finding_id FROM {schema}.events WHERE id = d.event_id),
               (SELECT finding_id FROM {schema}.plans WHERE id = (j.args ->> 'plan_id')::bigint)))) AS coalesce_key,
       CASE WHEN j.status = 'todo' THEN j.scheduled_at END AS retry_at,
       CASE j.status WHEN 'todo' THEN 'waiting' WHEN 'doing' THEN 'running' WHEN 'succeeded' THEN 'done'
                     ELSE 'dead' END AS status
FROM {schema}.procrastinate_jobs j JOIN {schema}.job_details d ON d.job_id = j.id
""")


@dataclass(frozen=True)
class Job:
    id: int
    task: Task
    subscriber: str
    subject: str
    event_id: int | None
    plan_id: int | None
    coalesce_key: str | None  # of the issue that it is about
    attempts: int
    created_at: datetime
    last_error: str | None  # None again once the job has succeeded
    failed_at: datetime | None
    retry_at: datetime | None
    status: Literal["waiting", "running", "done", "dead"]

    @property
    def state(self) -> str:
        """Changes with each failure. A form sends it back as `seen`."""
        return f"{self.failed_at.timestamp():.6f}" if self.failed_at else "0"

    def to_json(self) -> dict[str, Any]:
        return vars(self) | {"state": self.state}


@dataclass(frozen=True)
class JobDecision:
    at: datetime
    job_id: int
    subscriber: str
    subject: str
    act: Literal["retried", "discarded"]
    actor: str


@dataclass(frozen=True)
class JobCounts:
    waiting: int
    running: int
    dead: int


class _AlreadyGone(AlreadyDone, NotFound):
    """The person's own earlier decision took the job out of the dead-letter queue."""


def defer(
    transaction: Transaction,
    task: Task,
    subscriber: str,
    subject: str,
    arguments: Mapping[str, object],
    *,
    event_id: int | None = None,
    line: str | None = None,
    queue: str = MAIN_QUEUE,
) -> None:
    """Queue a job that commits or rolls back with the transaction. `event_id` is the event that it delivers.

    Jobs with the same `line` run in order: one waits until those before it are done or dead.
    """
    job = {"task": task, "priority": PRIORITIES[task], "arguments": json.dumps(arguments), "line": line, "queue": queue}
    transaction.execute(QUERIES["defer"], job | {"subscriber": subscriber, "subject": subject, "event_id": event_id})


def is_waiting(transaction: Transaction, task: Task, subject: str) -> bool:
    """Whether such a job is due, and has not been started."""
    return bool(transaction.value(QUERIES["is_waiting"], {"task": task, "subject": subject}))


def _read(transaction: Transaction, query: str, **parameters: object) -> list[Job]:
    return transaction.records(Job, QUERIES[query], parameters, jobs=transaction.compose(_JOBS))


def find_job(transaction: Transaction, job_id: int) -> Job | None:
    return next(iter(_read(transaction, "find", id=job_id)), None)


def dead_jobs(transaction: Transaction, limit: int | None = None, offset: int = 0) -> list[Job]:
    """Oldest first."""
    return _read(transaction, "dead", limit=limit, offset=offset)


def retrying_jobs(transaction: Transaction, limit: int) -> list[Job]:
    """Jobs that have failed, and will be tried again."""
    return _read(transaction, "retrying", limit=limit)


def deliveries(transaction: Transaction, event_ids: Sequence[int]) -> list[Job]:
    """The jobs that carry these events. A finished one is kept for a week."""
    return _read(transaction, "of_events", ids=list(event_ids))


def wake_plan(transaction: Transaction, plan_id: int) -> None:
    """Have a worker do whatever the plan is waiting for."""
    defer(transaction, "plan", "cleanup", f"plan {plan_id}", {"plan_id": plan_id})


def job_of_plan(transaction: Transaction, plan_id: int) -> Job | None:
    """The job that has yet to apply or undo a plan."""
    return next(iter(_read(transaction, "unfinished", task="plan", subject=f"plan {plan_id}")), None)


def job_counts(transaction: Transaction) -> JobCounts:
    return transaction.records(JobCounts, QUERIES["counts"])[0]


def live_workers(transaction: Transaction) -> int:
    return int(transaction.value(QUERIES["live_workers"], {"silence": STALLED_AFTER}))


def retry(transaction: Transaction, job_id: int, by: str, *, seen: str | None = None) -> None:
    """Give a dead job a full set of attempts again, starting now. `seen` is the `Job.state` that the person saw."""
    _decide(transaction, job_id, by, "retried", seen)
    transaction.execute(QUERIES["retry"], {"id": job_id})
    transaction.execute(QUERIES["forget_attempts"], {"id": job_id})


def discard(transaction: Transaction, job_id: int, by: str, *, seen: str | None = None) -> None:
    _decide(transaction, job_id, by, "discarded", seen)
    transaction.execute(QUERIES["discard"], {"id": job_id, "by": by})


def decisions(transaction: Transaction, limit: int, job_id: int | None = None) -> list[JobDecision]:
    """Who retried or discarded which job, newest first."""
    return transaction.records(JobDecision, QUERIES["decisions"], {"limit": limit, "id": job_id})


def _decide(transaction: Transaction, job_id: int, by: str, act: str, seen: str | None) -> None:
    job = next(iter(_read(transaction, "lock_dead", id=job_id)), None)
    if job and seen in (None, job.state):
        transaction.execute(QUERIES["decide"], {"id": job_id, "by": by, "act": act})
        return
    last = next(iter(decisions(transaction, 1, job_id)), None)
    news = f"{last.actor} {last.act} job {job_id} at {moment(last.at)}. " if last else ""
    if job:
        raise Outdated(f"{news}It has failed again since you saw it: {job.last_error}. Nothing was done.")
    if last and (last.actor, last.act) == (by, act):
        raise _AlreadyGone(f"{news}It is not in the dead-letter queue.")
    raise NotFound(f"{news}Job {job_id} is not in the dead-letter queue. `stocktake events dead` lists what is.")

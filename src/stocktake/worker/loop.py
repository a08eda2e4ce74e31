"""The worker process, and the connector through which Procrastinate uses the store's own connections."""

import asyncio
import logging
import signal
import time
from collections.abc import Callable, Coroutine
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import Any, cast

import procrastinate
from procrastinate.jobs import Job
from procrastinate.sql import queries as procrastinate_queries
from psycopg.rows import DictRow, dict_row
from psycopg.sql import SQL, Identifier

from stocktake.core.errors import StocktakeError
from stocktake.core.text import roughly
from stocktake.db.connections import cancel_running_queries
from stocktake.store.binding import WrongDatabase
from stocktake.store.events.jobs import MAIN_QUEUE, PRIORITIES, STALLED_AFTER, Task
from stocktake.store.retention import prune
from stocktake.store.session import Store
from stocktake.worker import upkeep
from stocktake.worker.runner import JobFailed, Runner
from stocktake.worker.upkeep import HEARTBEAT_SECONDS, POLL_SECONDS, SHUTDOWN_SECONDS, Policy

log = logging.getLogger(__name__)
_TICK_SECONDS = 0.2  # Procrastinate asks the connector for a job this often; the connector asks the store less often
_DRAIN_TICK_SECONDS = 0.05
_LONGEST_REST_SECONDS = 5
_SECONDS_AFTER_A_FAILURE = 1
_SECONDS_BETWEEN_PRUNES = 3600
_NO_JOB: list[DictRow] = [{"id": None}]


def _delay(policy: Policy, job: Job, failure: BaseException) -> timedelta | None:
    """The wait before the next attempt. None means that the job is dead."""
    if isinstance(failure, asyncio.CancelledError):  # cut short by a shutdown, so another worker goes on at once
        return timedelta()
    if not isinstance(failure, JobFailed):
        return policy.delay(job.task_name, job.attempts)
    return None if failure.fate == "dead" else policy.delay(job.task_name, job.attempts, failure.retry_after)


class _Backoff(procrastinate.BaseRetryStrategy):
    def __init__(self, policy: Policy) -> None:
        self._policy = policy

    def get_retry_decision(self, *, exception: BaseException, job: Job) -> procrastinate.RetryDecision | None:
        delay = _delay(self._policy, job, exception)
        return None if delay is None else procrastinate.RetryDecision(retry_at=datetime.now(UTC) + delay)


class Worker:
    def __init__(self, store: Store, policy: Policy) -> None:
        self._store, self._policy = store, policy
        self._runners = [Runner(store.config) for _ in range(policy.concurrency)]
        self._idle = list(self._runners)
        self._jobs_finished = 0
        self._stopping = False
        self._interrupted = asyncio.Event()
        self._failure: StocktakeError | None = None
        self._wrong_database: WrongDatabase | None = None
        self._connector = _StoreConnector(store, self._on_failure)
        self._app = procrastinate.App(connector=self._connector)
        for task in PRIORITIES:
            self._app.task(name=task, pass_context=True, retry=_Backoff(policy))(self._run_job)

    def run(self, *, drain: bool) -> bool:
        """Work until SIGTERM or SIGINT, and return whether one came. With `drain`, stop when nothing is due."""
        try:
            asyncio.run(self._main(drain))
        finally:
            for runner in self._runners:
                runner.close()
        if self._wrong_database:
            raise self._wrong_database
        return self._stopping

    async def _main(self, drain: bool) -> None:
        loop = asyncio.get_running_loop()
        loop.set_exception_handler(self._on_stray_error)
        for number in (signal.SIGINT, signal.SIGTERM):
            loop.add_signal_handler(number, self._stop)
        await (self._drain() if drain else self._keep_working())

    async def _drain(self) -> None:
        since = await asyncio.to_thread(upkeep.store_time, self._store)
        await asyncio.to_thread(prune, self._store)
        await self._shift(self._until_drained(since), _DRAIN_TICK_SECONDS)
        if self._failure:
            raise self._failure

    async def _until_drained(self, since: datetime) -> None:
        while True:
            await asyncio.to_thread(upkeep.recover_stalled_jobs, self._store, self._policy, self._connector.worker_id)
            # A job that runs here may cause others, so the look at the queue counts only if none ran meanwhile.
            finished, was_idle = self._jobs_finished, self._is_idle
            has_work = await asyncio.to_thread(upkeep.has_work, self._store, since)
            await asyncio.sleep(_DRAIN_TICK_SECONDS)
            if was_idle and self._is_idle and finished == self._jobs_finished and not has_work:
                return

    async def _keep_working(self) -> None:
        reported, self._connector.seconds_between_looks = None, POLL_SECONDS
        while not self._stopping:
            await self._shift(self._keep_up(), _TICK_SECONDS)
            if self._failure and not self._stopping:
                if str(self._failure) != reported:
                    log.warning("%s The worker keeps trying.", reported := str(self._failure))
                await asyncio.sleep(_SECONDS_AFTER_A_FAILURE)

    async def _keep_up(self) -> None:
        next_prune = 0.0
        while True:
            rest = await asyncio.to_thread(upkeep.keep_up, self._store, self._policy, self._connector.worker_id)
            if not rest:
                self._connector.expect_work()
            if time.monotonic() >= next_prune:
                next_prune = time.monotonic() + _SECONDS_BETWEEN_PRUNES
                await asyncio.to_thread(prune, self._store)
            await asyncio.sleep(min(max(rest, _TICK_SECONDS), _LONGEST_REST_SECONDS))

    async def _shift(self, alongside: Coroutine[Any, Any, None], polling_seconds: float) -> None:
        """One life of a Procrastinate worker: until a stop, a failure of the store, or the end of `alongside`."""
        self._failure = None
        self._interrupted.clear()
        self._connector.start_afresh()
        work = self._app.run_worker_async(
            concurrency=self._policy.concurrency,
            listen_notify=False,  # LISTEN needs a session of its own, which a transaction pooler does not give
            fetch_job_polling_interval=polling_seconds,
            abort_job_polling_interval=3600,
            update_heartbeat_interval=HEARTBEAT_SECONDS,
            stalled_worker_timeout=STALLED_AFTER.total_seconds(),
            shutdown_graceful_timeout=SHUTDOWN_SECONDS,
            install_signal_handlers=False,
        )
        tasks = [asyncio.ensure_future(each) for each in (work, alongside, self._interrupted.wait())]
        await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        for task in tasks:
            task.cancel()
        for outcome in await asyncio.gather(*tasks, return_exceptions=True):
            if isinstance(outcome, StocktakeError):
                self._failure = self._failure or outcome
            elif isinstance(outcome, Exception):
                raise outcome

    @property
    def _is_idle(self) -> bool:
        return len(self._idle) == len(self._runners)

    async def _run_job(self, context: procrastinate.JobContext, /, **arguments: Any) -> None:
        job, runner = context.job, self._idle.pop()
        try:
            await runner.run(cast(Task, job.task_name), arguments, self._policy.timeout(job.task_name))
        except JobFailed as failure:
            delay = _delay(self._policy, job, failure)
            fate = "It is dead; see `stocktake events dead`" if delay is None else f"Next try in {roughly(delay)}"
            log.warning("Job %s (%s) failed: %s. %s.", job.id, job.task_name, failure.reason.rstrip("."), fate)
            with suppress(StocktakeError):  # with the store away, the job is recovered as a stalled one
                await asyncio.to_thread(self._note_failure, job, failure.reason)
            if failure.fate == "another worker":
                self._wrong_database = WrongDatabase(failure.reason)
                self._stopping = True
                self._interrupted.set()
            raise
        finally:
            self._connector.job_ended(job.id)
            self._idle.append(runner)
            self._jobs_finished += 1

    def _note_failure(self, job: Job, reason: str) -> None:
        with self._store.transaction() as transaction:
            upkeep.note_failure(transaction, job.id, reason)

    def _stop(self) -> None:
        if self._stopping:
            log.info("Stopping at once. The running jobs will be tried again.")
            cancel_running_queries()
            for runner in self._runners:
                runner.interrupt()
            return
        log.info("Stopping. Running jobs have %s seconds to finish.", SHUTDOWN_SECONDS)
        self._stopping = True
        self._interrupted.set()

    def _on_failure(self, error: StocktakeError) -> None:
        self._failure = self._failure or error
        self._interrupted.set()

    def _on_stray_error(self, loop: asyncio.AbstractEventLoop, context: dict[str, Any]) -> None:
        """A failure of the store in one of Procrastinate's own tasks has been reported through `_on_failure`."""
        if not isinstance(context.get("exception"), StocktakeError):
            loop.default_exception_handler(context)


class _StoreConnector(procrastinate.connector.BaseAsyncConnector):
    """The stock connector needs a session's search path, which a transaction pooler does not keep.

    Setting that path takes a transaction of several statements. So the two things that an idle worker does again and
    again, looking for a job and giving a sign of life, are answered here with one statement each.

    After a failure, nobody knows whether the statement took effect: a job may be marked as running that is not.
    `on_failure` must end the worker, whose jobs are then recovered like those of one that was killed.
    """

    def __init__(self, store: Store, on_failure: Callable[[StocktakeError], None]) -> None:
        self._store, self._on_failure = store, on_failure
        self._enter = SQL("SET LOCAL search_path = {}").format(Identifier(store.config.store.schema_name))
        self.seconds_between_looks = 0.0
        self.worker_id: int | None = None  # known once the worker has asked for a job
        self._next_look = 0.0
        self._running_scans: set[int] = set()

    def expect_work(self) -> None:
        """Look at the queue again without delay."""
        self._next_look = 0

    def start_afresh(self) -> None:
        self.worker_id = None
        self._running_scans.clear()
        self.expect_work()

    def job_ended(self, job_id: int | None) -> None:
        self._running_scans -= {job_id}

    def _answer(self, query: str, arguments: dict[str, Any]) -> list[DictRow]:
        if query == procrastinate_queries["update_heartbeat"]:
            upkeep.send_heartbeat(self._store, arguments["worker_id"])
            return []
        if query == procrastinate_queries["fetch_job"]:
            return self._fetch_job(query, arguments)
        rows = self._execute(query, arguments)
        self.expect_work()  # the job that this has closed may have queued others, or have held up its line
        return rows

    def _fetch_job(self, query: str, arguments: dict[str, Any]) -> list[DictRow]:
        self.worker_id = arguments["worker_id"]
        if time.monotonic() < self._next_look:
            return _NO_JOB
        self._next_look = time.monotonic() + self.seconds_between_looks
        # A worker that is scanning leaves the shares of a scan to the others.
        queues = [MAIN_QUEUE] if self._running_scans else None
        if not upkeep.has_due_job(self._store, queues):
            return _NO_JOB
        [job] = self._execute(query, arguments | {"queues": queues})
        if job["id"] is not None:
            self.expect_work()
        if job["task_name"] in ("scan", "share"):
            self._running_scans.add(job["id"])
        return [job]

    def _execute(self, query: str, arguments: dict[str, Any]) -> list[DictRow]:
        with self._store.transaction() as transaction:
            transaction.connection.execute(self._enter)
            cursor = transaction.connection.cursor(row_factory=dict_row).execute(query.encode(), arguments)
            return cursor.fetchall() if cursor.description else []

    async def execute_query_all_async(self, query: str, **arguments: Any) -> list[DictRow]:
        try:
            return await asyncio.to_thread(self._answer, query, arguments)
        except StocktakeError as error:
            self._on_failure(error)
            raise

    async def execute_query_one_async(self, query: str, **arguments: Any) -> DictRow:
        return (await self.execute_query_all_async(query, **arguments))[0]

    async def execute_query_async(self, query: str, **arguments: Any) -> None:
        await self.execute_query_all_async(query, **arguments)

    def get_sync_connector(self) -> "_StoreConnector":
        return self

    async def open_async(self, pool: object = None) -> None:
        """The store connects when it is used."""

    async def close_async(self) -> None:
        """The store belongs to the caller."""

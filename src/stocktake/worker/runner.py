"""Runs jobs in a child process. A thread that hangs cannot be stopped; a process can, and takes its locks along."""

import asyncio
import logging
import multiprocessing
import os
import signal
import threading
from collections.abc import Mapping
from datetime import timedelta
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from typing import Any, Literal

from stocktake.core.config.settings import Config
from stocktake.core.errors import DeliveryFailed, StocktakeError, describe_bug
from stocktake.core.text import printable, roughly
from stocktake.db.connections import cancel_running_queries
from stocktake.notify.http import Gone
from stocktake.store.binding import WrongDatabase
from stocktake.store.events.jobs import Task
from stocktake.store.session import Store

# "another worker" means that this one watches the wrong database, and must stop.
Fate = Literal["retry", "dead", "another worker"]


class JobFailed(Exception):
    def __init__(self, reason: str, retry_after: float = 0, fate: Fate = "retry") -> None:
        super().__init__(reason, retry_after, fate)
        self.reason, self.retry_after, self.fate = reason, retry_after, fate

    @classmethod
    def of(cls, error: StocktakeError) -> "JobFailed":
        reason = printable(str(error))
        if isinstance(error, Gone):
            return cls(reason, fate="dead")
        if isinstance(error, WrongDatabase):
            return cls(reason, fate="another worker")
        if isinstance(error, DeliveryFailed):
            return cls(reason, error.retry_after)
        return cls(reason)


class Runner:
    """One child, started when first needed and kept for the next job."""

    def __init__(self, config: Config) -> None:
        self._config = config
        self._child: tuple[BaseProcess, Connection] | None = None

    async def run(self, task: Task, arguments: Mapping[str, Any], timeout: timedelta) -> None:
        if self._child and not self._child[0].is_alive():
            self.close()
        _, pipe = self._child = self._child or self._start()
        answered, loop = asyncio.Event(), asyncio.get_running_loop()
        loop.add_reader(descriptor := pipe.fileno(), answered.set)
        is_idle = False
        try:
            pipe.send((task, arguments))
            await asyncio.wait_for(answered.wait(), timeout.total_seconds())
            failure, is_idle = pipe.recv(), True
        except TimeoutError:
            failure = JobFailed(f"it did not finish within {roughly(timeout)}")
        except (EOFError, OSError):
            failure = JobFailed("the process that ran it died")
        finally:
            loop.remove_reader(descriptor)
            if not is_idle:
                self.close()
        if failure:
            raise failure

    def _start(self) -> tuple[BaseProcess, Connection]:
        context = multiprocessing.get_context("spawn")
        ours, theirs = context.Pipe()
        logs = logging.getLogger("stocktake").isEnabledFor(logging.INFO)
        process = context.Process(target=_serve, args=(self._config, theirs, logs), daemon=True)
        process.start()
        theirs.close()
        return process, ours

    def interrupt(self) -> None:
        """Have the child cancel its queries and exit. A server would go on with those of a killed one."""
        if self._child and self._child[0].is_alive() and (pid := self._child[0].pid):
            os.kill(pid, signal.SIGUSR1)

    def close(self) -> None:
        if self._child:
            self.interrupt()
            (process, pipe), self._child = self._child, None
            process.join(1)
            process.kill()
            process.join(5)
            pipe.close()


def _serve(config: Config, pipe: Connection, logs: bool) -> None:
    # Ctrl-C and systemd signal the whole group. It is the parent that decides when a job is cut short.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)
    signal.signal(signal.SIGUSR1, _quit)
    threading.Thread(target=_die_with_the_parent, daemon=True).start()
    if logs:
        log_to_stderr()
    from stocktake.worker.tasks import TASKS

    store = Store(config)
    while True:
        try:
            task, arguments = pipe.recv()
        except EOFError:
            return
        try:
            TASKS[task](store, **arguments)
            pipe.send(None)
        except StocktakeError as error:
            pipe.send(JobFailed.of(error))
        except Exception as error:  # noqa: BLE001 - it becomes the job's recorded failure
            pipe.send(JobFailed(describe_bug(error)))


def _die_with_the_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        _quit()


def _quit(*_: object) -> None:
    try:
        cancel_running_queries()
    finally:
        os._exit(1)


class _PrintableLines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return printable(super().format(record))


def log_to_stderr() -> None:
    """Only Stocktake's own lines: libraries log URLs, which may hold secrets."""
    handler = logging.StreamHandler()
    handler.setFormatter(_PrintableLines("%(asctime)s %(message)s", "%Y-%m-%d %H:%M:%S"))
    logging.getLogger("stocktake").addHandler(handler)
    logging.getLogger("stocktake").setLevel(logging.INFO)
    logging.getLogger().addHandler(logging.NullHandler())

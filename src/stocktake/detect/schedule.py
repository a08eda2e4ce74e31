"""Runs checks on a few threads, one connection each."""

import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass

from stocktake.detect.ledger import Check, Ledger, Steps
from stocktake.detect.memory import release_freed_memory

Progress = Callable[[int, int, str], None]  # checks done, checks in all, the one that just started

# An application that writes a row and its counterpart in two steps needs about this long for the second.
SETTLE_SECONDS = 0.1


@dataclass
class _Running:
    check: Check
    steps: Steps | None = None
    resume_at: float = 0


def run_checks(
    checks: Sequence[Check], ledger: Ledger, threads: int, progress: Progress, between_looks: Callable[[], None]
) -> None:
    done = 0

    def advance(running: _Running) -> _Running | None:
        time.sleep(max(running.resume_at - time.monotonic(), 0))
        progress(done, len(checks), running.check.label)
        with ledger.sparing(*running.check.scopes):
            running.steps = running.steps or running.check.run()
            for _ in running.steps or ():
                running.resume_at = time.monotonic() + SETTLE_SECONDS
                return running
        return None

    waiting = [_Running(check) for check in sorted(checks, key=lambda check: -check.weight)]
    pool = ThreadPoolExecutor(threads, "stocktake-check")
    try:
        while waiting:
            futures, waiting = [pool.submit(advance, running) for running in waiting], []
            for future in as_completed(futures):
                if paused := future.result():
                    waiting.append(paused)
                else:
                    done += 1
            if waiting:
                release_freed_memory()
                between_looks()
    finally:
        # On Ctrl-C this must not wait: the caller closes the reader, which cancels the queries.
        pool.shutdown(wait=False, cancel_futures=True)

"""Runs checks on a few threads, one connection each."""

import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass

from stocktake.core.errors import StocktakeError
from stocktake.core.packing import release_freed_memory
from stocktake.detect.outcome import Check, Looks, Outcome, Seen, Suspects
from stocktake.site.survey import Site

Progress = Callable[[int, int, str], None]  # checks done, checks in all, the one that just started
Failures = tuple[type[StocktakeError], ...]

# An application that writes a row and its counterpart in two steps needs about this long for the second.
PAUSE_SECONDS = 0.1


@dataclass
class _Running:
    check: Check
    looks: Looks | None = None
    resume_at: float = 0
    seconds: float = 0  # spent in its looks so far


def run_checks(
    site: Site, checks: Sequence[Check], failures: Failures, progress: Progress, between_looks: Callable[[], None]
) -> list[tuple[Check, Outcome]]:
    """Each check with its outcome. A check that raises one of `failures` is unverifiable."""
    done: list[tuple[Check, Outcome]] = []

    def advance(running: _Running) -> _Running | Outcome:
        time.sleep(max(running.resume_at - time.monotonic(), 0))
        progress(len(done), len(checks), running.check.label)
        return _take_a_look(site, running, failures)

    waiting = [_Running(check) for check in sorted(checks, key=lambda check: -check.weight)]
    pool = ThreadPoolExecutor(site.config.scan.connections, "stocktake-check")
    try:
        while waiting:
            futures, waiting = {pool.submit(advance, running): running.check for running in waiting}, []
            for future in as_completed(futures):
                if isinstance(result := future.result(), Outcome):
                    done.append((futures[future], result))
                else:
                    waiting.append(result)
            if waiting:
                # Those that need no time to settle go first, and the longest of them at once, so that none runs alone.
                soon = time.monotonic() + PAUSE_SECONDS
                waiting.sort(key=lambda running: (max(running.resume_at, soon), -running.check.weight))
                release_freed_memory()
                between_looks()
    finally:
        # On Ctrl-C this must not wait: the caller closes the reader, which cancels the queries.
        pool.shutdown(wait=False, cancel_futures=True)
    return done


def run_here(site: Site, looks: Looks, between_looks: Callable[[], None]) -> Outcome:
    """Run one check in this thread, where Ctrl-C reaches it."""
    while True:
        try:
            resume_at = _resume_at(site, next(looks))
        except StopIteration as finished:
            outcome: Outcome = finished.value
            return outcome
        time.sleep(max(resume_at - time.monotonic(), 0))
        between_looks()


def _take_a_look(site: Site, running: _Running, failures: Failures) -> _Running | Outcome:
    """Run a check until it ends, or pauses for another look."""
    started_at = time.monotonic() - running.seconds
    try:
        outcome = running.looks or running.check.run()
        if not isinstance(outcome, Outcome):
            return _Running(running.check, outcome, _resume_at(site, next(outcome)), time.monotonic() - started_at)
    except StopIteration as finished:
        outcome = finished.value
    except failures as error:
        outcome = Outcome()
        for scope in running.check.scopes:
            outcome.fail(scope, error)
    assert isinstance(outcome, Outcome)
    for code in {scope.part_of or scope.code for scope in running.check.scopes if scope.entity_type == "registry"}:
        outcome.tallies[code].seconds += time.monotonic() - started_at
    return outcome


def _resume_at(site: Site, pause: Suspects | Seen | None) -> float:
    seen_at, suspects = pause if isinstance(pause, Seen) else (time.monotonic(), pause)
    settle = site.config.scan.settle.total_seconds()
    must_settle = settle and any(site.memory.has_new_units(key, names) for key, names in (suspects or {}).items())
    return seen_at + (max(settle, PAUSE_SECONDS) if must_settle else PAUSE_SECONDS)

"""Sends requests side by side, and fewer at once while the store asks for that."""

from collections import Counter, deque
from collections.abc import Callable, Hashable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from typing import TypeVar

from stocktake.errors import Unreadable

MOST_AT_ONCE = 32
_ROUNDS_ALONE = 3  # how often a request may be throttled while no other runs; the client retries within each round

_Job = TypeVar("_Job", bound=Hashable)
_Answer = TypeVar("_Answer")


class Throttled(Unreadable):
    """The store kept asking for fewer requests."""


class Pace:
    """How many requests may run at once. It halves with each throttled answer, and grows back slowly."""

    def __init__(self) -> None:
        self.at_once = MOST_AT_ONCE
        self._calm_answers = 0

    def note_answer(self, *, is_throttled: bool) -> None:
        """Any thread may call this. A lost update only changes the pace a little."""
        self._calm_answers += 1
        if is_throttled:
            self.at_once, self._calm_answers = max(self.at_once // 2, 1), 0
        elif self._calm_answers >= 8 * self.at_once:
            self.at_once, self._calm_answers = min(self.at_once + 1, MOST_AT_ONCE), 0

    def side_by_side(self, send: Callable[[_Job], _Answer], waiting: deque[_Job]) -> Iterator[tuple[_Job, _Answer]]:
        """Each job with its answer, as they arrive. The caller may add to `waiting` meanwhile.

        Nothing is sent while the caller works on an answer, so a slow caller holds few answers in memory.
        """
        running: dict[Future[_Answer], _Job] = {}
        throttled_alone: Counter[_Job] = Counter()
        is_alone = False
        with ThreadPoolExecutor(MOST_AT_ONCE, "stocktake-s3") as pool:
            while waiting or running:
                while waiting and len(running) < self.at_once:
                    is_alone = not running
                    job = waiting.popleft()
                    running[pool.submit(send, job)] = job
                future = wait(running, return_when=FIRST_COMPLETED).done.pop()
                job = running.pop(future)
                try:
                    answer = future.result()
                except Throttled:
                    throttled_alone[job] += is_alone
                    if throttled_alone[job] == _ROUNDS_ALONE:
                        raise
                    waiting.appendleft(job)
                else:
                    throttled_alone.pop(job, None)
                    yield job, answer

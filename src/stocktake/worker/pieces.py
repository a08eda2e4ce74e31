"""The pieces of a scan that other workers may do, kept in the store.

The worker that leads the scan offers them, and queues a job for each other worker. It never waits for a helper that
has not begun: it does every piece that is free, and those of a helper that has stopped or hangs. Helpers record
nothing themselves, so a shared scan has one transaction and one digest, like any other.
"""

import json
import time
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from typing import Any

from psycopg.sql import SQL, Composable

from stocktake.core.errors import StoreError, Unreachable
from stocktake.db.queries import Queries
from stocktake.detect.sharing import Take, Work
from stocktake.store.events import jobs
from stocktake.store.session import Store, Transaction

QUERIES = Queries(__file__)
_SECONDS_BETWEEN_LOOKS = 0.5
# A helper that hangs, as on a dead mount, must not use up the scan's time. The last scans' cost tells what is slow.
_IS_WITH_A_HELPER = SQL("""
result IS NOT NULL OR (
    taken_at > now() - interval '10 minutes' - 2 * (SELECT coalesce(max(cost), '0') FROM {schema}.registries)
    AND EXISTS (
        SELECT FROM {schema}.procrastinate_jobs j JOIN {schema}.job_details d ON d.job_id = j.id
        WHERE j.status = 'doing' AND d.subject = taken_by))
""")


def _subject(scan_id: int, work: Work, helper: int) -> str:
    return f"{work} of scan {scan_id}, helper {helper}"


def _fragments(transaction: Transaction) -> dict[str, Composable]:
    return {"is_with_a_helper": transaction.compose(_IS_WITH_A_HELPER)}


class StoredHelpers:
    """The leader's side. `arguments` are passed on to the helpers' jobs."""

    def __init__(self, store: Store, workers: int, arguments: Mapping[str, object], scan_id: int) -> None:
        self._store, self._workers, self._arguments, self._scan_id = store, workers, arguments, scan_id
        self._left: set[str] = set()

    def share(
        self, work: Work, pieces: Iterable[tuple[str, Any]], do: Callable[[Take], None], accept: Callable[[Any], None]
    ) -> None:
        names = self._offer(work, pieces)
        self._left = set(names)
        # At first it leaves the helpers their pieces, since they need a moment to notice their jobs.
        do(partial(self._take, set(names[:: self._workers])))
        while self._left:
            with self._transaction() as transaction:
                taken = transaction.rows(QUERIES["with_helpers"], {"scan": self._scan_id}, **_fragments(transaction))
            for piece in taken:
                if piece["is_done"] and (result := self._collect(piece["name"])):
                    self._left.remove(piece["name"])
                    accept(json.loads(result))
            if free := self._left - {piece["name"] for piece in taken}:
                do(partial(self._take, free))
            elif self._left:
                time.sleep(_SECONDS_BETWEEN_LOOKS)

    def _offer(self, work: Work, pieces: Iterable[tuple[str, Any]]) -> list[str]:
        names: list[str] = []

        def rows() -> Iterator[tuple[object, ...]]:
            for number, (name, instructions) in enumerate(pieces):
                names.append(name)
                yield self._scan_id, name, work, number % self._workers, json.dumps(instructions).encode()

        with self._transaction() as transaction:
            transaction.copy(QUERIES["offer"], rows())
            for helper in range(1, min(self._workers, len(names))):
                arguments = {**self._arguments, "scan_id": self._scan_id, "work": work, "helper": helper}
                subject = _subject(self._scan_id, work, helper)
                jobs.defer(transaction, "share", "schedule", subject, arguments, queue=jobs.SHARES_QUEUE)
        return names

    def _take(self, wanted: Collection[str], name: str) -> bool:
        """The leader takes a piece by removing it, so one that the store has lost is its own too."""
        if name not in wanted:
            return False
        with self._transaction() as transaction:
            piece = {"scan": self._scan_id, "name": name}
            transaction.execute(QUERIES["withdraw"], piece, **_fragments(transaction))
            if transaction.value(QUERIES["is_there"], piece):
                return False
        self._left.remove(name)
        return True

    def _collect(self, name: str) -> Any:
        with self._transaction() as transaction:
            return transaction.value(QUERIES["collect"], {"scan": self._scan_id, "name": name})

    @contextmanager
    def _transaction(self) -> Iterator[Transaction]:
        """A store that is away fails the job, which is tried again. The site must not be called unverifiable for it."""
        try:
            with self._store.transaction() as transaction:
                yield transaction
        except Unreachable as error:
            raise StoreError(str(error)) from error


class StoredOffer:
    """A helper's side. A piece is taken only once, so what a job has failed at goes to the leader, not to its retry."""

    def __init__(self, store: Store, scan_id: int, work: Work, helper: int) -> None:
        self._store, self._helper = store, helper
        self._own = {"scan": scan_id, "work": work, "subject": _subject(scan_id, work, helper)}

    def free(self, meant_for: int | None = None) -> list[str]:
        with self._store.transaction() as transaction:
            return transaction.column(QUERIES["free"], self._own | {"meant_for": meant_for})

    def turns(self) -> Iterator[list[str]]:
        return filter(None, map(self.free, (self._helper, None)))

    def take(self, name: str) -> Any:
        with self._store.transaction() as transaction:
            instructions = transaction.value(QUERIES["take"], self._own | {"name": name})
        return instructions and json.loads(instructions)

    def deliver(self, name: str, result: Any) -> None:
        with self._store.transaction() as transaction:
            transaction.execute(QUERIES["deliver"], self._own | {"name": name, "result": json.dumps(result).encode()})

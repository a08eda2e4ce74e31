"""The record of how far a plan has got, unit by unit."""

import json
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

from stocktake.cleanup.actions.base import Item
from stocktake.db.queries import Queries
from stocktake.store.session import Store, Transaction
from stocktake.text import printable

QUERIES = Queries(__file__)
_LONGEST_ARRAY = 4 * 2**20  # characters; a number takes several times as much room in jsonb


class Stopped(Exception):
    """A person rejected the plan, or asked for its undo, before this batch."""


class Journal:
    def __init__(self, store: Store, plan_id: int, lock: Transaction) -> None:
        self._store, self._plan_id, self._lock = store, plan_id, lock

    @classmethod
    @contextmanager
    def locked(cls, store: Store, plan_id: int) -> Iterator["Journal"]:
        """One worker at a time for all the plans of an issue, since two of them may cover the same units."""
        with store.transaction() as lock:
            lock.stay_open()  # the wait for the lock may be long too
            lock.lock(f"plans of {lock.value(QUERIES['finding'], {'id': plan_id})}")
            lock.stay_open()
            yield cls(store, plan_id, lock)

    def batches(self, state: str, size: int) -> Iterator[list[Item]]:
        after = 0
        while True:
            self._lock.stay_open()
            with self._store.transaction() as transaction:
                wanted = {"id": self._plan_id, "state": state, "after": after, "size": size}
                items = transaction.records(Item, QUERIES["batch"], wanted)
            if not items:
                return
            after = items[-1].position
            yield items

    def items(self, *states: str, size: int = 5000) -> Iterator[Item]:
        """Every item in one of these states. Only `size` of them are read at a time."""
        return (item for state in states for batch in self.batches(state, size) for item in batch)

    @contextmanager
    def while_approved(self) -> Iterator[Transaction]:
        """A transaction that records an intent. It and a person's change of mind exclude each other."""
        self._lock.stay_open()
        with self._store.transaction() as transaction:
            if not transaction.row(QUERIES["lock_if_approved"], {"id": self._plan_id}):
                raise Stopped
            yield transaction

    def intend(self, items: Sequence[Item]) -> None:
        with self.while_approved() as transaction:
            self._write(transaction, items, "started", "skipped")

    def mark(self, items: Sequence[Item], state: str, *, if_left_alone: str = "skipped") -> None:
        with self._store.transaction() as transaction:
            self._write(transaction, items, state, if_left_alone)
            if state == "purged":
                transaction.execute(QUERIES["note_purge"], {"id": self._plan_id})

    def _write(self, transaction: Transaction, items: Sequence[Item], state: str, if_left_alone: str) -> None:
        def outcome(item: Item) -> str:
            if item.note is None:
                return state
            return "failed" if item.failed and if_left_alone == "skipped" else if_left_alone

        units = [
            {
                "position": item.position,
                "state": outcome(item),
                "saved": item.saved,
                "note": item.note and printable(item.note),
                "result": item.result and printable(item.result),
            }
            for item in items
        ]
        for array in _json_arrays(units):
            transaction.execute(QUERIES["write"], {"id": self._plan_id, "units": array})


def _json_arrays(values: Iterable[object]) -> Iterator[str]:
    """Split a long array, because PostgreSQL takes no jsonb value of more than 256 MiB."""
    texts: list[str] = []
    length = 0
    for text in map(json.dumps, values):
        if texts and length + len(text) > _LONGEST_ARRAY:
            yield f"[{','.join(texts)}]"
            texts, length = [], 0
        texts.append(text)
        length += len(text)
    if texts:
        yield f"[{','.join(texts)}]"

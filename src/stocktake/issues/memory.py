"""What one scan leaves in the store for the next."""

from collections.abc import Iterable, Iterator, Mapping
from uuid import UUID

from stocktake.db.queries import Queries
from stocktake.model import Memory, Note
from stocktake.packing import batches
from stocktake.store.session import Store, Transaction

QUERIES = Queries(__file__)
_BATCH = 20_000


class StoredMemory(Memory):
    def __init__(self, store: Store) -> None:
        self._store = store

    def recall(self, topic: str) -> Iterator[Note]:
        """A page for each transaction, so that none stays open while a check works."""
        after = UUID(int=0)
        while True:
            with self._store.transaction() as transaction:
                query, wanted = (
                    transaction.compose(QUERIES["recall"]),
                    {"topic": topic, "after": after, "limit": _BATCH},
                )
                page = transaction.connection.execute(query, wanted).fetchall()
            yield from (Note(key, value) for _, key, value in page)
            if len(page) < _BATCH:
                return
            after = page[-1][0]

    def keep(self, topic: str, notes: Iterable[Note]) -> None:
        with self._store.transaction() as transaction:
            remember(transaction, {topic: notes})

    def units_of(self, coalesce_key: str) -> list[str]:
        with self._store.transaction() as transaction:
            query = transaction.compose(QUERIES["units"])
            return [unit for (unit,) in transaction.connection.execute(query, {"coalesce_key": coalesce_key})]

    def has_new_units(self, coalesce_key: str, names: Iterable[str]) -> bool:
        for batch in batches(names, _BATCH):
            with self._store.transaction() as transaction:
                if transaction.value(QUERIES["has_new_units"], {"coalesce_key": coalesce_key, "names": batch}):
                    return True
        return False


def remember(transaction: Transaction, notes: Mapping[str, Iterable[Note]]) -> None:
    """Write only the notes that differ from what is stored."""
    if notes:
        transaction.lock("notes")  # two scans that write the same notes in different orders would deadlock
    for topic, entries in notes.items():
        for batch in map(dict, batches(entries, _BATCH)):
            kept = {key: value for key, value in batch.items() if value}
            transaction.execute(QUERIES["forget"], {"topic": topic, "keys": list(batch.keys() - kept.keys())})
            transaction.execute(
                QUERIES["remember"], {"topic": topic, "keys": list(kept), "values": list(kept.values())}
            )

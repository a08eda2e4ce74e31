"""What one scan leaves in the store for the next."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from uuid import UUID

from stocktake.core.model import EvidenceHead, EvidencePage, Memory, Note
from stocktake.core.packing import BUCKETS, batches
from stocktake.db.queries import Queries
from stocktake.db.replica import DatabaseIdentity
from stocktake.store.binding import require_bound
from stocktake.store.session import Store, Transaction

QUERIES = Queries(__file__)
_BATCH = 20_000
_BYTES_IN_A_QUERY = 2_000_000


class StoredMemory(Memory):
    """A scan names the `database` that it reads, since the store may be bound to another before the scan ends."""

    remembers = True

    def __init__(self, store: Store, database: DatabaseIdentity | None = None) -> None:
        self._store, self._database = store, database

    def evidence_head(self, subject: str) -> EvidenceHead:
        with self._store.transaction() as transaction:
            return transaction.record(EvidenceHead, QUERIES["evidence_head"], {"subject": subject}) or EvidenceHead()

    def evidence_pages(self, subject: str, head: EvidenceHead) -> Iterator[list[EvidencePage]]:
        """A few buckets for each transaction, so that none stays open while a check works."""
        step = max(1, BUCKETS * _BYTES_IN_A_QUERY // max(head.size, _BYTES_IN_A_QUERY))
        for buckets in batches(range(BUCKETS), step):
            pages: list[EvidencePage] = []
            if head.version:
                with self._store.transaction() as transaction:
                    query = transaction.compose(QUERIES["evidence_pages"])
                    wanted = {"subject": subject, "start": buckets[0], "end": buckets[-1] + 1}
                    pages += map(EvidencePage._make, transaction.connection.execute(query, wanted, binary=True))
            for bucket in buckets:
                yield [page for page in pages if page.bucket == bucket]

    def save_evidence(self, subject: str, read: EvidenceHead, new: EvidenceHead, pages: Sequence[EvidencePage]) -> None:
        head = {"subject": subject, "version_read": read.version, "seen_at_read": read.seen_at, **new._asdict()}
        with self._store.transaction() as transaction:
            if not transaction.value(QUERIES["advance_evidence" if read.version else "start_evidence"], head):
                return
            for page in pages:
                if page.last_number <= read.version:
                    transaction.execute(QUERIES["drop_merged_pages"], {"subject": subject, **page._asdict()})
            with transaction.connection.cursor().copy(transaction.compose(QUERIES["copy_pages"]), {}) as copy:
                copy.set_types(["text", "int2", "int8", "int8", "bytea", "bytea"])
                for page in pages:
                    copy.write_row((subject, *page))
            if self._database:
                require_bound(transaction, self._database)

    def forget_evidence(self, kind: str, *, but: Iterable[str]) -> None:
        with self._store.transaction() as transaction:
            transaction.execute(QUERIES["forget_evidence"], {"prefix": f"{kind} ", "subjects": list(but)})

    def recall(self, topic: str) -> Iterator[Note]:
        """A page for each transaction, so that none stays open while a check works."""
        after = str(UUID(int=0))
        while True:
            with self._store.transaction() as transaction:
                wanted = {"topic": topic, "after": after, "limit": _BATCH}
                page = transaction.connection.execute(transaction.compose(QUERIES["recall"]), wanted).fetchall()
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

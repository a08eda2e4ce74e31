"""Reads the chosen files. Where workers share a scan, they do so in batches."""

import threading
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from itertools import chain
from typing import Any

from stocktake.detect.content.readings import Due, FileReading
from stocktake.detect.crew import Crew, Offer, Take
from stocktake.errors import Unreadable
from stocktake.integrations.file_store import FileAbsent, FileStore, FileUnreadable
from stocktake.packing import Packed
from stocktake.references.checksums import parse_checksum
from stocktake.references.digests import checksums_of, in_parallel, stamp

_QUICK_BYTES = 2**20
_BATCH_BYTES, _BATCH_FILES = 2**28, 2000  # a smaller share of the work is done before a helper could begin

ReadResult = FileReading | Unreadable | None  # None for a file that was replaced or removed meanwhile


class ChosenFiles:
    """`stores` are by `Due.source`. One that has failed is not read any further."""

    def __init__(self, stores: Mapping[int, FileStore], started_at: float) -> None:
        self._stores, self._started_at = stores, started_at
        self._failed: set[int] = set()

    def read(self, files: Iterable[Due]) -> Generator[tuple[Due, ReadResult], None, None]:
        def read_one(due: Due, stop: threading.Event) -> ReadResult:
            try:
                return _read_file(self._stores[due.source], due, self._started_at, stop)
            except Unreadable as error:
                return error

        def is_quick(due: Due) -> bool:
            return due.size < _QUICK_BYTES and not self._stores[due.source].reading_is_paid

        with closing(in_parallel(read_one, (due for due in files if due.source not in self._failed), is_quick)) as read:
            for due, result in read:
                if isinstance(result, Unreadable):
                    self._failed.add(due.source)
                yield due, result

    def share(self, files: Packed[Due], helpers: Crew | None, take_result: Callable[[Due, ReadResult], None]) -> None:
        """Have every file read, here or by a helper, and pass each result to `take_result`."""

        def read_here(own: Iterable[Due]) -> None:
            with closing(self.read(own)) as results:
                for due, result in results:
                    take_result(due, result)

        def instructions(batch: Sequence[Due]) -> dict[str, Any]:
            places = {due.source: self._stores[due.source].location for due in batch}
            return {"places": list(places.items()), "started_at": self._started_at, "files": batch}

        def do(take: Take) -> None:
            read_here(due for name, batch in _batches(files) if take(name) for due in batch)

        def accept(results: list[Any]) -> None:
            for due, reading in results:
                take_result(Due(*due), FileReading(*reading))

        if helpers:
            helpers.share("content", ((name, instructions(batch)) for name, batch in _batches(files)), do, accept)
        else:
            read_here(files)


def help_to_read(stores: Mapping[str, FileStore], offer: Offer) -> None:
    """`stores` are by their location. A helper that misses a file may lack its volume, so it leaves the rest."""
    for name in chain.from_iterable(offer.turns()):
        batch = offer.take(name)
        if batch is None:
            continue
        if any(place not in stores for _, place in batch["places"]):
            return
        own = {source: stores[place] for source, place in batch["places"]}
        results = list(ChosenFiles(own, batch["started_at"]).read(map(Due._make, batch["files"])))
        if not all(isinstance(result, FileReading) and not result.is_denied for _, result in results):
            return
        offer.deliver(name, results)


def _batches(files: Iterable[Due]) -> Iterator[tuple[str, list[Due]]]:
    """Each with its name."""
    batch: list[Due] = []
    number = size = 0
    for due in files:
        if size >= _BATCH_BYTES or len(batch) >= _BATCH_FILES:
            yield f"files {number}", batch
            batch, number, size = [], number + 1, 0
        batch.append(due)
        if due.may_read:
            size += due.size
    if batch:
        yield f"files {number}", batch


def _read_file(store: FileStore, due: Due, now: float, stop: threading.Event) -> FileReading | None:
    spelled = due.checksums.split()
    wanted = set(filter(None, map(parse_checksum, spelled)))
    reading = FileReading(due.path, due.size, due.stamp, now)
    try:
        if due.may_ask and (md5 := store.md5(due.path)):
            found = {md5}
        elif due.may_read:
            found = set(map(str, checksums_of(store, due.path, {each.algorithm for each in wanted}, stop)))
        else:
            return reading._replace(read_at=0)  # remembered, so that the store is not asked again
        reading = reading._replace(unmet=" ".join(each for each in spelled if each not in found))
    except FileAbsent:
        return None
    except FileUnreadable as error:
        reading = reading._replace(error=error.reason.replace("|", "/"), read_at=now if error.is_damage else 0)
    if not (reading.unmet or reading.error):
        return reading
    facts = store.inspector(0)(due.path)
    return reading if facts and stamp(facts, *spelled) == due.stamp else None

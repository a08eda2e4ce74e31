"""Reads files to learn their checksums."""

import hashlib
import threading
import zlib
from collections import deque
from collections.abc import Callable, Collection, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import groupby
from typing import TypeVar

from stocktake.integrations.file_store import FileFacts, FileStore, open_content
from stocktake.packing import batches
from stocktake.references.checksums import Checksum

_BLOCK = 2**20
_THREADS = 4  # more than a small machine has cores, since each thread spends half of its time waiting for the disk
_QUICK_JOBS_AT_ONCE = 32
_Job = TypeVar("_Job")
_Result = TypeVar("_Result")


class _Buffer(threading.local):
    """One for each thread. A new one for each file would cost more in page faults than reading a cached file does."""

    def __init__(self) -> None:
        self.block = memoryview(bytearray(_BLOCK))


_buffer = _Buffer()


def stamp(facts: FileFacts, *more: str) -> str:
    """A short text that changes whenever the file does, or `more`."""
    return f"{zlib.crc32(repr((facts.size, facts.modified, facts.changed, facts.etag, more)).encode()):08x}"


def checksums_of(
    store: FileStore, path: str, algorithms: Collection[str], stop: threading.Event, version: str | None = None
) -> set[Checksum]:
    """Read a file once for all the algorithms. It gives none if it is told to `stop`."""
    hashers = {name: hashlib.new(name, usedforsecurity=False) for name in algorithms}
    with open_content(store, path, version) as content:
        block = _buffer.block
        while length := content.readinto(block):
            if stop.is_set():
                return set()
            for hasher in hashers.values():
                hasher.update(block[:length])
    return {Checksum(name, hasher.digest()) for name, hasher in hashers.items()}


def has_checksums(
    store: FileStore, path: str, version: str | None, wanted: set[Checksum], stop: threading.Event
) -> bool:
    """It downloads nothing where the store knows the answer."""
    algorithms = {checksum.algorithm for checksum in wanted}
    if algorithms == {"md5"} and version is None and (md5 := store.md5(path)):
        return wanted == {Checksum("md5", bytes.fromhex(md5))}
    return not wanted or wanted <= checksums_of(store, path, algorithms, stop, version)


def in_parallel(
    read: Callable[[_Job, threading.Event], _Result],
    jobs: Iterable[_Job],
    is_quick: Callable[[_Job], bool] = lambda _: False,
) -> Generator[tuple[_Job, _Result], None, None]:
    """Each job with its result, in order. The event is set when nobody waits for results any more, as after Ctrl-C.

    Handing a job to a thread takes as long as reading a small file does, so quick jobs are handed over together.
    """
    stop, running = threading.Event(), deque[Future[list[tuple[_Job, _Result]]]]()

    def read_all(batch: list[_Job]) -> list[tuple[_Job, _Result]]:
        return [(job, read(job, stop)) for job in batch if not stop.is_set()]

    with ThreadPoolExecutor(_THREADS, "stocktake-read") as pool:
        try:
            for are_quick, run in groupby(jobs, is_quick):
                for batch in batches(run, _QUICK_JOBS_AT_ONCE if are_quick else 1):
                    running.append(pool.submit(read_all, batch))
                    if len(running) > 8 * _THREADS:
                        yield from running.popleft().result()
            for results in running:
                yield from results.result()
        finally:
            stop.set()
            pool.shutdown(cancel_futures=True)

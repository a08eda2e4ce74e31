"""Reads files to learn their checksums."""

import hashlib
import os
import threading
import zlib
from collections import deque
from collections.abc import Callable, Collection, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

from stocktake.integrations.file_store import FileFacts, FileStore
from stocktake.references.checksums import Checksum

_BLOCK = 2**20
_THREADS = min(os.cpu_count() or 1, 4)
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
    with store.open(path, version) as content:
        block = _buffer.block
        while length := content.readinto(block):
            if stop.is_set():
                return set()
            for hasher in hashers.values():
                hasher.update(block[:length])
    return {Checksum(name, hasher.digest()) for name, hasher in hashers.items()}


def in_parallel(
    read: Callable[[_Job, threading.Event], _Result], jobs: Iterable[_Job]
) -> Generator[tuple[_Job, _Result], None, None]:
    """Each job with its result, in order. The event is set when nobody waits for results any more, as after Ctrl-C."""
    stop, running = threading.Event(), deque[tuple[_Job, Future[_Result]]]()
    with ThreadPoolExecutor(_THREADS, "stocktake-read") as pool:
        try:
            for job in jobs:
                running.append((job, pool.submit(read, job, stop)))
                if len(running) > 8 * _THREADS:
                    oldest, result = running.popleft()
                    yield oldest, result.result()
            yield from ((job, result.result()) for job, result in running)
        finally:
            stop.set()
            pool.shutdown(cancel_futures=True)

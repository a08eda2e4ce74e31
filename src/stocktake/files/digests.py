"""Reads files to learn their checksums, and finds those that hold what a row's absent file held."""

import hashlib
import threading
import time
import zlib
from collections import defaultdict, deque
from collections.abc import Callable, Collection, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple, TypeVar

from stocktake.core.model import Memory, Note
from stocktake.core.packing import Packed, Text, batches
from stocktake.core.units import file_unit
from stocktake.files.checksums import Checksum, parse_checksum
from stocktake.integrations.file_store import FileFacts, FileStore, FileUnreadable, open_content

_BLOCK = 2**20
_THREADS = 4  # more than a small machine has cores, since each thread spends half of its time waiting for the disk
_QUICK_BYTES = 2**20
_QUICK_JOBS_AT_ONCE = 32
_SECONDS_WORTH_A_THREAD = 0.0002  # for each job
_SECONDS_OF_A_HICCUP = 0.05  # so much may be lost to the scheduler, or to collecting garbage
_BATCHES_BEFORE_ANOTHER_TRY = 256
_Job = TypeVar("_Job")
_Result = TypeVar("_Result")
Absent = tuple[str, int | None, str]  # any key for the row, the size that it claims, and its checksum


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


def is_quick_to_read(store: FileStore, size: int) -> bool:
    return size < _QUICK_BYTES and not store.reading_is_paid


def in_parallel(
    read: Callable[[_Job, threading.Event], _Result],
    jobs: Iterable[_Job],
    is_quick: Callable[[_Job], bool] = lambda _: False,
) -> Generator[tuple[_Job, _Result], None, None]:
    """Each job with its result, in order. The event is set when nobody waits for results any more, as after Ctrl-C.

    Handing a job to a thread takes as long as reading a small file does, so quick jobs are handed over together.
    While they wait for no disk they are not handed over at all: threads would only take turns at the interpreter.
    """
    stop, running = threading.Event(), deque[Future[list[tuple[_Job, _Result]]]]()

    def read_all(batch: list[_Job]) -> list[tuple[_Job, _Result]]:
        return [(job, read(job, stop)) for job in batch if not stop.is_set()]

    def finished(but_for: int = 0) -> Iterator[tuple[_Job, _Result]]:
        while len(running) > but_for:
            yield from running.popleft().result()

    with ThreadPoolExecutor(_THREADS, "stocktake-read") as pool:
        try:
            batches_for_threads, waited = 0, 0.0
            for are_quick, run in groupby(jobs, is_quick):
                for batch in batches(run, _QUICK_JOBS_AT_ONCE if are_quick else 1):
                    batches_for_threads = batches_for_threads - 1 if are_quick else _BATCHES_BEFORE_ANOTHER_TRY
                    if batches_for_threads > 0:
                        running.append(pool.submit(read_all, batch))
                        yield from finished(but_for=8 * _THREADS)
                        continue
                    yield from finished()
                    started_at, results = time.monotonic(), read_all(batch)
                    waited = max(waited + time.monotonic() - started_at - len(batch) * _SECONDS_WORTH_A_THREAD, 0)
                    if waited > _SECONDS_OF_A_HICCUP:
                        batches_for_threads, waited = _BATCHES_BEFORE_ANOTHER_TRY, 0
                    yield from results
            yield from finished()
        finally:
            stop.set()
            pool.shutdown(cancel_futures=True)


@dataclass
class Allowance:
    """How many bytes may still be read. None is no limit."""

    left: int | None = None
    may_download: bool = True
    is_untouched: bool = True

    def take(self, size: int) -> bool:
        """The first file may overdraw it, or one that is larger than the whole allowance would never be read."""
        if self.left is None:
            return True
        if size > self.left and not (self.is_untouched and self.left):
            return False
        self.left, self.is_untouched = self.left - size, False
        return True


def matches(
    store: FileStore,
    absent: Iterable[Absent],
    candidates: Iterable[str],
    allowance: Allowance,
    memory: Memory,
) -> Iterator[tuple[str, str]]:
    """Every pair of a row's key and a candidate with its checksum. A file is read again only if it has changed."""
    keys: defaultdict[Checksum, list[str]] = defaultdict(list)
    sizes: set[int | None] = set()
    for key, size, text in absent:
        if checksum := parse_checksum(text):
            keys[checksum].append(key)
            sizes.add(size)
    algorithms = {checksum.algorithm for checksum in keys}
    for path, checksums in read_fitting(store, candidates, sizes, algorithms, allowance, memory):
        yield from ((key, path) for checksum in checksums for key in keys.get(checksum, ()))


def read_fitting(
    store: FileStore,
    candidates: Iterable[str],
    sizes: set[int | None],
    algorithms: set[str],
    allowance: Allowance,
    memory: Memory,
    purpose: str = "files without a row",
) -> Iterator[tuple[str, set[Checksum]]]:
    """The checksums of the candidates that have one of these sizes, where None is any. An unreadable one has none.

    `memory` keeps the checksums of the last call for each `purpose`, so that an unchanged file is not read again.
    """
    if not algorithms:
        return iter(())
    paths = Packed(Text, zip(candidates)).column("text")
    inspect = store.inspector(len(paths))
    fitting = ((path, facts) for path, facts in inspect.existing(paths) if None in sizes or facts.size in sizes)
    return _checksums(store, fitting, sorted(algorithms), allowance, memory, purpose)


class _FileToRead(NamedTuple):
    path: str
    size: int
    stamp: str
    known: set[Checksum] | None  # its checksums, where it need not be read for them


def _checksums(
    store: FileStore,
    files: Iterable[tuple[str, FileFacts]],
    algorithms: list[str],
    allowance: Allowance,
    memory: Memory,
    purpose: str,
) -> Iterator[tuple[str, set[Checksum]]]:
    topic = f"{purpose} in {file_unit(store.location)}"
    known, notes = dict(memory.recall(topic)), Packed(Note)

    def jobs() -> Iterator[_FileToRead]:
        for path, facts in files:
            unchanged, spelled = stamp(facts, *algorithms), known.pop(file_unit(path), "").split()
            if spelled[:1] == [unchanged]:
                yield _FileToRead(path, facts.size, unchanged, set(filter(None, map(parse_checksum, spelled[1:]))))
            elif (allowance.may_download or not store.reading_is_paid) and allowance.take(facts.size):
                yield _FileToRead(path, facts.size, unchanged, None)
            elif facts.etag:
                yield _FileToRead(path, facts.size, unchanged, {Checksum("md5", bytes.fromhex(facts.etag))})

    def read(job: _FileToRead, stop: threading.Event) -> set[Checksum]:
        with suppress(FileUnreadable):
            return checksums_of(store, job.path, algorithms, stop) if job.known is None else job.known
        return set()

    def is_quick(job: _FileToRead) -> bool:
        return job.known is not None or is_quick_to_read(store, job.size)

    for (path, _, unchanged, remembered), checksums in in_parallel(read, jobs(), is_quick):
        if remembered is None and checksums:
            notes.extend([Note(file_unit(path), " ".join([unchanged, *map(str, checksums)]))])
        yield path, checksums
    notes.extend(Note(gone, "") for gone in known)
    memory.keep(topic, notes)

"""Finds, among files that no row refers to, those that hold what a row's absent file held."""

import threading
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

from stocktake.integrations.file_store import FileFacts, FileStore, FileUnreadable
from stocktake.model import Memory, Note
from stocktake.packing import Packed
from stocktake.references.checksums import Checksum, parse_checksum
from stocktake.references.digests import checksums_of, in_parallel, stamp
from stocktake.units import file_unit

Absent = tuple[str, int | None, str]  # any key for the row, the size that it claims, and its checksum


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


class _Candidate(NamedTuple):
    path: str


def matches(
    store: FileStore,
    absent: Iterable[Absent],
    candidates: Iterable[str],
    allowance: Allowance,
    memory: Memory,
    unreadable: list[str] | None = None,
) -> Iterator[tuple[str, str]]:
    """Every pair of a row's key and a candidate with its checksum. A file is read again only if it has changed.

    A candidate that has a fitting size and cannot be read is added to `unreadable`.
    """
    keys: defaultdict[Checksum, list[str]] = defaultdict(list)
    sizes: set[int | None] = set()
    for key, size, text in absent:
        if checksum := parse_checksum(text):
            keys[checksum].append(key)
            sizes.add(size)
    algorithms = {checksum.algorithm for checksum in keys}
    for path, checksums in read_fitting(store, candidates, sizes, algorithms, allowance, memory):
        if not checksums and unreadable is not None:
            unreadable.append(path)
        yield from ((key, path) for checksum in checksums for key in keys.get(checksum, ()))


def read_fitting(
    store: FileStore,
    candidates: Iterable[str],
    sizes: set[int | None],
    algorithms: set[str],
    allowance: Allowance,
    memory: Memory,
) -> Iterator[tuple[str, set[Checksum]]]:
    """The checksums of the candidates that have one of these sizes, where None is any. An unreadable one has none."""
    paths = Packed(_Candidate, zip(candidates if algorithms else ())).column("path")
    inspect = store.inspector(len(paths))
    fitting = ((path, facts) for path, facts in inspect.existing(paths) if None in sizes or facts.size in sizes)
    return _checksums(store, fitting, sorted(algorithms), allowance, memory)


def _checksums(
    store: FileStore,
    files: Iterable[tuple[str, FileFacts]],
    algorithms: list[str],
    allowance: Allowance,
    memory: Memory,
) -> Iterator[tuple[str, set[Checksum]]]:
    topic = f"files without a row in {file_unit(store.location)}"
    known, notes = dict(memory.recall(topic)), Packed(Note)

    def jobs() -> Iterator[tuple[str, str, set[Checksum] | None]]:
        for path, facts in files:
            unchanged, spelled = stamp(facts, *algorithms), known.pop(file_unit(path), "").split()
            if spelled[:1] == [unchanged]:
                yield path, unchanged, set(filter(None, map(parse_checksum, spelled[1:])))
            elif (allowance.may_download or not store.reading_is_paid) and allowance.take(facts.size):
                yield path, unchanged, None
            elif facts.etag:
                yield path, unchanged, {Checksum("md5", bytes.fromhex(facts.etag))}

    def read(job: tuple[str, str, set[Checksum] | None], stop: threading.Event) -> set[Checksum]:
        path, _, checksums = job
        with suppress(FileUnreadable):
            return checksums_of(store, path, algorithms, stop) if checksums is None else checksums
        return set()

    for (path, unchanged, remembered), checksums in in_parallel(read, jobs()):
        if remembered is None and checksums:
            notes.extend([Note(file_unit(path), " ".join([unchanged, *map(str, checksums)]))])
        yield path, checksums
    notes.extend(Note(gone, "") for gone in known)
    memory.keep(topic, notes)

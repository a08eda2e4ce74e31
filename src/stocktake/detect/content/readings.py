"""The files of one registry in one root, and what is known of their content."""

import random
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from stocktake.errors import Unreadable
from stocktake.integrations.file_store import FileFacts, FileUnreadable
from stocktake.model import Note
from stocktake.packing import BUCKETS, Buckets, Packed
from stocktake.references.checksums import Checksum, parse_checksum
from stocktake.references.digests import stamp
from stocktake.references.rules import FileRule
from stocktake.site import Site
from stocktake.units import file_path, file_unit

# Of the files that are due, those with the lowest rank are read first. Any other rank is the time of the last reading.
CHANGED, NEVER_READ = -2.0, -1.0
_MOST_DENIED_FILES_TRIED = 1000  # in one run


class Claim(NamedTuple):
    path: str
    unit: str
    checksum: str


class Reading(NamedTuple):
    path: str
    size: int = 0
    stamp: str = ""  # of the file and of its rows' checksums
    read_at: float = 0  # zero where the content is unknown
    unmet: str = ""  # the checksums that the content does not have, separated by spaces
    error: str = ""  # what went wrong on the disk or, where the content is unknown, why the file may not be read

    @property
    def is_denied(self) -> bool:
        return bool(self.error) and not self.read_at

    def as_note(self) -> Note:
        return Note(file_unit(self.path), f"{self.stamp}|{self.read_at:.3f}|{self.unmet}|{self.error}".rstrip("|"))

    @classmethod
    def of(cls, note: Note, size: int) -> "Reading":
        unchanged, read_at, unmet, error = f"{note.value}||".split("|")[:4]
        return cls(file_path(note.key), size, unchanged, float(read_at), unmet, error)


class Due(NamedTuple):
    """A file to read, or to ask the store about."""

    shelf: int  # the number of its `Readings`, once the run has them all
    path: str
    size: int
    stamp: str
    checksums: str  # separated by spaces
    rank: float
    may_ask: bool  # its ETag differs from its MD5, and the store can tell whether that ETag is an MD5 at all
    may_read: bool


class Readings:
    """`rules` are those of the registry's rules in the root that have a `checksum`."""

    def __init__(self, site: Site, rules: Sequence[FileRule]) -> None:
        self._site, self.rules = site, rules
        self.code, self.store = rules[0].code, rules[0].store
        self.topic = f"content of {self.code} in {file_unit(self.store.location)}"
        self._claims = Buckets(Claim)
        self._readings = Buckets(Reading)  # a later one of a path replaces an earlier one
        self.notes = Packed(Note)  # what has changed since they were last handed to the store
        self.due = Packed(Due)
        self.failure: str | None = None  # why not every file could be looked at

    def to_json(self) -> list[Any]:
        """This empties the shelf."""
        claims, readings = Packed(Claim, self._claims.drain()), Packed(Reading, self._readings.drain())
        return [claims.to_json(), readings.to_json(), self.notes.to_json(), self.due.to_json()]

    @classmethod
    def from_json(cls, site: Site, rules: Sequence[FileRule], given: Sequence[Any]) -> "Readings":
        shelf = cls(site, rules)
        claims, readings, notes, due = given
        shelf._claims.extend((each.path, each) for each in Packed.from_json(Claim, claims).drain())
        shelf._readings.extend((each.path, each) for each in Packed.from_json(Reading, readings).drain())
        shelf.notes, shelf.due = Packed.from_json(Note, notes), Packed.from_json(Due, due)
        return shelf

    def claim(self, claims: Iterable[tuple[str, str, str]]) -> None:
        """Each is a unit, its file's path and its checksum."""
        self._claims.extend((path, (path, unit, checksum)) for unit, path, checksum in claims)

    def look_at_files(self, *, may_download: bool) -> None:
        """Look at every file without reading it. Those whose reading is absent, outdated or old are `due`."""
        try:
            self.due.extend(self._due(may_download))
        except Unreadable as error:
            self.failure = str(error)

    def _due(self, may_download: bool) -> Iterator[Due]:
        remembered = Buckets(Note)
        remembered.extend((file_path(note.key), note) for note in self._site.memory.recall(self.topic))
        inspect, now = self.store.inspector(len(self._claims)), time.time()
        old = now if self._site.deep else now - self._site.config.verify.every.total_seconds()
        may_read = may_download or not self.store.reading_is_paid
        denied = Packed(Reading)
        for bucket in range(BUCKETS):
            notes = {file_path(note.key): note for note in remembered.records(bucket)}
            remembered.discard(bucket)
            readings = []
            for path, checksums in self._checksums(bucket).items():
                if facts := inspect(path):
                    reading, rank = _last_reading(path, facts, checksums, notes.pop(path, None), now)
                    readings.append((path, reading))
                    if reading.is_denied and not self._site.deep:
                        denied.extend([reading])
                        continue
                    may_ask = bool(facts.etag) and _are_md5(checksums) and (rank < 0 or bool(reading.unmet))
                    if rank < old and (may_read or may_ask):
                        spelled = " ".join(sorted(map(str, checksums)))
                        yield Due(0, path, facts.size, reading.stamp, spelled, rank, may_ask, may_read)
            self._readings.extend(readings)
            self.notes.extend(Note(note.key, "") for note in notes.values())
        self._try_again(denied)

    def _try_again(self, denied: Packed[Reading]) -> None:
        """These would take a share of each scan's budget and give nothing for it, so they are only opened."""
        chosen = set(random.sample(range(len(denied)), min(len(denied), _MOST_DENIED_FILES_TRIED)))
        for reading in (reading for number, reading in enumerate(denied) if number in chosen):
            with suppress(FileUnreadable), self.store.open(reading.path):
                self.add(reading._replace(error=""))

    def _checksums(self, bucket: int) -> dict[str, set[Checksum]]:
        checksums = defaultdict(set)
        for path, text in zip(*self._claims.columns(bucket, "path", "checksum"), strict=True):
            if checksum := parse_checksum(text):
                checksums[path].add(checksum)
        return checksums

    def add(self, reading: Reading, *, remember: bool = True) -> None:
        self._readings.extend([(reading.path, reading)])
        self.notes.extend([reading.as_note() if remember else Note(file_unit(reading.path), "")])

    def by_bucket(self) -> Iterator[tuple[dict[str, Reading], list[Claim]]]:
        """The latest reading of each file, with the rows that claim these files."""
        for bucket in range(BUCKETS):
            yield {reading.path: reading for reading in self._readings.records(bucket)}, self._claims.records(bucket)


def _last_reading(
    path: str, facts: FileFacts, checksums: set[Checksum], note: Note | None, now: float
) -> tuple[Reading, float]:
    """What is known of a file as it is now, and its rank."""
    unchanged = stamp(facts, *sorted(map(str, checksums)))
    if facts.etag and checksums == {Checksum("md5", bytes.fromhex(facts.etag))}:
        return Reading(path, facts.size, unchanged, now), now
    last = Reading.of(note, facts.size) if note else None
    if last is None or last.stamp != unchanged:
        return Reading(path, facts.size, unchanged), CHANGED if last else NEVER_READ
    return last, last.read_at


def _are_md5(checksums: set[Checksum]) -> bool:
    return all(checksum.algorithm == "md5" for checksum in checksums)


def fault_of(claim: Claim, reading: Reading) -> str | None:
    """What is wrong with a row's file, for a person."""
    if reading.error and not reading.is_denied:
        return f"{file_unit(claim.path)} cannot be read: {reading.error}"
    if reading.unmet and (checksum := parse_checksum(claim.checksum)) and str(checksum) in reading.unmet.split():
        return f"{file_unit(claim.path)} does not have its row's {checksum.algorithm.upper()} checksum"
    return None

"""The files of one registry in one root, and what is known of their content."""

import random
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass
from itertools import chain
from typing import Any, NamedTuple

from stocktake.core.errors import Unreadable
from stocktake.core.model import Note
from stocktake.core.packing import Buckets, Packed, batches, join
from stocktake.core.units import file_path, file_unit
from stocktake.files.checksums import parse_checksum
from stocktake.files.digests import stamp
from stocktake.files.rules import FileRule
from stocktake.integrations.file_store import FileFacts, FileUnreadable
from stocktake.site.survey import Site

# Of the files that are due, those with the lowest rank are read first. Any other rank is the time of the last reading.
CHANGED, NEVER_READ = -2.0, -1.0
_MOST_DENIED_FILES_TRIED = 1000  # in one run
_MD5_DIGITS = 32


class ChecksumClaim(NamedTuple):
    """What a row says of its file's content, with how that file looked."""

    path: str
    unit: str
    checksum: str  # in hex
    size: str
    stamp: str  # of the file and of this checksum
    etag: str


def checksum_claim(path: str, unit: str, written: str, facts: FileFacts) -> ChecksumClaim | None:
    """None if what the row has `written` is no checksum."""
    checksum = parse_checksum(written)
    if checksum is None:
        return None
    digits = checksum.digest.hex()
    return ChecksumClaim(path, unit, digits, str(facts.size), stamp(facts, digits), facts.etag)


class FileReading(NamedTuple):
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


class Due(NamedTuple):
    """A file to read, or to ask the store about."""

    source: int  # the number of its `Readings`, once the run has them all
    path: str
    size: int
    stamp: str
    checksums: str  # separated by spaces
    rank: float
    may_ask: bool  # its ETag differs from its MD5, and the store can tell whether that ETag is an MD5 at all
    may_read: bool


@dataclass
class Settled:
    """The files that were found sound, and need no reading now. Most are such, so they are only counted."""

    files: int = 0
    bytes: int = 0
    oldest_reading: float | None = None

    def add(self, sizes: Sequence[str], times: Sequence[float]) -> None:
        if sizes:
            self.files += len(sizes)
            self.bytes += sum(map(int, sizes))
            self.oldest_reading = min(*times, self.oldest_reading or times[0])


class Readings:
    """`rules` are those of the registry's rules in the root that have a `checksum`. `claims` are keyed by path."""

    def __init__(self, site: Site, rules: Sequence[FileRule], claims: Sequence[Buckets[ChecksumClaim]] = ()) -> None:
        self._site, self.rules = site, rules
        self.code, self.store = rules[0].code, rules[0].store
        self.topic = f"content of {self.code} in {file_unit(self.store.location)}"
        self._every_claim = claims
        self._started_at = time.time()
        self.settled = Settled()
        self._claims = Buckets(ChecksumClaim)  # of the other files
        self._readings = Buckets(FileReading)  # likewise. A later one of a path replaces an earlier one.
        self.notes = Packed(Note)  # what has changed since they were last handed to the store
        self.due = Packed(Due)
        self.failure: str | None = None  # why not every file could be looked at

    def to_json(self) -> list[Any]:
        """This empties it."""
        claims, readings = Packed(ChecksumClaim, self._claims.drain()), Packed(FileReading, self._readings.drain())
        return [claims.to_json(), readings.to_json(), self.notes.to_json(), self.due.to_json(), asdict(self.settled)]

    @classmethod
    def from_json(cls, site: Site, rules: Sequence[FileRule], given: Sequence[Any]) -> "Readings":
        made = cls(site, rules)
        claims, readings, notes, due, settled = given
        made._claims.extend((each.path, each) for each in Packed.from_json(ChecksumClaim, claims).drain())
        made._readings.extend((each.path, each) for each in Packed.from_json(FileReading, readings).drain())
        made.notes, made.due = Packed.from_json(Note, notes), Packed.from_json(Due, due)
        made.settled = Settled(**settled)
        return made

    def sort_files(self, *, may_download: bool) -> None:
        """Hold each file against what is remembered. Those whose reading is absent, outdated or old are `due`."""
        remembered, denied = Buckets(Note), Packed(FileReading)
        for batch in batches(self._site.memory.recall(self.topic), 5000):
            remembered.add(_paths_of([key for key, _ in batch]), batch)
        try:
            for notes, *claims in join(remembered, *self._every_claim):
                unsettled = self._sort_step(list(chain.from_iterable(claims)), notes)
                self._note_what_is_due(unsettled, denied, may_download)
            self._try_again(denied)
        except Unreadable as error:
            self.failure = str(error)

    def _sort_step(
        self, claims: Sequence[ChecksumClaim], notes: Packed[Note]
    ) -> list[tuple[ChecksumClaim, FileReading, float]]:
        """Count the settled files, and return each other one with its last reading and its rank."""
        keys, values = notes.columns(*Note._fields)
        noted = dict(zip(_paths_of(keys), values, strict=True))
        now, outdated_before = time.time(), self._outdated_before()
        sizes, times, unsettled = [], [], []
        for claim in self._one_for_each_file(claims):
            rank, faults = _last_reading(claim, noted.pop(claim.path, None), now)
            if rank >= outdated_before and not faults:
                sizes.append(claim.size)
                times.append(rank)
            else:
                reading = FileReading(claim.path, int(claim.size), claim.stamp, max(rank, 0), *faults)
                unsettled.append((claim, reading, rank))
        self.settled.add(sizes, times)
        self.notes.extend(Note(file_unit(path), "") for path in noted)
        paths = {claim.path for claim, _, _ in unsettled}
        self._claims.extend((claim.path, claim) for claim in claims if claim.path in paths)
        self._readings.extend((reading.path, reading) for _, reading, _ in unsettled)
        return unsettled

    def _outdated_before(self) -> float:
        if self._site.deep:
            return self._started_at
        return self._started_at - self._site.config.verify.every.total_seconds()

    def _one_for_each_file(self, claims: Sequence[ChecksumClaim]) -> Iterator[ChecksumClaim]:
        """Where rows disagree about a file, its claim has all their checksums, separated by spaces."""
        by_path = {claim.path: claim for claim in claims}
        checksums: defaultdict[str, set[str]] = defaultdict(set)
        if len(by_path) < len(claims):
            for claim in claims:
                if claim.checksum != by_path[claim.path].checksum:
                    checksums[claim.path] |= {claim.checksum, by_path[claim.path].checksum}
        for path, facts in self.store.inspector(0).existing(checksums):
            spelled = sorted(checksums[path])
            by_path[path] = by_path[path]._replace(checksum=" ".join(spelled), stamp=stamp(facts, *spelled))
        return iter(by_path.values())

    def _note_what_is_due(
        self, files: Sequence[tuple[ChecksumClaim, FileReading, float]], denied: Packed[FileReading], may_download: bool
    ) -> None:
        may_read, outdated_before = may_download or not self.store.reading_is_paid, self._outdated_before()
        due = []
        for claim, reading, rank in files:
            if reading.is_denied and not self._site.deep:
                denied.extend([reading])
                continue
            may_ask = bool(claim.etag) and (rank < 0 or bool(reading.unmet)) and _are_md5(claim.checksum)
            if rank < outdated_before and (may_read or may_ask):
                due.append(Due(0, claim.path, reading.size, reading.stamp, claim.checksum, rank, may_ask, may_read))
        self.due.extend(due)

    def _try_again(self, denied: Packed[FileReading]) -> None:
        """These would take a share of each scan's budget and give nothing for it, so they are only opened."""
        chosen = set(random.sample(range(len(denied)), min(len(denied), _MOST_DENIED_FILES_TRIED)))
        for number, reading in enumerate(denied):
            if number in chosen:
                with suppress(FileUnreadable), self.store.open(reading.path):
                    self.add(reading._replace(error=""))

    def add(self, reading: FileReading, *, remember: bool = True) -> None:
        self._readings.add([reading.path], [reading])
        self.notes.extend([reading.as_note() if remember else Note(file_unit(reading.path), "")])

    def unsettled(self) -> Iterator[tuple[dict[str, FileReading], Packed[ChecksumClaim]]]:
        """In steps, the latest reading of each file that was not settled, with the rows that claim these files."""
        for readings, claims in join(self._readings, self._claims, keep=True):
            yield {reading.path: reading for reading in readings}, claims


def _last_reading(claim: ChecksumClaim, note: str | None, now: float) -> tuple[float, list[str]]:
    """A file's rank. If it has not changed since it was read, also the `unmet` and `error` of that reading."""
    if claim.etag == claim.checksum:
        return now, []
    if note is None:
        return NEVER_READ, []
    noted_stamp, read_at, *faults = note.split("|")
    if noted_stamp != claim.stamp:
        return CHANGED, []
    return float(read_at), faults


def _paths_of(units: Sequence[str]) -> Sequence[str]:
    """`file_path` for many units, few of which hold an escape."""
    if "\\" in "".join(units):
        return list(map(file_path, units))
    return units


def _are_md5(checksums: str) -> bool:
    return all(len(checksum) == _MD5_DIGITS for checksum in checksums.split())


def fault_of(claim: ChecksumClaim, reading: FileReading) -> str | None:
    """What is wrong with a row's file, for a person."""
    if reading.error and not reading.is_denied:
        return f"{file_unit(claim.path)} cannot be read: {reading.error}"
    if claim.checksum in reading.unmet.split() and (checksum := parse_checksum(claim.checksum)):
        return f"{file_unit(claim.path)} does not have its row's {checksum.algorithm.upper()} checksum"
    return None

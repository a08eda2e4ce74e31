"""Spends a run's budget on reading files, and confirms those whose content is not what their rows say."""

import threading
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from itertools import chain, islice
from typing import Any

from stocktake.core.errors import Unreadable
from stocktake.core.model import Note
from stocktake.core.packing import Packed
from stocktake.core.text import rough_size
from stocktake.detect.content.readings import NEVER_READ, ChecksumClaim, Due, FileReading, Readings, fault_of
from stocktake.detect.content.report import report
from stocktake.detect.outcome import Looks, Outcome, Scope
from stocktake.detect.schedule import Progress
from stocktake.detect.sharing import Helpers, OfferedPieces, Take
from stocktake.files.checksums import parse_checksum
from stocktake.files.digests import Absent, Allowance, checksums_of, in_parallel, is_quick_to_read, matches, stamp
from stocktake.integrations.file_store import FileAbsent, FileStore, FileUnreadable
from stocktake.site.survey import Site

_MOST_QUESTIONS = 2000  # a question about an ETag costs no byte of the budget, but it is a request
_BATCH_BYTES, _BATCH_FILES = 2**28, 2000  # a smaller share of the work is done before a helper could begin

ReadResult = FileReading | Unreadable | None  # None for a file that was replaced or removed meanwhile
_SECONDS_BETWEEN_SAVES = 10
_TURNS, _LARGE_FILE = "content", "a large file is next"
# By path, the readings that found a fault, each with what was due. They count only once they are confirmed.
_Unconfirmed = dict[str, tuple[Due, FileReading]]


class FilesToRead:
    """The lowest ranks that fit the budget. With a budget above zero, that is at least one file."""

    def __init__(self, due: Packed[Due], budget: int | None, *, large_file_first: bool) -> None:
        self.files = Packed(Due)
        self.bytes = 0
        self.passed_over_a_large_file = False  # one that is larger than the whole budget, though its turn had come
        if budget is None:
            self.files, self.bytes = due, sum(each.size for each in due if each.may_read)
            return
        questions = (each for each in due if each.may_ask and not each.may_read)
        self.files.extend(islice(questions, _MOST_QUESTIONS))
        if budget > 0:
            self.files.extend(self._within(budget, due, large_file_first))

    def _within(self, budget: int, due: Packed[Due], large_file_first: bool) -> Iterator[Due]:
        # All files that one scan read have the same rank, so there are few ranks, and the files need no sorting.
        bytes_by_rank = Counter[float]()
        large = None  # the first in turn of the files that are larger than the whole budget
        for each in due:
            if each.may_read and each.size <= budget:
                bytes_by_rank[each.rank] += each.size
            elif each.may_read and (large is None or each.rank < large.rank):
                large = each
        last_rank, room = _last_rank(bytes_by_rank, budget)
        if large and large.rank <= last_rank:
            # It would never fit beside other files, so every second scan is given to such a file alone.
            if large_file_first or not any(size for rank, size in bytes_by_rank.items() if rank <= large.rank):
                self.bytes = large.size
                yield large
                return
            self.passed_over_a_large_file = True
        for each in due:
            if not each.may_read or each.size > budget or each.rank > last_rank:
                continue
            if each.rank == last_rank:
                if each.size > room:
                    continue
                room -= each.size
            self.bytes += each.size
            yield each


def _last_rank(bytes_by_rank: Counter[float], budget: int) -> tuple[float, int]:
    """The rank in which the budget runs out, and how much of it is left for that rank."""
    for rank, size in sorted(bytes_by_rank.items()):
        if size > budget:
            return rank, budget
        budget -= size
    return float("inf"), budget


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
            return is_quick_to_read(self._stores[due.source], due.size)

        with closing(in_parallel(read_one, (due for due in files if due.source not in self._failed), is_quick)) as read:
            for due, result in read:
                if isinstance(result, Unreadable):
                    self._failed.add(due.source)
                yield due, result

    def share(
        self, files: Packed[Due], helpers: Helpers | None, take_result: Callable[[Due, ReadResult], None]
    ) -> None:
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


def help_to_read(stores: Mapping[str, FileStore], offer: OfferedPieces) -> None:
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


class Verification:
    """One for each run. The check of each root gives it `Readings`, and `run` comes after all those checks."""

    def __init__(self, site: Site) -> None:
        self._site = site
        settings = site.config.verify
        self._may_download = site.deep or "budget" in settings.given
        # Half of the budget may go to files without a row, so that they cannot starve the files that have one.
        self._for_moved_files = Allowance(None if site.deep else settings.budget // 2, self._may_download)
        self._outcome = Outcome()

    def sort_files(self, outcome: Outcome) -> None:
        """Learn which files of a root's check are due. The worker that has listed the root does this."""
        for readings in outcome.contents:
            started_at = time.monotonic()
            readings.sort_files(may_download=self._may_download)
            outcome.tallies[readings.code].seconds += time.monotonic() - started_at

    def moved_pairs(
        self, store: FileStore, absent: Iterable[Absent], candidates: Iterable[str]
    ) -> list[tuple[str, str]]:
        """Every pair of an absent row's key and a candidate that has its checksum."""
        return list(matches(store, absent, candidates, self._for_moved_files, self._site.memory))

    def run(self, of_roots: Outcome, progress: Progress, helpers: Helpers | None) -> Looks:
        outcome, contents = self._outcome, of_roots.contents
        if not contents:
            return outcome
        suspects = self._read(contents, self._choose(contents), progress, helpers)
        faulty = {each: list(_faulty_claims(each, suspects[each])) for each in contents if suspects[each]}
        if faulty:
            units: defaultdict[str, list[str]] = defaultdict(list)
            for readings, claims in faulty.items():
                units[f"corrupt_file:{readings.code}"] += (claim.unit for claim in claims)
            yield units
        for readings, claims in faulty.items():
            with outcome.isolate_failure(Scope(readings.code)):
                self._confirm(readings, claims, suspects[readings])
        for readings in contents:
            outcome.remember(readings.topic, readings.notes)
        report(self._site, of_roots, outcome, may_download=self._may_download)
        return outcome

    def _choose(self, contents: Sequence[Readings]) -> FilesToRead:
        site, due = self._site, Packed(Due)
        for number, readings in enumerate(contents):
            due.extend((number, *each[1:]) for each in readings.due.drain())
            if readings.failure:
                self._outcome.fail(Scope(readings.code), readings.failure)
        whole, left = site.config.verify.budget, self._for_moved_files.left
        budget = None if left is None else whole - whole // 2 + max(left, 0)
        choice = FilesToRead(due, budget, large_file_first=_LARGE_FILE in dict(site.memory.recall(_TURNS)))
        self._outcome.remember(_TURNS, [Note(_LARGE_FILE, "yes" if choice.passed_over_a_large_file else "")])
        return choice

    def _read(
        self, contents: Sequence[Readings], choice: FilesToRead, progress: Progress, helpers: Helpers | None
    ) -> Mapping[Readings, _Unconfirmed]:
        suspects: defaultdict[Readings, _Unconfirmed] = defaultdict(dict)
        saved_at, files_read, bytes_read = time.monotonic(), 0, 0

        def take_result(due: Due, result: ReadResult) -> None:
            nonlocal saved_at, files_read, bytes_read
            readings = contents[due.source]
            files_read += 1
            if due.may_read:
                bytes_read += due.size
            if isinstance(result, Unreadable):
                self._outcome.fail(Scope(readings.code), result)
            elif result and (result.is_denied or not (result.unmet or result.error)):
                readings.add(result)
            else:
                readings.add(FileReading(due.path, due.size), remember=False)
                if result:
                    suspects[readings][due.path] = due, result
            if self._site.deep and time.monotonic() - saved_at > _SECONDS_BETWEEN_SAVES:
                self._save(contents)
                saved_at = time.monotonic()
            progress(files_read, len(choice.files), f"content: {rough_size(bytes_read)} of {rough_size(choice.bytes)}")

        chosen = ChosenFiles({number: readings.store for number, readings in enumerate(contents)}, time.time())
        try:
            chosen.share(choice.files, helpers, take_result)
        except KeyboardInterrupt:
            self._save(contents)
            raise
        return suspects

    def _save(self, contents: Sequence[Readings]) -> None:
        """Keep what has been read so far, in case the scan never commits."""
        for readings in contents:
            notes, readings.notes = readings.notes, Packed(Note)
            self._site.memory.keep(readings.topic, notes)

    def _confirm(self, readings: Readings, claims: Sequence[ChecksumClaim], suspects: _Unconfirmed) -> None:
        """Keep a faulty reading if the file's faulty rows still say the same, and `changed` does not excuse them."""
        units, is_recent = sorted({claim.unit for claim in claims}), {}
        for rule in readings.rules:
            for row in rule.expected(units):
                is_recent[row.unit, str(parse_checksum(row.checksum))] = row.is_recent
        changed = {claim.path for claim in claims if (claim.unit, claim.checksum) not in is_recent}
        with_a_recent_row = {claim.path for claim in claims if is_recent.get((claim.unit, claim.checksum))}
        in_doubt = changed.union(self._excused(readings, with_a_recent_row, suspects))
        for path, (_, reading) in suspects.items():
            if path not in in_doubt:
                readings.add(reading)

    def _excused(self, readings: Readings, paths: Collection[str], suspects: _Unconfirmed) -> Iterable[str]:
        """A row may be recent for ever, so in a scan it excuses only a file that is itself new."""
        if not self._site.memory.remembers:
            return paths
        unread = [path for path in paths if suspects[path][0].rank == NEVER_READ]
        grace = max(rule.grace for rule in readings.rules)
        return [path for path, facts in readings.store.inspector(0).existing(unread) if facts.is_recent(grace)]


def _faulty_claims(readings: Readings, suspects: _Unconfirmed) -> Iterator[ChecksumClaim]:
    for _, claims in readings.unsettled():
        for claim in claims:
            if claim.path in suspects and fault_of(claim, suspects[claim.path][1]):
                yield claim

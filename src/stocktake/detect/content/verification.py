"""Reads the files that are due, and reports those whose content is not what their rows say."""

import threading
import time
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing

from stocktake.detect.content.order import Choice
from stocktake.detect.content.readings import Claim, Due, Reading, Readings, fault_of
from stocktake.detect.content.report import report
from stocktake.detect.outcome import Looks, Outcome, Scope
from stocktake.detect.schedule import Progress
from stocktake.errors import Unreadable
from stocktake.integrations.file_store import FileAbsent, FileStore, FileUnreadable
from stocktake.model import Note
from stocktake.packing import Packed
from stocktake.references.checksums import parse_checksum
from stocktake.references.digests import checksums_of, in_parallel, stamp
from stocktake.references.moved import Absent, Allowance, matches
from stocktake.references.rules import FileRule
from stocktake.site import Site
from stocktake.text import rough_size

_SECONDS_BETWEEN_SAVES = 10
_QUICK_BYTES = 2**20
_TURNS, _LARGE_FILE = "content", "a large file is next"


class Verification:
    """One for each run. The checks of the roots add their rows, and `run` comes after them all."""

    def __init__(self, site: Site) -> None:
        self._site = site
        self._lock = threading.Lock()
        self._shelves: dict[tuple[str, FileStore], Readings] = {}
        self._rules: defaultdict[str, list[FileRule]] = defaultdict(list)
        settings = site.config.verify
        self._may_download = site.deep or "budget" in settings.given
        # Half of the budget may go to files without a row, so that they cannot starve the files that have one.
        self._for_moved_files = Allowance(None if site.deep else settings.budget // 2, self._may_download)
        self._outcome = Outcome()

    def add(self, rule: FileRule, store: FileStore, claims: Iterable[tuple[str, str, str]]) -> None:
        """`claims` are the unit, path and checksum of each of the rule's rows whose file is there."""
        with self._lock:
            self._rules[rule.code].append(rule)
            shelf = self._shelves.setdefault((rule.code, store), Readings(self._site, rule.code, store))
        shelf.claim(claims)

    def moved_pairs(
        self, store: FileStore, absent: Iterable[Absent], candidates: Iterable[str]
    ) -> list[tuple[str, str]]:
        """Every pair of an absent row's key and a candidate that has its checksum."""
        return list(matches(store, absent, candidates, self._for_moved_files, self._site.memory))

    def run(self, progress: Progress) -> Looks:
        shelves, outcome = list(self._shelves.values()), self._outcome
        if not shelves:
            return outcome
        suspects = self._read(shelves, self._choose(shelves), progress)
        faulty = {shelf: list(_faulty_claims(shelf, suspects[shelf])) for shelf in shelves if suspects[shelf]}
        if faulty:
            units: defaultdict[str, list[str]] = defaultdict(list)
            for shelf, claims in faulty.items():
                units[f"corrupt_file:{shelf.code}"] += (claim.unit for claim in claims)
            yield units
        for shelf, claims in faulty.items():
            with outcome.isolate_failure(Scope(shelf.code)):
                self._confirm(shelf, claims, suspects[shelf])
        for shelf in shelves:
            outcome.remember(shelf.topic, shelf.notes)
        report(self._site, shelves, self._rules, outcome, may_download=self._may_download)
        return outcome

    def _choose(self, shelves: Sequence[Readings]) -> Choice:
        site, due = self._site, Packed(Due)
        for number, shelf in enumerate(shelves):
            with self._outcome.isolate_failure(Scope(shelf.code)):
                due.extend(shelf.due(number, may_download=self._may_download))
        whole, left = site.config.verify.budget, self._for_moved_files.left
        budget = None if left is None else whole - whole // 2 + max(left, 0)
        choice = Choice(due, budget, large_file_first=_LARGE_FILE in dict(site.memory.recall(_TURNS)))
        self._outcome.remember(_TURNS, [Note(_LARGE_FILE, "yes" if choice.passed_over_a_large_file else "")])
        return choice

    def _read(
        self, shelves: Sequence[Readings], choice: Choice, progress: Progress
    ) -> Mapping[Readings, dict[str, Reading]]:
        """Read the chosen files, and return the readings that found a fault. Those count only once confirmed."""
        suspects: defaultdict[Readings, dict[str, Reading]] = defaultdict(dict)
        started_at, saved_at, read, failed = time.time(), time.monotonic(), 0, set[Readings]()

        def read_one(due: Due, stop: threading.Event) -> Reading | Unreadable | None:
            try:
                return _read_file(shelves[due.shelf].store, due, started_at, stop)
            except Unreadable as error:
                return error

        def is_quick(due: Due) -> bool:
            return due.size < _QUICK_BYTES and not shelves[due.shelf].store.reading_is_paid

        jobs = (due for due in choice.files if shelves[due.shelf] not in failed)
        try:
            with closing(in_parallel(read_one, jobs, is_quick)) as results:
                for number, (due, result) in enumerate(results):
                    shelf, read = shelves[due.shelf], read + due.size * due.may_read
                    progress(number, len(choice.files), f"content: {rough_size(read)} of {rough_size(choice.bytes)}")
                    if isinstance(result, Unreadable):
                        failed.add(shelf)
                        self._outcome.fail(Scope(shelf.code), result)
                    elif result and (result.is_denied or not (result.unmet or result.error)):
                        shelf.add(result)
                    else:
                        shelf.add(Reading(due.path, due.size), remember=False)
                        suspects[shelf] |= {due.path: result} if result else {}
                    if self._site.deep and time.monotonic() - saved_at > _SECONDS_BETWEEN_SAVES:
                        saved_at = self._save(shelves)
        except KeyboardInterrupt:
            self._save(shelves)
            raise
        return suspects

    def _save(self, shelves: Sequence[Readings]) -> float:
        """Keep what has been read so far, in case the scan never commits."""
        for shelf in shelves:
            notes, shelf.notes = shelf.notes, Packed(Note)
            self._site.memory.keep(shelf.topic, notes)
        return time.monotonic()

    def _confirm(self, shelf: Readings, claims: Sequence[Claim], suspects: Mapping[str, Reading]) -> None:
        """Keep a faulty reading if the file's faulty rows still say the same, and have not just been changed."""
        units = sorted({claim.unit for claim in claims})
        rules = (rule for rule in self._rules[shelf.code] if rule.store is shelf.store)
        standing = {(row.unit, row.checksum) for rule in rules for row in rule.expected(units) if not row.is_recent}
        doubts = Counter(claim.path for claim in claims if (claim.unit, claim.checksum) not in standing)
        for path, reading in suspects.items():
            if not doubts[path]:
                shelf.add(reading)


def _read_file(store: FileStore, due: Due, now: float, stop: threading.Event) -> Reading | None:
    """None for a file that was replaced or removed meanwhile."""
    spelled = due.checksums.split()
    wanted = set(filter(None, map(parse_checksum, spelled)))
    reading = Reading(due.path, due.size, due.stamp, now)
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


def _faulty_claims(shelf: Readings, suspects: Mapping[str, Reading]) -> Iterator[Claim]:
    for _, claims in shelf.by_bucket():
        yield from (claim for claim in claims if claim.path in suspects and fault_of(claim, suspects[claim.path]))

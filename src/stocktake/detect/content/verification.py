"""Reads the files that are due, and reports those whose content is not what their rows say."""

import time
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence

from stocktake.detect.content.chosen import ChosenFiles, Result
from stocktake.detect.content.order import Choice
from stocktake.detect.content.readings import Claim, Due, Reading, Readings, fault_of
from stocktake.detect.content.report import report
from stocktake.detect.crew import Crew
from stocktake.detect.outcome import Looks, Outcome, Scope
from stocktake.detect.schedule import Progress
from stocktake.errors import Unreadable
from stocktake.integrations.file_store import FileStore
from stocktake.model import Note
from stocktake.packing import Packed
from stocktake.references.moved import Absent, Allowance, matches
from stocktake.site import Site
from stocktake.text import rough_size

_SECONDS_BETWEEN_SAVES = 10
_TURNS, _LARGE_FILE = "content", "a large file is next"


class Verification:
    """One for each run. The checks of the roots leave their rows on shelves, and `run` comes after them all."""

    def __init__(self, site: Site) -> None:
        self._site = site
        settings = site.config.verify
        self._may_download = site.deep or "budget" in settings.given
        # Half of the budget may go to files without a row, so that they cannot starve the files that have one.
        self._for_moved_files = Allowance(None if site.deep else settings.budget // 2, self._may_download)
        self._outcome = Outcome()

    def look_at_files(self, outcome: Outcome) -> None:
        """Learn which files of a root's check are due. The worker that has listed the root does this."""
        for shelf in outcome.shelves:
            started_at = time.monotonic()
            shelf.look_at_files(may_download=self._may_download)
            outcome.tallies[shelf.code].seconds += time.monotonic() - started_at

    def moved_pairs(
        self, store: FileStore, absent: Iterable[Absent], candidates: Iterable[str]
    ) -> list[tuple[str, str]]:
        """Every pair of an absent row's key and a candidate that has its checksum."""
        return list(matches(store, absent, candidates, self._for_moved_files, self._site.memory))

    def run(self, shelves: Sequence[Readings], progress: Progress, crew: Crew | None) -> Looks:
        outcome = self._outcome
        if not shelves:
            return outcome
        suspects = self._read(shelves, self._choose(shelves), progress, crew)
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
        report(self._site, shelves, outcome, may_download=self._may_download)
        return outcome

    def _choose(self, shelves: Sequence[Readings]) -> Choice:
        site, due = self._site, Packed(Due)
        for number, shelf in enumerate(shelves):
            due.extend((number, *each[1:]) for each in shelf.due.drain())
            if shelf.failure:
                self._outcome.fail(Scope(shelf.code), shelf.failure)
        whole, left = site.config.verify.budget, self._for_moved_files.left
        budget = None if left is None else whole - whole // 2 + max(left, 0)
        choice = Choice(due, budget, large_file_first=_LARGE_FILE in dict(site.memory.recall(_TURNS)))
        self._outcome.remember(_TURNS, [Note(_LARGE_FILE, "yes" if choice.passed_over_a_large_file else "")])
        return choice

    def _read(
        self, shelves: Sequence[Readings], choice: Choice, progress: Progress, crew: Crew | None
    ) -> Mapping[Readings, dict[str, Reading]]:
        """Read the chosen files, and return the readings that found a fault. Those count only once confirmed."""
        suspects: defaultdict[Readings, dict[str, Reading]] = defaultdict(dict)
        saved_at, files_read, bytes_read = time.monotonic(), 0, 0

        def heed(due: Due, result: Result) -> None:
            nonlocal saved_at, files_read, bytes_read
            shelf, files_read, bytes_read = shelves[due.shelf], files_read + 1, bytes_read + due.size * due.may_read
            if isinstance(result, Unreadable):
                self._outcome.fail(Scope(shelf.code), result)
            elif result and (result.is_denied or not (result.unmet or result.error)):
                shelf.add(result)
            else:
                shelf.add(Reading(due.path, due.size), remember=False)
                suspects[shelf] |= {due.path: result} if result else {}
            if self._site.deep and time.monotonic() - saved_at > _SECONDS_BETWEEN_SAVES:
                saved_at = self._save(shelves)
            progress(files_read, len(choice.files), f"content: {rough_size(bytes_read)} of {rough_size(choice.bytes)}")

        chosen = ChosenFiles({number: shelf.store for number, shelf in enumerate(shelves)}, time.time())
        try:
            chosen.share(choice.files, crew, heed)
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
        rows = (row for rule in shelf.rules for row in rule.expected(units))
        standing = {(row.unit, row.checksum) for row in rows if not row.is_recent}
        doubts = Counter(claim.path for claim in claims if (claim.unit, claim.checksum) not in standing)
        for path, reading in suspects.items():
            if not doubts[path]:
                shelf.add(reading)


def _faulty_claims(shelf: Readings, suspects: Mapping[str, Reading]) -> Iterator[Claim]:
    for _, claims in shelf.by_bucket():
        yield from (claim for claim in claims if claim.path in suspects and fault_of(claim, suspects[claim.path]))

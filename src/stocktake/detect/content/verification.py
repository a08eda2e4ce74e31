"""Reads the files that are due, and reports those whose content is not what their rows say."""

import time
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence

from stocktake.detect.content.chosen import ChosenFiles, ReadResult
from stocktake.detect.content.order import FilesToRead
from stocktake.detect.content.readings import NEVER_READ, ChecksumClaim, Due, FileReading, Readings, fault_of
from stocktake.detect.content.report import report
from stocktake.detect.crew import Crew
from stocktake.detect.outcome import Looks, Outcome, Scope
from stocktake.detect.schedule import Progress
from stocktake.errors import Unreadable
from stocktake.integrations.file_store import FileStore
from stocktake.model import Note
from stocktake.packing import Packed
from stocktake.references.checksums import parse_checksum
from stocktake.references.moved import Absent, Allowance, matches
from stocktake.site import Site
from stocktake.text import rough_size

_SECONDS_BETWEEN_SAVES = 10
_TURNS, _LARGE_FILE = "content", "a large file is next"
# By path, the readings that found a fault, each with what was due. They count only once they are confirmed.
_Unconfirmed = dict[str, tuple[Due, FileReading]]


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

    def run(self, of_roots: Outcome, progress: Progress, helpers: Crew | None) -> Looks:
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
        self, contents: Sequence[Readings], choice: FilesToRead, progress: Progress, helpers: Crew | None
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

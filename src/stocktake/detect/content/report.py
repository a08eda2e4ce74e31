"""Says which rows' files are damaged, and how much of the content has been read."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime

from stocktake.core.model import SAMPLE_SIZE, Coverage
from stocktake.core.packing import Packed
from stocktake.core.text import plural, rough_size, roughly
from stocktake.core.units import Unit, Units, file_unit
from stocktake.detect.content.readings import Readings, fault_of
from stocktake.detect.outcome import Outcome, Scope, Tally, counted
from stocktake.files.copies import CopyHints
from stocktake.site.survey import Site


@dataclass
class _ContentFigures:
    """Of one registry's files that have a checksum."""

    files: int = 0
    bytes: int = 0
    files_read: int = 0
    bytes_read: int = 0
    oldest_reading: float = math.inf
    damaged_files: int = 0
    damaged_bytes: int = 0
    denied_files: Packed[Unit] = field(default_factory=lambda: Packed(Unit))
    unread_units: set[str] = field(default_factory=set)  # only those that are in the issue already

    def count(self, files: int, size: int, read_at: float | None) -> None:
        self.files += files
        self.bytes += size
        if read_at:
            self.files_read += files
            self.bytes_read += size
            self.oldest_reading = min(self.oldest_reading, read_at)

    def to_json(self) -> dict[str, int | str | None]:
        oldest = datetime.fromtimestamp(int(self.oldest_reading), UTC).isoformat() if self.files_read else None
        counts = {name: getattr(self, name) for name in ("bytes", "bytes_read", "files", "files_read")}
        return counts | {"oldest_reading": oldest}


def report(site: Site, of_roots: Outcome, outcome: Outcome, *, may_download: bool) -> None:
    """Adds to `outcome`. `of_roots` is what the checks of the roots found."""
    by_code = defaultdict(list)
    for readings in of_roots.contents:
        by_code[readings.code].append(readings)
    bytes_to_read = {}
    for code, contents in by_code.items():
        figures, tally = _report_registry(site, contents, outcome), outcome.tallies[code]
        is_read_by_scans = may_download or not all(readings.store.reading_is_paid for readings in contents)
        _say_what_is_unread(figures, tally, is_read_by_scans=is_read_by_scans)
        if is_read_by_scans:
            bytes_to_read[code] = figures.bytes
        if by_size := of_roots.tallies[code].details.get("damaged"):
            count, size = by_size["count"] + figures.damaged_files, by_size["bytes"] + figures.damaged_bytes
            tally.details["damaged"] = {"count": count, "bytes": size}
    if bytes_to_read:
        largest = max(bytes_to_read, key=bytes_to_read.__getitem__)
        _say_if_the_budget_is_short(site, largest, sum(bytes_to_read.values()), outcome.tallies[largest])


def _report_registry(site: Site, contents: Sequence[Readings], outcome: Outcome) -> _ContentFigures:
    code, figures = contents[0].code, _ContentFigures()
    in_the_issue, advice = set(site.memory.units_of(f"corrupt_file:{code}")), []

    def faults() -> Iterator[tuple[str, str]]:
        for readings in contents:
            rule = next((rule for rule in readings.rules if rule.settings.backup), readings.rules[0])
            hints, damaged_before = CopyHints(site, rule, expected=1), figures.damaged_files
            start = readings.store.location if len(contents) > 1 else ""
            yield from _faults(readings, hints, figures, in_the_issue, start=start)
            if figures.damaged_files > damaged_before:
                advice.append(hints.advice())

    units = Units.detailed(faults())
    configured = sum(bool(rule.checksum) for rule in site.registries[code].settings.files)
    is_complete = sum(len(each.rules) for each in contents) == configured and Scope(code) not in outcome.failures
    rows = counted(units, "row", f"of {code} has a file", f"of {code} have files")
    advice.insert(0, "Restore the files, or correct the checksum of any that was replaced on purpose.")
    outcome.record(
        "corrupt_file",
        Scope(code),
        units,
        f"{rows} whose content is damaged.",
        covered=Coverage.all_but(Units.of(figures.unread_units.difference(units.names))) if is_complete else None,
        next_action=" ".join(filter(None, dict.fromkeys(advice))),
        repair="restore",
        examples=dict(units.first(SAMPLE_SIZE)),
    )
    if len(figures.denied_files):
        outcome.denied_files[Scope(code)] = Units.detailed(figures.denied_files)
    outcome.tallies[code].checked["checksum"] += figures.files_read
    outcome.tallies[code].details["content"] = figures.to_json()
    return figures


def _faults(
    readings: Readings, hints: CopyHints, figures: _ContentFigures, in_the_issue: Collection[str], *, start: str
) -> Iterator[tuple[str, str]]:
    """Each damaged unit with its detail. The files are counted into `figures` on the way.

    `start` leads the name of a file that may not be read.
    """
    figures.count(readings.settled.files, readings.settled.bytes, readings.settled.oldest_reading)
    for by_path, claims in readings.unsettled():
        for path, reading in by_path.items():
            figures.count(1, reading.size, reading.read_at)
            if reading.is_denied:
                figures.denied_files.extend([(file_unit(start + path), f"cannot be read: {reading.error}")])
            elif reading.unmet or reading.error:
                figures.damaged_files += 1
                figures.damaged_bytes += reading.size
        for claim in claims:
            reading = by_path[claim.path]
            if fault := fault_of(claim, reading):
                yield claim.unit, "; ".join(filter(None, (fault, hints.of([claim.path], None, claim.checksum))))
            elif claim.unit in in_the_issue and not reading.read_at:
                figures.unread_units.add(claim.unit)


def _say_what_is_unread(figures: _ContentFigures, tally: Tally, *, is_read_by_scans: bool) -> None:
    if figures.files_read == figures.files:
        return
    unread = f"{plural(figures.files - figures.files_read, 'file')} ({rough_size(figures.bytes - figures.bytes_read)})"
    if figures.files - figures.files_read == len(figures.denied_files):
        advice = "Stocktake may not read it."
    elif is_read_by_scans:
        advice = "Scans read on within `verify.budget`, and `--deep` reads everything."
    else:
        advice = "Nothing is downloaded from a bucket without `--deep` or a `verify.budget`."
    tally.left_out.append(f"The content of {unread} has not been read. {advice}")


def _say_if_the_budget_is_short(site: Site, code: str, total: int, tally: Tally) -> None:
    settings, pace = site.config.verify, site.registries[code].outline.every
    needed = math.ceil(total / max(settings.every // pace, 1))
    if needed > settings.budget:
        tally.notes.append(
            f"With a scan every {roughly(pace)}, a `verify.budget` of {rough_size(settings.budget)} cannot read "
            f"{rough_size(total)} within {roughly(settings.every)}. That takes a budget of "
            f"{math.ceil(needed / 10**6):,}MB, or a longer `verify.every`."
        )

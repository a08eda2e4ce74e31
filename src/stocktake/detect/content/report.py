"""Says which rows' files are corrupt, and what share of the content has been read."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime

from stocktake.detect.content.readings import Readings, fault_of
from stocktake.detect.outcome import Outcome, Scope, Tally, counted
from stocktake.integrations.file_store import open_root
from stocktake.model import SAMPLE_SIZE, Coverage
from stocktake.packing import Packed
from stocktake.references.copies import Copies
from stocktake.site import Site
from stocktake.text import plural, rough_size, roughly
from stocktake.units import Unit, Units, file_unit


@dataclass
class _Share:
    files: int = 0
    bytes: int = 0
    files_read: int = 0
    bytes_read: int = 0
    oldest_reading: float = math.inf
    denied_files: Packed[Unit] = field(default_factory=lambda: Packed(Unit))
    unread_units: set[str] = field(default_factory=set)  # only those that are in the issue already

    def to_json(self) -> dict[str, int | str | None]:
        oldest = datetime.fromtimestamp(int(self.oldest_reading), UTC).isoformat() if self.files_read else None
        counts = {name: getattr(self, name) for name in ("bytes", "bytes_read", "files", "files_read")}
        return counts | {"oldest_reading": oldest}


def report(site: Site, shelves: Sequence[Readings], outcome: Outcome, *, may_download: bool) -> None:
    by_code = defaultdict(list)
    for shelf in shelves:
        by_code[shelf.code].append(shelf)
    shares = {code: _report_registry(site, own, outcome) for code, own in by_code.items()}
    readable = [code for code, own in by_code.items() if may_download or not all(s.store.reading_is_paid for s in own)]
    for code, share in shares.items():
        _say_what_is_unread(share, outcome.tallies[code], is_read_by_scans=code in readable)
    if readable:
        largest = max(readable, key=lambda code: shares[code].bytes)
        _say_if_the_budget_is_short(
            site, largest, sum(shares[code].bytes for code in readable), outcome.tallies[largest]
        )


def _report_registry(site: Site, shelves: Sequence[Readings], outcome: Outcome) -> _Share:
    code, share = shelves[0].code, _Share()
    in_the_issue = set(site.memory.units_of(f"corrupt_file:{code}"))
    has_several_roots = len(shelves) > 1
    units = Units.detailed(
        fault
        for shelf in shelves
        for fault in _faults(
            shelf,
            _copies(site, shelf),
            share,
            in_the_issue,
            start=shelf.store.location if has_several_roots else "",
        )
    )
    configured = sum(bool(rule.checksum) for rule in site.registries[code].settings.files)
    is_complete = sum(len(shelf.rules) for shelf in shelves) == configured and Scope(code) not in outcome.failures
    rows = counted(units, "row", f"of {code} has a file", f"of {code} have files")
    outcome.record(
        "corrupt_file",
        Scope(code),
        units,
        f"{rows} whose content is damaged.",
        covered=Coverage.all_but(Units.of(share.unread_units.difference(units.names))) if is_complete else None,
        examples=dict(units.first(SAMPLE_SIZE)),
    )
    if len(share.denied_files):
        outcome.denied_files[Scope(code)] = Units.detailed(share.denied_files)
    outcome.tallies[code].checked["checksum"] += share.files_read
    outcome.tallies[code].details["content"] = share.to_json()
    return share


def _copies(site: Site, shelf: Readings) -> Copies:
    backups = (rule.settings.backup for rule in shelf.rules if rule.settings.backup)
    return Copies(shelf.store, next((open_root(backup, site.config) for backup in backups), None), expected=1)


def _faults(
    shelf: Readings, copies: Copies, share: _Share, in_the_issue: set[str], *, start: str
) -> Iterator[tuple[str, str]]:
    """Each corrupt unit with its detail. The files are counted into `share` on the way.

    `start` leads the name of a file that may not be read.
    """
    for readings, claims in shelf.by_bucket():
        known = [reading for reading in readings.values() if reading.read_at]
        share.files += len(readings)
        share.bytes += sum(reading.size for reading in readings.values())
        share.files_read += len(known)
        share.bytes_read += sum(reading.size for reading in known)
        share.oldest_reading = min([share.oldest_reading, *(reading.read_at for reading in known)])
        denied = (reading for reading in readings.values() if reading.is_denied)
        share.denied_files.extend((file_unit(start + each.path), f"cannot be read: {each.error}") for each in denied)
        for claim in claims:
            reading = readings.get(claim.path)
            if reading and (fault := fault_of(claim, reading)):
                yield claim.unit, "; ".join(filter(None, (fault, copies.hint(claim.path, None))))
            elif claim.unit in in_the_issue and not (reading and reading.read_at):
                share.unread_units.add(claim.unit)


def _say_what_is_unread(share: _Share, tally: Tally, *, is_read_by_scans: bool) -> None:
    if share.files_read == share.files:
        return
    unread = f"{plural(share.files - share.files_read, 'file')} ({rough_size(share.bytes - share.bytes_read)})"
    if share.files - share.files_read == len(share.denied_files):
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

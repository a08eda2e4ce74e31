"""Looks afresh at which files of an issue's rows are absent or bad, and at what a good copy must be like."""

import threading
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from stocktake.detect.files.roots import Root
from stocktake.detect.files.stray import absent_files
from stocktake.integrations.file_store import FileFacts, FileStore, FileUnreadable
from stocktake.integrations.quarantined import in_quarantine
from stocktake.references.checksums import parse_checksum
from stocktake.references.copies import Wanted
from stocktake.references.digests import has_checksums, in_parallel
from stocktake.references.rules import Expected, FileRule
from stocktake.references.wildcards import Patterns, show


@dataclass(eq=False)
class Fault:
    """A file that a row needs, and that is absent or bad."""

    rule: FileRule
    row: Expected
    wanted: Wanted  # for a bad file, by all the rows that refer to it
    paths: Sequence[str]  # a copy may go to any one of them
    bad_file: FileFacts | None = None
    obstacle: str | None = None  # why it cannot be restored, whatever copies there are

    @property
    def name(self) -> str:
        if self.paths:
            return self.paths[0]
        return show(self.row.patterns[0]) if self.row.patterns else "its file"


def find_faults(root: Root, code: str, condition: str, units: Collection[str]) -> list[Fault]:
    """The faults of the issue's kind. A row whose files have no such fault has none here."""
    faults = []
    for rule in root.rules:
        if rule.code == code:
            faults += [Fault(rule, row, _wanted_by(row), row.paths) for row in rule.expected(units)]
    present = dict(root.store.inspector(len(faults)).existing(path for fault in faults for path in fault.paths))
    if condition == "phantom":
        faults = _absent(root, faults, present)
    else:
        faults = _bad(root, faults, present, condition)
        _add_other_claims(root, faults)
    for fault in faults:
        fault.obstacle = fault.obstacle or _obstacle(fault)
    return faults


def _wanted_by(row: Expected) -> Wanted:
    return Wanted.of(row.size, row.checksum, row.nonempty)


def _absent(root: Root, suspects: Sequence[Fault], present: Mapping[str, FileFacts]) -> list[Fault]:
    faults = [fault for fault in suspects if present.keys().isdisjoint(fault.paths)]
    if not any(fault.row.patterns for fault in faults):
        return faults
    # Only a listing tells whether a wildcard fits any file.
    unmatched = {row.patterns for row in absent_files(root)}
    return [fault for fault in faults if not fault.row.patterns or fault.row.patterns in unmatched]


def _bad(root: Root, suspects: Sequence[Fault], present: Mapping[str, FileFacts], condition: str) -> list[Fault]:
    for fault in suspects:
        if path := next(filter(present.__contains__, fault.paths), None):
            fault.paths, fault.bad_file = [path], present[path]

    def is_bad(fault: Fault, stop: threading.Event) -> bool:
        if fault.bad_file is None:
            return False
        if not fault.wanted.takes_size(fault.bad_file.size):
            return True
        if condition == "file_mismatch":
            return False
        try:
            return not has_checksums(root.store, fault.name, None, set(fault.wanted.checksums), stop)
        except FileUnreadable as error:
            fault.obstacle = None if error.is_damage else f"cannot be read: {error.reason}"
            return True

    return [fault for fault, bad in in_parallel(is_bad, suspects) if bad]


def _add_other_claims(root: Root, faults: Sequence[Fault]) -> None:
    """A file that is bad for one row may be the right one for another, and must then not be replaced."""
    by_path = {fault.name: fault.wanted for fault in faults}
    for path, row in claims_about(root, by_path):
        by_path[path] = by_path[path].together_with(_wanted_by(row))
    for fault in faults:
        fault.wanted = fault.wanted.together_with(by_path[fault.name])


def claims_about(root: Root, paths: Iterable[str]) -> Iterator[tuple[str, Expected]]:
    """Every row of any registry that says what one of these files holds, under whatever name it knows the file."""
    rules = [rule for rule in root.rules_around if rule.settings.size or rule.settings.checksum]
    return ((path, row) for path, _, row in rows_of(root.store, paths, rules))


def rows_of(
    store: FileStore, paths: Iterable[str], rules: Iterable[FileRule]
) -> Iterator[tuple[str, FileRule, Expected]]:
    """Each of these files with every row that expects it under one of the rules."""
    by_address = {store.location + path: path for path in paths}
    if not by_address:
        return
    for rule in rules:
        fitting = _addresses_by_pattern(rule, by_address) if rule.settings.template else {}
        for row in rule.expected():
            addresses = set()
            for path in row.paths:
                addresses.update(rule.store.addresses_of(path))
            for pattern in row.patterns:
                addresses.update(fitting.get(pattern, ()))
            for address in filter(by_address.__contains__, addresses):
                yield by_address[address], rule, row


def _addresses_by_pattern(rule: FileRule, addresses: Iterable[str]) -> dict[str, list[str]]:
    start, fitting = rule.store.location, defaultdict(list)
    patterns = Patterns(start + pattern for row in rule.expected() for pattern in row.patterns)
    for pattern, address in patterns.matching(addresses):
        fitting[pattern.removeprefix(start)].append(address)
    return fitting


def _obstacle(fault: Fault) -> str | None:
    row = fault.row
    if fault.rule.settings.remake:
        return f"is made again by the application, and not restored. {fault.rule.settings.remake}"
    if not fault.paths and not row.patterns:
        return "lies outside the root"
    if row.checksum and not parse_checksum(row.checksum):
        return "has a value in its row that is no checksum, so no copy can fit"
    if fault.bad_file and fault.bad_file.is_recent(fault.rule.grace):
        return "was written within the grace period, so its row may be about to change"
    return "belongs to a row that changed within the grace period" if row.is_recent else None


def obstacle_at(store: FileStore, path: str) -> str | None:
    """Why nothing may be written at a path."""
    if in_quarantine(path) or path.endswith("/") or ".." in path.split("/"):
        return "is no place for a file"
    if store.links and store.links.lie_on(path):
        return "leads through a symbolic link, and nothing is written through one"
    return None

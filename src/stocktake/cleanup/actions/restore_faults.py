"""Looks afresh at which files of an issue's rows are absent or bad, and at what a good copy must be like."""

import threading
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from stocktake.cleanup.actions.restore_file import parsed
from stocktake.detect.files.roots import Root
from stocktake.detect.files.stray import absent_files
from stocktake.integrations.file_store import FileFacts, FileStore, FileUnreadable
from stocktake.integrations.quarantined import in_quarantine
from stocktake.references.checksums import Checksum, parse_checksum
from stocktake.references.digests import checksums_of, in_parallel
from stocktake.references.rules import Expected, FileRule
from stocktake.references.wildcards import Patterns, show


@dataclass(eq=False)
class Fault:
    """A file that a row needs, and that is absent or bad."""

    rule: FileRule
    row: Expected
    paths: Sequence[str]  # a copy may go to any one of them
    bad_file: FileFacts | None = None
    sharing: list[Expected] = field(default_factory=list)  # a row for each claim that is made about the bad file
    obstacle: str | None = None  # why it cannot be restored

    @property
    def name(self) -> str:
        return self.paths[0] if self.paths else show(self.row.patterns[0]) if self.row.patterns else "its file"

    @property
    def checksums(self) -> set[Checksum]:
        return parsed(row.checksum for row in (self.row, *self.sharing))

    @property
    def has_size(self) -> bool:
        return any(row.size is not None for row in (self.row, *self.sharing))

    def takes_size(self, size: int) -> bool:
        return all(_takes_size(row, size) for row in (self.row, *self.sharing))


def find_faults(root: Root, code: str, condition: str, units: Collection[str]) -> list[Fault]:
    """The faults of the issue's kind. A row whose files have no such fault has none here."""
    rows = [(rule, row) for rule in root.rules if rule.code == code for row in rule.expected(units)]
    faults = list(_absent(root, rows) if condition == "phantom" else _bad(root, rows, condition))
    if condition != "phantom" and faults:
        _add_other_claims(root, faults)
    for fault in faults:
        fault.obstacle = fault.obstacle or _obstacle(fault)
    return faults


def has_checksums(
    store: FileStore, path: str, version: str | None, wanted: set[Checksum], stop: threading.Event
) -> bool:
    """It downloads nothing where the store knows the answer."""
    algorithms = {checksum.algorithm for checksum in wanted}
    if algorithms == {"md5"} and version is None and (md5 := store.md5(path)):
        return wanted == {parse_checksum(md5)}
    return not wanted or wanted <= checksums_of(store, path, algorithms, stop, version)


def _absent(root: Root, rows: list[tuple[FileRule, Expected]]) -> Iterator[Fault]:
    inspect = root.store.inspector(len(rows))
    # Only a listing tells whether a wildcard fits any file.
    unmatched = {row.patterns for row in absent_files(root)} if any(row.patterns for _, row in rows) else set()
    for rule, row in rows:
        if not any(map(inspect, row.paths)) and (not row.patterns or row.patterns in unmatched):
            yield Fault(rule, row, row.paths)


def _bad(root: Root, rows: list[tuple[FileRule, Expected]], condition: str) -> Iterator[Fault]:
    inspect = root.store.inspector(len(rows))

    def present() -> Iterator[Fault]:
        for rule, row in rows:
            found = ((path, facts) for path in row.paths if (facts := inspect(path)))
            if first := next(found, None):
                yield Fault(rule, row, [first[0]], first[1])

    def is_bad(fault: Fault, stop: threading.Event) -> bool:
        assert fault.bad_file
        if condition == "file_mismatch" or not fault.takes_size(fault.bad_file.size):
            return not fault.takes_size(fault.bad_file.size)
        try:
            return not has_checksums(root.store, fault.name, None, fault.checksums, stop)
        except FileUnreadable as error:
            fault.obstacle = None if error.is_damage else f"cannot be read: {error.reason}"
            return True

    return (fault for fault, bad in in_parallel(is_bad, present()) if bad)


def _add_other_claims(root: Root, faults: Sequence[Fault]) -> None:
    """A file that is bad for one row may be the right one for another, and must then not be replaced."""
    by_path = defaultdict(list)
    for fault in faults:
        by_path[fault.name].append(fault)
    for path, row in claims_about(root, by_path):
        for fault in by_path[path]:
            if all((row.size, row.checksum) != (each.size, each.checksum) for each in fault.sharing):
                fault.sharing.append(row)


def claims_about(root: Root, paths: Iterable[str]) -> Iterator[tuple[str, Expected]]:
    """Every row of any registry that says what one of these files holds, under whatever name it knows the file."""
    rules = [rule for rule in root.rules_around if rule.settings.size or rule.settings.checksum]
    return ((path, row) for path, _, row in rows_of(root.store, paths, rules))


def rows_of(
    store: FileStore, paths: Iterable[str], rules: Iterable[FileRule]
) -> Iterator[tuple[str, FileRule, Expected]]:
    """Each of these files with every row that expects it under one of the rules."""
    by_address = {store.location + path: path for path in paths}
    for rule in rules if by_address else ():
        start, fitting = rule.store.location, defaultdict(list)
        patterns = Patterns(
            start + each for row in (rule.expected() if rule.settings.template else ()) for each in row.patterns
        )
        for pattern, address in patterns.matching(by_address):
            fitting[pattern.removeprefix(start)].append(address)
        for row in rule.expected():
            addresses = {address for path in row.paths for address in rule.store.addresses_of(path)}
            addresses.update(address for pattern in row.patterns for address in fitting.get(pattern, ()))
            yield from ((by_address[address], rule, row) for address in addresses if address in by_address)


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
    return "leads through a symbolic link, and nothing is written through one" if store.passes_a_link(path) else None


def _takes_size(row: Expected, size: int) -> bool:
    return row.size in (None, size) and (size > 0 or not row.nonempty)

"""Finds which files of an issue's rows are absent or bad, and a good copy for each."""

import threading
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from stocktake.core.errors import Unreadable
from stocktake.core.model import Memory
from stocktake.core.text import plural
from stocktake.core.units import file_unit
from stocktake.detect.files.roots import Root, roots_of
from stocktake.detect.files.stray import absent_files, unclaimed_files
from stocktake.files.checksums import Checksum, parse_checksum
from stocktake.files.copies import Candidate, Copies, Origin, Wanted
from stocktake.files.digests import Allowance, has_checksums, in_parallel, read_fitting
from stocktake.files.rules import Expected, FileRule
from stocktake.files.wildcards import Patterns, show
from stocktake.integrations.file_store import (
    QUARANTINE_FOLDER,
    FileFacts,
    FileStore,
    FileUnreadable,
    open_root,
    without_secret,
)
from stocktake.integrations.quarantined import OWN_FILES, in_quarantine
from stocktake.site.survey import Site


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


class Choice(NamedTuple):
    path: str  # where the copy is to go
    copy: Candidate
    source_root: str  # the name under which a plan keeps the copy's store

    @property
    def place(self) -> str:
        if self.copy.origin == "backup" and self.copy.path != self.path:
            return f"{file_unit(without_secret(self.copy.path))} in {self.copy.place}"
        return self.copy.place


class _Verdict(NamedTuple):
    choice: Choice | None
    why_none: str = ""
    is_in_doubt: bool = False  # whether a candidate could not be read


class CopySearch:
    """For the faults of one root. `given` is the root that a person named with `--from`."""

    def __init__(self, site: Site, root: Root, faults: Sequence[Fault], given: str | None = None) -> None:
        self._root, self._faults, self._given = root, faults, given
        self._own = Copies(root.store, None, len(faults))
        self._backups: dict[str, Copies] = {}
        for name in (given, *(fault.rule.settings.backup for fault in faults)):
            if name and name not in self._backups:
                self._backups[name] = Copies(root.store, open_root(name, site.config), len(faults))
        self.chosen: dict[Fault, Choice] = {}
        self.why_none: dict[Fault, str] = {}  # for each of the other faults
        self.in_doubt: set[Fault] = set()  # those with a candidate that could not be read
        self.given_holds_a_file = False
        self.not_searched: list[str] = []  # sentences

    def run(self, *, under_any_name: bool) -> None:
        """Searching `under_any_name` may read or download many files, so it is done only when a person asks."""
        self._resolve_wildcards()
        for copies in self._backups.values():
            copies.look_ahead([path for fault in self._faults for path in fault.paths])
        jobs = ((fault, self._choices(fault)) for fault in self._faults)
        for (fault, _), verdict in in_parallel(_first_that_fits, jobs, _is_quick):
            if verdict.choice:
                self.chosen[fault] = verdict.choice
            else:
                self.why_none[fault] = verdict.why_none
            if verdict.is_in_doubt:
                self.in_doubt.add(fault)
        if under_any_name:
            self._search_by_checksum()
        for copies in (self._own, *self._backups.values()):
            self.not_searched += copies.not_searched()

    def _resolve_wildcards(self) -> None:
        """Give a file that is known only by a pattern the paths of the candidates that fit it."""
        patterns = Patterns(pattern for fault in self._faults if not fault.bad_file for pattern in fault.row.patterns)
        if not patterns:
            return
        matches = defaultdict(set)
        for copies in self._backups.values() or [self._own]:
            for pattern, path in patterns.matching(path for path in copies.known_paths() if not in_quarantine(path)):
                matches[pattern].add(path)
        for fault in self._faults:
            if found := {path for pattern in fault.row.patterns for path in matches[pattern]}:
                fault.paths = [*fault.paths, *sorted(found)]

    def _choices(self, fault: Fault) -> list[Choice]:
        """What a person named comes first, then what the root itself has kept, and then the configured backup."""
        choices = []
        for path in fault.paths:
            for choice in self._in_backup(self._given, path):
                self.given_holds_a_file = True
                choices.append(choice)
            choices += [Choice(path, candidate, self._root.name) for candidate in self._own.in_root(path)]
            choices += self._in_backup(fault.rule.settings.backup, path)
        return choices

    def _in_backup(self, name: str | None, path: str) -> Iterator[Choice]:
        if name:
            for candidate in self._backups[name].in_backup(path):
                yield Choice(path, candidate, name)

    def _search_by_checksum(self) -> None:
        if self._given:
            self._search_backup(self._given)
        self._search_place("moved", self._root.name, self._root.store, self._files_without_a_row())
        for name in self._backups:
            if name != self._given:
                self._search_backup(name)

    def _search_backup(self, name: str) -> None:
        def may_skip(folder: str) -> bool:
            if not self._root.is_ignored(folder):  # such as lost+found
                closed.append(folder)
            return True

        copies, before, closed = self._backups[name], len(self.chosen), list[str]()
        if copies.backup and not copies.backup_failed:
            paths = (path for path, _ in copies.backup.listing(may_skip))
            self._search_place("backup", name, copies.backup, paths)
            if closed:
                folders = plural(len(closed), "folder")
                self.not_searched.append(f"{folders} in {copies.backup.location} could not be read.")
        if name == self._given and len(self.chosen) > before:
            self.given_holds_a_file = True

    def _files_without_a_row(self) -> Iterator[str]:
        root, links = self._root, self._root.store.links
        listed = (path for path, _ in root.store.listing(may_skip=lambda _: True))
        quarantined = []

        def own() -> Iterator[str]:
            for path in listed:
                if in_quarantine(path) and path.count(OWN_FILES) == 1:
                    quarantined.append(path)
                elif not (QUARANTINE_FOLDER in path or root.is_ignored(path) or path.startswith(root.inner_folders)):
                    yield path

        for path in unclaimed_files(root, own()) + quarantined:
            if not (links and links.lie_on(path)):
                yield path

    def _search_place(self, origin: Origin, name: str, store: FileStore, paths: Iterable[str]) -> None:
        """Read the files of a fitting size, until every fault that has a checksum has a copy."""
        waiting: defaultdict[Checksum, list[Fault]] = defaultdict(list)
        sizes, algorithms = set[int | None](), set[str]()
        for fault in self.why_none:
            if fault.paths and fault.wanted.checksums:
                waiting[min(fault.wanted.checksums)].append(fault)
                sizes.add(min(fault.wanted.sizes, default=None))
                algorithms.update(checksum.algorithm for checksum in fault.wanted.checksums)
        if not waiting:
            return
        inspect, unreadable = store.inspector(0), 0
        try:
            for path, checksums in read_fitting(store, paths, sizes, algorithms, Allowance(), Memory()):
                unreadable += not checksums
                for checksum in checksums & waiting.keys():
                    if facts := inspect(path):
                        found = "quarantine" if origin == "moved" and in_quarantine(path) else origin
                        candidate = Candidate.of(found, store, path, facts)
                        self._take(candidate, name, checksums, waiting.pop(checksum))
                if not waiting:
                    return
        except Unreadable as error:
            self.not_searched.append(f"{store.location} could not be searched by checksum: {error}.")
        if unreadable:
            self.not_searched.append(f"{plural(unreadable, 'file')} in {store.location} could not be read.")

    def _take(self, candidate: Candidate, name: str, checksums: set[Checksum], faults: Sequence[Fault]) -> None:
        for fault in faults:
            if fault.wanted.checksums <= checksums and fault.wanted.takes_size(candidate.size):
                self.chosen[fault] = Choice(fault.name, candidate, name)
                del self.why_none[fault]


def _is_quick(job: tuple[Fault, list[Choice]]) -> bool:
    fault, choices = job
    return not (fault.wanted.checksums and choices)


def _first_that_fits(job: tuple[Fault, list[Choice]], stop: threading.Event) -> _Verdict:
    fault, choices = job
    wanted, misfits, is_in_doubt = fault.wanted, [], False
    for choice in choices:
        try:
            misfit = wanted.misfit_by_size(choice.copy) or wanted.misfit_by_content(choice.copy, stop)
        except FileUnreadable as error:
            misfit, is_in_doubt = f"cannot be read: {error.reason}", True
        if not misfit:
            return _Verdict(choice)
        misfits.append(f"the file in {choice.place} {misfit}")
    if not misfits:
        return _Verdict(None, "has no known copy")
    if len(wanted.sizes) > 1 or len(wanted.checksums) > 1:
        return _Verdict(None, "has no copy that fits all the rows that refer to it", is_in_doubt)
    return _Verdict(None, f"has no good copy: {', and '.join(list(dict.fromkeys(misfits))[:3])}", is_in_doubt)


def known_copies(site: Site, code: str, units: Collection[str]) -> dict[str, str]:
    """The rows among `units` whose absent file has a copy, or may have one, each with the reason.

    It searches as a restore that a person asks for does. While a place cannot be read, every row may have a copy.
    """
    reasons = {}
    for root in roots_of(site, code):
        faults = find_faults(root, code, "phantom", units)
        search = CopySearch(site, root, faults)
        search.run(under_any_name=True)
        for fault in faults:
            if choice := search.chosen.get(fault):
                reasons[fault.row.unit] = f"a copy of its file is in {choice.place}"
            elif fault in search.in_doubt:
                reasons.setdefault(fault.row.unit, f"its file {search.why_none[fault]}")
            elif search.not_searched:
                reasons.setdefault(fault.row.unit, f"its file may have a copy. {search.not_searched[0].rstrip('.')}")
    return reasons

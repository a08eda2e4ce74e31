"""Chooses a good copy for each absent or bad file of one root."""

import threading
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import takewhile
from typing import NamedTuple

from stocktake.cleanup.actions.restore_faults import Fault, has_checksums, obstacle_at
from stocktake.detect.files.roots import Root
from stocktake.detect.files.stray import unclaimed_files
from stocktake.errors import Unreadable
from stocktake.integrations.file_store import QUARANTINE_FOLDER, FileStore, FileUnreadable, fold
from stocktake.integrations.quarantined import in_quarantine
from stocktake.packing import Packed
from stocktake.references.copies import Copies, Copy
from stocktake.references.digests import in_parallel
from stocktake.references.moved import by_checksum
from stocktake.references.rules import Text
from stocktake.references.wildcards import Patterns

_PLACES = {"quarantine": "The quarantine", "version": "The bucket's earlier versions", "backup": "The backup"}


class Choice(NamedTuple):
    path: str  # where the copy is to go
    copy: Copy
    source_root: str
    source: FileStore
    place: str  # where the copy is, for a sentence


class Search:
    """`backups` are the stores of `--from` and of each rule's `backup`, by the name under which a plan keeps them."""

    def __init__(
        self, root: Root, faults: Sequence[Fault], backups: Mapping[str, FileStore], given: str | None
    ) -> None:
        self._root, self._given = root, given
        self._faults = [fault for fault in faults if not fault.obstacle]
        self._copies = {name: Copies(root.store, store, len(faults)) for name, store in backups.items()}
        self._without_backup = Copies(root.store, None, len(faults))
        self.chosen: dict[Fault, Choice] = {}
        self.example = next((fault.name for fault in self._faults), None)
        self.given_holds_a_file = False
        self.not_searched: list[str] = []  # sentences

    def run(self, *, among_strays: bool) -> None:
        """Each fault is then in `chosen`, or has an `obstacle`.

        Looking `among_strays` for a file that has moved may read or download many files, and may end in a guess from a
        name. So only a person can ask for it.
        """
        self._resolve_wildcards()
        jobs = ((fault, self._candidates(fault)) for fault in self._faults)
        misfits = {}
        for (fault, _), outcome in in_parallel(_first_that_fits, jobs):
            if isinstance(outcome, Choice):
                self.chosen[fault] = outcome
            else:
                misfits[fault] = outcome
        try:
            self._find_moved([fault for fault in misfits if fault.paths and among_strays])
        except Unreadable as error:
            self.not_searched.append(f"Files that have moved were not searched for: {error}.")
        for fault, misfit in misfits.items():
            fault.obstacle = None if fault in self.chosen else fault.obstacle or misfit
        for fault, choice in list(self.chosen.items()):
            if obstacle := obstacle_at(self._root.store, choice.path):
                fault.obstacle = obstacle
                del self.chosen[fault]
        for copies in (self._without_backup, *self._copies.values()):
            self.not_searched += (
                f"{_PLACES[at]} could not be searched: {why}." for at, why in copies.not_searched.items()
            )

    def _resolve_wildcards(self) -> None:
        """Give a file that is known only by a pattern the paths of the copies that fit it."""
        patterns = Patterns(pattern for fault in self._faults if not fault.bad_file for pattern in fault.row.patterns)
        matches = defaultdict(set)
        for copies in (self._copies.values() or [self._without_backup]) if patterns else ():
            for pattern, path in patterns.matching(path for path in copies.known_paths() if not in_quarantine(path)):
                matches[pattern].add(path)
        for fault in self._faults:
            if found := {path for pattern in fault.row.patterns for path in matches[pattern]}:
                fault.paths = [*fault.paths, *sorted(found)]

    def _candidates(self, fault: Fault) -> list[Choice]:
        """What a person named comes first, then what the root itself has kept, and then the configured backup."""
        own, found = self._without_backup, list[Choice]()
        for path in fault.paths:
            given = list(self._in_backup(self._given, path))
            self.given_holds_a_file |= bool(given)
            kept = (Choice(path, copy, self._root.name, own.store, own.place_of(copy)) for copy in own.of(path))
            found += [*given, *kept, *self._in_backup(fault.rule.settings.backup, path)]
        return found

    def _in_backup(self, name: str | None, path: str) -> Iterator[Choice]:
        if name and (copies := self._copies.get(name)) and copies.backup:
            yield from (
                Choice(path, copy, name, copies.backup, copies.place_of(copy)) for copy in copies.in_backup(path)
            )

    def _find_moved(self, faults: Sequence[Fault]) -> None:
        """Among the files that no row refers to: by checksum, or else by a name that no other file has."""
        if not faults:
            return
        root, store = self._root, self._root.store
        listing = (path for path, _ in store.listing(may_skip=lambda _: True) if QUARANTINE_FOLDER not in path)
        paths = Packed(Text, zip(listing)).column("text")
        own = (path for path in paths if not root.is_ignored(path) and not path.startswith(root.inner_folders))
        unclaimed = [path for path in unclaimed_files(root, own) if not store.passes_a_link(path)]
        by_name = _unmistakable([fault.name for fault in faults], paths, unclaimed)
        claims = ((str(number), fault.row.size, fault.row.checksum) for number, fault in enumerate(faults))
        by_number, inspect = by_checksum(store, claims, unclaimed), store.inspector(len(faults))
        for number, fault in enumerate(faults):
            # A file with a checksum may also be found by name, since a bucket's objects are not all downloaded.
            path = by_number.get(str(number)) or by_name.get(fault.name)
            if path and (facts := inspect(path)):
                copy = Copy("moved", path, facts.size, facts.modified)
                choice = Choice(fault.name, copy, root.name, store, self._without_backup.place_of(copy))
                if _first_that_fits((fault, [choice]), threading.Event()) == choice:
                    self.chosen[fault] = choice


def _first_that_fits(job: tuple[Fault, list[Choice]], stop: threading.Event) -> Choice | str:
    """Or why none does."""
    fault, candidates = job
    misfits = []
    for choice in candidates:
        copy = choice.copy
        try:
            if not fault.takes_size(copy.size):
                misfit = "has another size" if copy.size else "is empty"
            elif has_checksums(choice.source, copy.path, copy.version, fault.checksums, stop):
                return choice
            else:
                misfit = "has another checksum"
        except FileUnreadable as error:
            misfit = f"cannot be read: {error.reason}"
        misfits.append(f"the copy in {choice.place} {misfit}")
    if len(fault.sharing) > 1 and misfits:
        return "has no copy that fits all the rows that refer to it"
    return f"has no good copy: {', and '.join(list(dict.fromkeys(misfits))[:3])}" if misfits else "has no known copy"


def _unmistakable(absent: Sequence[str], listed: Iterable[str], unclaimed: Iterable[str]) -> dict[str, str]:
    """For an absent path, the file that ends as it does, where no other file and no other absent path ends so.

    A name alone is not enough where many files share it: another user's `avatar.jpg` must never be taken.
    """
    wanted = Counter(tail for path in set(absent) for tail in _tails(path))
    present = Counter(tail for path in listed for tail in takewhile(wanted.__contains__, _tails(path)))
    found = {tail: path for path in unclaimed for tail in _tails(path) if wanted[tail] == present[tail] == 1}
    return {path: found[tail] for path in absent for tail in _tails(path) if tail in found}


def _tails(path: str) -> Iterator[str]:
    """The base name, then that with one folder, and so on, whatever their case."""
    parts = fold(path).split("/")
    return ("/".join(parts[start:]) for start in reversed(range(len(parts))))

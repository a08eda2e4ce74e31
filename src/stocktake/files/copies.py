"""Finds other copies of a path: in the quarantine, among a bucket's earlier versions, and in a backup.

A file of the right path is only a *candidate*. It is a copy once it fits all that its row says of the content. A place
that cannot be read is passed over and named, since the others may still have the file.
"""

import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cache, cached_property, partial
from typing import Literal, NamedTuple, TypeVar

from stocktake.core.errors import Unreadable
from stocktake.core.packing import Keyed
from stocktake.core.text import plural
from stocktake.core.units import file_unit
from stocktake.files.checksums import Checksum, parse_checksum
from stocktake.files.digests import has_checksums
from stocktake.files.rules import FileRule
from stocktake.integrations.file_store import FileFacts, FileStore, FileUnreadable, Inspector, open_content, open_root
from stocktake.integrations.quarantined import kept_path, quarantine_names, quarantined_files, read_manifest
from stocktake.site.survey import Site

MOST_HINTS = 100_000  # for one rule in one check
_FEW = 50  # for more paths than this, one listing of all versions is cheaper than a request for each
_SHARE_OF_THE_BUDGET = 4  # a report reads candidates of up to a quarter of `verify.budget`

# A "replaced" file is a bad one that a restore has put into the quarantine.
Origin = Literal["quarantine", "replaced", "version", "backup", "moved"]
_PLACES = {"quarantine": "the quarantine", "version": "the bucket's earlier versions", "backup": "the backup"}
_Found = TypeVar("_Found")


class Candidate(NamedTuple):
    origin: Origin
    store: FileStore
    path: str  # in `store`
    size: int
    modified: float = 0
    etag: str = ""
    version: str | None = None

    @classmethod
    def of(cls, origin: Origin, store: FileStore, path: str, facts: FileFacts) -> "Candidate":
        return cls(origin, store, path, facts.size, facts.modified, facts.etag)

    @property
    def place(self) -> str:
        """For a sentence. It leaves out the token of a quarantine folder, which is meant to be unguessable."""
        if self.origin in ("quarantine", "replaced"):
            return f"the quarantine of plan {file_unit(self.path.split('/')[1].partition('-')[0])}"
        if self.origin == "version":
            return "an earlier version in the bucket"
        if self.origin == "backup":
            return f"the backup {file_unit(self.store.location)}"
        return file_unit(self.path)


class Wanted(NamedTuple):
    """What the rows that refer to a file say of its content."""

    sizes: frozenset[int]  # more than one if they disagree
    checksums: frozenset[Checksum]
    nonempty: bool

    @classmethod
    def of(cls, size: int | None, checksum: str, nonempty: bool) -> "Wanted":
        parsed = parse_checksum(checksum)
        return cls(frozenset([] if size is None else [size]), frozenset([parsed] if parsed else []), nonempty)

    def together_with(self, other: "Wanted") -> "Wanted":
        return Wanted(self.sizes | other.sizes, self.checksums | other.checksums, self.nonempty or other.nonempty)

    def takes_size(self, size: int) -> bool:
        return self.sizes <= {size} and (size > 0 or not self.nonempty)

    def misfit_by_size(self, candidate: Candidate) -> str | None:
        """Why it is no copy, as far as that shows without reading it."""
        if not self.takes_size(candidate.size):
            return "has another size" if candidate.size else "is empty"
        if self.sizes or self.checksums:
            return None
        if candidate.origin == "replaced":
            return "was replaced as a bad one"
        # That is what a failed backup leaves, and restoring it would only hide the loss.
        return "is empty" if candidate.origin == "backup" and not candidate.size else None

    def is_proved_by_etag(self, candidate: Candidate) -> bool:
        """An ETag that differs proves nothing, since not every ETag is an MD5."""
        return self.checksums == {Checksum("md5", bytes.fromhex(candidate.etag))}

    def misfit_by_content(self, candidate: Candidate, stop: threading.Event) -> str | None:
        """Raises `FileUnreadable` if the candidate cannot be read."""
        if self.is_proved_by_etag(candidate):
            return None
        store, path = candidate.store, candidate.path
        if not self.checksums and not store.reading_is_paid:
            with open_content(store, path, candidate.version):  # a file that is closed to this user is of no use
                return None
        fits = has_checksums(store, path, candidate.version, set(self.checksums), stop)
        return None if fits else "has another checksum"


class _Size(NamedTuple):
    size: int


class _FirstFolder(NamedTuple):
    number: int  # of the quarantine's folders, the first that holds the path


class Copies:
    """The candidates for about `expected` paths of one root."""

    def __init__(self, store: FileStore, backup: FileStore | None, expected: int) -> None:
        self.store = store
        self.backup = backup
        self._failures: dict[str, str] = {}  # why a place could not be searched
        self._expected = expected
        self._in_backup_ahead: dict[str, FileFacts | None] = {}
        self._origin_of = cache(self._read_origin)

    def in_root(self, path: str) -> Iterator[Candidate]:
        """What the root itself has kept, the likeliest first."""
        yield from self._unless_unreadable("quarantine", partial(self._in_quarantine, path))
        yield from self._unless_unreadable("version", partial(self._among_versions, path))

    def in_backup(self, path: str) -> Iterator[Candidate]:
        return self._unless_unreadable("backup", partial(self._in_backup, path))

    def look_ahead(self, paths: Sequence[str]) -> None:
        """Ask the backup about these paths all at once, which is quicker where it is far away."""
        safe = list(filter(_stays_inside, paths))
        self._in_backup_ahead = dict.fromkeys(safe)
        if self.backup and safe:
            self._in_backup_ahead.update(self._unless_unreadable("backup", lambda: self._inspect_backup.existing(safe)))

    def known_paths(self) -> Iterator[str]:
        """Every path for which there is a candidate, some of them more than once. It lists each place in full."""
        yield from self._unless_unreadable("quarantine", self._quarantined_paths)
        if versions := self.store.versions:
            yield from (each.path for each in self._unless_unreadable("version", partial(versions.earlier, "")))
        if self.backup:
            listing = partial(self.backup.listing, may_skip=lambda _: True)
            yield from (path for path, _ in self._unless_unreadable("backup", listing))

    @property
    def backup_failed(self) -> bool:
        return "backup" in self._failures

    def not_searched(self) -> list[str]:
        """A sentence for each place that could not be read so far."""
        return [f"{_PLACES[at].capitalize()} could not be searched: {why}." for at, why in self._failures.items()]

    def _unless_unreadable(self, place: str, search: Callable[[], Iterable[_Found]]) -> Iterator[_Found]:
        if place not in self._failures:
            try:
                yield from search()
            except Unreadable as error:
                self._failures[place] = str(error)

    def _in_quarantine(self, path: str) -> Iterator[Candidate]:
        if self._quarantine_names and (first := self._first_folders.get(path)):
            for name in self._quarantine_names[first.number :]:
                if facts := self._inspect_root(kept_path(name, path)):
                    yield Candidate.of(self._origin_of(name), self.store, kept_path(name, path), facts)

    def _read_origin(self, name: str) -> Origin:
        with suppress(FileUnreadable):  # a role that may only list a bucket cannot read a manifest
            manifest = read_manifest(self.store, name)
            if manifest and manifest.action == "restore":
                return "replaced"
        return "quarantine"

    def _among_versions(self, path: str) -> Iterator[Candidate]:
        if self.store.versions and (self._expected <= _FEW or self._newest_versions.get(path)):
            for each in self.store.versions.earlier(path):
                if each.path == path:
                    yield Candidate("version", self.store, path, each.size, each.modified, each.etag, each.id)

    def _in_backup(self, path: str) -> Iterator[Candidate]:
        if not self.backup or not _stays_inside(path):
            return
        facts = self._in_backup_ahead[path] if path in self._in_backup_ahead else self._inspect_backup(path)
        if facts:
            yield Candidate.of("backup", self.backup, path, facts)

    def _quarantined_paths(self) -> Iterator[str]:
        for name in self._quarantine_names:
            yield from quarantined_files(self.store, name)

    @cached_property
    def _quarantine_names(self) -> list[str]:
        return quarantine_names(self.store)

    @cached_property
    def _first_folders(self) -> Keyed[_FirstFolder]:
        def files() -> Iterator[tuple[str, _FirstFolder]]:
            for number, name in enumerate(self._quarantine_names):
                for path in quarantined_files(self.store, name):
                    yield path, _FirstFolder(number)

        return Keyed(_FirstFolder, files())

    @cached_property
    def _newest_versions(self) -> Keyed[_Size]:
        assert self.store.versions
        return Keyed(_Size, ((version.path, _Size(version.size)) for version in self.store.versions.earlier("")))

    @cached_property
    def _inspect_root(self) -> Inspector:
        return self.store.inspector(self._expected)

    @cached_property
    def _inspect_backup(self) -> Inspector:
        assert self.backup
        self.backup.require_mounted(None)
        if next(self.backup.listing(may_skip=lambda _: True), None) is None:
            raise Unreadable(f"{self.backup.location} shows no file, so it may be closed or not mounted")
        return self.backup.inspector(self._expected)


def _stays_inside(path: str) -> bool:
    """A key in a bucket may hold `..`, which would lead out of a backup in a folder."""
    return ".." not in path.split("/")


class _NewestVersionOnly(Copies):
    """For a report on many files, where a request about each one's versions would take too long."""

    def _among_versions(self, path: str) -> Iterator[Candidate]:
        if self._expected <= _FEW:
            yield from super()._among_versions(path)
        elif self.store.versions and (newest := self._newest_versions.get(path)):
            yield Candidate("version", self.store, path, newest.size)


class CopyHints:
    """Words what a report says about the copies of about `expected` absent or bad files of one rule."""

    def __init__(self, site: Site, rule: FileRule, expected: int) -> None:
        backup = open_root(rule.settings.backup, site.config) if rule.settings.backup else None
        self._copies = _NewestVersionOnly(rule.store, backup, expected)
        self._nonempty = rule.settings.nonempty
        self._is_deep = site.deep
        self._bytes_left = site.config.verify.budget // _SHARE_OF_THE_BUDGET
        self._asked = 0
        self.with_a_copy = 0  # how many phrases so far have named a copy
        self.not_proved = 0  # and how many a candidate that was not read

    def look_ahead(self, paths: Sequence[str]) -> None:
        """Name the paths of the next calls of `of`, so that a distant backup is asked about them all at once."""
        if self._asked < MOST_HINTS:
            self._copies.look_ahead(paths)

    def of(self, paths: Sequence[str], size: int | None, checksum: str) -> str:
        """A phrase for the detail of a row that wants its file at any of these paths; empty if nothing is known."""
        self._asked += 1
        if self._asked > MOST_HINTS:
            return ""
        wanted, doubt, misfit = Wanted.of(size, checksum, self._nonempty), "", ""
        for candidate in self._candidates(paths):
            try:
                why_not = wanted.misfit_by_size(candidate)
                if not why_not and self._may_read(wanted, candidate):
                    why_not = wanted.misfit_by_content(candidate, threading.Event())
                    if not why_not:
                        self.with_a_copy += 1
                        return f"a copy is in {candidate.place}"
                elif not why_not and candidate.origin != "replaced":
                    doubt = doubt or f"a file that has not been read yet is in {candidate.place}"
            except Unreadable:
                why_not = "cannot be read"
            if why_not and candidate.origin == "backup":
                misfit = f"the file in {candidate.place} {why_not}"
        self.not_proved += bool(doubt)
        return doubt or misfit or ("the backup cannot be read" if self._copies.backup_failed and paths else "")

    def advice(self) -> str:
        """Sentences on where the files can be had. Ask after the last call of `of`."""
        sentences = []
        if self.with_a_copy:
            sentences.append(f"A copy is known of {plural(self.with_a_copy, 'file')}.")
        if self.not_proved:
            sentences.append(f"There may be a copy of {plural(self.not_proved, 'file')}; a plan will prove it.")
        if not self._copies.backup and not sentences:
            sentences.append("Name a backup with `backup`, or with `--from DIR`.")
        elif not sentences and not self._copies.backup_failed:
            sentences.append("The backup has no good copy at the same path. `--from DIR` searches another place.")
        return " ".join(sentences + self._copies.not_searched())

    def _candidates(self, paths: Sequence[str]) -> Iterator[Candidate]:
        for path in paths:
            yield from self._copies.in_root(path)
            yield from self._copies.in_backup(path)

    def _may_read(self, wanted: Wanted, candidate: Candidate) -> bool:
        """Whether the candidate can be proved cheaply enough for a scan. If so, it is counted as read."""
        if not wanted.checksums or wanted.is_proved_by_etag(candidate):
            return True
        if self._is_deep:
            return candidate.origin != "version" or candidate.version is not None
        if candidate.store.reading_is_paid or candidate.size > self._bytes_left:
            return False
        self._bytes_left -= candidate.size
        return True

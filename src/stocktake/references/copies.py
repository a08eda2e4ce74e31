"""Finds other copies of a path: in the quarantine, among a bucket's earlier versions, and in a backup.

No content is read here, so a copy is only known to exist and to have a size. A place that cannot be read is passed
over, since the others may still have the file.
"""

from collections.abc import Callable, Iterable, Iterator
from functools import cached_property, partial
from typing import Literal, NamedTuple, TypeVar

from stocktake.errors import Unreadable
from stocktake.integrations.file_store import FileStore, Inspector
from stocktake.integrations.quarantined import kept_path, quarantine_names, quarantined_files
from stocktake.keyed import Keyed
from stocktake.units import file_unit

MOST_HINTS = 100_000  # for one root in one check
_FEW = 50  # for more paths than this, one listing of all versions is cheaper than a request for each

Origin = Literal["quarantine", "version", "backup", "moved"]
_Found = TypeVar("_Found")


class Copy(NamedTuple):
    origin: Origin
    path: str  # in the backup for a copy that is there, and otherwise in the root itself
    size: int
    modified: float = 0
    version: str | None = None


class _Size(NamedTuple):
    size: int


class _Place(NamedTuple):
    folder: int  # of the quarantine's folders, the first that holds the path


class Copies:
    """The copies of about `expected` paths of one root."""

    def __init__(self, store: FileStore, backup: FileStore | None, expected: int) -> None:
        self.store = store
        self.backup = backup
        self.not_searched: dict[Origin, str] = {}  # why, by place
        self._expected = expected
        self._hints = 0

    def of(self, path: str) -> Iterator[Copy]:
        """Every copy, the one that is likeliest to be right first."""
        return self._search(path, self._versions)

    def in_backup(self, path: str) -> Iterator[Copy]:
        return self._unless_unreadable("backup", partial(self._in_backup, path))

    def hint(self, path: str, size: int | None) -> str:
        """A phrase for a unit's detail that says where a copy of this size is; empty if none is known."""
        self._hints += 1
        versions = self._versions if self._expected <= _FEW else self._newest_version
        copies = self._search(path, versions) if self._hints <= MOST_HINTS else ()
        copy = next((copy for copy in copies if size in (None, copy.size)), None)
        return f"a copy is in {self.place_of(copy)}" if copy else ""

    def known_paths(self) -> Iterator[str]:
        """Every path of which there is a copy, some of them more than once. It lists each place in full."""
        store, backup = self.store, self.backup
        listings: dict[Origin, Callable[[], Iterable[str]]] = {
            "quarantine": lambda: (path for name in self._quarantine_names for path in quarantined_files(store, name)),
            "version": lambda: (version.path for version in store.earlier_versions("")),
            "backup": lambda: (path for path, _ in backup.listing(may_skip=lambda _: True)) if backup else (),
        }
        for origin, listing in listings.items():
            yield from self._unless_unreadable(origin, listing)

    def place_of(self, copy: Copy) -> str:
        """For a sentence. It leaves out the token of a quarantine folder, which is meant to be unguessable."""
        if copy.origin == "quarantine":
            return f"the quarantine of plan {file_unit(copy.path.split('/')[1].partition('-')[0])}"
        if copy.origin == "version":
            return "an earlier version in the bucket"
        if copy.origin == "backup" and self.backup:
            return f"the backup {file_unit(self.backup.location)}"
        return file_unit(copy.path)

    def _search(self, path: str, versions: Callable[[str], Iterator[Copy]]) -> Iterator[Copy]:
        places: dict[Origin, Callable[[str], Iterator[Copy]]]
        places = {"quarantine": self._in_quarantine, "version": versions, "backup": self._in_backup}
        for origin, search in places.items():
            yield from self._unless_unreadable(origin, partial(search, path))

    def _unless_unreadable(self, origin: Origin, search: Callable[[], Iterable[_Found]]) -> Iterator[_Found]:
        if origin not in self.not_searched:
            try:
                yield from search()
            except Unreadable as error:
                self.not_searched[origin] = str(error)

    def _in_quarantine(self, path: str) -> Iterator[Copy]:
        first = self._quarantined.get(path) if self._quarantine_names else None
        for name in self._quarantine_names[first.folder :] if first else ():
            if facts := self._inspect_root(kept_path(name, path)):
                yield Copy("quarantine", kept_path(name, path), facts.size, facts.modified)

    def _versions(self, path: str) -> Iterator[Copy]:
        if self._expected <= _FEW or self._versioned.get(path):
            versions = (version for version in self.store.earlier_versions(path) if version.path == path)
            yield from (Copy("version", path, version.size, version.modified, version.id) for version in versions)

    def _newest_version(self, path: str) -> Iterator[Copy]:
        if newest := self._versioned.get(path):
            yield Copy("version", path, newest.size)

    def _in_backup(self, path: str) -> Iterator[Copy]:
        # A key in a bucket may hold `..`, which would lead out of a backup in a folder.
        if ".." not in path.split("/") and (facts := self._inspect_backup(path)):
            yield Copy("backup", path, facts.size, facts.modified)

    @cached_property
    def _quarantine_names(self) -> list[str]:
        return quarantine_names(self.store)

    @cached_property
    def _quarantined(self) -> Keyed[_Place]:
        folders = enumerate(self._quarantine_names)
        return Keyed(_Place, ((path, _Place(n)) for n, name in folders for path in quarantined_files(self.store, name)))

    @cached_property
    def _versioned(self) -> Keyed[_Size]:
        return Keyed(_Size, ((version.path, _Size(version.size)) for version in self.store.earlier_versions("")))

    @cached_property
    def _inspect_root(self) -> Inspector:
        return self.store.inspector(self._expected)

    @cached_property
    def _inspect_backup(self) -> Inspector:
        if self.backup is None:
            return lambda _: None
        self.backup.require_mounted(None)
        return self.backup.inspector(self._expected)

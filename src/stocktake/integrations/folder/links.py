"""The names that symbolic links and second mounts give to a folder's files, and where a row's value leads."""

import os
import posixpath
import re
from collections import deque
from collections.abc import Collection, Iterator, Sequence
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from stocktake.core.errors import Unreadable
from stocktake.integrations.file_store import URL_START, FileStore, Links, without_secret
from stocktake.integrations.folder.names import from_os, real_path, to_os
from stocktake.integrations.quarantined import in_quarantine

_MAX_LINK_HOPS = 40
MOUNT_TABLE = Path("/proc/self/mountinfo")


class FolderLinks(Links):
    """A place inside any of the site's roots is given the address that it has there."""

    def __init__(self, store: FileStore, real: str, as_written: str) -> None:
        self._store, self.real, self._as_written = store, real, as_written
        self.listed: set[str] | None = None  # the links that the last whole listing met
        self._roots: Sequence[FileStore] = [store]
        self._locations: dict[tuple[int, int] | None, str] = {}  # of the roots, by device and inode
        self._real_folder = lru_cache(maxsize=10_000)(real_path)
        self._folder_address = lru_cache(maxsize=10_000)(self._find_folder_address)

    def align_with(self, stores: Sequence[FileStore]) -> None:
        """Take the name that this folder has in the outermost root that holds it."""
        self._store.location = outermost_name(self.real, {store.links.real for store in stores if store.links})
        self._roots, self._locations = stores, {}
        self._folder_address.cache_clear()

    def exist(self) -> bool:
        return bool(self._all())

    def folders(self) -> list[str]:
        return [f"{link}/" for link in sorted(self._all()) if os.path.isdir(to_os(self.real + link))]

    def targets(self, into: FileStore) -> Iterator[tuple[str, str]]:
        for link in sorted(self._all()):
            if in_quarantine(link):
                continue
            name = (self._store.location + link).removeprefix(into.location)
            for path in self._paths_reached(link, into):
                if path != name:
                    yield name, path

    def quarantined_targets(self, into: FileStore) -> Iterator[tuple[str, str]]:
        for link in filter(in_quarantine, sorted(self._all())):
            try:
                target = from_os(os.readlink(to_os(self.real + link)))
            except FileNotFoundError:  # given back or purged meanwhile
                continue
            except OSError as error:
                raise Unreadable(f"cannot read {self._as_written}{without_secret(link)}: {error.strerror}") from error
            original_folder = posixpath.dirname(link.split("/", 2)[-1])
            for path in self._paths_reached(posixpath.join(original_folder, target), into):
                yield self._store.location + link, path

    def lie_on(self, path: str) -> bool:
        return real_path(self.real + path) != self.real + path

    def path_of(self, value: str) -> str | None:
        if URL_START.match(value):
            return None
        name = posixpath.normpath(re.sub("^//+", "/", posixpath.join(self.real, value)))
        for root in (self.real, self._as_written):
            if name.startswith(root):
                return name.removeprefix(root)
        address, location = self._address(self._through_linked_folders(name)), self._store.location
        return address.removeprefix(location) if address.startswith(location) else None

    def addresses_of(self, value: str, path: str | None) -> list[str]:
        """The value's own address, and then that of each link on the way to its file."""
        if path is None:
            name = posixpath.join(self.real, value)
            hops = [posixpath.normpath(name)]
        else:
            hops = [self._store.location + path]
            if not self._was_listed_on(path):
                return hops
            name = posixpath.join(self.real, path)
        for _ in range(_MAX_LINK_HOPS):
            name = self._through_linked_folders(name)
            hops.append(self._address(name))
            try:
                name = posixpath.join(posixpath.dirname(name), from_os(os.readlink(to_os(name))))
            except OSError:
                break
        return hops

    def _all(self) -> set[str]:
        if self.listed is None:
            deque(self._store.listing(may_skip=lambda _: True), maxlen=0)
        return self.listed or set()

    def _was_listed_on(self, path: str) -> bool:
        """One listing tells all the links, so a path that passes none needs no system call of its own."""
        links = self._all()
        while links and path:
            if path in links:
                return True
            path = path.rpartition("/")[0]
        return False

    def _paths_reached(self, value: str, into: FileStore) -> Iterator[str]:
        for address in self._store.addresses_of(value):
            if address.startswith(into.location):
                yield address.removeprefix(into.location)

    def _through_linked_folders(self, name: str) -> str:
        folder, base = posixpath.split(name)
        return posixpath.join(self._real_folder(folder), base)

    def _address(self, name: str) -> str:
        folder, base = posixpath.split(name)
        return self._folder_address(folder) + base

    def _find_folder_address(self, folder: str) -> str:
        if not self._locations:
            self._locations = {inode_of(root.links.real): root.location for root in self._roots if root.links}
        if (inode := inode_of(folder)) and inode in self._locations:
            return self._locations[inode]
        above, name = posixpath.split(folder)
        return f"{self._folder_address(above)}{name}/" if name else "/"


class Mount(NamedTuple):
    device: str
    source: str  # the folder of the file system that is mounted
    target: str


def inode_of(folder: str) -> tuple[int, int] | None:
    try:
        found = os.stat(to_os(folder))
    except OSError:
        return None
    return found.st_dev, found.st_ino


def path_between(outer: str, inner: str) -> str | None:
    """The path at which `inner` lies in `outer`, or None. Both are real paths, and all three end in a slash.

    It goes by device and inode, since mounts can give a folder several real paths.
    """
    if inner.startswith(outer):
        return inner.removeprefix(outer)
    wanted = inode_of(inner)
    if not wanted:
        return None
    for name in _names_of(inner):
        for slash in reversed(list(re.finditer("/", name))):
            tail = name[slash.end() :]
            if inode_of(outer + tail) == wanted and os.path.join(real_path(outer + tail), "") == outer + tail:
                return tail
    return None


def outermost_name(folder: str, roots: Collection[str]) -> str:
    """The name that one of the `roots` has within the outermost one that holds it. Equal roots go by the first name."""
    inside = [(outer, path) for outer in sorted(roots) if (path := path_between(outer, folder)) is not None]
    outer, path = max(inside, key=lambda found: found[1].count("/"))
    return outermost_name(outer, set(roots) - {folder}) + path if path else outer


def _names_of(folder: str) -> Iterator[str]:
    """The folder's path, its path within its file system, and its path under each other mount of that system."""
    yield folder
    mounts = _mounts()
    above = [mount for mount in mounts if folder.startswith(mount.target)]
    if own := max(reversed(above), key=lambda mount: len(mount.target), default=None):
        within = own.source + folder.removeprefix(own.target)
        yield within
        for mount in mounts:
            if mount.device == own.device and within.startswith(mount.source):
                yield mount.target + within.removeprefix(mount.source)


def _mounts() -> list[Mount]:
    try:
        lines = [line.split(b" ") for line in MOUNT_TABLE.read_bytes().splitlines()]
    except OSError:  # only Linux has the table
        return []
    return [
        Mount(device.decode(), _unescaped(source), _unescaped(target)) for _, _, device, source, target, *_ in lines
    ]


def _unescaped(field: bytes) -> str:
    name = re.sub(rb"\\([0-7]{3})", lambda found: bytes([int(found[1], 8)]), field)
    return os.path.join(name.decode(errors="surrogateescape"), "")

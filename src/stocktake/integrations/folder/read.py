"""A folder on a local or mounted disk."""

import errno
import os
import posixpath
import re
import stat
from collections import deque
from collections.abc import Callable, Iterator
from functools import lru_cache
from pathlib import Path

from stocktake.errors import Unreadable
from stocktake.integrations.file_store import URL_START, FileFacts, Inspector, is_plain

_ABSENT = (errno.ENOENT, errno.ENOTDIR, errno.ELOOP, errno.ENAMETOOLONG)
_MAX_LINK_HOPS = 40


class Folder:
    def __init__(self, path: Path) -> None:
        self.location = os.path.join(os.path.realpath(path), "")
        self._as_written = os.path.join(path, "")  # not normalized: `..` after a link is not its parent
        self._identity: tuple[int, int] | None = None
        self._links: set[str] | None = None
        self._real_folder = lru_cache(maxsize=10_000)(os.path.realpath)

    def listing(self, may_skip: Callable[[str], bool]) -> Iterator[tuple[str, str]]:
        links: set[str] = set()
        waiting = [""]
        while waiting:
            folder = waiting.pop()
            try:
                with os.scandir(self.location + folder) as entries:
                    if not folder:
                        self.require_same_root()
                    # The kind comes with the directory entry, so only a link costs a stat.
                    for entry in entries:
                        if entry.is_file(follow_symlinks=False):
                            yield folder + entry.name, ""
                        elif entry.is_dir(follow_symlinks=False):
                            waiting.append(f"{folder}{entry.name}/")
                        elif entry.is_symlink():
                            links.add(folder + entry.name)
                            if self._inspect(folder + entry.name):
                                yield folder + entry.name, ""
            except OSError as error:
                deleted_meanwhile = error.errno in (errno.ENOENT, errno.ENOTDIR)
                if not folder or not (deleted_meanwhile or may_skip(folder)):
                    raise self._unreadable(folder, error) from error
                self.require_same_root()
        self._links = links

    def inspector(self, expected: int) -> Inspector:
        return self._inspect

    def _inspect(self, path: str) -> FileFacts | None:
        try:
            found = os.stat(self.location + path)
        except OSError as error:
            if error.errno in _ABSENT:
                self.require_same_root()
                return None
            raise self._unreadable(path, error) from error
        return FileFacts(found.st_size, found.st_mtime, found.st_ctime) if stat.S_ISREG(found.st_mode) else None

    def path_of(self, value: str) -> str | None:
        if is_plain(value):
            return value
        if URL_START.match(value):
            return None
        address = posixpath.normpath(re.sub("^//+", "/", posixpath.join(self.location, value)))
        for root in (self.location, self._as_written):
            if address.startswith(root):
                return address[len(root) :]
        address = self._through_linked_folders(address)
        return address[len(self.location) :] if address.startswith(self.location) else None

    def addresses_of(self, value: str) -> list[str]:
        path = self.path_of(value)
        if path is not None and not self._may_pass_a_link(path):
            return [self.location + path]
        address = posixpath.join(self.location, value if path is None else path)
        hops = [posixpath.normpath(address)]
        for _ in range(_MAX_LINK_HOPS):
            address = self._through_linked_folders(address)
            hops.append(address)
            try:
                address = posixpath.join(posixpath.dirname(address), os.readlink(address))
            except OSError:
                break
        return hops

    def has_links(self) -> bool:
        if self._links is None:
            deque(self.listing(may_skip=lambda _: True), maxlen=0)
        return bool(self._links)

    def _may_pass_a_link(self, path: str) -> bool:
        """One listing tells all the links, so a path that passes none needs no system call of its own."""
        self.has_links()
        while self._links and path:
            if path in self._links:
                return True
            path = path.rpartition("/")[0]
        return False

    def _through_linked_folders(self, address: str) -> str:
        folder, name = posixpath.split(address)
        return posixpath.join(self._real_folder(folder), name)

    def require_mounted(self, marker: str | None) -> None:
        self.require_same_root()
        if marker and not os.path.exists(self.location + marker):
            raise Unreadable(f"the marker {marker} is missing from {self._as_written}; the volume may not be mounted")

    def require_same_root(self) -> None:
        """Called whenever a file seems absent: a volume can drop out and come back within one scan."""
        try:
            found = os.stat(self._as_written)
        except OSError as error:
            raise self._unreadable("", error) from error
        self._identity = self._identity or (found.st_dev, found.st_ino)
        if self._identity != (found.st_dev, found.st_ino):
            raise Unreadable(f"the folder {self._as_written} was replaced or unmounted meanwhile")

    def _unreadable(self, path: str, error: OSError) -> Unreadable:
        return Unreadable(f"cannot read {self._as_written}{path}: {error.strerror}")

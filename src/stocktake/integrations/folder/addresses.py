"""Works out where a row's value leads when it is absolute, holds `..`, or passes links and second mounts."""

import os
import posixpath
import re
from collections.abc import Sequence
from functools import cached_property, lru_cache

from stocktake.integrations.file_store import URL_START, FileStore
from stocktake.integrations.folder.mounts import inode_of
from stocktake.integrations.folder.names import from_os, real_path, to_os

_MAX_LINK_HOPS = 40


class Addresses:
    """For the root at `real`. A place inside any of `roots` is given the address that it has there."""

    def __init__(self, real: str, as_written: str, roots: Sequence[FileStore]) -> None:
        self._real, self._as_written, self._roots = real, as_written, roots
        self._real_folder = lru_cache(maxsize=10_000)(real_path)
        self._folder_address = lru_cache(maxsize=10_000)(self._find_folder_address)

    def path_of(self, value: str) -> str | None:
        if URL_START.match(value):
            return None
        name = posixpath.normpath(re.sub("^//+", "/", posixpath.join(self._real, value)))
        for root in (self._real, self._as_written):
            if name.startswith(root):
                return name[len(root) :]
        address = self._address(self._through_linked_folders(name))
        return address[len(self._location) :] if address.startswith(self._location) else None

    def through_links(self, value: str, path: str | None) -> list[str]:
        """The value's own address, and then that of each link on the way to its file."""
        name = posixpath.join(self._real, value if path is None else path)
        hops = [posixpath.normpath(name) if path is None else self._location + path]
        for _ in range(_MAX_LINK_HOPS):
            name = self._through_linked_folders(name)
            hops.append(self._address(name))
            try:
                name = posixpath.join(posixpath.dirname(name), from_os(os.readlink(to_os(name))))
            except OSError:
                break
        return hops

    def _through_linked_folders(self, name: str) -> str:
        folder, base = posixpath.split(name)
        return posixpath.join(self._real_folder(folder), base)

    def _address(self, name: str) -> str:
        folder, base = posixpath.split(name)
        return self._folder_address(folder) + base

    def _find_folder_address(self, folder: str) -> str:
        if (inode := inode_of(folder)) and inode in self._locations:
            return self._locations[inode]
        above, name = posixpath.split(folder)
        return f"{self._folder_address(above)}{name}/" if name else "/"

    @cached_property
    def _location(self) -> str:
        return next(root.location for root in self._roots if root.local_folder() == self._real)

    @cached_property
    def _locations(self) -> dict[tuple[int, int] | None, str]:
        return {inode_of(real): root.location for root in self._roots if (real := root.local_folder())}

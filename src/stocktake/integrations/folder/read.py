"""Reads a folder on a local or mounted disk."""

import errno
import os
import stat
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from datetime import timedelta
from typing import Any

from stocktake.core.config.settings import Config
from stocktake.core.errors import Unreadable
from stocktake.integrations.file_store import (
    QUARANTINE_FOLDER,
    Content,
    FileAbsent,
    FileFacts,
    FileStore,
    FileUnreadable,
    Inspector,
    Remarks,
    is_plain,
    without_secret,
)
from stocktake.integrations.folder.links import FolderLinks, path_between
from stocktake.integrations.folder.names import from_os, real_path, to_os
from stocktake.integrations.quarantined import in_quarantine

_ABSENT = (errno.ENOENT, errno.ENOTDIR, errno.ELOOP, errno.ENAMETOOLONG)
_DAMAGE = ("EIO", "EBADMSG", "EUCLEAN", "ENODATA")  # by name, since not every system has them all
_DROP_EVERY = 16 * 2**20


class Folder(FileStore):
    scheme = ""

    def __init__(self, root: str, config: Config) -> None:
        # It is not normalized, because `..` after a link is not the link's parent.
        self._as_written = from_os(os.path.join(config.path(to_os(root)), ""))
        self.real = self.location = os.path.join(real_path(self._as_written), "")
        self._first_seen: tuple[int, int] | None = None
        self.links: FolderLinks = FolderLinks(self, self.real, self._as_written)

    def listing(self, may_skip: Callable[[str], bool]) -> Iterator[tuple[str, str]]:
        links: set[str] = set()
        yield from self._walk("", may_skip, links)
        self.links.listed = links

    def files_under(self, folder: str) -> Iterator[str]:
        return (path for path, _ in self._walk(folder, lambda _: False, set()))

    def _walk(self, top: str, may_skip: Callable[[str], bool], links: set[str]) -> Iterator[tuple[str, str]]:
        waiting = [top]
        while waiting:
            folder = waiting.pop()
            try:
                with os.scandir(to_os(self.real + folder)) as entries:
                    if not folder:
                        self.require_same_root()
                    # The kind comes with the directory entry, so only a link costs a stat.
                    for entry in entries:
                        path = folder + from_os(entry.name)
                        if entry.is_file(follow_symlinks=False):
                            yield path, ""
                        elif entry.is_dir(follow_symlinks=False):
                            waiting.append(f"{path}/")
                        elif entry.is_symlink():
                            links.add(path)
                            if in_quarantine(path) or self._inspect(path):  # a relative link dangles there
                                yield path, ""
            except OSError as error:
                deleted_meanwhile = error.errno in (errno.ENOENT, errno.ENOTDIR)
                if not folder or not (deleted_meanwhile or may_skip(folder)):
                    raise self._unreadable(folder, error) from error
                self.require_same_root()

    def folders_in(self, folder: str) -> list[str]:
        try:
            with os.scandir(to_os(self.real + folder)) as entries:
                return sorted(from_os(entry.name) for entry in entries if entry.is_dir(follow_symlinks=False))
        except OSError as error:
            if error.errno not in _ABSENT:
                raise self._unreadable(folder, error) from error
        self.require_same_root()
        return []

    def inspector(self, expected: int) -> Inspector:
        return Inspector(self._inspect)

    def _inspect(self, path: str) -> FileFacts | None:
        try:
            return _facts(os.stat(to_os(self.real + path)))
        except OSError as error:
            if error.errno not in _ABSENT:
                raise self._unreadable(path, error) from error
        self.require_same_root()
        return None

    @contextmanager
    def open(self, path: str) -> Iterator[Content]:
        def read_into(buffer: Any) -> int:
            try:
                return reader.read_into(buffer)
            except OSError as error:
                raise self._file_failure(path, error) from error

        with ExitStack() as closing:
            try:
                # Without O_NONBLOCK, opening a named pipe would wait for ever.
                descriptor = os.open(to_os(self.real + path), os.O_RDONLY | os.O_NONBLOCK)
                closing.callback(os.close, descriptor)
                facts = _facts(os.fstat(descriptor))
            except OSError as error:
                raise self._file_failure(path, error) from error
            if facts is None:
                raise FileAbsent(self._as_written + path)
            reader = UncachedReader(descriptor, facts.size)
            closing.callback(reader.finish)
            yield Content(read_into, facts)

    def _file_failure(self, path: str, error: OSError) -> FileUnreadable:
        self.require_same_root()
        if error.errno in _ABSENT:
            return FileAbsent(self._as_written + path)
        is_damage = errno.errorcode.get(error.errno or 0) in _DAMAGE
        return FileUnreadable(self._as_written + path, error.strerror or "read error", is_damage=is_damage)

    def path_of(self, value: str) -> str | None:
        return value if is_plain(value) else self.links.path_of(value)

    def addresses_of(self, value: str) -> list[str]:
        return self.links.addresses_of(value, self.path_of(value))

    def path_to(self, other: FileStore) -> str | None:
        return path_between(self.real, other.links.real) if other.links else None

    def remarks(self, grace: timedelta) -> Remarks:
        quarantine = to_os(self.real + QUARANTINE_FOLDER)
        if not os.path.isdir(quarantine) or os.access(quarantine, os.R_OK | os.X_OK, effective_ids=True):
            return Remarks({}, [])
        note = (
            f"This user may not enter {self._as_written}{QUARANTINE_FOLDER}/, so it cannot tell whether an absent "
            "file has a copy there. The worker can."
        )
        return Remarks({}, [note])

    def identity(self) -> str:
        """A device's number can change with each boot, so the file system's own id stands for it."""
        try:
            identity = f"{os.statvfs(to_os(self.real)).f_fsid:x}:{os.stat(to_os(self.real)).st_ino}"
        except OSError as error:
            raise self._unreadable("", error) from error
        self.require_same_root()  # a volume that has just dropped out must not pass for another one
        return identity

    def require_mounted(self, marker: str | None) -> None:
        self.require_same_root()
        if marker and not os.path.exists(to_os(self.real + marker)):
            raise Unreadable(f"the marker {marker} is missing from {self._as_written}; the volume may not be mounted")

    def require_same_root(self) -> None:
        """Called whenever a file seems absent: a volume can drop out and come back within one scan."""
        try:
            found = os.stat(to_os(self._as_written))
        except OSError as error:
            raise self._unreadable("", error) from error
        self._first_seen = self._first_seen or (found.st_dev, found.st_ino)
        if self._first_seen != (found.st_dev, found.st_ino):
            raise Unreadable(f"the folder {self._as_written} was replaced or unmounted meanwhile")

    def _unreadable(self, path: str, error: OSError) -> Unreadable:
        return Unreadable(f"cannot read {self._as_written}{without_secret(path)}: {error.strerror}")


def _facts(found: os.stat_result) -> FileFacts | None:
    if not stat.S_ISREG(found.st_mode):
        return None
    return FileFacts(found.st_size, found.st_mtime, found.st_ctime, f"{found.st_dev}:{found.st_ino}")


class UncachedReader:
    """Reads a file without pushing the site's own files out of the page cache.

    It drops the pages that it has read, unless the file was cached already, which means that the site uses it.
    """

    def __init__(self, descriptor: int, size: int) -> None:
        self._descriptor = descriptor
        self._drops = hasattr(os, "posix_fadvise") and not _is_cached(descriptor, size)
        self._held = 0

    def read_into(self, buffer: Any) -> int:
        count = os.readv(self._descriptor, [buffer])
        self._held += count
        if self._held >= _DROP_EVERY:
            self._drop(os.lseek(self._descriptor, 0, os.SEEK_CUR))
        return count

    def finish(self) -> None:
        self._drop(0)  # a length of zero means the whole file

    def _drop(self, length: int) -> None:
        if self._drops:
            os.posix_fadvise(self._descriptor, 0, length, os.POSIX_FADV_DONTNEED)
        self._held = 0


def _is_cached(descriptor: int, size: int) -> bool:
    """Whether both ends of the file can be read without waiting for the disk."""
    try:
        for offset in (0, max(size - 1, 0)):
            os.preadv(descriptor, [bytearray(1)], offset, os.RWF_NOWAIT)
    except (OSError, NotImplementedError, AttributeError):  # it would have to wait, or this system cannot tell
        return False
    return True

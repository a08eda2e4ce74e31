"""Changes a folder. Content is only ever written inside the quarantine, so the site cannot see half a file."""

import errno
import os
import secrets
import shutil
import stat
import struct
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from itertools import islice

from stocktake.core.errors import Refused, Unreadable
from stocktake.integrations.file_store import QUARANTINE_FOLDER, Content
from stocktake.integrations.file_writer import NAME_TAKEN, Deletion, FileWriter
from stocktake.integrations.folder.names import to_os
from stocktake.integrations.folder.read import Folder
from stocktake.integrations.quarantined import Ownership, in_quarantine

_MAY_PASS = (errno.ENOSPC, errno.EDQUOT, errno.EIO, errno.ESTALE, errno.ENOTCONN, errno.EROFS)
_NO_HARD_LINKS = (errno.EPERM, errno.ENOTSUP, errno.ENOSYS, errno.EMLINK)
_COPY_BYTES = 2**20
_NEIGHBOURS_ASKED = 50
_ENTRIES_READ = 1000
_ACL_HEADER_BYTES, _ACL_USER = 4, 2
_NOT_ALLOWED = (errno.EPERM, errno.EACCES, errno.EINVAL, errno.ENOTSUP)  # some disks know neither owner nor mode


class FolderWriter(FileWriter):
    def __init__(self, store: Folder) -> None:
        self._store = store
        self._root = to_os(store.real)
        self._quarantine_is_closed = False

    def holds(self, path: str) -> bool:
        with self._translated():
            try:
                os.lstat(self._root + to_os(path))
            except (FileNotFoundError, NotADirectoryError):
                self._store.require_same_root()
                return False
        return True

    def ownership(self, folder: str) -> Ownership | None:
        with suppress(OSError):
            return ownership_of(os.stat(self._root + to_os(folder)))
        return None

    def move(self, source: str, destination: str, folders: Mapping[str, Ownership] | None = None) -> None:
        with self._translated():
            old, new = self._unlinked(source), self._unlinked(destination)
            self._make_folders(destination, folders or {})
            if in_quarantine(destination):
                _rename_if_free(old, new)  # one atomic step; nothing but this plan writes to its folder
                return
            _put_in_place(old, new)
            self._drop_empty_folders(source)

    def write(self, path: str, content: Content, meant_for: str | None = None) -> None:
        with self._translated():
            name = self._unlinked(path)
            self._make_folders(path, {})
            unfinished = f"{name}.part"
            try:
                with open(unfinished, "wb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
                    shutil.copyfileobj(content, file, _COPY_BYTES)
                    file.flush()
                    if meant_for:
                        os.utime(file.fileno(), (content.facts.modified, content.facts.modified))
                        make_fit(file.fileno(), self._root, to_os(meant_for))
                    os.fsync(file.fileno())
                os.rename(unfinished, name)
            finally:
                with suppress(FileNotFoundError):
                    os.unlink(unfinished)

    def delete(self, path: str, original: str | None = None) -> Deletion:
        deletion = Deletion()
        with self._translated():
            if self.holds(path):
                name = self._unlinked(path)
                self._close_quarantine()
                found = os.lstat(name)
                os.unlink(name)
                deletion = Deletion(found.st_size)
                if found.st_nlink > 1:
                    deletion = Deletion(0, found.st_size, "the file has other hard links")
        self._drop_empty_folders(path)
        return deletion

    @contextmanager
    def _translated(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            if error.errno in _MAY_PASS:
                raise Unreadable(f"cannot write in {self._store.real}: {error.strerror}") from error
            self._store.require_same_root()
            if error.errno == errno.EXDEV:
                raise Refused("its folder is on another volume than the root's quarantine") from error
            raise Refused(error.strerror or "cannot be moved") from error

    def _unlinked(self, path: str) -> str:
        """The file's name for `os`, unless a folder on the way is a link or `..`, which could lead anywhere."""
        self._store.require_same_root()
        folder = path.rpartition("/")[0]
        if folder and self._store.links.lie_on(folder):
            raise Refused("a folder on its path is now a symbolic link")
        return self._root + to_os(path)

    def _close_quarantine(self) -> None:
        """A web server often serves the whole root, and must not list or serve what is in the quarantine."""
        if self._quarantine_is_closed:
            return
        name = self._root + QUARANTINE_FOLDER
        with suppress(FileExistsError):
            os.mkdir(name, 0o700)
        if (mode := os.stat(name).st_mode) & 0o077:
            with suppress(PermissionError):  # some disks know no modes; files must still be able to come back
                os.chmod(name, mode & 0o7700)
        self._quarantine_is_closed = True

    def _make_folders(self, path: str, known: Mapping[str, Ownership]) -> None:
        """One level at a time, so that a root that has been unmounted is not made anew."""
        self._close_quarantine()
        folder = ""
        for part in path.split("/")[:-1]:
            above, folder = self._root + to_os(folder), f"{folder}{part}/"
            if os.path.lexists(above + to_os(part)):
                continue
            if in_quarantine(path):
                with suppress(FileExistsError):
                    os.mkdir(above + to_os(part), 0o700)
            else:
                _make_folder(above, to_os(part), known.get(folder) or ownership_of(os.stat(above)))

    def _drop_empty_folders(self, quarantined: str) -> None:
        with suppress(OSError):  # the first folder that still holds something ends this
            while (quarantined := os.path.dirname(quarantined)) != QUARANTINE_FOLDER and quarantined:
                os.rmdir(self._root + to_os(quarantined))


def _make_folder(above: str, name: str, ownership: Ownership) -> None:
    """It gets its name last, so that a crash cannot leave the site a folder that it may not write to."""
    draft = f"{above}.stocktake-{secrets.token_hex(4)}"
    os.mkdir(draft, 0o700)
    try:
        give(draft, ownership)
        if not os.path.lexists(above + name):
            os.rename(draft, above + name)
    finally:
        with suppress(FileNotFoundError):
            os.rmdir(draft)


def _rename_if_free(old: str, new: str) -> None:
    if os.path.lexists(new):
        raise Refused(NAME_TAKEN)
    os.rename(old, new)


def _put_in_place(old: str, new: str) -> None:
    """Link, then unlink: unlike a rename, a link cannot overwrite a file that the site writes at this moment."""
    try:
        os.link(old, new, follow_symlinks=False)
    except FileExistsError:
        if not os.path.samestat(os.lstat(old), os.lstat(new)):
            raise Refused(NAME_TAKEN) from None
    except OSError as error:
        if error.errno not in _NO_HARD_LINKS:
            raise
        _rename_if_free(old, new)
        return
    os.unlink(old)


def ownership_of(found: os.stat_result) -> Ownership:
    return Ownership(found.st_uid, found.st_gid, stat.S_IMODE(found.st_mode))


def give(target: str | int, ownership: Ownership) -> None:
    """As far as this user may. The owner changes last, since only the owner may change the rest."""
    _if_allowed(os.chown, target, -1, ownership.group)
    _if_allowed(os.chmod, target, ownership.mode)
    _if_allowed(os.chown, target, ownership.user, -1)


def make_fit(descriptor: int, root: str, path: str) -> None:
    """Like the file at `path`, or else its neighbours. Raises `Refused` if their owner could then not read it."""
    try:
        wanted = ownership_of(os.stat(root + path))
    except (FileNotFoundError, NotADirectoryError):
        wanted = _of_neighbours(root, os.path.dirname(path))
    give(descriptor, wanted)
    got = ownership_of(os.fstat(descriptor))
    # Where a file has an ACL, the group's bits are the most that a user named in it may do.
    group_bits_apply = got.group == wanted.group or wanted.user in _users_in_acl(descriptor)
    readable = stat.S_IROTH | (stat.S_IRGRP if group_bits_apply else 0)
    if got.user != wanted.user and not got.mode & readable:
        raise Refused(f"the worker may not give it to user {wanted.user}, who could then not read it")


def _users_in_acl(descriptor: int) -> list[int]:
    """Those whom a Linux ACL allows to read."""
    try:
        entries = os.getxattr(descriptor, "system.posix_acl_access")[_ACL_HEADER_BYTES:]
    except (OSError, AttributeError):
        return []
    return [user for kind, may, user in struct.iter_unpack("<HHI", entries) if kind == _ACL_USER and may & os.R_OK]


def _of_neighbours(root: str, folder: str) -> Ownership:
    """What most of the nearest files have. In a root without files, it follows from the root's own."""
    votes = Counter(islice(_files_below(root + folder), _NEIGHBOURS_ASKED))
    if not votes and folder:
        return _of_neighbours(root, os.path.dirname(folder))
    common = votes.most_common(1)[0][0] if votes else ownership_of(os.stat(root))
    return common._replace(mode=common.mode & (0o777 if votes else 0o666))


def _files_below(top: str) -> Iterator[Ownership]:
    """Those of the first folder that has any, looking at the shallowest first and at no hidden name."""
    folders, found = [top], False
    for folder in islice(folders, _NEIGHBOURS_ASKED):
        with suppress(OSError), os.scandir(folder) as entries:
            for entry in (entry for entry in islice(entries, _ENTRIES_READ) if not entry.name.startswith(".")):
                if entry.is_file(follow_symlinks=False):
                    found = True
                    yield ownership_of(entry.stat())
                elif entry.is_dir(follow_symlinks=False):
                    folders.append(entry.path)
        if found:
            return


def _if_allowed(change: Callable[..., None], *arguments: str | int) -> None:
    try:
        change(*arguments)
    except OSError as error:
        if error.errno not in _NOT_ALLOWED:
            raise

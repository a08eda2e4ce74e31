"""Quarantine in a folder. Nothing is ever copied, so a full disk or a crash cannot leave half a file."""

import errno
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from stocktake.errors import Refused, Unreadable
from stocktake.integrations.file_store import QUARANTINE_FOLDER
from stocktake.integrations.folder.read import Folder

_MAY_PASS = (errno.ENOSPC, errno.EDQUOT, errno.EIO, errno.ESTALE, errno.ENOTCONN, errno.EROFS)
_NO_HARD_LINKS = (errno.EPERM, errno.ENOTSUP, errno.ENOSYS, errno.EMLINK)
_TAKEN = "another file is there now"


class FolderVault:
    def __init__(self, store: Folder) -> None:
        self._store = store
        self._root = store.location

    def holds(self, path: str) -> bool:
        with self._translated():
            try:
                os.lstat(self._root + path)
            except (FileNotFoundError, NotADirectoryError):
                self._store.require_same_root()
                return False
        return True

    def move(self, source: str, destination: str) -> None:
        with self._translated():
            old, new = self._unlinked(source), self._unlinked(destination)
            self._store.require_same_root()
            self._make_folders(destination)
            if destination.startswith(f"{QUARANTINE_FOLDER}/"):
                _rename_if_free(old, new)  # one atomic step; nothing but this plan writes to its folder
                return
            _restore(old, new)
            self._drop_empty_folders(source)

    def delete(self, path: str) -> None:
        with self._translated():
            if self.holds(path):
                os.unlink(self._unlinked(path))
        self._drop_empty_folders(path)

    @contextmanager
    def _translated(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            if error.errno in _MAY_PASS:
                raise Unreadable(f"cannot move files: {error.strerror}") from error
            self._store.require_same_root()
            raise Refused(error.strerror or "cannot be moved") from error

    def _unlinked(self, path: str) -> str:
        """The file's address, unless a folder on the way has become a link, which could lead anywhere."""
        folder = os.path.dirname(self._root + path)
        if os.path.realpath(folder) != folder:
            raise Refused("a folder on its path is now a symbolic link")
        return self._root + path

    def _make_folders(self, path: str) -> None:
        # One level at a time, so that a root that has been unmounted is not made anew.
        folder = self._root
        for depth, name in enumerate(path.split("/")[:-1]):
            folder += f"{name}/"
            is_a_plans_own = depth == 1 and path.startswith(f"{QUARANTINE_FOLDER}/")
            with suppress(FileExistsError):
                os.mkdir(folder, 0o700 if is_a_plans_own else 0o777)

    def _drop_empty_folders(self, quarantined: str) -> None:
        with suppress(OSError):  # the first folder that still holds something ends this
            while (quarantined := os.path.dirname(quarantined)) != QUARANTINE_FOLDER and quarantined:
                os.rmdir(self._root + quarantined)


def _rename_if_free(old: str, new: str) -> None:
    if os.path.lexists(new):
        raise Refused(_TAKEN)
    os.rename(old, new)


def _restore(old: str, new: str) -> None:
    """Link, then unlink: unlike a rename, a link cannot overwrite a file that the site writes at this moment."""
    try:
        os.link(old, new, follow_symlinks=False)
    except FileExistsError:
        if not os.path.samestat(os.lstat(old), os.lstat(new)):
            raise Refused(_TAKEN) from None
    except OSError as error:
        if error.errno not in _NO_HARD_LINKS:
            raise
        _rename_if_free(old, new)
        return
    os.unlink(old)

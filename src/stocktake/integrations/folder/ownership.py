"""Gives new files and folders the owner and mode that the site expects. Every name here is in the form of `os`."""

import errno
import os
import stat
import struct
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import islice

from stocktake.errors import Refused
from stocktake.integrations.quarantined import Ownership

_NEIGHBOURS_ASKED = 50
_ENTRIES_READ = 1000
_ACL_HEADER_BYTES, _ACL_USER = 4, 2
_NOT_ALLOWED = (errno.EPERM, errno.EACCES, errno.EINVAL, errno.ENOTSUP)  # some disks know neither owner nor mode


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

"""Gives new files and folders the owner and mode that the site expects. Every name here is in the form of `os`."""

import os
import stat
from collections import Counter
from contextlib import suppress
from itertools import islice

from stocktake.integrations.quarantined import Ownership

_NEIGHBOURS_ASKED = 50


def ownership_of(found: os.stat_result) -> Ownership:
    return Ownership(found.st_uid, found.st_gid, stat.S_IMODE(found.st_mode))


def give(target: str | int, ownership: Ownership) -> None:
    """Only root may give a file away, and others can at most set its group. Some disks know neither owner nor mode."""
    for user, group in ((-1, ownership.group), (ownership.user, -1)):
        with suppress(PermissionError):
            os.chown(target, user, group)
    with suppress(PermissionError):
        os.chmod(target, ownership.mode)


def of_neighbours(root: str, folder: str) -> Ownership:
    """What most files in a folder have. If it is absent or empty, the nearest folder above it tells."""
    while not os.path.isdir(root + folder) and folder:
        folder = os.path.dirname(folder)
    votes = Counter[Ownership]()
    with os.scandir(root + folder) as entries:
        for entry in islice(entries, _NEIGHBOURS_ASKED):
            if entry.is_file(follow_symlinks=False) and not entry.name.startswith("."):
                with suppress(FileNotFoundError):
                    votes[ownership_of(entry.stat())] += 1
    if votes:
        common = votes.most_common(1)[0][0]
        return common._replace(mode=common.mode & 0o777)
    above = ownership_of(os.stat(root + folder))
    return above._replace(mode=above.mode & 0o666)

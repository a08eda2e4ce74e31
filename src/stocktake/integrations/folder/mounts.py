"""Tells where one folder lies in another by device and inode, since mounts can give a folder several real paths."""

import os
import re
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import NamedTuple

from stocktake.integrations.folder.names import real_path, to_os

MOUNT_TABLE = Path("/proc/self/mountinfo")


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
    """The path at which `inner` lies in `outer`, or None. Both are real paths, and all three end in a slash."""
    if inner.startswith(outer):
        return inner.removeprefix(outer)
    wanted = inode_of(inner)
    for name in _names_of(inner) if wanted else ():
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

"""Reads a file without pushing the site's own files out of the page cache."""

import os
from typing import Any

_DROP_EVERY = 16 * 2**20


class UncachedReader:
    """Drops the pages that it has read, unless the file was cached already, which means that the site uses it."""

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

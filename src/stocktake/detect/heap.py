"""Gives freed memory back to the system between the steps of a large comparison."""

import ctypes
from contextlib import suppress


def release_freed_memory() -> None:
    """glibc keeps what a thread frees for that thread alone, and the next step may run on another one."""
    with suppress(AttributeError, OSError, TypeError):  # other C libraries have no such call
        ctypes.CDLL(None).malloc_trim(0)

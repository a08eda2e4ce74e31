"""Standard output and error that outlive their reader.

A closed pipe or a full disk says nothing about the data that was checked, so it must change neither what a command
does nor its exit code.
"""

import errno
import io
import os
import select
import sys
from contextlib import suppress
from typing import Any, TextIO


class _Outlet(io.FileIO):
    """After the first write that fails, the rest are dropped."""

    failure: OSError | None = None

    def write(self, data: Any, /) -> int:
        try:
            while self.failure is None:
                written: int | None = super().write(data)
                if written is not None:
                    return written
                select.select([], [self], [])  # the parent process handed over a pipe that does not block
        except OSError as error:
            self.failure = error
        return len(data)


_stdout: _Outlet | None = None


def guard() -> None:
    global _stdout
    _stdout, sys.stdout = _guarded(sys.stdout)
    _, sys.stderr = _guarded(sys.stderr)


def _guarded(stream: TextIO | None) -> tuple[_Outlet, TextIO]:
    if stream is None:  # closed by the shell; holding its number keeps a database connection from getting it
        outlet = _Outlet(os.devnull, "w")
        outlet.failure = OSError(errno.EBADF, "it is closed")
    else:
        outlet = _Outlet(stream.fileno(), "w", closefd=False)
    by_line = isinstance(stream, io.TextIOWrapper) and (stream.line_buffering or stream.write_through)
    encoding = stream.encoding if stream else "utf-8"
    return outlet, io.TextIOWrapper(io.BufferedWriter(outlet), encoding, "backslashreplace", line_buffering=by_line)


def output_failure() -> OSError | None:
    """Why some of what has been printed did not arrive; None if all of it did."""
    sys.stdout.flush()
    return _stdout.failure if _stdout else None


def finish() -> None:
    """Say so if output was lost. A reader that has had enough, such as `head`, needs no telling."""
    with suppress(RuntimeError):  # a signal interrupted a write, and the stream is still locked
        if (failure := output_failure()) and failure.errno not in (errno.EPIPE, errno.EBADF):
            print(f"stocktake: The output is incomplete: {failure.strerror}.", file=sys.stderr)
        sys.stderr.flush()

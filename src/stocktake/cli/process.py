"""How the process ends: on a signal, and when its output cannot be written.

A closed pipe or a full disk says nothing about the data that was checked, so it must change neither what a command
does nor its exit code.
"""

import errno
import io
import os
import select
import signal
import sys
from contextlib import suppress
from typing import Any, TextIO

_received: list[int] = []


def stop_on_signals() -> None:
    """Each of these unwinds the command as Ctrl-C does. One that the caller ignores, as `nohup` does, stays ignored."""
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) is not signal.SIG_IGN:
            signal.signal(number, _interrupt)


def _interrupt(number: int, _frame: object) -> None:
    _received.append(number)
    _cancel_queries()
    raise KeyboardInterrupt


def exit_if_interrupted() -> None:
    """End the process without waiting for its threads, which may have begun new queries while it unwound."""
    if _received:
        try:
            _cancel_queries()
        finally:
            os._exit(128 + _received[0])


def _cancel_queries() -> None:
    # A signal can arrive in the middle of an import. A command that has not loaded this module has no query running.
    if cancel := getattr(sys.modules.get("stocktake.db.connections"), "cancel_running_queries", None):
        cancel()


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

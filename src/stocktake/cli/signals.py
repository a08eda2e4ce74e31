"""Stops a command when it is asked to, and leaves no query of its own running on the server."""

import os
import signal
import sys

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

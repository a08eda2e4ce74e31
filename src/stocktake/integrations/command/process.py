"""Runs a program, and yields its lines within limits of time and length."""

import os
import selectors
import signal
import subprocess
import time
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import timedelta
from pathlib import Path
from typing import IO, NamedTuple

from stocktake.errors import Unreadable
from stocktake.text import roughly

_LONGEST_LINE = 32 * 2**20
_POLL_SECONDS = 0.2


class Limits(NamedTuple):
    silence: timedelta
    in_all: timedelta
    is_cancelled: Callable[[], bool]


def output_lines(
    command: Sequence[str], folder: Path, environment: Mapping[str, str], limits: Limits
) -> Generator[bytes, None, None]:
    """Raises `Unreadable` after the last line, unless the program exits with 0."""
    program = command[0]
    try:
        # In a session of its own, the program can be ended together with all that it has started.
        process = subprocess.Popen(
            command,
            cwd=folder,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
    except OSError as error:
        raise Unreadable(f"cannot run {program}: {error.strerror}") from error
    with process:
        try:
            assert process.stdout is not None
            yield from _lines(_blocks(process.stdout, program, limits), program)
            exit_code = process.wait(limits.silence.total_seconds())
        except subprocess.TimeoutExpired:
            raise Unreadable(f"{program} closed its output, and did not exit") from None
        finally:
            if process.returncode is None:
                with suppress(ProcessLookupError, PermissionError):
                    os.killpg(process.pid, signal.SIGKILL)
    if exit_code:
        how = f"exited with {exit_code}" if exit_code > 0 else f"was ended by signal {-exit_code}"
        raise Unreadable(f"{program} {how}; run it by hand to see why")


def _blocks(output: IO[bytes], program: str, limits: Limits) -> Iterator[bytes]:
    started = heard = time.monotonic()
    with selectors.DefaultSelector() as selector:
        selector.register(output, selectors.EVENT_READ)
        while not limits.is_cancelled():
            if selector.select(_POLL_SECONDS):
                if not (block := os.read(output.fileno(), 2**16)):
                    return
                yield block
                heard = time.monotonic()
            elif time.monotonic() - heard > limits.silence.total_seconds():
                raise Unreadable(
                    f"{program} printed nothing for {roughly(limits.silence)} (see the mirror's `timeout`)"
                )
            if time.monotonic() - started > limits.in_all.total_seconds():
                raise Unreadable(f"{program} ran for over {roughly(limits.in_all)} (see the mirror's `timeout`)")
    raise Unreadable(f"{program} was stopped, because the check was cancelled")


def _lines(blocks: Iterator[bytes], program: str) -> Iterator[bytes]:
    rest = bytearray()
    for block in blocks:
        rest += block
        if b"\n" in block:
            *lines, rest = rest.split(b"\n")
            yield from map(bytes, lines)
        elif len(rest) > _LONGEST_LINE:
            raise Unreadable(f"{program} printed a line of over {_LONGEST_LINE // 2**20} MiB; print one point a line")
    yield bytes(rest)

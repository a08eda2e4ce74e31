"""An index that a program prints, one JSON object a line."""

import json
import os
import selectors
import signal
import subprocess
import time
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from contextlib import closing, suppress
from datetime import timedelta
from pathlib import Path
from typing import IO, Annotated, Any, NamedTuple

from stocktake.core.config.section import Before, Section
from stocktake.core.config.settings import Config
from stocktake.core.config.values import Interval
from stocktake.core.errors import Unreadable
from stocktake.core.text import roughly
from stocktake.integrations.index import Field, Index, Point, Surroundings, read_settings
from stocktake.integrations.payload import PayloadFilter, filter_field, parse_path, point_reader, values_at

_LONGEST_LINE = 32 * 2**20
_POLL_SECONDS = 0.2
_LONGEST_SILENCE = timedelta(minutes=1)


def _is_a_program_with_arguments(words: object) -> object:
    is_text = isinstance(words, list | tuple) and all(type(word) is str and "\0" not in word for word in words)
    if not (is_text and isinstance(words, list | tuple) and words and words[0]):
        raise ValueError('must be a program and its arguments, such as ["./export", "--all"]; no shell is used')
    return words


class CommandSettings(Section):
    command: Annotated[tuple[str, ...], Before(_is_a_program_with_arguments)]
    timeout: Interval | None = None
    filter: PayloadFilter | None = None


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


class CommandIndex(Index):
    kind = "command"

    def __init__(self, options: Mapping[str, Any], surroundings: Surroundings, option: str) -> None:
        self._settings = settings = read_settings(CommandSettings, options, option)
        self._surroundings = surroundings
        # The arguments are left out, because they may hold a password.
        self.label = f"the output of {settings.command[0]}"
        self.address = json.dumps(settings.command)
        self.filter = filter_field(settings.filter, option)

    def validate(self, field: Field, option: str) -> None:
        if field.source is not None and field.role != "filter":
            parse_path(field.source, option)

    def points(
        self, fields: Sequence[Field], *, ids: Sequence[str] | None = None, any_of: Sequence[Field] = ()
    ) -> Iterator[Point]:
        # The id and the vector are fields of the object like any other.
        read = point_reader([Field("id") if field.source is None else field for field in fields])
        vectors = {
            field.source: parse_path(field.source) for field in fields if field.role == "vector" and field.source
        }
        config, reader = self._surroundings.config, self._surroundings.reader
        timeout, in_all = self._settings.timeout, config.scan.statement_timeout
        limits = Limits(timeout or min(_LONGEST_SILENCE, in_all), timeout or in_all, lambda: reader.is_closed)
        printed = says_something = False
        with closing(output_lines(self._settings.command, config.folder, _environment(config), limits)) as lines:
            for number, line in enumerate(lines, 1):
                if line.strip():
                    point = self._parse(line, number)
                    point_id = next(iter(values_at(point, ("id",))), f"line {number}")
                    found = read(point_id, point, [name for name, path in vectors.items() if values_at(point, path)])
                    printed, says_something = True, says_something or "id" in point or any(found.values)
                    yield found
        if printed and not says_something:  # such as a server's error, which curl prints and calls a success
            raise Unreadable(f"no line of {self.label} has an id or the mirror's key")

    def _parse(self, line: bytes, number: int) -> dict[str, Any]:
        try:
            point = json.loads(line)
        except (ValueError, RecursionError):
            point = None
        if not isinstance(point, dict):
            raise Unreadable(f"line {number:,} of {self.label} is not a JSON object")
        return point


def _environment(config: Config) -> dict[str, str]:
    """This process's variables, without those by which Stocktake reaches its databases and its receivers."""
    mirrors = (mirror for registry in config.registry.values() for mirror in registry.mirror)
    urls = (config.urls.watched, config.urls.store, config.urls.cleanup)
    secret_names = {
        "DATABASE_URL",
        *(url.variable for url in urls),
        *(str(mirror.index_options.get("url_env")) for mirror in mirrors),
        *(receiver.url_env for receiver in (*config.notify.values(), config.heartbeat) if receiver),
        *(webhook.secret_env for webhook in config.webhook.values()),
    }
    secrets = {url.text for url in urls if url.text}
    return {
        name: value
        for name, value in os.environ.items()
        if name not in secret_names and not name.startswith(("STOCKTAKE_", "PG")) and value.strip() not in secrets
    }

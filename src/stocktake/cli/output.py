"""Prints data. Whatever came from a user is shown as text, never as markup or as a control sequence."""

import json
import re
import sys
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import is_dataclass
from datetime import date, datetime, timedelta
from decimal import Decimal
from functools import cache
from typing import TYPE_CHECKING

from stocktake.cli.process import output_failure
from stocktake.core.packing import batches
from stocktake.core.text import csv_lines, printable

if TYPE_CHECKING:
    from rich.console import Console

    from stocktake.detect.schedule import Progress

STYLES = {
    **dict.fromkeys(("failed", "critical", "high"), "red"),
    **dict.fromkeys(("unverified", "stale", "warning", "skipped", "not restored", "interrupted"), "yellow"),
    **dict.fromkeys(("verified", "resolved"), "green"),
}
_PIPE_WIDTH = 10_000  # in a pipe, a row stays on one line for grep
_COMMAND = re.compile("`stocktake [^`]+`")
_RAW_IN_JSON = re.compile("[\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


@cache
def console() -> "Console":
    from rich.console import Console

    width = None if sys.stdout.isatty() else _PIPE_WIDTH
    return Console(markup=False, highlight=False, emoji=False, width=width)


def say(text: str = "", style: str | None = None, *, indent: int = 0) -> None:
    if not sys.stdout.isatty():
        print(" " * indent + printable(text))
        return
    # A command that is broken across lines cannot be pasted, so it wraps as one word.
    whole = _COMMAND.sub(lambda found: found[0].replace(" ", "\0"), printable(text))
    width = max(console().width - indent, 20)
    lines = textwrap.wrap(whole, width, break_long_words=False, break_on_hyphens=False) or [""]
    say_verbatim("\n".join(lines).replace("\0", " "), style, indent=indent)


def warn(text: str) -> None:
    """For what a person should know while standard output holds data."""
    print(printable(text), file=sys.stderr)


def say_verbatim(text: str, style: str | None = None, *, indent: int = 0) -> None:
    """Lines that a person will copy, such as TOML. They are never wrapped."""
    for line in text.removesuffix("\n").split("\n"):
        if sys.stdout.isatty():
            console().print(" " * indent + printable(line), style=style, soft_wrap=True)
        else:
            print(" " * indent + printable(line))


def print_table(headers: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    from rich.table import Table
    from rich.text import Text

    cells = list(rows)
    table = Table(box=None, pad_edge=False, header_style="bold")
    for index, header in enumerate(headers):
        if any(type(row[index]) is int for row in cells):
            table.add_column(header, justify="right", no_wrap=True)
        else:
            table.add_column(header, overflow="fold")
    for row in cells:
        table.add_row(*(Text(shown(cell), STYLES.get(str(cell), "")) for cell in row))
    with console().capture() as captured:
        console().print(table)
    print("\n".join(line.rstrip() for line in captured.get().splitlines()))


def shown(value: object) -> str:
    if value is None:
        return "-"
    if isinstance(value, datetime):
        return value.astimezone().strftime("%Y-%m-%d %H:%M")
    return f"{value:,}" if type(value) is int else printable(str(value))


def print_json(value: object) -> None:
    pieces = json.JSONEncoder(indent=2, ensure_ascii=False, default=_jsonable).iterencode(value)
    texts = ("".join(batch) for batch in batches(pieces, 10_000))
    print_utf8(_RAW_IN_JSON.sub(lambda found: f"\\u{ord(found[0]):04x}", text) for text in texts)
    print_utf8(["\n"])


def print_csv(rows: Iterable[Iterable[object]]) -> None:
    print_utf8(map("".join, batches(csv_lines(rows), 1000)))


def print_utf8(texts: Iterable[str]) -> None:
    """Data formats are UTF-8 whatever the locale."""
    sys.stdout.flush()
    for text in texts:
        sys.stdout.buffer.write(text.encode())
        if output_failure():
            return


def _jsonable(value: object) -> object:
    if is_dataclass(value):
        return vars(value)
    if isinstance(value, date):
        return value.isoformat()
    if isinstance(value, timedelta):
        return value.total_seconds()
    return int(value) if isinstance(value, Decimal) and value == value.to_integral() else str(value)


@contextmanager
def progress(first_label: str, *, takes_long: bool = False) -> Iterator["Progress | None"]:
    """A progress bar on a terminal, gone when the work is done.

    It would get in the way of a pager, so with the output in a pipe, only work that takes long has one.
    """
    if not (sys.stderr.isatty() and (takes_long or sys.stdout.isatty())):
        yield None
        return
    from rich import progress as bars
    from rich.console import Console

    columns = (
        bars.SpinnerColumn(),
        bars.BarColumn(20),
        bars.TimeElapsedColumn(),
        bars.TextColumn("{task.description}", markup=False),
    )
    with bars.Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(first_label, total=None)
        yield lambda done, total, label: bar.update(
            task, completed=done, total=total, description=printable(label)[-48:]
        )

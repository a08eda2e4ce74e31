"""Keeps users' text as text wherever it is shown."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from datetime import timedelta

# Control characters, line separators, and the marks that reorder the text around them.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_FORMULA = re.compile(r"(?!-\d+(\.\d+)?\Z)\s*[=+\-@＝＋－＠]")
_NAMES_SHOWN = 5
_TIME_UNITS = (("day", 86400), ("hour", 3600), ("minute", 60), ("second", 1))


def printable(text: str) -> str:
    """Spell out the characters that a terminal or a page would act on."""
    return _UNPRINTABLE.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def csv_lines(rows: Iterable[Iterable[object]]) -> Iterator[str]:
    """Write rows as CSV in which no cell is a formula to a spreadsheet."""
    line = io.StringIO()
    plain, quoted = csv.writer(line), csv.writer(line, quoting=csv.QUOTE_ALL)
    for row in rows:
        cells = ["" if cell is None else printable(str(cell)) for cell in row]
        # In many locales a spreadsheet splits at semicolons, and would find a formula after one.
        writer = quoted if any(";" in cell for cell in cells) else plain
        writer.writerow(f"'{cell}" if _FORMULA.match(cell) else cell for cell in cells)
        yield line.getvalue()
        line.seek(0)
        line.truncate()


def plural(count: int, noun: str) -> str:
    if count == 1:
        return f"1 {noun}"
    return f"{count:,} {noun[:-1]}ies" if re.search("[^aeiou]y$", noun) else f"{count:,} {noun}s"


def some_of(names: Sequence[str]) -> str:
    """The first few of these names, for a sentence."""
    more = f" and {len(names) - _NAMES_SHOWN:,} more" if len(names) > _NAMES_SHOWN else ""
    return ", ".join(names[:_NAMES_SHOWN]) + more


def roughly(span: timedelta) -> str:
    """A length of time in its largest whole unit."""
    seconds = max(int(span.total_seconds()), 0)
    name, size = next((unit for unit in _TIME_UNITS if seconds >= unit[1]), _TIME_UNITS[-1])
    return plural(seconds // size, name)


def suggestion(word: str, choices: Iterable[str]) -> str:
    """A sentence that offers the nearest choice, with a leading space; empty if none is near."""
    import difflib

    by_folded = {choice.casefold(): choice for choice in choices}
    nearest = difflib.get_close_matches(word.casefold(), by_folded, n=1)
    return f" Did you mean '{by_folded[nearest[0]]}'?" if nearest else ""


def rough_size(byte_count: int) -> str:
    for unit, scale in (("TB", 10**12), ("GB", 10**9), ("MB", 10**6), ("kB", 10**3)):
        if byte_count >= scale:
            return f"{byte_count / scale:.1f} {unit}"
    return plural(byte_count, "byte")


def size(byte_count: int) -> str:
    return f"{rough_size(byte_count)} ({byte_count:,} bytes)" if byte_count >= 1000 else rough_size(byte_count)

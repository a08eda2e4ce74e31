"""What a template can do to a value: slices, padding, dates and the named filters."""

import hashlib
import re
from collections.abc import Callable
from datetime import UTC, datetime
from functools import partial
from operator import itemgetter, methodcaller

from stocktake.text import suggestion

# A step raises ValueError for a value that it cannot take. The template then gives that row no path.
Step = Callable[[str], str]

_DATE_PARTS = {"Y": "year:04", "m": "month:02", "d": "day:02", "H": "hour:02", "-m": "month", "-d": "day"}
_FIRST_MILLISECONDS = 10**11  # as seconds this is the year 5138, and as milliseconds 1973


def _split_extension(path: str) -> tuple[str, str]:
    rest, _, extension = path.rpartition(".")
    return (rest, extension) if rest and not rest.endswith("/") and "/" not in extension else (path, "")


def _digest(algorithm: str, value: str) -> str:
    return hashlib.new(algorithm, value.encode(), usedforsecurity=False).hexdigest()


_FILTERS: dict[str, Step] = {
    "lower": str.lower,
    "upper": str.upper,
    "nodash": methodcaller("replace", "-", ""),
    "name": lambda path: path.rpartition("/")[2],
    "folder": lambda path: path[: path.rfind("/") + 1],
    "stem": lambda path: _split_extension(path)[0],
    "ext": lambda path: _split_extension(path)[1],
    **{algorithm: partial(_digest, algorithm) for algorithm in ("md5", "sha1", "sha256")},
}


def _groups(width: int) -> Step:
    find = re.compile(f".{{{width}}}", re.DOTALL).findall
    return lambda value: "/".join(find(value))


def _up(levels: int) -> Step:
    def folder_above(path: str) -> str:
        folder, *below = path.rsplit("/", levels)
        if len(below) < levels or not folder.strip("/"):
            raise ValueError("has too few folders")
        return folder

    return folder_above


_FILTERS_WITH_A_NUMBER: dict[str, Callable[[int], Step]] = {
    "up": _up,
    "groups": _groups,
    "div": lambda divisor: lambda value: str(int(value) // divisor),
    "mod": lambda divisor: lambda value: str(int(value) % divisor),
}


def named_filter(text: str) -> Step:
    """The step for `lower` or `div(1000)`."""
    name, _, argument = text.partition("(")
    if name in _FILTERS_WITH_A_NUMBER:
        if not re.fullmatch(r"[1-9]\d{0,8}\)", argument):
            raise ValueError(f"'{name}' takes a number above zero, as in {name}(3)")
        return _FILTERS_WITH_A_NUMBER[name](int(argument[:-1]))
    if text not in _FILTERS:
        names = [*_FILTERS, *_FILTERS_WITH_A_NUMBER]
        raise ValueError(f"there is no filter '{text}'.{suggestion(name, names) or ' There are ' + ', '.join(names)}")
    return _FILTERS[text]


def slice_of(text: str) -> Step:
    """The step for what stands between square brackets, as in Python."""
    found = re.fullmatch(r"(-?\d{1,4})|(-?\d{1,4})?:(-?\d{1,4})?", text)
    if not found:
        raise ValueError(f"[{text}] is no slice; write [0:2], [2:], [-2:] or [0]")
    index, start, end = (int(number) if number else None for number in found.groups())
    return itemgetter(slice(start, end) if index is None else slice(index, index + 1 or None))


def formatted(text: str) -> Step:
    """The step for what follows a colon: a width to pad to, or the parts of a date."""
    if re.fullmatch(r"0[1-9]\d?", text):
        return methodcaller("zfill", int(text))
    parts = re.split(r"%(-?.?)", text)
    if len(parts) == 1 or not all(part in _DATE_PARTS for part in parts[1::2]):
        raise ValueError(f"':{text}' is neither a width, such as :07, nor a date made of %Y, %m, %d, %H, %-m and %-d")
    parts[1::2] = (f"{{0.{_DATE_PARTS[part]}}}" for part in parts[1::2])
    pattern = "".join(parts)
    return lambda value: pattern.format(_moment(value))


def _moment(value: str) -> datetime:
    """A date, a timestamp, or seconds or milliseconds since 1970. One with a time zone is moved to UTC."""
    try:
        if re.fullmatch(r"\d+(\.\d+)?", value):
            number = float(value)
            return datetime.fromtimestamp(number / 1000 if number >= _FIRST_MILLISECONDS else number, UTC)
        moment = datetime.fromisoformat(value)
        return moment.astimezone(UTC) if moment.tzinfo else moment
    except (OverflowError, OSError) as error:
        raise ValueError("is no date") from error

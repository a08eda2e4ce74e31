"""The kinds of value that options take."""

import re
from collections.abc import Callable
from datetime import timedelta
from typing import Annotated

from stocktake.core.config.section import Before

_SECONDS = {
    spelling: seconds
    for seconds, spellings in {
        0.001: "ms msec millisecond milliseconds",
        1: "s sec secs second seconds",
        60: "m min mins minute minutes",
        3600: "h hr hrs hour hours",
        86400: "d day days",
        604800: "w week weeks",
    }.items()
    for spelling in spellings.split()
}
_BYTES = {"b": 1, "byte": 1, "bytes": 1} | {
    prefix + ending: base**power
    for power, prefix in enumerate("kmgt", 1)
    for ending, base in (("", 1000), ("b", 1000), ("ib", 1024))
}
_FLAGS = dict.fromkeys(("true", "yes", "on", "t", "y", "1"), True)
_FLAGS |= dict.fromkeys(("false", "no", "off", "f", "n", "0"), False)
_DURATION_PART = r"(\d{1,12}(?:\.\d+)?)\s*([A-Za-z]+)\s*"
_LONGEST = timedelta(days=3650)
_LONGEST_TIMEOUT = timedelta(days=24)  # PostgreSQL counts timeouts in 32-bit milliseconds


def parse_duration(value: object) -> timedelta:
    """Read `10m`, `10 min`, `1h30m` or `1.5 hours`. A bare number has no unit, so only 0 is taken."""
    if isinstance(value, timedelta):
        return value
    text = str(value).strip()
    if text == "0":
        return timedelta()
    parts = re.findall(_DURATION_PART, text) if re.fullmatch(f"(?:{_DURATION_PART})+", text[:100]) else []
    if any(unit == "M" for _, unit in parts):
        raise ValueError(f"'{text}' could mean minutes or months; write 'm' for minutes or 'd' for days")
    if not parts or len(text) > 100 or any(unit.lower() not in _SECONDS for _, unit in parts):
        raise ValueError(f'{text[:40]!r} is not a length of time; write a number and a unit, such as "10m" or "24h"')
    seconds = sum(float(number) * _SECONDS[unit.lower()] for number, unit in parts)
    if seconds > _LONGEST.total_seconds():
        raise ValueError(f"'{text}' is longer than ten years")
    return timedelta(seconds=seconds)


def parse_size(value: object) -> int:
    """Read `200MB`, `1.5 GiB` or `0B`, in bytes. A bare number has no unit, so only 0 is taken."""
    text = str(value).strip()
    found = re.fullmatch(r"(\d{1,15}(?:\.\d{1,6})?)\s*([A-Za-z]+)", text)
    if text == "0":
        return 0
    if not found or found[2].lower() not in _BYTES:
        raise ValueError(f'{text[:40]!r} is not a size; write a number and a unit, such as "200MB" or "2GB"')
    return int(float(found[1]) * _BYTES[found[2].lower()])


def _flag(value: object) -> bool:
    if (flag := _FLAGS.get(str(value).lower())) is None:
        raise ValueError("must be true or false")
    return flag


def _number(value: object) -> float:
    try:
        return float(str(value))
    except ValueError:
        raise ValueError("must be a number") from None


def _whole_number(value: object) -> int:
    if not (number := _number(value)).is_integer():
        raise ValueError("must be a whole number")
    return value if type(value) is int else int(number)


def between(least: float, most: float = float("inf")) -> Callable[[float], float]:
    def within_limits(value: float) -> float:
        if not least <= value <= most:
            raise ValueError(f"must be at most {most}" if value > most else f"must be at least {least}")
        return value

    return within_limits


def above_zero(value: float) -> float:
    if not value > 0:
        raise ValueError("must be greater than 0")
    return value


def _positive(value: timedelta) -> timedelta:
    if value < timedelta(milliseconds=1):
        raise ValueError("must be longer than zero")
    return value


def _timeout(value: timedelta) -> timedelta:
    if value > _LONGEST_TIMEOUT:
        raise ValueError(f"must be at most {_LONGEST_TIMEOUT.days} days")
    return value


def _text(value: str) -> str:
    if not value.strip():
        raise ValueError("must not be empty")
    if "\0" in value:
        raise ValueError("must not hold a NUL character")
    return value


def _statement(value: str) -> str:
    return _text(value.rstrip("; \t\r\n"))


def _takes_a_unit(statement: str) -> str:
    if "%(unit)s" not in statement or "'%(unit)s'" in statement:
        raise ValueError("must mention %(unit)s, without quotes around it")
    return statement


def _variable(value: str) -> str:
    # The value is not echoed: the usual mistake is to paste the secret itself.
    if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", value) or value.startswith("whsec_"):
        raise ValueError("must be the name of an environment variable, not the secret itself")
    return value


def listed(value: object) -> object:
    """Lets one value, or one section, stand for a list of one."""
    return (value,) if isinstance(value, str | dict) else value


Flag = Annotated[bool, Before(_flag)]
Number = Annotated[float, Before(_number)]
WholeNumber = Annotated[int, Before(_whole_number)]
Duration = Annotated[timedelta, Before(parse_duration)]
Interval = Annotated[Duration, _positive]
Timeout = Annotated[Interval, _timeout]
Size = Annotated[int, Before(parse_size)]
Name = Annotated[str, _text]
Names = Annotated[tuple[Name, ...], Before(listed)]
Sql = Annotated[str, _statement]
UnitSql = Annotated[Sql, _takes_a_unit]
Variable = Annotated[str, _variable]

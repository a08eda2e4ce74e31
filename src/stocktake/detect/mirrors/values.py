"""Tells whether two spellings name the same key or the same version."""

import re
from datetime import UTC, datetime, timedelta
from decimal import Decimal

from stocktake.integrations.index import Scalar

_NUMBER = re.compile(r" *[+-]?[0-9]{1,100}(?:\.[0-9]{1,100})?(?:[eE][+-]?[0-9]{1,2})? *")
_UUID = re.compile("[0-9a-f]{32}")
_DATE = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}")
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_LATEST_EPOCH_SECONDS = 10**11  # the year 5138; a larger number counts milliseconds or less


def spelled(value: Scalar) -> str:
    """A value as text, with 2.0 as 2."""
    return str(value) if isinstance(value, str | int) else canonical(str(value))


def canonical(text: str) -> str:
    """The form that all spellings of a number, or of a UUID, share."""
    if text.isdigit() and text[0] != "0":
        return text
    if 32 <= len(text) <= 50:
        digits = text.lower().replace("-", "")
        if len(digits) != 32:
            digits = digits.strip().removeprefix("urn:uuid:").strip("{}")
        if is_uuid(digits):
            return digits
    if _NUMBER.fullmatch(text):
        number = Decimal(text)
        return str(int(number)) if number == int(number) else f"{number:f}".rstrip("0")
    return text


def has_one_spelling(form: str) -> bool:
    """Whether a canonical form is that of plain text, which matches only itself."""
    return not (is_number(form) or is_uuid(form))


def is_number(form: str) -> bool:
    return _NUMBER.fullmatch(form) is not None


def is_uuid(form: str) -> bool:
    """Whether a canonical form is that of a UUID."""
    return _UUID.fullmatch(form) is not None


def same_version(row: str, point: str, *, numeric: bool, row_step: Decimal) -> bool:
    """`numeric` says that one side is a number: as text, 1.10 is not 1.1. `row_step` is the column's precision."""
    if row == point:
        return True
    if (form := canonical(row)) == canonical(point):
        return numeric or is_uuid(form)
    if not (_DATE.match(row) or _DATE.match(point)):
        return False
    ours, theirs = instant(row), instant(point)
    if ours is None or theirs is None:
        return False
    # An index often keeps a time less finely than PostgreSQL does, whether it rounds or cuts.
    step = max(theirs[1], row_step if _DATE.match(row) else ours[1])
    return abs(ours[0] - theirs[0]) < step


def instant(text: str) -> tuple[Decimal, Decimal] | None:
    """Seconds since 1970, and the smallest step that the spelling can show. A time with no zone is in UTC."""
    if _NUMBER.fullmatch(text):
        seconds, step = Decimal(text), _step(text)
        while abs(seconds) > _LATEST_EPOCH_SECONDS:
            seconds, step = seconds / 1000, step / 1000
        return seconds, max(step, Decimal("1e-6"))
    try:
        moment = datetime.fromisoformat(text.removesuffix(" UTC"))
    except ValueError:
        return None
    since = (moment if moment.tzinfo else moment.replace(tzinfo=UTC)) - _EPOCH
    return Decimal(since // timedelta(microseconds=1)).scaleb(-6), _step(text)


def _step(text: str) -> Decimal:
    fraction = re.search(r"\.([0-9]{1,6})", text)
    return Decimal(1).scaleb(-len(fraction[1]) if fraction else 0)

"""Reads the keys of a point, and tells whether two spellings name the same row or the same version."""

import re
from collections.abc import Collection, Iterable, Sequence
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from typing import NamedTuple
from uuid import UUID

from psycopg.sql import SQL, Composable

from stocktake.core.units import NULL_KEY, key_parts
from stocktake.db.tables import INTEGER_TYPES, NUMBER_TYPES, Column
from stocktake.integrations.index import Scalar

_NUMBER = re.compile(r" *[+-]?[0-9]{1,100}(?:\.[0-9]{1,100})?(?:[eE][+-]?[0-9]{1,2})? *")
_UUID = re.compile("[0-9a-f]{32}")
_DATE = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}")
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_LATEST_EPOCH_SECONDS = 10**11  # the year 5138; a larger number counts milliseconds or less
_TEXT_FIELD, _NUMBER_FIELD = "t", "n"
_INTEGER = re.compile("-?[0-9]{1,19}")
_BITS = {"int2": 15, "int4": 31, "int8": 63}
# Types for which values are equal although their text is not.
_LOOSE_TYPES = ("citext", "bpchar", "bool", "timestamp", "timestamptz")
_RESPELLED = (*NUMBER_TYPES, *_LOOSE_TYPES)
# What an indexer writes when it turns a missing value into text.
_PLACEHOLDERS = frozenset({"None", "null", "NULL", "nil", "undefined", "NaN", "nan"})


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


class Key(NamedTuple):
    text: str  # spelled as a unit is, with commas between the parts
    form: str  # what all of its spellings share
    kinds: str  # a letter for each field, which says whether it held text or a number
    position: int  # in the point's list of keys


def joined(parts: Iterable[str]) -> str:
    return ",".join(part.replace("\\", "\\\\").replace(",", "\\,") for part in parts)


class KeyFormat:
    """How keys are written in the points. `width` is the number of columns in a row's key."""

    def __init__(self, prefix: str | None, width: int) -> None:
        self._prefix, self._width = prefix or "", width
        self.form = canonical if width == 1 else self._form_of_parts

    def _form_of_parts(self, text: str) -> str:
        return joined(map(canonical, self.parts(text)))

    def parts(self, text: str) -> list[str]:
        return [NULL_KEY if part is None else part for part in key_parts(text, self._width)]

    def read(self, fields: Sequence[Sequence[Scalar]]) -> list[Key]:
        """The distinct keys in a point's key fields. Lists are paired by position, and one value goes with each."""
        if len(fields) == 1 and len(fields[0]) == 1:
            key = self._key(fields[0], 0)
            return [key] if key else []
        count = max(map(len, fields))
        if any(len(values) not in (1, count) for values in fields):
            return []
        keys = (self._key([values[place % len(values)] for values in fields], place) for place in range(count))
        return list({key.form: key for key in keys if key}.values())

    def _key(self, values: Sequence[Scalar], position: int) -> Key | None:
        text, kinds = spelled(values[0]), _TEXT_FIELD if self._prefix or isinstance(values[0], str) else _NUMBER_FIELD
        if self._prefix:
            if not text.startswith(self._prefix) or text == self._prefix:
                return None
            text = text[len(self._prefix) :]
        if len(values) > 1:
            text = joined([text, *map(spelled, values[1:])])
            kinds += "".join(_TEXT_FIELD if isinstance(value, str) else _NUMBER_FIELD for value in values[1:])
        return Key(text, self.form(text), kinds, position)


class RowKeys(KeyFormat):
    """The same, for the key `columns` of a table."""

    def __init__(self, prefix: str | None, columns: Sequence[Column]) -> None:
        super().__init__(prefix, len(columns))
        self._columns = columns
        if any(column.base_type in _LOOSE_TYPES for column in columns):
            self.form = self._typed_form

    def _typed_form(self, text: str) -> str:
        parts = self.parts(text)
        forms = list(map(_form_in, self._columns, parts)) if len(parts) == self._width else parts
        return forms[0] if self._width == 1 else joined(forms)

    def is_other_spelling(self, unit: str, key: str, kinds: str) -> bool:
        """Whether a key names the row whose unit has the same form. As text, '007' and '7' are two keys."""
        return all(
            ours == theirs or kind == _NUMBER_FIELD or column.base_type in _RESPELLED or is_uuid(canonical(ours))
            for column, ours, theirs, kind in zip(
                self._columns, self.parts(unit), self.parts(key), kinds.ljust(self._width, _TEXT_FIELD), strict=True
            )
        )

    def unit_for(self, key: str) -> str | None:
        """The name that a row with this key would have, or None if no row could have it."""
        parts = self.parts(key)
        if len(parts) != self._width:
            return None
        values = [value for value in map(_as_stored, self._columns, parts) if value is not None]
        if len(values) < self._width:
            return None
        return values[0] if self._width == 1 else joined(values)

    def spellings(self, unit: str) -> set[str]:
        """The usual ways in which a table spells this key. Text may hold a UUID in several."""
        if self._width > 1 or self._columns[0].category != "S" or not is_uuid(form := canonical(unit)):
            return {unit}
        return {unit, *(case(each) for each in (form, str(UUID(form))) for case in (str.lower, str.upper))}

    def near(self, forms: Collection[str]) -> tuple[Composable, list[list[str]]]:
        """A condition that holds at least for the rows with these forms, and that the key's index can often serve."""
        column, firsts = self._columns[0], {self.parts(form)[0] for form in forms}
        if NULL_KEY in firsts:
            return SQL("true"), []
        if column.base_type == "uuid":
            return SQL("{} = ANY ($1::text[]::uuid[])").format(column.sql), [list(filter(is_uuid, firsts))]
        if column.base_type in INTEGER_TYPES:
            integers = [form for form in firsts if _fits(form, "int8")]
            return SQL("{} = ANY ($1::text[]::bigint[])").format(column.sql), [integers]
        if column.base_type in ("text", "varchar") and all(map(has_one_spelling, firsts)):
            return SQL("{} = ANY ($1::text[])").format(column.sql), [list(firsts)]
        return SQL("true"), []


def _form_in(column: Column, text: str) -> str:
    if column.base_type.startswith("timestamp") and (moment := instant(text)):
        return f"{moment[0]:.6f}"
    if is_uuid(form := canonical(text.rstrip(" "))):
        return form
    if column.base_type in ("citext", "bool"):
        return text.lower()
    return text.rstrip(" ") if column.base_type == "bpchar" else canonical(text)


def _fits(form: str, integer_type: str) -> bool:
    limit = 1 << _BITS[integer_type]
    return _INTEGER.fullmatch(form) is not None and -limit <= int(form) < limit


def _as_stored(column: Column, text: str) -> str | None:
    """A value as the column would spell it, or None if the column could not hold it."""
    form = canonical(text)
    if text in _PLACEHOLDERS:
        return None
    if column.base_type in INTEGER_TYPES:
        return form if _fits(form, column.base_type) else None
    if column.base_type in NUMBER_TYPES:
        return form if is_number(form) else None
    if column.base_type == "uuid":
        return str(UUID(form)) if is_uuid(form) else None
    if column.base_type.startswith("timestamp"):
        return None  # an index may keep a time less finely, or in local time, so its row may well exist
    if column.base_type == "date":
        try:
            date.fromisoformat(text)
        except ValueError:
            return None
    return text if column.max_length is None or len(text) <= column.max_length else None

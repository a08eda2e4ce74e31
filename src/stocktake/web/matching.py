"""Text search that gives the same answer under any database locale, and is quick without an index."""

import re
import string
import unicodedata
from collections.abc import Callable

from psycopg.sql import Composable, Identifier

from stocktake.db.queries import Queries

QUERIES = Queries(__file__)
_ASCII_LOWER = str.maketrans(string.ascii_uppercase, string.ascii_lowercase)


def found_in(column: str) -> Composable:
    """The SQL condition that `column` holds the text whose `patterns` are the query's parameters."""
    return QUERIES["found"].format(text=Identifier(column))


def patterns(wanted: str) -> dict[str, object]:
    """Each is None where it would rule out nothing more."""
    wanted = _tidy(wanted)
    parts = re.findall(r"[\0-\x7f]+", _fold(wanted))
    return {
        "accent": _accent_patterns(wanted),
        "ascii": _containing(parts) if parts else None,
        "exact": None if wanted.isascii() else _expression(wanted),
    }


def matcher(wanted: str) -> Callable[[str], bool]:
    """The same search, for text that is already in memory."""
    expression = re.compile(_expression(_tidy(wanted)))
    return lambda text: not expression.pattern or bool(expression.search(_fold(text)))


def _tidy(wanted: str) -> str:
    return unicodedata.normalize("NFC", wanted.strip())


def _fold(text: str) -> str:
    """What `lower(text COLLATE "C")` gives."""
    return text.translate(_ASCII_LOWER)


def _spellings(letter: str) -> list[str]:
    """A letter in each case, composed and as macOS decomposes file names."""
    upper = letter.upper()
    ending_a_word = f"A{upper}".lower()[1:]  # Greek sigma has a third form
    cases = (letter, letter.lower(), letter.title(), upper, upper.lower(), ending_a_word)
    return sorted({_fold(unicodedata.normalize(form, case)) for case in cases for form in ("NFC", "NFD")})


def _expression(wanted: str) -> str:
    """For folded text, in the syntax that Python and PostgreSQL share."""
    choices = (list(map(re.escape, _spellings(letter))) for letter in wanted)
    return "".join(f"(?:{'|'.join(each)})" if each[1:] else each[0] for each in choices)


def _accent_patterns(wanted: str) -> list[str] | None:
    """The forms of the most accented letter, which is likely to be the rarest, less any that need folding."""
    for letter in sorted(wanted, key=lambda each: (len(unicodedata.normalize("NFD", each)), each), reverse=True):
        forms = {re.sub(r"[\0-\x7f]", "", spelling) for spelling in _spellings(letter)}
        if all(forms):
            return [_containing([form]) for form in sorted(forms)]
    return None


def _containing(parts: list[str]) -> str:
    return "%".join(["", *(re.sub(r"[\\%_]", r"\\\g<0>", part) for part in parts), ""])

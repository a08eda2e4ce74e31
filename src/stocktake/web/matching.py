"""Text search that gives the same answer under any database locale, and is quick without an index."""

import re
import string
import unicodedata

_ASCII_LOWER = str.maketrans(string.ascii_uppercase, string.ascii_lowercase)


def fold(text: str) -> str:
    """What `lower(text COLLATE "C")` gives."""
    return text.translate(_ASCII_LOWER)


def spellings(wanted: str) -> list[str]:
    """Folded text to look for. Other alphabets get their usual cases, composed and as macOS decomposes file names."""
    wanted = wanted.strip()
    cases = (wanted, wanted.lower(), wanted.upper(), wanted.title(), wanted.capitalize())
    return sorted({fold(unicodedata.normalize(form, case)) for case in cases for form in ("NFC", "NFD")})


def like_patterns(wanted: str) -> list[str] | None:
    """None if there is nothing to look for."""
    if not wanted.strip():
        return None
    return [_containing([spelling]) for spelling in spellings(wanted)]


def rough_pattern(wanted: str) -> str | None:
    """The ASCII parts that all spellings share. Trying it first spares most rows the other patterns."""
    parts = re.findall(r"[ -~]+", fold(unicodedata.normalize("NFC", wanted.strip())))
    return _containing(parts) if parts and len(spellings(wanted)) > 2 else None


def _containing(parts: list[str]) -> str:
    return "%".join(["", *(re.sub(r"[\\%_]", r"\\\g<0>", part) for part in parts), ""])

"""What the catalog's data looks like in code: the shapes of its codes, and the names of its stored counts."""

import re
from collections import Counter
from collections.abc import Sequence

from stocktake.catalog.table import STORED_COUNTS

_SPELLINGS = {
    spelling: name
    for name in STORED_COUNTS
    for spelling in (name, name.upper(), name.replace("_c", "C"), name.replace("_", "-"))
}
COUNT_PATTERN = "|".join(_SPELLINGS)
# In one case throughout, because `Select 'CAT-001' from the list` is a sentence.
STATEMENT_PATTERN = r"(?:SELECT|WITH|INSERT|UPDATE|DELETE|MERGE|CREATE|select|with|insert|update|delete|merge|create)\s"

_WORD_AND_NUMBER = re.compile(r"([A-Za-z]+(?:[-_.:][A-Za-z]+)*[-_.:]?)(\d{2,}|(?<=[-_.:])\d)((?:[-_.]\d+)*)")
_CAPITALS = re.compile(r"([A-Z][A-Z0-9]+)-[A-Z0-9]+(?:[-_.][A-Z0-9]+)*")
_CONSTANT = re.compile(r"([A-Z][A-Z0-9]+[_.:/])[A-Z0-9][A-Z0-9_.-]*")
# A catalog may use one of these prefixes, but most strings that start with them name a standard.
_STANDARDS = re.compile("AES|CP|CRC|CVE|DES|ECMA|HTTP|IEEE|ISO|PEP|RFC|RSA|SHA|TLS|UCS|US|UTF|WIN")


def stored_count(name: str) -> str | None:
    """The stored count that `record_count`, `recordCount`, `RECORD_COUNT` or `record-count` names."""
    return _SPELLINGS.get(name)


class Vocabulary:
    """Patterns here are valid both for Python and for ast-grep, so they use no look-around."""

    def __init__(self, codes: Sequence[str]) -> None:
        shapes = sorted({*filter(None, map(_shape, codes)), *_shared_shape(codes)})
        self.code_pattern = "|".join(shapes) or None
        self._code = re.compile(self.code_pattern or r"\A(?!)")

    def is_code(self, literal: str) -> bool:
        return bool(self._code.fullmatch(literal))

    def appears_in(self, text: str) -> bool:
        """Whether `text` could hold a finding. Most files cannot, and need no parsing."""
        if any(spelling in text for spelling in _SPELLINGS):
            return True
        return any(
            _stands_alone(text[max(found.start() - 1, 0) : found.start()], text[found.end() : found.end() + 1])
            for found in self._code.finditer(text)
        )


def _stands_alone(before: str, after: str) -> bool:
    return not (before.isalnum() or before == "-" or after.isalnum())


def _shape(code: str) -> str | None:
    """`CAT-006` teaches `CAT-` and any capitals or digits; `cat_006` only `cat_` and three digits; `posts` nothing."""
    if (capitals := _CAPITALS.fullmatch(code)) and not _STANDARDS.fullmatch(capitals[1]):
        return f"{capitals[1]}-[A-Z0-9]+(?:[-_.][A-Z0-9]+)*"
    if numbered := _WORD_AND_NUMBER.fullmatch(code):
        return re.sub(r"\d+", lambda digits: f"[0-9]{{{len(digits[0])}}}", re.escape(numbered[0]))
    return None


def _shared_shape(codes: Sequence[str]) -> list[str]:
    """`REG_TOOLS` looks like any constant, so its prefix counts only where most of the catalog has it."""
    prefixes = Counter(found[1] for code in codes if (found := _CONSTANT.fullmatch(code)))
    shared = (prefix for prefix, times in prefixes.items() if times > max(len(codes) / 2, 1))
    return [f"{re.escape(prefix)}[A-Z0-9][A-Z0-9_.-]*" for prefix in shared]

"""Text search that gives the same answer under any database locale, and is quick without an index."""

import copy
import re
import string
import unicodedata
from collections.abc import Sequence

from psycopg.sql import SQL, Composable, Placeholder

_ASCII_LOWER = str.maketrans(string.ascii_uppercase, string.ascii_lowercase)
_MOST_WORDS = 12  # each is a condition of its own, so the rest of a longer search counts as one
# In decomposed text these belong to the letter before them: accents, Hangul's vowels and finals, and kana's marks.
_LETTER_ENDS = "(?:$|[^\u0300-\u036f\u1161-\u11ff\u3099\u309a])"
_PHRASE_OR_WORD = re.compile(r"""["“”]([^"“”]+)["“”]|([^\s,]+)""")

# The planner would sort the tests by its own idea of their cost.
_IN_ORDER = SQL("CASE WHEN {quick} THEN {slow} ELSE false END")
# Every match passes this. Most texts are ASCII, which is quicker to see than that they lack each form of a letter.
_HAS_ACCENT = SQL("""
    ({accent}::text[] IS NULL
     OR (octet_length({text}) <> char_length({text}) AND {text} COLLATE "C" LIKE ANY ({accent})))
""")
# The regular expression decides. It is slow, so a cheap test that every match passes comes first, and that settles
# the matter where both the word and the text are ASCII, or where the text has the word just as it was typed.
_HAS_WORD = SQL("""
    (({ascii}::text IS NULL OR strpos(lower({text} COLLATE "C"), {ascii}) > 0)
     AND (({is_ascii} AND octet_length({text}) = char_length({text}))
          OR strpos({text} COLLATE "C", {as_typed}) > 0 OR lower({text} COLLATE "C") ~ {exact}))
""")


class Search:
    """Words that must all be found, in any order, case and Unicode form. Each may be a part of a longer word.

    A comma divides words as a space does, because the name of a row with several key columns has commas of its own.
    What stands in quotes counts as one word.
    """

    def __init__(self, typed: str) -> None:
        # Tests run in this order, and a long or accented word is likely to be the rarest.
        self._words = tuple(sorted(set(_words(typed)), key=_rarity, reverse=True))
        self._expressions = {word: re.compile(_expression(word)) for word in self._words}

    def __bool__(self) -> bool:
        return bool(self._words)

    def lacking_in(self, text: str) -> tuple[str, ...]:
        """The words that this text does not have."""
        folded = _fold(text)
        return tuple(word for word in self._words if not self._expressions[word].search(folded))

    def only(self, words: tuple[str, ...]) -> "Search":
        narrower = copy.copy(self)
        narrower._words = words
        return narrower

    def matches(self, *texts: str) -> bool:
        """Whether each word is in one of these texts."""
        return not (self and self.lacking_in("\n".join(texts)))

    def condition(self, *texts: Composable) -> Composable:
        """The same test in SQL, for expressions of the type text. The query needs `parameters`."""
        words = self._for_each_word(_HAS_WORD, texts)
        if all(map(str.isascii, self._words)):
            return words
        return _IN_ORDER.format(quick=self._for_each_word(_HAS_ACCENT, texts), slow=words)

    def _for_each_word(self, test: SQL, texts: Sequence[Composable]) -> Composable:
        tests = []
        for number in range(len(self._words)):
            tests.append(_any_of([_test(test, number, text) for text in texts]))
        return _all_of(tests)

    @property
    def parameters(self) -> dict[str, object]:
        return {
            f"{name}_{number}": pattern
            for number, word in enumerate(self._words)
            for name, pattern in _patterns(word).items()
        }


def _words(typed: str) -> list[str]:
    typed = unicodedata.normalize("NFC", typed.strip())
    words: list[str] = []
    for found in _PHRASE_OR_WORD.finditer(typed):
        if len(words) == _MOST_WORDS - 1:
            return [*words, typed[found.start() :].strip('",')]
        words.append(found[1] or found[2])
    if typed and not words:  # nothing but commas
        return [typed]
    return words


def _test(test: SQL, word_number: int, text: Composable) -> Composable:
    places = {
        name: Placeholder(f"{name}_{word_number}") for name in ("accent", "ascii", "is_ascii", "as_typed", "exact")
    }
    return test.format(text=text, **places)


def _rarity(word: str) -> tuple[int, str]:
    return len(unicodedata.normalize("NFD", word).encode()), word


def _all_of(tests: Sequence[Composable]) -> Composable:
    return SQL("({})").format(SQL(" AND ").join(tests or [SQL("true")]))


def _any_of(tests: Sequence[Composable]) -> Composable:
    return SQL("({})").format(SQL(" OR ").join(tests))


def _patterns(word: str) -> dict[str, object]:
    """`accent` and `ascii` are None where they would rule out nothing."""
    parts = re.findall(r"[\0-\x7f]+", _fold(word))
    return {
        "accent": _accent_patterns(word),
        "ascii": max(parts, key=len, default=None),
        "is_ascii": word.isascii(),
        "as_typed": f"{word} ",
        "exact": _expression(word),
    }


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
    return "".join(f"(?:{'|'.join(each)})" if each[1:] else each[0] for each in choices) + _LETTER_ENDS


def _accent_patterns(wanted: str) -> list[str] | None:
    """The forms of the most accented letter, which is likely to be the rarest, less any that need folding."""
    for letter in sorted(wanted, key=lambda each: (len(unicodedata.normalize("NFD", each)), each), reverse=True):
        forms = {re.sub(r"[\0-\x7f]", "", spelling) for spelling in _spellings(letter)}
        if all(forms):
            return [f"%{form}%" for form in sorted(forms)]
    return None

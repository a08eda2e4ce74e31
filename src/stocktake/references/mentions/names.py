"""Finds many file names in text, in one pass."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import chain, filterfalse
from typing import NamedTuple

from ahocorasick_rs import AhoCorasick, BytesAhoCorasick

from stocktake.references.mentions.spelling import composed, folded, folded_ascii, layers, spellings, stem_spellings

SEPARATOR = "\x1f"  # between the values, and the array elements, of one piece of text
_LONGEST_PATH = 1100
_HEAD = 8  # the matcher knows only this much of a pattern, since each character costs it some 50 bytes
_MOST_IDLE_HITS = 100_000  # on names that nobody asks about any more, before the matcher is built without them

# Scripts that put no space between words are left out: there, a neighbouring letter does not make a name longer.
_LETTER = r"(?=[\0-\u0dff\u1e00-\u1fff])[^\W_]"
_ENDS_IN_A_NAME = re.compile(rf"{_LETTER}[._-]?\Z")
_STARTS_IN_A_NAME = re.compile(rf"[._-]?{_LETTER}")
_REST_OF_A_NAME = re.compile(r"(?:[._-]*[^\W_]){0,255}")
_END_OF_A_VALUE = re.compile(rf"/?(?:[{SEPARATOR}\"'<)\r\n]|\Z)")
_OUTSIDE_A_PATH = (SEPARATOR, "\n", '"', "<", ">")


class Hit(NamedTuple):
    name: str  # the base name that was looked for
    path: str  # the name as the text has it, led by whatever may be its folders
    is_stem: bool  # whether it was the long stem that matched
    is_whole_value: bool  # whether `path` is all of its value
    ends_a_value: bool  # whether nothing but a slash follows it in its value, line, quotes, element or brackets
    was_composed: bool  # if not, the text may have `path` in another Unicode form


class NameFinder:
    def __init__(self, names: Iterable[str]) -> None:
        self._names = set(names)
        self._build()

    def _build(self) -> None:
        self._whole: defaultdict[str, list[str]] = defaultdict(list)
        self._anywhere: defaultdict[str, list[str]] = defaultdict(list)
        for name in self._names:
            stems = stem_spellings(name)
            for stem in stems:
                self._anywhere[stem].append(name)
            for spelling in spellings(name):
                if not any(_is_found_by(stem, spelling) for stem in stems):
                    self._whole[spelling].append(name)
        lengths: dict[str, tuple[int, ...]] = {}
        for pattern in chain(self._whole, self._anywhere):
            if len(pattern) not in (known := lengths.get(pattern[:_HEAD], ())):
                lengths[pattern[:_HEAD]] = (*known, len(pattern))
        # Most names begin in ASCII, in which folding and searching are several times as fast.
        plain, others = list(filter(str.isascii, lengths)), list(filterfalse(str.isascii, lengths))
        self._plain_heads = BytesAhoCorasick(list(map(str.encode, plain))), [lengths[head] for head in plain]
        self._other_heads = AhoCorasick(others, store_patterns=False), [lengths[head] for head in others]
        self._idle_hits = 0

    def forget(self, name: str) -> None:
        """This name need not be found again. It may still be, for a while."""
        self._names.discard(name)

    def hits(self, text: str) -> Iterator[Hit]:
        if self._idle_hits > _MOST_IDLE_HITS:
            self._build()
        for depth, written in enumerate(layers(text)):
            layer = composed(written)
            was_composed = layer == written
            for pattern, start in self._patterns_in(layer):
                for name, name_end, is_stem in self._names_at(layer, pattern, start, start + len(pattern)):
                    path = _path_before(layer, start) + layer[start:name_end]
                    is_whole_value = not depth and _is_whole_value(layer, name_end - len(path), name_end)
                    ends_a_value = bool(_END_OF_A_VALUE.match(layer, name_end))
                    yield Hit(name, path, is_stem, is_whole_value, ends_a_value, was_composed)

    def _patterns_in(self, layer: str) -> Iterator[tuple[str, int]]:
        for start, lengths in self._heads_in(layer):
            text = folded(layer[start : start + max(lengths)])
            for length in lengths:
                pattern = text[:length]
                if len(pattern) == length and (pattern in self._whole or pattern in self._anywhere):
                    yield pattern, start

    def _heads_in(self, layer: str) -> Iterator[tuple[int, tuple[int, ...]]]:
        """Where a head starts, with the lengths of the patterns that have it."""
        plain, lengths = self._plain_heads
        for number, start, _ in plain.find_matches_as_indexes(folded_ascii(layer), overlapping=True):
            yield start, lengths[number]
        others, lengths = self._other_heads
        if lengths and not layer.isascii():
            for number, start, _ in others.find_matches_as_indexes(folded(layer), overlapping=True):
                yield start, lengths[number]

    def _names_at(self, text: str, pattern: str, start: int, end: int) -> list[tuple[str, int, bool]]:
        """The names that a match stands for, each with where the name in the text ends, and whether by its stem."""
        whole, anywhere = self._whole.get(pattern, []), self._anywhere.get(pattern, [])
        self._idle_hits += self._names.isdisjoint(whole) and self._names.isdisjoint(anywhere)
        rest = _REST_OF_A_NAME.match(text, end) if anywhere else None
        found = [(name, rest.end(), True) for name in anywhere] if rest else []
        if (
            whole
            and not _ENDS_IN_A_NAME.search(text, max(start - 2, 0), start)
            and not _STARTS_IN_A_NAME.match(text, end)
        ):
            found += [(name, end, False) for name in whole]
        return found


def _is_found_by(stem: str, spelling: str) -> bool:
    """Whether a hit on the stem reaches to the end of the name, which it does not in `annual-report-2024.pdf (1)`."""
    return spelling.startswith(stem) and bool(_REST_OF_A_NAME.fullmatch(spelling, len(stem)))


def _path_before(text: str, start: int) -> str:
    earliest = max(start - _LONGEST_PATH, 0)
    for character in _OUTSIDE_A_PATH:
        earliest = max(earliest, text.rfind(character, earliest, start) + 1)
    return text[earliest:start]


def _is_whole_value(text: str, start: int, end: int) -> bool:
    return text[start - 1 : start] in ("", SEPARATOR) and text[end : end + 1] in ("", SEPARATOR)

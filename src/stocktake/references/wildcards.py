"""Paths with wildcards, and a way to hold a million of them against a million files.

A *pattern* is a rendered template. Each wildcard in it is a lone surrogate, which neither a row's value nor a file's
name can hold, so a `*` in a value is only a `*`. The text between the wildcards makes up its *pieces*.
"""

import os.path
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from operator import itemgetter

from stocktake.packing import batches
from stocktake.references.fingerprints import Fingerprints

WITHIN_A_NAME, ANYTHING, ANY_FOLDERS = "\ud800", "\ud801", "\ud802"
WILDCARDS = {"*": WITHIN_A_NAME, "**": ANYTHING, "**/": ANY_FOLDERS}
_WRITTEN_OUT = {ord(mark): text for text, mark in WILDCARDS.items()}
_MARK = re.compile(f"([{''.join(WILDCARDS.values())}])")


def is_pattern(text: str) -> bool:
    return not text.isascii() and _MARK.search(text) is not None


def show(pattern: str) -> str:
    """For a person, with the wildcards written out."""
    return pattern.translate(_WRITTEN_OUT)


def fixed_folder(pattern: str) -> str:
    """The folder in which the first wildcard stands."""
    start = _MARK.split(pattern, maxsplit=1)[0]
    return start[: start.rfind("/") + 1]


def fits(pattern: str, path: str) -> bool:
    return any(Patterns([pattern]).matching([path]))


class Patterns:
    """Finds the patterns that a path fits, in a time that does not depend on how many there are.

    It works from the path back to the pattern. It cuts the path wherever a piece could begin and end, puts wildcards in
    place of what lies between, and looks the result up. A cut that no pattern begins with is dropped at once.
    """

    def __init__(self, patterns: Iterable[str] = ()) -> None:
        self._forms: dict[tuple[str, ...], _Form] = {}
        self.update(patterns)

    def update(self, patterns: Iterable[str]) -> None:
        for batch in batches(patterns, 5000):
            by_wildcards: defaultdict[tuple[str, ...], list[list[str]]] = defaultdict(list)
            for parts in map(_MARK.split, batch):
                by_wildcards[tuple(parts[1::2])].append(parts[::2])
            for wildcards, pieces in by_wildcards.items():
                if wildcards not in self._forms:
                    self._forms[wildcards] = _Form(wildcards, pieces[0])
                self._forms[wildcards].add(pieces)

    def matching(self, paths: Iterable[str]) -> Iterator[tuple[str, str]]:
        """Each pattern with each path that fits it."""
        for batch in batches(paths if self._forms else (), 5000):
            for form in self._forms.values():
                yield from form.matching(batch)

    def may_reach(self, folder: str) -> bool:
        """False if no path in the folder can fit."""
        starts = (form.common_start for form in self._forms.values())
        return any(start.startswith(folder) or folder.startswith(start) for start in starts)

    def __bool__(self) -> bool:
        return bool(self._forms)


class _Form:
    """The patterns that have the same wildcards in the same order."""

    def __init__(self, wildcards: Sequence[str], example: Sequence[str]) -> None:
        self._pieces = [_Piece(wildcard) for wildcard in ("", *wildcards)]
        self.common_start = example[0]

    def add(self, patterns: Sequence[Sequence[str]]) -> None:
        beginnings = [""] * len(patterns)
        for piece, texts in zip(self._pieces, zip(*patterns, strict=True), strict=True):
            beginnings = list(map(piece.wildcard.join, zip(beginnings, texts, strict=True)))
            piece.add(texts, beginnings)
        self.common_start = os.path.commonprefix([self.common_start, *map(itemgetter(0), patterns)])  # noqa: RUF071

    def matching(self, paths: Sequence[str]) -> Iterable[tuple[str, str]]:
        start = self.common_start
        cuts = {(path, "", 0) for path in paths if path.startswith(start)}
        for piece in self._pieces[:-1]:
            cuts = piece.continuing(cuts)
        return self._pieces[-1].ending(cuts)


_Cut = tuple[str, str, int]  # a path, the beginning of a pattern, and where that beginning ends in the path


class _Piece:
    """What stands at one place in a form's patterns, and the wildcard before it."""

    def __init__(self, wildcard: str) -> None:
        self.wildcard = wildcard
        self._beginnings = Fingerprints()  # of each pattern, up to the end of this piece
        self._lengths: set[int] = set()
        self._first_characters: set[str] = set()
        self._last_characters: set[str] = set()

    def add(self, texts: Sequence[str], beginnings: Iterable[str]) -> None:
        self._beginnings.update(beginnings)
        self._lengths.update(map(len, texts))
        self._first_characters.update(map(itemgetter(slice(1)), texts))
        self._last_characters.update(map(itemgetter(slice(-1, None)), texts))

    def continuing(self, cuts: Iterable[_Cut]) -> set[_Cut]:
        return {
            (path, beginning, end)
            for path, before, at in cuts
            for start in self._starts(path, at)
            for length in self._lengths
            if (end := start + length) <= len(path)
            and (not length or path[end - 1] in self._last_characters)
            and (beginning := before + self.wildcard + path[start:end]) in self._beginnings
        }

    def ending(self, cuts: Iterable[_Cut]) -> set[tuple[str, str]]:
        return {
            (pattern, path)
            for path, before, at in cuts
            for length in self._lengths
            if (start := len(path) - length) >= at
            and path[start : start + 1] in self._first_characters
            and self._may_span(path, at, start)
            and (pattern := before + self.wildcard + path[start:]) in self._beginnings
        }

    def _starts(self, path: str, at: int) -> Sequence[int]:
        if not self.wildcard:
            return (at,)
        may_be_empty, firsts = "" in self._first_characters, self._first_characters
        starts = (start for start in range(at, len(path) + 1) if may_be_empty or path[start : start + 1] in firsts)
        return [start for start in starts if self._may_span(path, at, start)]

    def _may_span(self, path: str, start: int, end: int) -> bool:
        """Whether the wildcard can stand for this part of the path."""
        if self.wildcard == WITHIN_A_NAME:
            return path.find("/", start, end) < 0
        return start == end or self.wildcard == ANYTHING or (self.wildcard == ANY_FOLDERS and path[end - 1] == "/")

"""Paths with wildcards, and a way to hold a million of them against a million files.

A *pattern* is a rendered template. Each wildcard in it is a lone surrogate, which neither a row's value nor a file's
name can hold, so a `*` in a value is only a `*`. The text between the wildcards makes up its *pieces*.
"""

import os.path
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from operator import itemgetter

from stocktake.core.fingerprints import Fingerprints
from stocktake.core.packing import batches

WITHIN_A_NAME, ANYTHING, ANY_FOLDERS = "\ud800", "\ud801", "\ud802"
WILDCARDS = {"*": WITHIN_A_NAME, "**": ANYTHING, "**/": ANY_FOLDERS}
_WRITTEN_OUT = {ord(mark): text for text, mark in WILDCARDS.items()}
_MARK = re.compile(f"([{''.join(WILDCARDS.values())}])")
_MARK_OR_END = re.compile(f"([\0{''.join(WILDCARDS.values())}])")


def is_pattern(text: str) -> bool:
    return WITHIN_A_NAME in text or ANYTHING in text or ANY_FOLDERS in text


def show(pattern: str) -> str:
    """For a person, with the wildcards written out."""
    return pattern.translate(_WRITTEN_OUT)


def pieces_of(pattern: str) -> list[str]:
    """The text before, between and after the wildcards."""
    return _MARK.split(pattern)[::2]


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
            for wildcards, pieces in _split(batch):
                if wildcards not in self._forms:
                    self._forms[wildcards] = _Form(wildcards, pieces[0][0])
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


def _split(patterns: Sequence[str]) -> Iterator[tuple[tuple[str, ...], list[list[str]]]]:
    """For each sequence of wildcards, the first pieces of the patterns that have it, their second pieces, and so on."""
    wildcards = _MARK.findall(patterns[0])
    parts = _MARK_OR_END.split("\0".join(patterns) + "\0")
    if parts[1::2] == [*wildcards, "\0"] * len(patterns):  # as with one template
        step = 2 * (len(wildcards) + 1)
        yield tuple(wildcards), [parts[start:-1:step] for start in range(0, step, 2)]
        return
    alike = defaultdict(list)
    for pattern in patterns:
        alike[tuple(_MARK.findall(pattern))].append(pattern)
    for some in alike.values():
        yield from _split(some)


class _Form:
    """The patterns that have the same wildcards in the same order."""

    def __init__(self, wildcards: Sequence[str], first_piece: str) -> None:
        self._pieces = [_Piece(wildcard) for wildcard in ("", *wildcards)]
        self.common_start = first_piece

    def add(self, columns: Sequence[Sequence[str]]) -> None:
        """`columns` hold the text of each pattern for each piece."""
        beginnings = columns[0]
        for piece, texts in zip(self._pieces, columns, strict=True):
            if piece.wildcard:
                beginnings = list(map(piece.wildcard.join, zip(beginnings, texts, strict=True)))
            piece.add(set(texts), beginnings)
        self.common_start = os.path.commonprefix([self.common_start, *columns[0]])  # noqa: RUF071

    def matching(self, paths: Sequence[str]) -> Iterable[tuple[str, str]]:
        start = self.common_start
        cuts: Collection[_Cut] = [("", path, 0) for path in paths if path.startswith(start)]
        for piece in self._pieces[:-1]:
            cuts = piece.continuing(cuts)
        return self._pieces[-1].ending(cuts)


_Cut = tuple[str, str, int]  # the beginning of a pattern, a path, and where that beginning ends in the path


class _Piece:
    """What stands at one place in a form's patterns, and the wildcard before it."""

    def __init__(self, wildcard: str) -> None:
        self.wildcard = wildcard
        self._beginnings = Fingerprints()  # of each pattern, up to the end of this piece
        self._lengths: set[int] = set()
        self._first_characters: set[str] = set()
        self._last_characters: set[str] = set()

    def add(self, texts: Collection[str], beginnings: Iterable[str]) -> None:
        self._beginnings.update(beginnings)
        self._lengths.update(map(len, texts))
        self._first_characters.update(map(itemgetter(slice(1)), texts))
        self._last_characters.update(map(itemgetter(slice(-1, None)), texts))

    def continuing(self, cuts: Collection[_Cut]) -> Collection[_Cut]:
        """The cuts, taken past this piece in each way that some pattern allows."""
        if not self.wildcard and self._lengths == {0}:
            return cuts
        starts, wildcard, lasts = self._starts(cuts), self.wildcard, self._last_characters
        longer = []
        for length in self._lengths:
            longer += [
                (before + wildcard + path[start : start + length], path, start + length)
                for before, path, start in starts
                if start + length <= len(path) and (not length or path[start + length - 1] in lasts)
            ]
        return set(self._beginnings.select(longer, map(itemgetter(0), longer)))

    def ending(self, cuts: Collection[_Cut]) -> set[tuple[str, str]]:
        """The patterns that end with this piece where a path ends."""
        wildcard = self.wildcard
        if self._has_one_start:
            starts = self._starts(cuts)
        else:
            starts = []
            for length in self._lengths:
                starts += [
                    (before, path, start)
                    for before, path, at in cuts
                    if (start := len(path) - length) >= at
                    and path[start : start + 1] in self._first_characters
                    and self._may_span(path, at, start)
                ]
        matches = [(before + wildcard + path[start:], path) for before, path, start in starts]
        return set(self._beginnings.select(matches, map(itemgetter(0), matches)))

    @property
    def _has_one_start(self) -> bool:
        """Whether there is no wildcard, or it can end only at the next slash."""
        return not self.wildcard or (self.wildcard == WITHIN_A_NAME and self._first_characters == {"/"})

    def _starts(self, cuts: Collection[_Cut]) -> list[_Cut]:
        """Each cut, with each place at which the wildcard may end and this piece begin."""
        if not self.wildcard:
            return list(cuts)
        if self._has_one_start:
            return [(before, path, slash) for before, path, at in cuts if (slash := path.find("/", at)) >= 0]
        may_be_empty, starts = "" in self._first_characters, []
        for before, path, at in cuts:
            for start in range(at, len(path) + 1):
                may_begin = may_be_empty or path[start : start + 1] in self._first_characters
                if may_begin and self._may_span(path, at, start):
                    starts.append((before, path, start))
        return starts

    def _may_span(self, path: str, start: int, end: int) -> bool:
        """Whether the wildcard can stand for this part of the path."""
        if self.wildcard == WITHIN_A_NAME:
            return path.find("/", start, end) < 0
        return start == end or self.wildcard == ANYTHING or (self.wildcard == ANY_FOLDERS and path[end - 1] == "/")

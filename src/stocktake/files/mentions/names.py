"""Finds many file names in text in one pass, however they are spelled or encoded there.

An automaton finds where the first few characters of a name, its *head*, stand. Each such place is then compared with
the names in full, which is far slower, so the heads are made to pass over near misses too.
"""

import html
import json
import os.path
import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple
from urllib.parse import unquote

from ahocorasick_rs import AhoCorasick, BytesAhoCorasick, Implementation

LONG_STEM = 16  # a stem of this length is taken for an id, which counts wherever it stands
_MOST_LAYERS = 5
_SET_ASIDE = "\0"  # no name and no text in PostgreSQL holds it, and no escape is decoded to it

# Scripts that put no space between words are left out: there, a neighbouring letter does not make a name longer.
LETTER = r"(?=[\0-\u0dff\u1e00-\u1fff])[^\W_]"

_WORD = re.compile(rf"(?:{LETTER})+|[^\W_]")
_OUTLINE = bytes(byte if bytes([byte]).isalnum() else ord(" ") for byte in bytes(range(256)).lower())
_CONTROL_BYTE = re.compile(rb"[\0-\x08\x0e-\x1f]")
_READABLE = re.compile("[^\0-\x1f\ufffd]{3,}")
_UTF_16 = re.compile(rb"\0(?:[ -~]\0){4}")
_SURROGATE = re.compile("[\ud800-\udfff]")
_UUID = re.compile(r"([0-9a-f]{8})-?([0-9a-f]{4})-?([0-9a-f]{4})-?([0-9a-f]{4})-?([0-9a-f]{12})")
_FOLDED_LINE = re.compile(r"\n +")  # YAML breaks a long value at a space
_PLAIN_NAME = re.compile(r"[\w .,()=@~-]*", re.ASCII)
SEPARATOR = "\x1f"  # between the values, and the array elements, of one piece of text
_LONGEST_PATH = 1100
_SHORTEST_HEAD = 8
_CHARACTERS_IN_ALL_HEADS = 80_000  # few names are matched in full; each character costs the automaton memory
_MOST_HEADS_IN_A_TABLE = 12_000  # up to here the automaton is a lookup table, which is faster and far larger
_MOST_IDLE_HITS = 100_000  # on names that nobody asks about any more, before the automaton is built without them
_SHORTEST_NAME_IN_BINARY = 5  # random bytes spell any shorter name that has no extension

_ENDS_IN_A_NAME = re.compile(rf"{LETTER}[._-]?\Z")
_STARTS_IN_A_NAME = re.compile(rf"[._-]?{LETTER}")
_ENDS_IN_ASCII = re.compile(r"[A-Za-z0-9][._-]?\Z")
_REST_OF_A_NAME = re.compile(r"(?:[._-]*[^\W_]){0,255}")
_OUTSIDE_A_PATH = (SEPARATOR, "\n", '"', "<", ">")


def layers(text: str) -> Iterator[str]:
    """The text as it stands, and after each round of decoding that changes it.

    Nothing says how often a value was encoded, or whether `%20` in it is a space at all. So every layer is searched.
    """
    for _ in range(_MOST_LAYERS):
        yield text
        encoded, text = text, _decoded(text)
        if text == encoded:
            break
    if "\n" in text and len(lines := _FOLDED_LINE.split(text)) > 1:
        yield " ".join(lines)


def composed(text: str) -> str:
    return unicodedata.normalize("NFC", text)


def folded(layer: str) -> str:
    """What composed spellings share but for case, and `+` for a space. Each character keeps its place."""
    if layer.isascii():
        return layer.lower().replace("+", " ")
    # The dotted capital I would become two characters, and the sigma depends on its neighbours.
    return layer.replace("\u0130", "i").lower().replace("ς", "σ").replace("+", " ")


def outline(layer: str) -> bytes:
    """The letters and digits of `folded` that are ASCII, with a space for each other character."""
    return layer.replace("\u0130", "i").encode("latin-1", "replace").translate(_OUTLINE)


def words(text: str) -> list[str]:
    """Folded. In a script without spaces, each character is a word."""
    if text.isascii():
        return outline(text).decode().split()
    return _WORD.findall(folded(composed(text)))


def as_text(data: bytes) -> str:
    """Text in UTF-8, of which any byte may be Latin-1 instead."""
    return _as_latin1(data.decode(errors="surrogateescape"))


def text_in_binary(data: bytes) -> str:
    """All of it if it is text. Otherwise each stretch that is readable, on a line of its own."""
    if not _CONTROL_BYTE.search(data):
        return as_text(data)
    if _UTF_16.search(data):
        data += b"\n" + data.replace(b"\0\0\0", b"\n").replace(b"\0", b"")
    return "\n".join(_READABLE.findall(data.decode(errors="replace")))


def spellings(name: str) -> set[str]:
    """The folded forms in which a name, or a part of one, may stand in some layer of a text."""
    if _PLAIN_NAME.fullmatch(name):
        return {name.lower()}
    # A change of case may change the letters: ß becomes SS.
    forms = {_as_latin1(name), unicodedata.normalize("NFD", _as_latin1(name))}
    cases = {case for form in forms for case in (form, form.upper(), form.lower())}
    decoded = {folded(composed(layer)) for case in cases for layer in layers(case)}
    # In a text, a backslash at the name's end is taken for an escape of whatever follows, and is lost.
    return (decoded | {each.rstrip("\\") for each in decoded}) - {""}


def stem_spellings(name: str) -> set[str]:
    """The same for the name less its extension, if that is long. A UUID counts with and without its hyphens."""
    stem = name.rpartition(".")[0] or name
    if len(stem) < LONG_STEM:
        return set()
    uuid = _UUID.fullmatch(stem.lower())
    if uuid is None:
        return spellings(stem)
    parts = uuid.groups()
    return {"-".join(parts), "".join(parts), uuid[0]}


def _decoded(text: str) -> str:
    """Take off one layer each of backslash escapes, as in JSON, Markdown and PHP, and of HTML and percent encoding."""
    for encoding in _ENCODINGS:
        if encoding.start in text:
            text = encoding.take_off(text)
    return text


class _Encoding:
    """`start` begins every escape, and `own` is the escape of `start` itself."""

    def __init__(self, start: str, own: str, pattern: str, decode: Callable[[str], str], common: list[str]) -> None:
        self.start, self._own = start, re.compile(re.escape(own))
        self._common = [(re.compile(re.escape(escape)), decode(escape)) for escape in common]
        self._escapes = re.compile(f"({pattern})", re.ASCII)
        self._decode = lru_cache(4096)(lambda escape: decode(escape).replace(_SET_ASIDE, "\1"))

    def take_off(self, text: str) -> str:
        """Splitting at the few common escapes is faster than `str.replace`, and far faster than decoding each."""
        text = _SET_ASIDE.join(self._own.split(text))  # or what it yields would be taken for the start of an escape
        for escape, character in self._common:
            if self.start in text:
                text = character.join(escape.split(text))
        return (self.take_off_one_by_one(text) if self.start in text else text).replace(_SET_ASIDE, self.start)

    def take_off_one_by_one(self, text: str) -> str:
        parts = self._escapes.split(text)
        parts[1::2] = map(self._decode, parts[1::2])
        return "".join(parts)


def _as_latin1(text: str) -> str:
    """A byte that is not UTF-8 is read as Latin-1, which is what old uploads and their links mostly are."""
    return text if text.isascii() else _SURROGATE.sub(lambda found: chr(ord(found[0]) & 0xFF), text)


_ENCODINGS = (
    _Encoding(
        "\\",
        "\\\\",
        # Before a percent or HTML escape, a backslash is more likely part of a Windows path.
        r"\\(?:(?!%|&[#\w]\w+;)[ -/:-@[-`{-~bfnrt]|u[0-9a-fA-F]{4}(?:\\u[dD][c-fC-F][0-9a-fA-F]{2})?)",
        lambda escape: _as_latin1(json.loads(f'"{escape}"')) if escape[1].isalpha() else escape[1],
        common=['\\"', "\\n", "\\/"],
    ),
    _Encoding("&", "&amp;", r"&[#\w]\w{1,32};?", html.unescape, common=[]),
    _Encoding(
        "%",
        "%25",
        r"%[0-9a-fA-F]{2}(?:%[89abAB][0-9a-fA-F]){0,3}",
        lambda escape: _as_latin1(unquote(escape, errors="surrogateescape")),
        common=["%20"],
    ),
)


class Hit(NamedTuple):
    name: str  # the base name that was looked for
    layer: str  # the whole text, as far as it had been decoded
    start: int  # of the name in `layer`
    end: int
    is_stem: bool  # whether it was the long stem that matched
    was_decoded: bool
    was_composed: bool  # if not, the text may have the name in another Unicode form

    def path(self) -> tuple[str, bool]:
        """The name as the text has it, led by whatever may be its folders, and whether that is all of its value."""
        text, start = self.layer, max(self.start - _LONGEST_PATH, 0)
        for character in _OUTSIDE_A_PATH:
            start = text.rfind(character, start, self.start) + 1 or start
        starts_a_value = not start or text[start - 1] == SEPARATOR
        ends_a_value = self.end == len(text) or text[self.end] == SEPARATOR
        return text[start : self.end], starts_a_value and ends_a_value and not self.was_decoded

    @property
    def value(self) -> str:
        """The value in which the name stands."""
        end = self.layer.find(SEPARATOR, self.start)
        return self.layer[self.layer.rfind(SEPARATOR, 0, self.start) + 1 : end if end >= 0 else None]


class Layer(NamedTuple):
    """A text after some rounds of decoding, ready to be searched."""

    text: str
    was_composed: bool
    outline: bytes  # with a space in front, so a place in it is one further on than in `text`


def searchable(text: str) -> list[Layer]:
    found = []
    for written in layers(text):
        layer = composed(written)
        found.append(Layer(layer, layer == written, b" " + outline(layer)))
    return found


class NameFinder:
    def __init__(self, names: Iterable[str]) -> None:
        self._names = set(names)
        self._build()

    def _build(self) -> None:
        # The names for each spelling that counts only as a whole name, and for each long stem, which counts anywhere.
        self._whole: dict[str, tuple[str, ...]] = {}
        self._anywhere: dict[str, tuple[str, ...]] = {}
        for name in self._names:
            stems = stem_spellings(name)
            for stem in stems:
                self._anywhere[stem] = (*self._anywhere.get(stem, ()), name)
            for spelling in spellings(name):
                if not any(_is_found_by(stem, spelling) for stem in stems):
                    self._whole[spelling] = (*self._whole.get(spelling, ()), name)
        self._heads = _Heads(sorted(self._whole), sorted(self._anywhere))
        self._idle_hits = 0

    def forget(self, name: str) -> None:
        """This name need not be found again. It may still be, for a while."""
        self._names.discard(name)

    def hits(self, text: Sequence[Layer], *, is_binary: bool = False) -> Iterator[Hit]:
        """With `is_binary`, a letter may follow a name, as the next instruction does in a serialized object."""
        if self._idle_hits > _MOST_IDLE_HITS + len(self._names):
            self._build()
        for depth, (layer, was_composed, outlined) in enumerate(text):
            for start, lengths in self._heads.found_in(layer, outlined):
                candidate = folded(layer[start : start + max(lengths)])
                for length in lengths:
                    pattern = candidate[:length]
                    if len(pattern) == length and (pattern in self._whole or pattern in self._anywhere):
                        for name, end, is_stem in self._names_at(layer, pattern, start, is_binary):
                            yield Hit(name, layer, start, end, is_stem, depth > 0, was_composed)

    def _names_at(self, text: str, pattern: str, start: int, is_binary: bool) -> list[tuple[str, int, bool]]:
        """The names that a match stands for, each with where the name in the text ends, and whether by its stem."""
        whole, anywhere, end = self._whole.get(pattern, ()), self._anywhere.get(pattern, ()), start + len(pattern)
        if self._names.isdisjoint(whole) and self._names.isdisjoint(anywhere):
            self._idle_hits += 1
        found = []
        if anywhere and (rest := _REST_OF_A_NAME.match(text, end)):
            for name in anywhere:
                found.append((name, rest.end(), True))
        if whole and _stands_alone(text, start, end, is_binary):
            for name in whole:
                found.append((name, end, False))
        return found


class _Heads:
    """Finds where some patterns may start. Most begin in ASCII, in which searching is several times as fast."""

    def __init__(self, whole: Sequence[str], anywhere: Sequence[str]) -> None:
        """Both lists are sorted."""
        usual_length = max(_SHORTEST_HEAD, _CHARACTERS_IN_ALL_HEADS // max(len(whole) + len(anywhere), 1))
        # The lengths of the patterns that have each head.
        plain_whole: dict[bytes, tuple[int, ...]] = {}
        plain_stems: dict[bytes, tuple[int, ...]] = {}
        others: dict[str, tuple[int, ...]] = {}
        # In an outline, a space stands before a whole name. So `10.jpg` is not even looked at for the sake of `0.jpg`.
        for patterns, plain, start in ((whole, plain_whole, b" "), (anywhere, plain_stems, b"")):
            for pattern, head in zip(patterns, _heads_of(patterns, usual_length), strict=True):
                if not head.isascii():
                    others[head] = _with(others.get(head, ()), len(pattern))
                else:
                    key = start + outline(head)
                    plain[key] = _with(plain.get(key, ()), len(pattern))
        self._whole_names = len(plain_whole)
        self._plain_lengths = [*plain_whole.values(), *plain_stems.values()]
        is_small = len(self._plain_lengths) <= _MOST_HEADS_IN_A_TABLE
        kind = Implementation.DFA if is_small else Implementation.ContiguousNFA
        self._plain = BytesAhoCorasick([*plain_whole, *plain_stems], implementation=kind)
        self._others, self._other_lengths = AhoCorasick(others, store_patterns=False), list(others.values())

    def found_in(self, layer: str, outlined: bytes) -> Iterable[tuple[int, tuple[int, ...]]]:
        """Where a head starts, with the lengths of the patterns that have it, in the order of the text."""
        found: dict[int, tuple[int, ...]] = {}
        for number, start, _ in self._plain.find_matches_as_indexes(outlined, overlapping=True):
            place = start if number < self._whole_names else start - 1
            found[place] = _with(found.get(place, ()), *self._plain_lengths[number])
        if self._other_lengths and not layer.isascii():
            for number, start, _ in self._others.find_matches_as_indexes(folded(layer), overlapping=True):
                found[start] = _with(found.get(start, ()), *self._other_lengths[number])
        found.pop(-1, None)
        return sorted(found.items())


def _heads_of(patterns: Sequence[str], usual_length: int) -> Iterator[str]:
    """Names such as `holiday photo 12.jpg` differ only late, so each head reaches past what its neighbours share."""
    for place, pattern in enumerate(patterns):
        length = usual_length
        # Two may share a head, as the spellings of one UUID do.
        for other in (place - 2, place + 2):
            neighbour = patterns[other] if 0 <= other < len(patterns) else ""
            if len(pattern) > length and pattern[: length - 2] == neighbour[: length - 2]:
                length = len(os.path.commonprefix([pattern, neighbour])) + 3  # noqa: RUF071
        yield pattern[:length]


def _with(lengths: tuple[int, ...], *more: int) -> tuple[int, ...]:
    return tuple({*lengths, *more}) if lengths else more


def _stands_alone(text: str, start: int, end: int, is_binary: bool) -> bool:
    """Whether this part of the text is a whole name, and no part of a longer one."""
    before = text[max(start - 2, 0) : start]
    if not is_binary:
        return not _ENDS_IN_A_NAME.search(before) and not _STARTS_IN_A_NAME.match(text, end)
    if _ENDS_IN_ASCII.search(before):
        return False
    if "." in text[start + 1 : end - 1]:
        return True
    return end - start >= _SHORTEST_NAME_IN_BINARY


def _is_found_by(stem: str, spelling: str) -> bool:
    """Whether a hit on the stem reaches to the end of the name, which it does not in `annual-report-2024.pdf (1)`."""
    return spelling.startswith(stem) and bool(_REST_OF_A_NAME.fullmatch(spelling, len(stem)))

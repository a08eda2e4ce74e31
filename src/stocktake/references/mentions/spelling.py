"""The ways in which a file's name may be spelled in text."""

import html
import json
import re
import unicodedata
from collections.abc import Callable, Iterator
from functools import lru_cache
from urllib.parse import unquote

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
    return layer.replace("\u0130", "i").encode("ascii", "replace").translate(_OUTLINE)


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

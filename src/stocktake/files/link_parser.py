"""Finds the URLs in content: HTML with `srcset`, CSS, Markdown, JSON and plain text, in any mixture.

One pass of one pattern reads all of them, because real content mixes them freely. No part of the pattern can fail twice
over the same stretch of text, and nesting is limited, so the time is linear in the input.
"""

import html
import json
import re
from collections.abc import Iterator
from typing import NamedTuple
from urllib.parse import unquote

_DEEPEST = 4  # such as JSON that holds HTML, with an attribute that holds JSON
_LONGEST_URL = 4000

# Each part opens with one of a few signs, and looks back to see which. That lets the search skip plain words quickly.
_PARTS = re.compile(
    r"""
    [<`~=(\]/] (?:
        (?<=<) (?: !--.*?(?:-->|\Z) | (?:code|pre)\b[^<>]*+> (?: [^<]++ | </?span\b[^<>]*+> )*+ )
      | (?P<example> (?<=^`)``.*?(?:^```|\Z) | (?<=^~)~~[^~\n]*+\n.*?^~~~ | (?<=`)[^`\n]*+` )
      | (?<==) \s{0,20}+ (?P<quoted> "[^"]*+" | '[^']*+' )
      | (?<=(?i:url)\() \s{0,20}+ (?P<css> "[^"\n]*+" | '[^'\n]*+' | [^()"'\n]*+ ) \s{0,20}+ \)
      | (?<=\]) \( (?P<markdown> <[^<>\n]*+>[^()\n]*+ | (?: [^()\n\\] | \\[^\n] | \([^()\n]*+\) ){1,4000}+ ) \)
      | (?P<bare>
            (?: (?<=(?i:http):/) | (?<=(?i:https):/) | (?<=/)(?<![^\s(\[\]>"'=,;*_|]/) )
            (?: (?!&(?:quot|lt|gt|nbsp); | [,;]/) [^\s<>"'`\\|\[\]] )++
        )
    )
    """,
    re.VERBOSE | re.DOTALL | re.MULTILINE,
)
_NAME_BEFORE = re.compile(r"(?<![\w-])[\w-]++(?=\s*+\Z)")
_URL = re.compile(r"(?P<start>(?:(?i:https?):)?//)(?:[^/?#@]*+@)?(?P<host>[^/?#]*+)(?P<path>.*)", re.DOTALL)
_OTHER_SCHEME = re.compile(r"[A-Za-z][A-Za-z0-9+.-]*+:")
_ONE_URL = re.compile(r"""(?:(?i:https?)://|/|[\w.~-]++/)[^\n<>"]*+""")
_SRCSET_URL = re.compile(r"([^\s,]\S*+)(?:(?<!,)[^,]*+)?")
_ENTITY = re.compile(r"&#?\w{1,32};")
_EXTENSION = re.compile(r"\.[A-Za-z0-9]{1,8}\Z")
_ID_AS_NAME = re.compile(r"/(?=[\w-]*\d)(?:[A-Za-z0-9]{16,}|[0-9A-Fa-f-]{36})\Z")
_URL_ATTRIBUTES = ("src", "href", "poster")
_PROSE_ATTRIBUTES = ("alt", "title", "placeholder")


class Link(NamedTuple):
    written: str
    host: str  # in lower case; empty if the link is relative
    path: str  # as written, with its query
    is_in_prose: bool = False  # nothing but its look says that it is a link

    def after(self, prefix: str) -> str | None:
        """What follows `prefix`; None if the link leads elsewhere, or to a folder."""
        path = self.path if self.path.startswith(prefix) else unquote(self.path)
        path = path if path.startswith(prefix) else re.sub(r"\A\.?/", "", path)
        rest = path[len(prefix) :] if path.startswith(prefix) else ""
        if not prefix.endswith("/"):
            # "/media" is not the start of "/media-kit.pdf", but "/img-" is that of "/img-12".
            rest = rest[1:] if rest.startswith("/") else "" if prefix[-1:].isalnum() else rest
        return rest if without_query(rest)[-1:] not in ("", "/") else None

    @property
    def surely_names_a_file(self) -> bool:
        """Prose also speaks of folders, and a template has gaps to fill. Neither is broken if no such file exists."""
        path = without_query(self.path)
        if re.search(r"[{*…]|\.\.\.|<%|%7[Bb]%7[Bb]", path):
            return False
        return not self.is_in_prose or bool(_EXTENSION.search(path[-9:]) or _ID_AS_NAME.search(path[-256:]))


def without_query(url: str) -> str:
    return re.split("[?#]|;jsessionid=", url, maxsplit=1)[0]


def spellings(rest: str) -> tuple[str, ...]:
    """The paths that the end of a link may name, the likeliest first."""
    plain = without_query(rest)
    decoded = (unquote(each, errors="surrogateescape") for each in (plain, plain.partition(" ")[0]))
    return tuple(each for each in dict.fromkeys((rest, plain, *decoded)) if each and "\0" not in each)


def links_in(text: str, holding: str = "") -> Iterator[Link]:
    """Every link in `text`. Parts of it that do not hold the text `holding` may be passed over."""
    for url, is_in_prose in _urls(text, holding, _DEEPEST):
        if holding in url and (link := _link(url.strip(), is_in_prose=is_in_prose)):
            yield link


def _link(url: str, *, is_in_prose: bool) -> Link | None:
    if not url or len(url) > _LONGEST_URL or "\0" in url:
        return None
    url = url.encode(errors="replace").decode()  # JSON can spell half of a surrogate pair
    if absolute := _URL.fullmatch(url):
        written = "".join(absolute.group("start", "host", "path"))  # without a user and a password
        return Link(written, absolute["host"].lower(), absolute["path"], is_in_prose)
    # Some editors write a link from the site's root as one from the page that they were opened on.
    return None if _OTHER_SCHEME.match(url) else Link(url, "", re.sub(r"\A(\.\./)+", "/", url), is_in_prose)


def _urls(text: str, holding: str, depth: int) -> Iterator[tuple[str, bool]]:
    if not depth or holding not in text:
        return
    if (strings := _json_strings(text)) is not None:
        for string in strings:
            yield from _urls(string, holding, depth - 1)
    elif _is_one_url(text):
        yield text, False
    else:
        is_html = text.lstrip().startswith("<")
        for part in _PARTS.finditer(text):
            if part["example"] and is_html:  # there, a backtick is only a character
                yield from _urls(re.sub("`|~~~", " ", part[0]), holding, depth - 1)
            elif holding in part[0]:
                yield from _urls_of_part(part, holding, depth)


def _urls_of_part(part: re.Match[str], holding: str, depth: int) -> Iterator[tuple[str, bool]]:
    before = part.string[max(part.start() - 40, 0) : part.start()].lower()
    if part["quoted"]:
        name, value = "".join(_NAME_BEFORE.findall(before)), _unescaped(part["quoted"][1:-1])
        if name.endswith("srcset"):
            yield from ((url.rstrip(","), False) for url in _SRCSET_URL.findall(value))
        elif name in _URL_ATTRIBUTES:
            yield value, False
        elif name not in _PROSE_ATTRIBUTES:
            yield from _urls(value, holding, depth - 1)
    elif part["css"]:
        yield _unescaped(part["css"]).strip().strip("\"'").replace("\\", ""), False
    elif target := (part["markdown"] or "").strip():
        url = target[1:].partition(">")[0] if target.startswith("<") else re.split(r"""\s["'(=]""", target)[0]
        yield _unescaped(re.sub(r"\\([^\w\s]|_)", r"\1", url)), False
    elif part["bare"]:
        scheme = next((each for each in ("http:", "https:") if before.endswith(each)), "")
        yield scheme + _without_punctuation(_unescaped(part[0])), True


def _json_strings(text: str) -> list[str] | None:
    """The string values of a JSON document; None if `text` is no such document."""
    if not text.lstrip().startswith(("{", "[", '"')):
        return None
    try:
        waiting, strings = [json.loads(text, parse_int=float)], []
    except (ValueError, RecursionError):
        return None
    while waiting:
        value = waiting.pop()
        if isinstance(value, str):
            strings.append(value)
        elif isinstance(value, list | dict):
            waiting += reversed(value.values() if isinstance(value, dict) else value)
    return strings


def _is_one_url(text: str) -> bool:
    """A value that is a URL from end to end may hold spaces, which would end a URL in prose."""
    if len(text) > _LONGEST_URL or not _ONE_URL.fullmatch(text) or re.search(r"[\s,;](/|https?:)|\]\(", text):
        return False
    return bool(_EXTENSION.search(without_query(text)[-9:]))


def _unescaped(text: str) -> str:
    # `html.unescape` alone would also read the "&not" of "a&notes.pdf" as an entity.
    return _ENTITY.sub(lambda entity: html.unescape(entity[0]), text)


def _without_punctuation(url: str) -> str:
    """Drop what belongs to the sentence around a URL."""
    depth = 0
    for bracket in re.finditer("[()]", url):
        depth += 1 if bracket[0] == "(" else -1
        if depth < 0:
            url = url[: bracket.start()]
            break
    return url.rstrip(".,;:!?*_~…。、”’»")

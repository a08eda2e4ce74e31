"""Tells the words in a path, which an application's author chose, from the data, which changes from file to file."""

import re
from functools import lru_cache

from stocktake.discover.files.keys import extension
from stocktake.paths import base_name
from stocktake.references.template import Field, Template
from stocktake.references.wildcards import ANY_FOLDERS, ANYTHING, WITHIN_A_NAME, show

_WILDCARDS = {ord(WITHIN_A_NAME): "[^/]*", ord(ANYTHING): ".*", ord(ANY_FOLDERS): "(?:.*/)?"}
_WORD = re.compile(r"[@._-]{0,2}[^\W\d_]+(?:[-_. ][^\W\d_]+)*[_-]{0,2}")
_CALENDAR = re.compile(
    r"jan(uary)?|feb(ruary)?|mar(ch)?|apr(il)?|may|june?|july?|aug(ust)?|sep(tember)?|oct(ober)?|(nov|dec)(ember)?",
    re.IGNORECASE,
)


@lru_cache(maxsize=10_000)
def is_word(name: str) -> bool:
    if len(name) < 3 or not _WORD.fullmatch(name) or _CALENDAR.fullmatch(name):
        return False
    is_code = (
        re.fullmatch(r"[0-9a-f]+|[A-Z]+|[^\W_]{20,}", name) or len(re.findall("[a-z][A-Z]|[A-Z]{2}[a-z]", name)) > 2
    )
    return not is_code


@lru_cache(maxsize=65_536)
def folder_shape(path: str) -> str:
    """A path's folder, with # for each name that is data."""
    return "".join(f"{name}/" if is_word(name) else "#/" for name in path.split("/")[:-1])


def name_shape(path: str) -> str:
    """A file's name, with # for each run of data."""
    ending = extension(path)
    tokens = re.findall(r"[^\W_]+", base_name(path).removesuffix(ending))
    return re.sub("#( #)+", "#", " ".join(map(_token_shape, tokens))) + ending


def _token_shape(token: str) -> str:
    return token if is_word(token) else "WxH" if re.fullmatch(r"\d+x\d+", token) else "#"


def literal_text(template: Template) -> str:
    """The template's own text, with a space for each field."""
    return "".join(" " if isinstance(part, Field) else show(part) for part in template.parts)


def any_values(template: Template) -> re.Pattern[str]:
    """Matches the paths that the template could give for some row."""
    pattern = ""
    for part in template.parts:
        if isinstance(part, str):
            pattern += re.escape(part).translate(_WILDCARDS)
        else:
            pattern += "[0-9a-f/]+" if "groups(" in template.text[part.position :].partition("}")[0] else "[^/]+"
    return re.compile(pattern, re.DOTALL)

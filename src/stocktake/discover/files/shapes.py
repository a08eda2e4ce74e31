"""What a path is made of: words, which an application's author chose, and data, which changes from file to file.

The data gives search keys, by which a row's value finds the few paths that may be made from it. A value and such a path
share a key, also where the path pads it, hashes it, cuts it into folders, or changes its case or extension.
"""

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import groupby
from urllib.parse import unquote

from stocktake.core.paths import base_name
from stocktake.files.template import Template, digest
from stocktake.files.wildcards import ANY_FOLDERS, ANYTHING, WITHIN_A_NAME

_WILDCARDS = {ord(WITHIN_A_NAME): "[^/]*", ord(ANYTHING): ".*", ord(ANY_FOLDERS): "(?:.*/)?"}
_WORD = re.compile(r"[@._-]{0,2}[^\W\d_]+(?:[-_. ][^\W\d_]+)*[_-]{0,2}")
_CALENDAR = re.compile(
    r"jan(uary)?|feb(ruary)?|mar(ch)?|apr(il)?|may|june?|july?|aug(ust)?|sep(tember)?|oct(ober)?|(nov|dec)(ember)?",
    re.IGNORECASE,
)
ALGORITHMS = ("md5", "sha1", "sha256")
LONG_HEX = re.compile("[0-9a-f]{24}")
_LONGEST_NAMES = 300  # characters; a longer value is content
_KEY_LENGTH = 8
_ENDING_LENGTH = 12
_TOKEN = re.compile(r"[^\W_]+")
_NUMBER = re.compile(r"(?<![^\W_])[a-z]*0*(\d+)(?:x\d+)?(?![^\W_])")
_SHORT_NAMES = re.compile(r"(?:^|/)((?:[^\W_]{1,4}/)+[^\W_]{1,4})(?![^\W_])")


@lru_cache(maxsize=10_000)
def is_word(name: str) -> bool:
    if len(name) < 3 or not _WORD.fullmatch(name) or _CALENDAR.fullmatch(name):
        return False
    is_code = (
        re.fullmatch(r"[0-9a-f]+|[A-Z]+|[^\W_]{20,}", name) or len(re.findall("[a-z][A-Z]|[A-Z]{2}[a-z]", name)) > 2
    )
    return not is_code


def plain_name(name: str) -> str:
    """The same for the value `Invoice` and the folder `invoices`."""
    return name.lower().removesuffix("s")


def names_in(value: str) -> Iterator[str]:
    """The names that a value could give to folders: itself, or each part of `sales/eu` and of `home::alice`."""
    if len(value) <= _LONGEST_NAMES:
        yield from map(plain_name, re.split("[/:]", value))


@lru_cache(maxsize=65_536)
def folder_shape(path: str) -> str:
    """A path's folder, with # for each name that is data."""
    return "".join(f"{name}/" if is_word(name) else "#/" for name in path.split("/")[:-1])


def name_shape(path: str) -> str:
    """A file's name, with # for each run of data."""
    ending = extension(path)
    tokens = re.findall(r"[^\W_]+", base_name(path).removesuffix(ending))
    return re.sub("#( #)+", "#", " ".join(token if is_word(token) else "#" for token in tokens)) + ending


def any_values(template: Template) -> re.Pattern[str]:
    """Matches the paths that the template could give for some row."""
    pattern = ""
    for part in template.parts:
        if isinstance(part, str):
            pattern += re.escape(part).translate(_WILDCARDS)
        else:
            pattern += "[0-9a-f/]+" if "groups(" in template.text[part.position :].partition("}")[0] else "[^/]+"
    return re.compile(pattern, re.DOTALL)


def extension(path: str) -> str:
    """With its dot; empty where the name has none."""
    found = re.search(r"(?<=[^/])\.(?=\d?[A-Za-z])[A-Za-z0-9]{1,8}$", path[-10:])
    return found[0] if found else ""


def value_keys(value: str) -> tuple[str, str, str]:
    """The keys for a file of just this name, for one whose name ends alike, and for its most distinctive word."""
    name = (unquote(value.partition("?")[0]) if "%" in value or "?" in value else value).lower().rpartition("/")[2]
    tokens = _TOKEN.findall(name.rpartition(".")[0] or name)
    token = tokens[0] if len(tokens) == 1 else max(reversed(tokens), key=_distinctiveness, default="")
    return f"/{name}", name[-_ENDING_LENGTH:], _key(token)


def digest_keys(value: str, algorithms: Iterable[str]) -> list[str]:
    """The keys for a path that holds only a digest of the value."""
    return [digest(algorithm, value)[-_KEY_LENGTH:] for algorithm in algorithms]


def path_keys(path: str) -> set[str]:
    path = path.lower()
    keys = {token[-_KEY_LENGTH:] for token in _TOKEN.findall(path)}
    keys.update(number[-_KEY_LENGTH:] for number in _NUMBER.findall(path))
    keys.update((f"/{path.rpartition('/')[2]}", path[-_ENDING_LENGTH:]))
    for run in _SHORT_NAMES.findall(path):
        for _, group in groupby(run.split("/"), key=len):
            # The last name of the run may be something else that happens to be as long as a group.
            names = list(group)
            keys.update((_key("".join(names)), _key("".join(names[:-1]))))
    return keys


def _distinctiveness(token: str) -> tuple[bool, int]:
    return not token.isalpha(), len(token)


def _key(token: str) -> str:
    return (token.lstrip("0") or token[:1] if token.isdigit() else token)[-_KEY_LENGTH:]

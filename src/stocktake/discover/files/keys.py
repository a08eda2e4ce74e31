"""Search keys, by which a row's value finds the few paths that may be made from it.

A value and a path that holds it share a key, also where the path pads it, cuts its start into folders, splits it into
groups, or changes its case or extension.
"""

import hashlib
import re
from collections.abc import Iterable
from itertools import groupby
from urllib.parse import unquote

ALGORITHMS = ("md5", "sha1", "sha256")
LONG_HEX = re.compile("[0-9a-f]{24}")
_KEY_LENGTH = 8
_ENDING_LENGTH = 12
_TOKEN = re.compile(r"[^\W_]+")
_NUMBER = re.compile(r"(?<![^\W_])[a-z]*0*(\d+)(?:x\d+)?(?![^\W_])")
_SHORT_NAMES = re.compile(r"(?:^|/)((?:[^\W_]{1,4}/)+[^\W_]{1,4})(?![^\W_])")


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


def digest(algorithm: str, value: str) -> str:
    return hashlib.new(algorithm, value.encode(errors="replace"), usedforsecurity=False).hexdigest()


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

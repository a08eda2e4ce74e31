"""The ways in which a row's value may spell its file: with a prefix, as a URL, with a query, or encoded."""

import re
from collections.abc import Sequence
from urllib.parse import unquote, unquote_plus

from stocktake.files.wildcards import is_pattern
from stocktake.integrations.file_store import URL_START

# Joins the alternatives of one row into one text, so that they can be packed. No value can hold a lone surrogate.
OR = "\ud803"
_URL_SYNTAX = re.compile("[%?#+]")
_ORIGIN = re.compile(r"https?://[^/?#]+(?=/)", re.IGNORECASE)
_HOST = re.compile(r"(?:[A-Za-z][A-Za-z0-9+.-]*:)?//(?:[^/?#]*@)?(\[[^\]/]*\]|[^/?#:]*)")


def host_of(url: str) -> str:
    """In lower case and without a port. Empty for a path and for `file:///a`, and `media` for `s3://media/a`."""
    found = _HOST.match(url)
    return found[1].lower() if found else ""


def split_origin(url: str) -> tuple[str, str]:
    """`https://example.org:8443` and `/a/b`. The first is empty for anything but a web address."""
    found = _ORIGIN.match(url)
    return (found[0], url[found.end() :]) if found else ("", url)


def spelled(values: Sequence[str], prefixes: Sequence[str]) -> Sequence[str]:
    """Each value less its prefix. A URL, or what follows a prefix, may have several readings, joined by OR."""
    if not prefixes and "://" not in "".join(values):
        return values
    # A prefix that is written without its closing slash takes the slash along.
    starts = [start for prefix in prefixes if prefix for start in (prefix.removesuffix("/") + "/", prefix)]
    return [_readings(value, starts) for value in values]


def _readings(value: str, prefixes: Sequence[str]) -> str:
    for prefix in prefixes:
        if value.startswith(prefix):
            value = value[len(prefix) :]
            break
    else:
        if not URL_START.match(value):
            return value
    if not _URL_SYNTAX.search(value):
        return value
    bare = value if is_pattern(value) else re.split("[?#]", value, maxsplit=1)[0]
    readings = (value, bare, *(decode(bare, errors="surrogateescape") for decode in (unquote, unquote_plus)))
    return OR.join(reading for reading in dict.fromkeys(readings) if reading and "\0" not in reading)


def are_plain(values: Sequence[str]) -> bool:
    """Whether each path and pattern in them is relative and tidy, so that every store takes it as it is."""
    # As if each began after a slash: a leading dot or slash, or an empty value, then shows as well.
    joined = f"/{'/'.join(values)}/".replace(OR, "/")
    return "//" not in joined and "/." not in joined


def has_choices(values: Sequence[str]) -> bool:
    """Whether any of them has alternatives or a wildcard."""
    joined = "".join(values)
    return OR in joined or is_pattern(joined)

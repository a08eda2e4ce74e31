"""Carries any name through one part of a path."""

import re
from urllib.parse import quote, unquote, unquote_to_bytes

# Browsers resolve `.` and `..` even when they are percent-encoded, so these get a `~` in front.
_DOTS = re.compile(r"~*\.\.?")


def segment(name: object) -> str:
    text = str(name)
    return f"~{text}" if _DOTS.fullmatch(text) else quote(text, safe=":")


def name_in(part: str) -> str:
    """The reverse of `segment`."""
    return part.removeprefix("~") if _DOTS.fullmatch(part) else unquote(part)


def routed_path(raw_path: bytes) -> str:
    """The path with its parts still encoded, so that a slash or a line break in a name cannot steer the router."""
    return "/".join(quote(unquote_to_bytes(part), safe=":") for part in raw_path.split(b"/"))

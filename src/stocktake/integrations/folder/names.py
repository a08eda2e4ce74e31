"""File names are UTF-8, whatever the locale. Python's `os` functions take and give them in the locale's encoding."""

import os
import sys

_LOCALE_IS_UTF8 = sys.getfilesystemencoding() == "utf-8"


def to_os(text: str) -> str:
    """The string that makes an `os` function use the UTF-8 bytes of `text`."""
    return text if _LOCALE_IS_UTF8 else os.fsdecode(text.encode(errors="surrogateescape"))


def from_os(name: str) -> str:
    """The inverse of `to_os`."""
    return name if _LOCALE_IS_UTF8 else os.fsencode(name).decode(errors="surrogateescape")


def real_path(text: str) -> str:
    return from_os(os.path.realpath(to_os(text)))

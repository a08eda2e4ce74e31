"""What detection needs from a place that holds files."""

import re
import unicodedata
from collections.abc import Callable, Iterator
from typing import NamedTuple, Protocol

from stocktake.config.settings import Config
from stocktake.errors import ConfigError

QUARANTINE_FOLDER = ".stocktake-quarantine"
URL_START = re.compile(r"[A-Za-z][A-Za-z0-9+.-]*://")


class FileFacts(NamedTuple):
    size: int
    modified: float
    changed: float  # ctime, where the store has one
    identity: str = ""  # set where two names are never one file, however alike their sizes and times


Inspector = Callable[[str], FileFacts | None]


class FileStore(Protocol):
    """A root. A *path* is relative to it; an *address* is `location` plus a path, and is unique across stores.

    Every method raises `Unreadable` where it cannot give the whole truth.
    """

    location: str  # canonical, and ending in "/"

    def listing(self, may_skip: Callable[[str], bool]) -> Iterator[tuple[str, str]]:
        """Each file's path, and its size in digits if a listing tells it. Folders that `may_skip` may be unreadable."""

    def inspector(self, expected: int) -> Inspector:
        """A fresh look at about `expected` paths, one at a time. It gives None for an absent file."""

    def path_of(self, value: str) -> str | None:
        """The path that a row's value names; None if that lies outside the root."""

    def addresses_of(self, value: str) -> list[str]:
        """Every address that a row's value depends on, links and their targets included, inside the root or not."""

    def has_links(self) -> bool:
        """Whether a file may be reached under another name than its own."""

    def require_mounted(self, marker: str | None) -> None:
        """Raise unless the root is there with its marker, and is the one that the previous call saw."""


def open_root(root: str, config: Config) -> FileStore:
    """The store for a configured root. Nothing is read yet."""
    if root[:5].lower() == "s3://":
        from stocktake.integrations.s3.read import S3Store

        return S3Store(root)
    if "://" in root:
        raise ConfigError(f"A files root is a folder or s3://bucket/prefix, not {root.partition('://')[0]}://.")
    from stocktake.integrations.folder.read import Folder

    return Folder(config.path(root))


def fold(path: str) -> str:
    """The form that paths share if they differ only in case or Unicode form."""
    if path.isascii():
        return path.lower()
    return unicodedata.normalize("NFD", unicodedata.normalize("NFD", path).casefold())


def is_plain(value: str) -> bool:
    """Whether a row's value is, in every store, its own path."""
    return value != "" and value[0] not in "./" and "//" not in value and "/." not in value

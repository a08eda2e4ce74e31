"""What detection needs from a place that holds files."""

import io
import os
import re
import time
import unicodedata
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from datetime import timedelta
from typing import Any, ClassVar, NamedTuple

from stocktake.config.settings import Config
from stocktake.errors import ConfigError, Unreadable
from stocktake.integrations.kinds import FILE_STORES

QUARANTINE_FOLDER = ".stocktake-quarantine"
URL_START = re.compile(r"[A-Za-z][A-Za-z0-9+.-]*://")


class FileFacts(NamedTuple):
    size: int
    modified: float
    changed: float  # ctime, where the store has one
    identity: str = ""  # equal for two names of one file, as through a link or a second mount
    etag: str = ""  # 32 hex digits that may be the content's MD5; `FileStore.md5` tells for sure
    late_by: float = 0  # how many seconds after `modified` the file may have appeared

    def is_recent(self, grace: timedelta) -> bool:
        """Whether the file may have appeared within `grace`. A date far in the future is a wrong clock, not recent."""
        seconds = grace.total_seconds()
        return seconds > 0 and -seconds < time.time() - self.modified < seconds + self.late_by


Inspector = Callable[[str], FileFacts | None]


class Version(NamedTuple):
    """Content that a path held before it was overwritten or deleted."""

    path: str
    id: str
    size: int
    modified: float


class FileUnreadable(Unreadable):
    """One file cannot be read, though the rest of its store can."""

    def __init__(self, address: str, reason: str, *, is_damage: bool = False) -> None:
        super().__init__(f"cannot read {address}: {reason}")
        self.reason = reason
        self.is_damage = is_damage  # if not, the file may be sound, and only closed to this user or archived


class FileAbsent(FileUnreadable):
    def __init__(self, address: str) -> None:
        super().__init__(address, "it is not there")


class Content(io.RawIOBase):
    """An open file. `traits` is what a copy should keep besides the bytes, such as an object's content type."""

    def __init__(
        self, read_into: Callable[[Any], int], facts: FileFacts, traits: Mapping[str, Any] | None = None
    ) -> None:
        self._read_into = read_into
        self.facts = facts
        self.traits = traits or {}

    @classmethod
    def of(cls, data: bytes) -> "Content":
        now = time.time()
        return cls(io.BytesIO(data).readinto, FileFacts(len(data), now, now))

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        return self._read_into(buffer)


class FileStore(ABC):
    """A root. A *path* is relative to it; an *address* is `location` plus a path, and is unique across stores.

    Both are UTF-8 text, whatever the locale. A *folder* is a path with a closing slash. Every method raises
    `Unreadable` where it cannot give the whole truth. A store is made from its root and the configuration, and reads
    nothing until it is asked.
    """

    scheme: ClassVar[str]  # its row in `FILE_STORES`
    reading_is_paid: ClassVar[bool] = False  # whether `open` is a download
    location: str  # ends in "/". It is for comparing and for messages; only the store itself can reach a file

    @abstractmethod
    def listing(self, may_skip: Callable[[str], bool]) -> Iterator[tuple[str, str]]:
        """Each file's path, and its size in digits if a listing tells it. Folders that `may_skip` may be unreadable."""

    @abstractmethod
    def inspector(self, expected: int) -> Inspector:
        """A fresh look at about `expected` paths, one at a time. It gives None for an absent file."""

    @abstractmethod
    def open(self, path: str, version: str | None = None) -> AbstractContextManager[Content]:
        """Opening and reading raise `FileUnreadable` if the fault is this file's alone. Threads may share a store."""

    @abstractmethod
    def require_mounted(self, marker: str | None) -> None:
        """Raise unless the root is there with its marker, and is the one that the previous call saw."""

    def files_under(self, folder: str) -> Iterator[str]:
        """The paths at any depth below a folder, which need not exist."""
        return (path for path, _ in self.listing(may_skip=lambda _: False) if path.startswith(folder))

    def folders_in(self, folder: str) -> list[str]:
        """The names of the folders directly in a folder, which need not exist."""
        below = (path.removeprefix(folder).partition("/") for path in self.files_under(folder))
        return sorted({name for name, slash, _ in below if slash})

    def may_enter(self, folder: str) -> bool:
        """False if the folder exists and is closed to this user."""
        return True

    def path_of(self, value: str) -> str | None:
        """The path that a row's value names; None if that lies outside the root."""
        return value.removeprefix(self.location) if value.startswith(self.location) or "://" not in value else None

    def addresses_of(self, value: str) -> list[str]:
        """Every address that a row's value depends on, links and their targets included, inside the root or not."""
        return [value if "://" in value else self.location + value]

    def has_links(self) -> bool:
        """Whether a file may be reached under another name than its own."""
        return False

    def linked_folders(self) -> list[str]:
        """The folders that are links. A listing does not enter them, but `files_under` does."""
        return []

    def link_targets(self, into: "FileStore") -> Iterator[tuple[str, str]]:
        """Each link in this root, with each path in `into` that it leads through or to.

        A link that lies in `into` is named by its path there, and any other by its address.
        """
        return iter(())

    def quarantined_links(self, into: "FileStore") -> Iterator[tuple[str, str]]:
        """The address of each link in the quarantine, with each path in `into` that it would lead to if given back."""
        return iter(())

    def passes_a_link(self, path: str) -> bool:
        """Whether the path, or a folder on it, is a link, so that writing there could reach any place."""
        return False

    def identity(self) -> str:
        """What tells this root from another one of the same name, also after a restart."""
        return self.location

    def path_to(self, other: "FileStore") -> str | None:
        """The folder at which another root lies in this one: "" if they are the same, None if it lies elsewhere."""
        return other.location.removeprefix(self.location) if other.location.startswith(self.location) else None

    def local_folder(self) -> str | None:
        """The root's real path, if it lies on a disk of this machine."""
        return None

    def align_with(self, stores: Sequence["FileStore"]) -> None:  # noqa: B027
        """Where a place has several names, choose the `location` and the addresses that agree with these stores'."""

    def md5(self, path: str) -> str | None:
        """The content's MD5 in hex, if the store knows it without a download."""
        return None

    def earlier_versions(self, start: str) -> Iterator[Version]:
        """What the store has kept of the paths that begin with `start`. A path's newest version comes first."""
        return iter(())

    def details(self, grace: timedelta) -> dict[str, int | None]:
        """Figures about the store itself, for a registry's details. None stands for one that it would not tell."""
        return {}

    def notes(self, details: Mapping[str, Any]) -> list[str]:
        """What a report should say about those figures."""
        return []


def open_root(root: str, config: Config) -> FileStore:
    """The store for a configured root. Nothing is read yet."""
    scheme = root.partition("://")[0].lower() if "://" in root else ""
    if scheme not in FILE_STORES:
        known = " or ".join(f"{name}://…" for name in FILE_STORES if name)
        raise ConfigError(f"A files root is a folder or {known}, not {scheme}://.")
    store: FileStore = FILE_STORES[scheme].load_reader()(root, config)
    return store


def open_roots(roots: Iterable[str], config: Config) -> dict[str, FileStore]:
    """Stores whose locations can be compared: one lies in another exactly if its location starts with the other's."""
    stores = {root: open_root(root, config) for root in roots}
    for store in stores.values():
        store.align_with(list(stores.values()))
    return stores


def typed_root(typed: str) -> str:
    """A root that was typed at a shell, spelled so that it means the same to any process in any locale."""
    absolute = typed if "://" in typed else os.path.join(os.getcwd(), os.path.expanduser(typed))
    try:
        return os.fsencode(absolute).decode(errors="surrogateescape")
    except UnicodeEncodeError:  # a program passed it, since no shell in this locale could have
        return absolute


def folders_above(path: str) -> Iterator[str]:
    """Outermost first."""
    end = 0
    while end := path.find("/", end) + 1:
        yield path[:end]


def fold(path: str) -> str:
    """The form that paths share if they differ only in case or Unicode form."""
    if path.isascii():
        return path.lower()
    return unicodedata.normalize("NFD", unicodedata.normalize("NFD", path).casefold())


def is_plain(value: str) -> bool:
    """Whether a row's value is, in every store, its own path."""
    return value != "" and value[0] not in "./" and "//" not in value and "/." not in value

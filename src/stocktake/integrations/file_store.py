"""What detection needs from a place that holds files."""

import io
import os
import re
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from datetime import timedelta
from typing import Any, ClassVar, NamedTuple

from stocktake.core.config.settings import Config
from stocktake.core.errors import ConfigError, Unreadable
from stocktake.integrations.kinds import FILE_STORES

QUARANTINE_FOLDER = ".stocktake-quarantine"
_SECRET_NAME = re.compile(rf"({re.escape(QUARANTINE_FOLDER)}/\d+-)[^/]+")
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


class Inspector:
    """Looks afresh at files, without reading them."""

    def __init__(self, look: Callable[[str], FileFacts | None]) -> None:
        self._look = look

    def __call__(self, path: str) -> FileFacts | None:
        """None for an absent file."""
        return self._look(path)

    def existing(self, paths: Iterable[str]) -> Iterator[tuple[str, FileFacts]]:
        """Those that are there, in the same order. A distant store is asked about many at once."""
        for path in paths:
            if facts := self._look(path):
                yield path, facts


class Remarks(NamedTuple):
    """What a report says about a store itself."""

    figures: dict[str, int | None]  # for a registry's details; None stands for one that the store would not tell
    notes: list[str]


class Version(NamedTuple):
    """Content that a path held before it was overwritten or deleted."""

    path: str
    id: str
    size: int
    modified: float
    etag: str = ""  # as in `FileFacts`


class FileUnreadable(Unreadable):
    """One file cannot be read, though the rest of its store can."""

    def __init__(self, address: str, reason: str, *, is_damage: bool = False) -> None:
        super().__init__(f"cannot read {without_secret(address)}: {reason}")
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


class Links(ABC):
    """The ability of a root on a disk: symbolic links and second mounts can give a file several names."""

    real: str  # the root's real path on this machine, with a closing slash

    @abstractmethod
    def exist(self) -> bool:
        """Whether the root holds any link."""

    @abstractmethod
    def folders(self) -> list[str]:
        """The folders that are links. A listing does not enter them, but `files_under` does."""

    @abstractmethod
    def targets(self, into: "FileStore") -> Iterator[tuple[str, str]]:
        """Each link in this root, with each path in `into` that it leads through or to.

        A link that lies in `into` is named by its path there, and any other by its address.
        """

    @abstractmethod
    def quarantined_targets(self, into: "FileStore") -> Iterator[tuple[str, str]]:
        """The address of each link in the quarantine, with each path in `into` that it would lead to if given back."""

    @abstractmethod
    def lie_on(self, path: str) -> bool:
        """Whether the path, or a folder on it, is a link, so that writing there could reach any place."""

    @abstractmethod
    def align_with(self, stores: Sequence["FileStore"]) -> None:
        """Give the root the `location`, and its files the addresses, that agree with these stores'."""


class Versions(ABC):
    """The ability of a store to keep what was overwritten or deleted."""

    @abstractmethod
    def earlier(self, start: str) -> Iterator[Version]:
        """What it has kept of the paths that begin with `start`. A path's newest version comes first."""

    @abstractmethod
    def open(self, path: str, version: str) -> AbstractContextManager[Content]:
        """As `FileStore.open`."""


class FileStore(ABC):
    """A root. A *path* is relative to it; an *address* is `location` plus a path, and is unique across stores.

    Both are UTF-8 text, whatever the locale. A *folder* is a path with a closing slash. Every method raises
    `Unreadable` where it cannot give the whole truth. A store is made from its root and the configuration, and reads
    nothing until it is asked.
    """

    scheme: ClassVar[str]  # its row in `FILE_STORES`
    reading_is_paid: ClassVar[bool] = False  # whether `open` is a download
    location: str  # ends in "/". It is for comparing and for messages; only the store itself can reach a file
    links: Links | None = None
    versions: Versions | None = None

    @abstractmethod
    def listing(self, may_skip: Callable[[str], bool]) -> Iterator[tuple[str, str]]:
        """Each file's path, in any order, and its size in digits if a listing tells it.

        A folder that cannot be read is passed over if `may_skip` says so.
        """

    @abstractmethod
    def inspector(self, expected: int) -> Inspector:
        """For about `expected` paths. For many, a store may answer from one fresh listing."""

    @abstractmethod
    def open(self, path: str) -> AbstractContextManager[Content]:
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

    def path_of(self, value: str) -> str | None:
        """The path that a row's value names; None if that lies outside the root."""
        return value.removeprefix(self.location) if value.startswith(self.location) or "://" not in value else None

    def addresses_of(self, value: str) -> list[str]:
        """Every address that a row's value depends on, links and their targets included, inside the root or not."""
        return [value if "://" in value else self.location + value]

    def identity(self) -> str:
        """What tells this root from another one of the same name, also after a restart."""
        return self.location

    def path_to(self, other: "FileStore") -> str | None:
        """The folder at which another root lies in this one: "" if they are the same, None if it lies elsewhere."""
        return other.location.removeprefix(self.location) if other.location.startswith(self.location) else None

    def md5(self, path: str) -> str | None:
        """The content's MD5 in hex, if the store knows it without a download."""
        return None

    def remarks(self, grace: timedelta) -> Remarks:
        return Remarks({}, [])


def open_content(store: FileStore, path: str, version: str | None) -> AbstractContextManager[Content]:
    """A file, or one of its earlier versions."""
    if version is None:
        return store.open(path)
    if store.versions is None:
        raise FileAbsent(store.location + path)
    return store.versions.open(path, version)


def without_secret(address: str) -> str:
    """For a message. A quarantine folder's name must stay unguessable, since a web server may serve the root."""
    return _SECRET_NAME.sub(r"\1…", address)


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
        if store.links:
            store.links.align_with(list(stores.values()))
    return stores


def typed_root(typed: str) -> str:
    """A root that was typed at a shell, spelled so that it means the same to any process in any locale."""
    absolute = typed if "://" in typed else os.path.join(os.getcwd(), os.path.expanduser(typed))
    try:
        return os.fsencode(absolute).decode(errors="surrogateescape")
    except UnicodeEncodeError:  # a program passed it, since no shell in this locale could have
        return absolute


def is_plain(value: str) -> bool:
    """Whether a row's value is, in every store, its own path."""
    return value != "" and value[0] not in "./" and "//" not in value and "/." not in value

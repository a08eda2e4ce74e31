"""What plans need from a file store."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

from stocktake.core.errors import Refused
from stocktake.core.paths import folders_above
from stocktake.core.units import file_path, file_unit
from stocktake.integrations.file_store import Content, FileStore, FileUnreadable
from stocktake.integrations.kinds import FILE_STORES
from stocktake.integrations.quarantined import (
    MANIFEST,
    OWN_FILES,
    Manifest,
    Ownership,
    kept_path,
    quarantined_files,
    read_manifest,
)

NAME_TAKEN = "another file is there now"


class Deletion(NamedTuple):
    freed: int = 0  # bytes
    still_held: int = 0  # bytes that the store goes on keeping for this file
    reason: str = ""  # why it keeps them


class FileWriter(ABC):
    """Changes one root. It is made from that root's `FileStore`, and every argument is a path below it.

    `Refused` means that this one file cannot be handled, and `Unreadable` that none can for now.
    """

    @abstractmethod
    def holds(self, path: str) -> bool:
        """Whether anything has this name, even a link that leads nowhere."""

    @abstractmethod
    def move(self, source: str, destination: str, folders: Mapping[str, Ownership] | None = None) -> None:
        """Into or out of the quarantine. It never overwrites, and never leaves the content in neither place.

        Run again, it finishes a half-done move. A folder that it must make is given its entry in `folders`, or else
        the owner and mode of the folder above.
        """

    @abstractmethod
    def write(self, path: str, content: Content, meant_for: str | None = None) -> None:
        """Make or replace a file in the quarantine, whole or not at all.

        It is private, or has the permissions of the files around the path that it is `meant_for`.
        """

    @abstractmethod
    def delete(self, path: str, original: str | None = None) -> Deletion:
        """Remove a file in the quarantine for good, if it is there, with what its move left behind at `original`."""

    def ownership(self, folder: str) -> Ownership | None:
        """None where a folder is absent, or has no owner and mode."""
        return None


def open_writer(store: FileStore) -> FileWriter:
    writer: FileWriter = FILE_STORES[store.scheme].load_writer()(store)
    return writer


class QuarantineFolder:
    """One plan's folder in a root's quarantine. Every `path` is a file's original one."""

    def __init__(self, store: FileStore, name: str, writer: FileWriter | None = None) -> None:
        self.store = store
        self.name = name
        self.writer = writer or open_writer(store)

    @cached_property
    def _folders(self) -> dict[str, Ownership]:
        manifest = None
        with suppress(FileUnreadable):  # a damaged manifest must not keep the files from coming back
            manifest = read_manifest(self.store, self.name)
        return {file_path(folder): ownership for folder, ownership in manifest.folders.items()} if manifest else {}

    def describe(self, manifest: Manifest, paths: Iterable[str]) -> None:
        """Write the manifest, with the folders of these paths added. Call it before they are taken."""
        above = {folder for path in paths for folder in folders_above(path)}
        for folder in above - self._folders.keys():
            if ownership := self.writer.ownership(folder):
                self._folders[folder] = ownership
        folders = {file_unit(folder): ownership for folder, ownership in self._folders.items()}
        text = replace(manifest, root=file_unit(manifest.root), folders=folders).to_json()
        self.writer.write(kept_path(self.name, MANIFEST), Content.of(text))

    def exists(self) -> bool:
        """Its name is unguessable, so a root that has it is the plan's own, on whatever disk that now lies."""
        return next(self.store.files_under(kept_path(self.name, "")), None) is not None

    def holds(self, path: str) -> bool:
        return self.writer.holds(kept_path(self.name, path))

    def take(self, path: str) -> None:
        if path.startswith(OWN_FILES):
            raise Refused("it is in the quarantine already")
        self.writer.move(path, kept_path(self.name, path))

    def give_back(self, path: str) -> None:
        self.writer.move(kept_path(self.name, path), path, self._folders)

    def delete(self, path: str) -> Deletion:
        return self.writer.delete(kept_path(self.name, path), path)

    def drop_if_empty(self) -> None:
        """Remove the manifest, and with it the folder, once no file is left."""
        if next(quarantined_files(self.store, self.name), None) is None:
            for path in list(self.store.files_under(kept_path(self.name, OWN_FILES))):
                self.writer.delete(path)

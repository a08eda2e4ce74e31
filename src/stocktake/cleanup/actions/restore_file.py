"""Puts one good copy in place, and takes it back.

The copy is first written to the plan's quarantine folder and proved there. Only then does the bad file, if there is
one, go to that folder, and the copy takes its name in one step. So the site sees a whole file or none.
"""

import hashlib
from collections.abc import Iterable
from contextlib import suppress
from typing import Any, NamedTuple

from stocktake.cleanup.actions.base import CHANGED_SINCE
from stocktake.core.errors import Refused, Unreadable
from stocktake.core.units import file_path, file_unit
from stocktake.files.checksums import Checksum, parse_checksum
from stocktake.files.rules import Expected
from stocktake.integrations.file_store import Content, FileFacts, FileStore, FileUnreadable, open_content
from stocktake.integrations.file_writer import QuarantineFolder
from stocktake.integrations.quarantined import MANIFEST, OWN_FILES, Manifest, kept_path

INCOMING = f"{OWN_FILES}incoming/"
_NAMES = ("root", "path", "source_root", "source_path")


class Restoration(NamedTuple):
    """One file of a plan, and the copy that was approved for it."""

    root: str
    path: str
    source_root: str
    source_path: str
    version: str | None
    size: int
    modified: float | None  # of the copy; None where its checksum or its version already pins its content
    checksums: tuple[str, ...]  # those of the rows that refer to the path, in hex
    replaces: str | None  # the `edition` of the bad file; None for an absent one

    def suits(self, row: Expected) -> bool:
        return row.fits(self.path) and self.has_content_for(row) and not row.is_recent

    def has_content_for(self, row: Expected) -> bool:
        return row.size in (None, self.size) and parsed([row.checksum]) <= parsed(self.checksums)

    def to_json(self) -> dict[str, Any]:
        return self._asdict() | {name: file_unit(getattr(self, name)) for name in _NAMES}

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "Restoration":
        names: dict[str, Any] = {name: file_path(stored[name]) for name in _NAMES}
        return cls(**stored | names)._replace(checksums=tuple(stored["checksums"]))


def edition(facts: FileFacts | None) -> str | None:
    """It changes when a file is replaced, and not when it is moved to the quarantine and back."""
    return facts and f"{facts.size} {facts.etag or facts.modified}"


def parsed(checksums: Iterable[str]) -> set[Checksum]:
    return set(filter(None, map(parse_checksum, checksums)))


class FileRestorer:
    """`place` tells the file from the plan's others. A *digest* is the SHA-256 of what was really copied."""

    def __init__(self, file: Restoration, place: str, source: FileStore, folder: QuarantineFolder) -> None:
        self.file, self.source, self.folder = file, source, folder
        self._incoming = kept_path(folder.name, INCOMING + place)

    def fetch(self) -> str:
        """Bring the copy into the quarantine folder, and return its digest. Raises `Refused` unless it is proved."""
        file, wanted, length = self.file, parsed(self.file.checksums), 0
        hashers = {"sha256": hashlib.sha256()} | {checksum.algorithm: checksum.hasher() for checksum in wanted}

        def read_into(buffer: Any) -> int:
            nonlocal length
            count = content.readinto(buffer)
            length += count
            for hasher in hashers.values():
                hasher.update(memoryview(buffer)[:count])
            return count

        try:
            with open_content(self.source, file.source_path, file.version) as content:
                self.folder.writer.write(self._incoming, Content(read_into, content.facts, content.traits), file.path)
        except FileUnreadable as error:
            raise Refused(f"its copy cannot be read: {error.reason}") from None
        fits = length == file.size and all(hashers[each.algorithm].digest() == each.digest for each in wanted)
        if not fits or not self._source_is_as_planned():
            raise Refused("its copy has changed since the plan was made")
        return str(hashers["sha256"].hexdigest())

    def _source_is_as_planned(self) -> bool:
        if self.file.modified is None:
            return True
        facts = self.source.inspector(0)(self.file.source_path)
        return facts is not None and facts.modified == self.file.modified

    def is_as_planned(self) -> bool:
        """Whether the file is still absent, or still the same bad one."""
        return edition(self.folder.store.inspector(0)(self.file.path)) == self.file.replaces

    def is_in_place(self, digest: str) -> bool:
        return has_digest(self.folder.store, self.file.path, None, digest)

    def modified(self) -> float | None:
        facts = self.folder.store.inspector(0)(self.file.path)
        return facts and facts.modified

    def put_in_place(self) -> None:
        if not self.is_as_planned():
            raise Refused("the site has written this file meanwhile")
        if self.file.replaces:
            self.folder.take(self.file.path)
        self.folder.writer.move(self._incoming, self.file.path)

    def take_back(self, digest: str, manifest: Manifest) -> None:
        """Undo however much of `put_in_place` was done. Raises `Refused` if that would lose anything."""
        path, folder = self.file.path, self.folder
        if self.is_in_place(digest):
            if self.file.replaces and not folder.holds(path):
                raise Refused("the file that it replaced has been purged")
            self._remove_copy(digest, manifest)
        self.give_back_what_it_replaced()

    def give_back_what_it_replaced(self) -> None:
        path, folder = self.file.path, self.folder
        if folder.holds(path):
            try:
                folder.give_back(path)
            except Refused as error:
                raise Refused(CHANGED_SINCE if folder.writer.holds(path) else str(error)) from None
        elif folder.writer.holds(path) and not self.is_as_planned():
            raise Refused(CHANGED_SINCE)

    def _remove_copy(self, digest: str, manifest: Manifest) -> None:
        """If its source has gone since, this is the last good copy, and it stays in a quarantine folder."""
        path, aside = self.file.path, folder_for_undone(self.folder)
        aside.writer.delete(kept_path(aside.name, path))  # from an attempt that was interrupted
        if not aside.holds(MANIFEST):
            aside.describe(manifest, ())
        aside.take(path)
        with suppress(Unreadable):  # a backup that is not mounted now must not hold up the undo
            if has_digest(self.source, self.file.source_path, self.file.version, digest):
                aside.writer.delete(kept_path(aside.name, path))


def folder_for_undone(folder: QuarantineFolder) -> QuarantineFolder:
    """Where an undo puts the good files. The plan's own folder has the bad ones under the same paths."""
    return QuarantineFolder(folder.store, f"{folder.name}-undone", folder.writer)


def has_digest(store: FileStore, path: str, version: str | None, digest: str) -> bool:
    with suppress(FileUnreadable), open_content(store, path, version) as content:
        return hashlib.file_digest(content, "sha256").hexdigest() == digest
    return False

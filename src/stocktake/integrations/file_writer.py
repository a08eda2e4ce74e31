"""What quarantine needs from a file store."""

from typing import Protocol

from stocktake.integrations.file_store import FileStore
from stocktake.integrations.folder.read import Folder


class Vault(Protocol):
    """Moves files within one root. Both arguments are paths below it.

    `Refused` means that this one file cannot be moved, and `Unreadable` that none can for now.
    """

    def holds(self, path: str) -> bool: ...

    def move(self, source: str, destination: str) -> None:
        """Never overwrites, and never leaves the content in neither place. Run again, it finishes a half-done move."""

    def delete(self, path: str) -> None:
        """Remove a quarantined file for good, if it is there."""


def open_vault(store: FileStore) -> Vault:
    if isinstance(store, Folder):
        from stocktake.integrations.folder.write import FolderVault

        return FolderVault(store)
    from stocktake.integrations.s3.write import S3Vault

    return S3Vault(store)

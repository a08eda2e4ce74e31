"""What quarantine needs from a file store."""

from typing import Protocol

from stocktake.sources.file_store import FileStore
from stocktake.sources.folder import Folder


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
        from stocktake.cleanup.vaults.folder import FolderVault

        return FolderVault(store)
    from stocktake.cleanup.vaults.s3 import S3Vault

    return S3Vault(store)

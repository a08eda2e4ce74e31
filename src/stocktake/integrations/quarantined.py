"""Reads a root's quarantine, which needs neither the store nor a plan.

Each plan has a folder `.stocktake-quarantine/<plan>-<token>/`, in which a file lies at its original path. The folder's
own files are in a subfolder that is also called `.stocktake-quarantine`, because no original path can begin so.
"""

from collections.abc import Iterator
from datetime import datetime
from typing import NamedTuple

from pydantic import BaseModel, ConfigDict, ValidationError

from stocktake.integrations.file_store import QUARANTINE_FOLDER, FileAbsent, FileStore, FileUnreadable

OWN_FILES = f"{QUARANTINE_FOLDER}/"
MANIFEST = f"{OWN_FILES}manifest.json"


class Ownership(NamedTuple):
    user: int
    group: int
    mode: int


class Manifest(BaseModel):
    """Where a quarantine folder's files came from."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    root: str
    database: str
    plan: int
    time: datetime
    system_identifier: str | None = None
    registry: str = ""
    action: str = "quarantine"  # or "restore", whose folder holds the bad files that good copies have replaced
    folders: dict[str, Ownership] = {}  # those that held the files, named as units are


def kept_path(name: str, path: str) -> str:
    """Where the quarantine folder `name` keeps the file that was at `path`."""
    return f"{QUARANTINE_FOLDER}/{name}/{path}"


def in_quarantine(path: str) -> bool:
    return path.startswith(f"{QUARANTINE_FOLDER}/")


def quarantine_names(store: FileStore) -> list[str]:
    """The quarantine's folders, the highest plan number first."""
    names = store.folders_in(f"{QUARANTINE_FOLDER}/")
    return sorted(names, key=lambda name: name.partition("-")[0].zfill(20), reverse=True)


def quarantined_files(store: FileStore, name: str) -> Iterator[str]:
    """The original paths of the files in one quarantine folder."""
    folder = kept_path(name, "")
    paths = (path.removeprefix(folder) for path in store.files_under(folder))
    return (path for path in paths if not path.startswith(OWN_FILES))


def read_manifest(store: FileStore, name: str) -> Manifest | None:
    """None for a folder without one, as the first release wrote them."""
    try:
        with store.open(kept_path(name, MANIFEST)) as content:
            return Manifest.model_validate_json(content.readall())
    except FileAbsent:
        return None
    except ValidationError:
        raise FileUnreadable(store.location + kept_path(name, MANIFEST), "it is not a manifest") from None

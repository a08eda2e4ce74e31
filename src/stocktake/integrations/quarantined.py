"""Reads a root's quarantine, which needs neither the store nor a plan.

Each plan has a folder `.stocktake-quarantine/<plan>-<token>/`, in which a file lies at its original path. The folder's
own files are in a subfolder that is also called `.stocktake-quarantine`, because no original path can begin so.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime
from functools import cache
from typing import TYPE_CHECKING, NamedTuple

from stocktake.integrations.file_store import QUARANTINE_FOLDER, FileAbsent, FileStore, FileUnreadable

if TYPE_CHECKING:
    from pydantic import TypeAdapter

OWN_FILES = f"{QUARANTINE_FOLDER}/"
MANIFEST = f"{OWN_FILES}manifest.json"


class Ownership(NamedTuple):
    user: int
    group: int
    mode: int


@dataclass(frozen=True)
class Manifest:
    """Where a quarantine folder's files came from."""

    root: str
    database: str
    plan: int
    time: datetime
    system_identifier: str | None = None
    registry: str = ""
    action: str = "quarantine"  # or "restore", whose folder holds the bad files that good copies have replaced
    folders: dict[str, Ownership] = field(default_factory=dict)  # those that held the files, named as units are

    def to_json(self) -> bytes:
        return _json_form().dump_json(self)


@cache
def _json_form() -> "TypeAdapter[Manifest]":
    from pydantic import TypeAdapter  # slow to import, and most checks read no manifest

    return TypeAdapter(Manifest)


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
            return _json_form().validate_json(content.readall())
    except FileAbsent:
        return None
    except ValueError:
        raise FileUnreadable(store.location + kept_path(name, MANIFEST), "it is not a manifest") from None

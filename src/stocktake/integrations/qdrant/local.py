"""A collection in a folder that qdrant-client's local mode wrote."""

import base64
import json
import os
import pickle
import sqlite3
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, Literal

from qdrant_client import QdrantClient
from qdrant_client.local.persistence import STORAGE_FILE_NAME, CollectionPersistence, load_point
from qdrant_client.local.qdrant_local import META_INFO_FILENAME
from qdrant_client.local.utils import normalize_point_id

from stocktake.core.errors import Unreadable
from stocktake.core.text import suggestion
from stocktake.integrations.index import Field
from stocktake.integrations.qdrant.collection import Collection, StoredPoint

_PAGE_POINTS = 500
_DAMAGE = (sqlite3.Error, pickle.UnpicklingError, EOFError, ValueError, KeyError, TypeError, AttributeError)


class QdrantFolder(Collection):
    """Reads the storage itself. A client would write to the folder, lock the site out and load every vector."""

    def __init__(self, path: Path, name: str, point_filter: Field | None) -> None:
        self._path = Path(os.path.realpath(path))
        super().__init__(str(self._path), name, f"in {path}", point_filter)

    def aliases(self) -> dict[str, str]:
        return self._contents()[1]

    def names(self) -> list[str]:
        return self._contents()[0]

    def stored_points(
        self, name: str, fields: Sequence[Field] | None, ids: Sequence[int | str] | None = None
    ) -> Iterator[StoredPoint]:
        address = f"{self._storage(name).as_uri()}?mode=ro"
        with self.translated(), closing(sqlite3.connect(address, uri=True)) as storage:
            outdated = _outdated_keys(storage)
            for key, stored in _in_pages(storage, "point"):
                if key not in outdated:
                    point = load_point(stored)
                    vectors = point.vector if type(point.vector) is dict else ()
                    yield StoredPoint(_plain_id(point.id), point.payload, vectors)

    def connect(self) -> QdrantClient:
        """Only for changes, because a client holds the folder's lock."""
        if self.is_glob:
            self._contents()  # a client would make the folder if it were absent
        else:
            self._storage(self.name)
        try:
            with self.translated():
                return QdrantClient(path=str(self._path))
        except RuntimeError:
            raise self._in_use() from None

    def _storage(self, name: str) -> Path:
        collections, aliases = self._contents()
        name = aliases.get(name, name)
        if name not in collections:
            raise Unreadable(f"{self.label} does not exist.{suggestion(name, collections)}")
        self._require_unlocked()
        return self._path / "collection" / name / STORAGE_FILE_NAME

    def _contents(self) -> tuple[list[str], dict[str, str]]:
        with self.translated():
            try:
                meta = json.loads((self._path / META_INFO_FILENAME).read_bytes())
            except (FileNotFoundError, NotADirectoryError):
                fault = "is not a local-mode Qdrant folder" if self._path.exists() else "does not exist"
                raise Unreadable(f"{self._path} {fault}") from None
            return list(meta["collections"]), dict(meta["aliases"])

    def _require_unlocked(self) -> None:
        """Local mode allows one process at a time. The lock is only tried, and given back at once."""
        import portalocker  # on import it looks for a writable folder, which a server's user need not have

        lock = self._path / ".lock"
        if lock.exists():
            with self.translated(), lock.open("rb") as file:
                try:
                    portalocker.lock(file, portalocker.LockFlags.SHARED | portalocker.LockFlags.NON_BLOCKING)
                except portalocker.LockException:
                    raise self._in_use() from None
                portalocker.unlock(file)

    def _in_use(self) -> Unreadable:
        return Unreadable(f"another process has {self._path} open, and Qdrant's local mode allows only one")

    @contextmanager
    def translated(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise Unreadable(f"cannot use {self.label}: {error.strerror}") from error
        except _DAMAGE as error:
            raise Unreadable(f"cannot use {self.label}: its files are damaged or unreadable ({error})") from error


def _in_pages(storage: sqlite3.Connection, column: Literal["point", "rowid"]) -> Iterator[tuple[str, Any]]:
    """Short reads keep no writer waiting, and a point that is written again keeps its place in the order of keys."""
    query, after = f"SELECT id, {column} FROM points WHERE id > ? ORDER BY id LIMIT ?", ""
    while page := storage.execute(query, (after, _PAGE_POINTS)).fetchall():
        yield from page
        after = page[-1][0]


def _outdated_keys(storage: sqlite3.Connection) -> set[str]:
    """Older clients stored one point under several spellings of its key. The client goes by the last one written."""
    copies: defaultdict[str, list[tuple[int, str]]] = defaultdict(list)
    for key, row_number in _in_pages(storage, "rowid"):
        # A key is a pickled id, and `load_point` unpickles nothing that could run code.
        usual_key = CollectionPersistence.encode_key(_plain_id(load_point(base64.b64decode(key))))
        if key != usual_key:
            copies[usual_key].append((row_number, key))
    outdated = set()
    for usual_key, rows in copies.items():
        rows += storage.execute("SELECT rowid, id FROM points WHERE id = ?", (usual_key,))
        outdated |= {key for _, key in sorted(rows)[:-1]}
    return outdated


def _plain_id(point_id: Any) -> int | str:
    usual = normalize_point_id(point_id)
    return usual if isinstance(usual, int) else str(usual)

"""A collection in a folder that qdrant-client's local mode wrote."""

import json
import os
import pickle
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from qdrant_client import QdrantClient, models
from qdrant_client.local.persistence import STORAGE_FILE_NAME, load_point
from qdrant_client.local.qdrant_local import META_INFO_FILENAME
from qdrant_client.local.utils import normalize_point_id

from stocktake.db.queries import Queries
from stocktake.errors import Unreadable
from stocktake.integrations.index import Field, Point
from stocktake.integrations.payload import point_reader
from stocktake.integrations.qdrant.collection import Collection
from stocktake.text import suggestion

QUERIES = Queries(__file__)
_PAGE_POINTS = 500
_DAMAGE = (sqlite3.Error, pickle.UnpicklingError, EOFError, ValueError, KeyError, TypeError, AttributeError)


class QdrantFolder(Collection):
    """Reads the storage itself. A client would write to the folder, lock the site out and load every vector."""

    def __init__(self, path: Path, name: str, point_filter: Field | None) -> None:
        self._path = Path(os.path.realpath(path))
        super().__init__(str(self._path), name, f"the collection {name} in {path}", point_filter)

    def aliases(self) -> dict[str, str]:
        return self._contents()[1]

    def names(self) -> list[str]:
        return self._contents()[0]

    def points(
        self, fields: Sequence[Field], *, ids: Sequence[str] | None = None, any_of: Sequence[Field] = ()
    ) -> Iterator[Point]:
        read = point_reader(fields)
        for point in self._stored():
            yield read(normalize_point_id(point.id), point.payload, point.vector if type(point.vector) is dict else ())

    def payloads(self) -> Iterator[tuple[str, dict[str, Any]]]:
        return ((str(normalize_point_id(point.id)), point.payload or {}) for point in self._stored())

    def _stored(self) -> Iterator[models.PointStruct]:
        address, after = f"{self._storage().as_uri()}?mode=ro", ""
        with self.translated(), closing(sqlite3.connect(address, uri=True)) as storage:
            while page := storage.execute(QUERIES["page"].as_string(), (after, _PAGE_POINTS)).fetchall():
                yield from (load_point(stored) for _, stored in page)
                after = page[-1][0]

    def connect(self) -> QdrantClient:
        """Only for changes, because a client holds the folder's lock."""
        self._storage()
        try:
            with self.translated():
                return QdrantClient(path=str(self._path))
        except RuntimeError:
            raise self._in_use() from None

    def _storage(self) -> Path:
        collections, aliases = self._contents()
        name = aliases.get(self.name, self.name)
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

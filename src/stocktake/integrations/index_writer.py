"""What `delete_points` needs from a mirror."""

import base64
import json
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from decimal import Decimal
from typing import Any, Protocol

from stocktake.db.write import SiteWriter
from stocktake.integrations.index import Field, Mirror, Point
from stocktake.integrations.payload import Scalar
from stocktake.integrations.table.read import TableMirror


@dataclass(frozen=True)
class Kept:
    """A whole point, in a form that the store can hold."""

    id: str
    values: dict[str, list[Scalar]]  # what it held in each field, so that it can be judged even when it is gone
    packed: str  # compressed, since vectors are long, and since jsonb takes neither NUL nor NaN

    @classmethod
    def of(cls, point: Point, fields: Sequence[Field], content: dict[str, Any]) -> "Kept":
        values = {field or "": list(map(_for_json, found)) for field, found in zip(fields, point[1], strict=True)}
        text = json.dumps(content, sort_keys=True)
        return cls(point[0], values, base64.b64encode(zlib.compress(text.encode(), level=1)).decode())

    @property
    def content(self) -> dict[str, Any]:
        return dict(json.loads(zlib.decompress(base64.b64decode(self.packed))))

    def point(self, fields: Sequence[Field]) -> Point:
        return self.id, [self.values.get(field or "", []) for field in fields]


def _for_json(value: Scalar) -> Scalar:
    if isinstance(value, str | int):
        return value
    return int(value) if Decimal(value).is_finite() and value == int(value) else str(value)


class Editor(Protocol):
    """`Unreadable` is a failure that may pass, and `Refused` one that will not."""

    def fetch(self, ids: Sequence[str], fields: Sequence[Field]) -> list[Kept]:
        """Those of the points that exist."""

    def remove(self, points: Sequence[Kept]) -> set[str]:
        """Delete the points, but for those that have changed since they were fetched. Return the ids of those."""

    def restore(self, points: Sequence[Kept]) -> set[str]:
        """Add the points that are absent. Return the ids of those in whose place there is now something else."""


@contextmanager
def open_editor(mirror: Mirror, writer: SiteWriter) -> Iterator[Editor]:
    if isinstance(mirror, TableMirror):
        from stocktake.integrations.table.write import TableEditor

        yield TableEditor(mirror, writer)
        return
    from stocktake.integrations.qdrant.local import QdrantFolder
    from stocktake.integrations.qdrant.read import QdrantServer
    from stocktake.integrations.qdrant.write import QdrantEditor

    assert isinstance(mirror, QdrantServer | QdrantFolder)
    with mirror.client() as client:
        yield QdrantEditor(client, mirror.name)

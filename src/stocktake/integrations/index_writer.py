"""What `delete_points` needs from an index."""

import base64
import json
import zlib
from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from decimal import Decimal
from typing import Any, Protocol

from stocktake.core.errors import Refused
from stocktake.db.write import SiteWriter
from stocktake.integrations.index import Field, Index, Point, Scalar
from stocktake.integrations.kinds import INDEXES


@dataclass(frozen=True)
class SavedPoint:
    """A whole point, in a form that the store can hold."""

    id: str
    values: dict[str, list[Scalar]]  # what it held in each field, so that it can be judged even when it is gone
    packed: str  # compressed, since vectors are long, and since jsonb takes neither NUL nor NaN

    @classmethod
    def of(cls, point: Point, fields: Sequence[Field], content: dict[str, Any]) -> "SavedPoint":
        values = {_name(field): list(map(_for_json, found)) for field, found in zip(fields, point.values, strict=True)}
        text = json.dumps(content, sort_keys=True)
        return cls(point.id, values, base64.b64encode(zlib.compress(text.encode(), level=1)).decode())

    @property
    def json_text(self) -> bytes:
        return zlib.decompress(base64.b64decode(self.packed))

    @property
    def content(self) -> dict[str, Any]:
        return dict(json.loads(self.json_text))

    def point(self, fields: Sequence[Field]) -> Point:
        return Point(self.id, [self.values.get(_name(field), []) for field in fields])


def _name(field: Field) -> str:
    return field.source or "" if field.role == "value" else f"{field.role}: {field.source}"


def _for_json(value: Scalar) -> Scalar:
    if isinstance(value, str | int):
        return value
    return int(value) if Decimal(value).is_finite() and value == int(value) else str(value)


class IndexWriter(Protocol):
    """`Unreadable` is a failure that may pass, and `Refused` one that will not."""

    is_atomic: bool  # whether a call that fails has changed nothing

    def fetch(self, ids: Sequence[str], fields: Sequence[Field]) -> list[SavedPoint]:
        """Those of the points that exist."""

    def unchanged(self, points: Sequence[SavedPoint]) -> set[str]:
        """The ids of those that the index holds as they were saved."""

    def remove(self, points: Sequence[SavedPoint]) -> set[str]:
        """Delete the points, but for those that have changed since they were fetched. Return the ids of those."""

    def restore(self, points: Sequence[SavedPoint]) -> None:
        """Add the points whose ids are free, in the given order."""


def require_writable(index: Index) -> None:
    if INDEXES[index.kind].writer is None:
        raise Refused(f"Stocktake only reads {index.label}. Delete these points with the index's own tools.")


def open_writer(index: Index, site_writer: SiteWriter) -> AbstractContextManager[IndexWriter]:
    require_writable(index)
    writer: AbstractContextManager[IndexWriter] = INDEXES[index.kind].load_writer()(index, site_writer)
    return writer

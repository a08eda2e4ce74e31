"""What collections on a server and those in a folder have in common."""

import json
import re
from abc import abstractmethod
from collections import defaultdict
from collections.abc import Container, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from copy import copy
from fnmatch import fnmatchcase
from itertools import islice
from typing import Any, NamedTuple, Self

from qdrant_client import QdrantClient

from stocktake.core.errors import Unreadable
from stocktake.integrations.index import Field, Index, Point
from stocktake.integrations.payload import parse_path, paths_of, point_reader

# A field that each point seems to have, so that a filter can pick the points of some collections.
_COLLECTION = "stocktake-collection"
_COLLECTIONS_SAMPLED = 50  # of those that one glob stands for
_LONG_ID = re.compile(r"[0-9a-f]{8}(?:[-_]?[0-9a-f]{4}){3}[-_]?[0-9a-f]{12}|[0-9a-f]{20,}", re.IGNORECASE)


class StoredPoint(NamedTuple):
    id: int | str  # within its collection
    payload: dict[str, Any] | None
    vectors: Container[str]  # the names of those that it has


class Collection(Index):
    """One collection, or all that match a glob. Under a glob, a point's id is `collection/id`."""

    kind = "qdrant"

    def __init__(self, place: str, name: str, where: str, point_filter: Field | None) -> None:
        self.name, self.filter = name, point_filter
        self.is_glob = "*" in name or "?" in name  # Qdrant allows neither in a name, nor a slash
        self.label = f"the {'collections' if self.is_glob else 'collection'} {name} {where}"
        self.address, self._place = f"{place}/{name}", place

    @abstractmethod
    def aliases(self) -> dict[str, str]:
        """The collection behind each alias on this server, or in this folder."""

    @abstractmethod
    def names(self) -> list[str]:
        """All collections on this server, or in this folder."""

    @abstractmethod
    def stored_points(
        self, name: str, fields: Sequence[Field] | None, ids: Sequence[int | str] | None = None
    ) -> Iterator[StoredPoint]:
        """The points of one collection, with at least these fields; for None, with their whole payloads."""

    @abstractmethod
    def connect(self) -> QdrantClient:
        """The caller closes it."""

    @abstractmethod
    def translated(self) -> AbstractContextManager[None]:
        """Failures inside the block come out as `Unreadable`."""

    def validate(self, field: Field, option: str) -> None:
        for path in paths_of(field):
            parse_path(path, option)

    def members(self) -> list[str]:
        """The collections that it stands for now, by their own names."""
        aliases = self.aliases()
        if not self.is_glob:
            return [aliases.get(self.name, self.name)]
        matching = [name for name in (*self.names(), *aliases) if fnmatchcase(name, self.name)]
        return sorted({aliases.get(name, name) for name in matching})

    def families(self) -> dict[str, list[str]]:
        """All collections here, by name. Those that are named after ids come and go, so one glob stands for them."""
        # An alias outlives the collection that it points to.
        aliases = {name: alias for alias, name in sorted(self.aliases().items(), reverse=True)}
        by_shape = defaultdict(list)
        for name in sorted(aliases.get(name, name) for name in self.names()):
            by_shape[_LONG_ID.sub("*", name)].append(name)
        families = {}
        for shape, members in by_shape.items():
            if any(other != shape and fnmatchcase(name, shape) for other, (name, *_) in by_shape.items()):
                shape = _LONG_ID.sub(lambda found: "?" * len(found[0]), members[0])
            families[shape] = members
        return families

    def sample(self, names: Sequence[str], most: int) -> list[StoredPoint]:
        """The first points of these collections, with their whole payloads."""
        sampled = names[:_COLLECTIONS_SAMPLED]
        return [point for name in sampled for point in islice(self.stored_points(name, None), most // len(sampled))]

    def as_part_of(self, other: Self, keys: Sequence[Field]) -> Index | None:
        if self._place != other._place:
            return None
        own, theirs = set(self.members()), set(other.members())
        if own.isdisjoint(theirs):
            return None
        if own >= theirs:
            return self
        part = copy(self)
        allowed = json.loads(self.filter.source) if self.filter and self.filter.source else {}
        part.filter = Field(json.dumps(allowed | {_COLLECTION: sorted(own)}, sort_keys=True), "filter")
        return part

    def points(
        self, fields: Sequence[Field], *, ids: Sequence[str] | None = None, any_of: Sequence[Field] = ()
    ) -> Iterator[Point]:
        if ids is not None:
            for name, own_ids in self.by_collection(ids).items():
                yield from self.as_points(name, fields, self.stored_points(name, fields, own_ids))
            return
        names = self.members() if self.is_glob else [self.name]
        if not names:
            raise Unreadable(f"{self.label} do not exist: no name fits that glob")
        for name in names:
            yield from self.as_points(name, fields, self.stored_points(name, fields))

    def as_points(self, name: str, fields: Sequence[Field], stored: Iterable[StoredPoint]) -> Iterator[Point]:
        """The fields of points that lie in the collection `name`."""
        read = point_reader(fields)
        for own_id, payload, vectors in stored:
            if self.is_glob:
                point = read(own_id, (payload or {}) | {_COLLECTION: name}, vectors)
                yield Point(f"{name}/{point.id}", point.values)
            else:
                yield read(own_id, payload, vectors)

    def collection_of(self, point_id: str) -> str:
        return point_id.rpartition("/")[0] or self.name

    def own_id(self, point_id: str) -> str:
        return point_id.rpartition("/")[2]

    def by_collection(self, ids: Iterable[str]) -> dict[str, list[int | str]]:
        """For each collection, the ids as Qdrant takes them."""
        grouped: defaultdict[str, list[int | str]] = defaultdict(list)
        for point_id in ids:
            own_id = self.own_id(point_id)
            grouped[self.collection_of(point_id)].append(int(own_id) if own_id.isdigit() else own_id)
        return grouped

"""What a collection on a server and one in a folder have in common."""

from abc import abstractmethod
from collections.abc import Iterator
from contextlib import AbstractContextManager
from typing import Any

from qdrant_client import QdrantClient

from stocktake.integrations.index import Field, Index
from stocktake.integrations.payload import parse_path, paths_of


class Collection(Index):
    kind = "qdrant"

    def __init__(self, place: str, name: str, label: str, point_filter: Field | None) -> None:
        self.name, self.label, self.filter = name, label, point_filter
        self.family, self.address = place, f"{place}/{name}"

    def validate(self, field: Field, option: str) -> None:
        for path in paths_of(field):
            parse_path(path, option)

    def identity(self) -> str:
        return self.aliases().get(self.name, self.name)

    @abstractmethod
    def aliases(self) -> dict[str, str]:
        """The collection behind each alias on this server, or in this folder."""

    @abstractmethod
    def names(self) -> list[str]:
        """All collections on this server, or in this folder."""

    @abstractmethod
    def payloads(self) -> Iterator[tuple[str, dict[str, Any]]]:
        """Each point's id and whole payload."""

    @abstractmethod
    def connect(self) -> QdrantClient:
        """The caller closes it."""

    @abstractmethod
    def translated(self) -> AbstractContextManager[None]:
        """Failures inside the block come out as `Unreadable`."""


def point_id(text: str) -> int | str:
    """An id as Qdrant takes it."""
    return int(text) if text.isdigit() else text

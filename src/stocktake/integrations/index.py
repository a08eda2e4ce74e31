"""What detection needs from an index."""

from collections.abc import Iterator, Sequence
from typing import Protocol

from stocktake.config.mirror import MirrorSettings
from stocktake.errors import import_extra
from stocktake.integrations.payload import Scalar
from stocktake.site import Site

Field = str | None  # a payload path or a column; None for the point's own id
Point = tuple[str, list[list[Scalar]]]  # its id, and the values that it holds in each field


class Mirror(Protocol):
    """Every method raises `Unreadable` where it cannot give the whole truth."""

    place: str  # the server, folder or database, spelled in one way
    name: str  # the collection or table in it, which may be an alias
    label: str  # for messages

    def validate(self, field: Field, option: str) -> None:
        """Raise `ConfigError` if `field` can name nothing here."""

    def aliases(self) -> dict[str, str]:
        """The real name behind each alias in this place."""

    def points(self, fields: Sequence[Field]) -> Iterator[Point]:
        """Every point, in no order."""


def open_mirror(settings: MirrorSettings, site: Site) -> Mirror:
    """The configured mirror. No point is read yet."""
    if settings.qdrant is None or settings.collection is None:
        from stocktake.integrations.table.read import TableMirror

        return TableMirror(settings.table or "", site.inventory, site.reader)
    import_extra("qdrant_client", "qdrant")
    if "://" in settings.qdrant:
        from stocktake.integrations.qdrant.read import QdrantServer

        return QdrantServer(settings.qdrant, settings.collection, settings.api_key_env)
    from stocktake.integrations.qdrant.local import QdrantFolder

    return QdrantFolder(site.config.path(settings.qdrant), settings.collection)

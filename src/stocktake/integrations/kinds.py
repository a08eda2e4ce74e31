"""The one table of integrations. A row names its classes as text, so that nothing is imported until it is used."""

from pkgutil import resolve_name
from typing import Any, NamedTuple

from stocktake.core.errors import import_extra


class Integration(NamedTuple):
    reader: str  # module:name
    writer: str | None = None  # None for a place that is only ever read
    needs: tuple[str, str] | None = None  # an optional module, and the extra that installs it

    def load_reader(self) -> Any:
        return self._load(self.reader)

    def load_writer(self) -> Any:
        return self._load(self.writer) if self.writer else None

    def _load(self, name: str) -> Any:
        if self.needs:
            import_extra(*self.needs)
        return resolve_name(name)


def _built_in(folder: str, reader: str, writer: str | None, needs: tuple[str, str] | None = None) -> Integration:
    package = f"{__package__}.{folder}"
    return Integration(f"{package}.read:{reader}", writer and f"{package}.write:{writer}", needs)


# By the scheme of the root. A folder has none.
FILE_STORES = {
    "": _built_in("folder", "Folder", "FolderWriter"),
    "s3": _built_in("s3", "S3Store", "S3Writer", needs=("boto3", "s3")),
}

# By the option of a mirror that says where the index is.
INDEXES = {
    "qdrant": _built_in("qdrant", "open_index", "QdrantWriter", needs=("qdrant_client", "qdrant")),
    "table": _built_in("table", "TableIndex", "TableWriter"),
    "command": _built_in("command", "CommandIndex", None),
}

"""What is known in advance about the indexes that one library writes."""

from typing import NamedTuple


class Collections(NamedTuple):
    """How several collections share one table of points."""

    column: str
    table: str  # in the same schema; it lists them
    id_column: str
    name_column: str


class IndexLayout(NamedTuple):
    library: str
    marks: tuple[str, ...]  # the columns, or the payload's fields, by which it is recognised
    text: str
    keys: tuple[str, ...]  # where a row's key usually is; the data still has to bear that out
    vector: str | None = None
    collections: Collections | None = None

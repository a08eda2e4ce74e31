"""Reads the text of views, functions and column defaults, where a file such as a default avatar may be named."""

from collections.abc import Iterator
from typing import NamedTuple

from stocktake.db.queries import Queries
from stocktake.packing import batches
from stocktake.references.mentions.columns import is_skipped
from stocktake.references.mentions.names import SEPARATOR
from stocktake.site import Site

QUERIES = Queries(__file__)
_AT_ONCE = 25  # each may lock several tables until its transaction ends


class _Definition(NamedTuple):
    kind: str
    oid: int
    schema: str
    name: str
    part: str  # a column's name, or "definition"


def definitions(site: Site) -> Iterator[tuple[str, str, str]]:
    """The qualified name and part of each, with its whole text, since each language quotes in its own way."""
    listed = map(_Definition._make, site.reader.rows(QUERIES["list"], site.config.store.schema_name))
    wanted = (each for each in listed if not is_skipped(site, each.schema, each.name, each.part))
    for batch in batches(wanted, _AT_ONCE):
        texts = site.reader.rows(QUERIES["texts"], [each.kind for each in batch], [each.oid for each in batch])
        for each, (text,) in zip(batch, texts, strict=True):
            yield f"{each.schema}.{each.name}", each.part, SEPARATOR.join(_unquoted(text or ""))


def _unquoted(text: str) -> Iterator[str]:
    """A constant doubles its apostrophes, and one inside dynamic SQL doubles them again."""
    yield text
    while "''" in text:
        yield (text := text.replace("''", "'"))

"""Asks PostgreSQL whether a table mirror plainly agrees with its rows, so that a healthy one is never fetched."""

from psycopg.sql import SQL

from stocktake.db.queries import Queries
from stocktake.detect.mirrors.indexed import Indexed
from stocktake.integrations.table.read import TableMirror

QUERIES = Queries(__file__)


def plain_agreement(indexed: Indexed) -> tuple[int, int] | None:
    """The numbers of points and of pending rows; None if anything differs, even if only in its spelling."""
    mirror, settings = indexed.mirror, indexed.settings
    if not isinstance(mirror, TableMirror):
        return None
    key = mirror.selector(settings.key)
    version = mirror.selector(settings.version.mirror) if settings.version else None
    if key.text is None or (version and version.text is None):
        return None
    table = indexed.registry.rows.table
    query = QUERIES["agreement"].format(
        expectations=SQL(", ").join(indexed.expectations()),
        table=table.sql,
        mirror=mirror.table.sql,
        key=key.text,
        version=version.text if version else SQL("''"),
    )
    with indexed.reader.snapshot(table, mirror.table) as snapshot:
        ((agrees, points, pending),) = snapshot.rows(query)
    return (points, pending) if agrees else None

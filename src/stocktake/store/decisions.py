"""Reads what people have settled in the store, if there is one, without writing to it."""

from psycopg.sql import Identifier

from stocktake.db.queries import Queries
from stocktake.db.reader import Reader
from stocktake.db.snapshot import Row
from stocktake.errors import Unreadable
from stocktake.model import Decisions
from stocktake.store.versions import refuse_newer

QUERIES = Queries(__file__)


def read_decisions(store: Reader, schema: str) -> Decisions:
    try:
        with store.snapshot() as snapshot:
            if not snapshot.value(QUERIES["store_exists"], schema):
                return Decisions()

            def read(name: str) -> list[Row]:
                return snapshot.rows(QUERIES[name].format(schema=Identifier(schema)))

            refuse_newer([name for (name,) in read("applied")], schema)
            ratified = frozenset(condition for (condition,) in read("ratified"))
            return Decisions(ratified, dict(read("labels")))
    except Unreadable as error:
        return Decisions(unreadable=str(error))

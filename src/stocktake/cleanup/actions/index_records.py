"""The notes that LangChain's record manager keeps about points, which go and come back together with them."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import asdict, dataclass
from typing import Any

from psycopg.sql import SQL, Identifier

from stocktake.cleanup.actions.base import Context
from stocktake.core.errors import Refused
from stocktake.detect.mirrors.mirror import surroundings_of
from stocktake.frameworks.index_libraries import CALLER_ID, RECORD_KEY, RECORD_NAMESPACE, record_tables
from stocktake.integrations.index import Field, Index, open_index
from stocktake.integrations.index_writer import IndexWriter, SavedPoint, open_writer

_FIELDS = (Field(RECORD_KEY), Field(RECORD_NAMESPACE))


@dataclass(frozen=True)
class SavedRecord:
    table: str
    url_env: str | None
    point_id: str
    row: SavedPoint

    @classmethod
    def from_json(cls, saved: Mapping[str, Any]) -> "SavedRecord":
        return cls(**{**saved, "row": SavedPoint(**saved["row"])})

    def to_json(self) -> dict[str, Any]:
        return asdict(self)


class IndexRecords:
    """They are looked for in the watched database, and in the mirror's own."""

    def __init__(self, context: Context, index: Index, url_env: str | None) -> None:
        self._context, self._index, self._url_env = context, index, url_env

    def _open(self, table: str, url_env: str | None) -> closing[Index]:
        options = {"table": table} | ({"url_env": url_env} if url_env else {})
        return closing(open_index(options, surroundings_of(self._context.site)))

    @contextmanager
    def _writer(self, table: str, url_env: str | None) -> Iterator[IndexWriter]:
        with self._open(table, url_env) as index, open_writer(index, self._context.writer) as writer:
            yield writer

    def tables(self) -> list[tuple[str, str | None]]:
        found: list[tuple[str, str | None]] = [(table, None) for table in record_tables(self._context.site.inventory)]
        if own_database := self._index.own_database():
            found += [(table, self._url_env) for table in record_tables(own_database)]
        return found

    def fetch(self, points: Collection[SavedPoint]) -> list[SavedRecord]:
        tables = self.tables()
        if not tables:
            return []
        point_ids = {point.content.get(CALLER_ID) or self._index.own_id(point.id): point.id for point in points}
        of_these_points = SQL("{}::text = ANY ({}::text[])").format(Identifier(RECORD_KEY), list(point_ids))
        found = []
        for table, url_env in tables:
            with self._open(table, url_env) as index:
                ids = [row.id for row in index.points((), any_of=[Field(of_these_points.as_string(), "filter")])]
                if not ids:
                    continue
                if objection := index.objection_to_deleting(()):
                    raise Refused(f"LangChain's records must go with their points, but {objection}")
            by_point = defaultdict(list)
            with self._writer(table, url_env) as writer:
                for row in writer.fetch(ids, _FIELDS):
                    by_point[point_ids[str(row.values[RECORD_KEY][0])]].append(row)
            for point_id, rows in by_point.items():
                own = _of_collection(rows, self._index.collection_of(point_id))
                found += [SavedRecord(table, url_env, point_id, row) for row in own]
        return found

    def remove(self, records: Sequence[SavedRecord]) -> None:
        for place, rows in _by_table(records).items():
            with self._writer(*place) as writer:
                writer.remove(rows)

    def restore(self, records: Sequence[SavedRecord]) -> None:
        for place, rows in _by_table(records).items():
            with self._writer(*place) as writer:
                writer.restore(rows)


def _of_collection(records: list[SavedPoint], name: str) -> list[SavedPoint]:
    """An id is a hash of the chunk, so two indexes may hold it. A namespace usually ends in its index's name."""
    for separator in ("/", r"[\W_]"):
        if own := [record for record in records if _namespace_ends_in(record, name, after=separator)]:
            return own
    return records


def _namespace_ends_in(row: SavedPoint, name: str, *, after: str) -> bool:
    return bool(re.search(rf"(^|{after}){re.escape(name)}$", "".join(map(str, row.values[RECORD_NAMESPACE]))))


def _by_table(records: Sequence[SavedRecord]) -> dict[tuple[str, str | None], list[SavedPoint]]:
    tables = defaultdict(list)
    for record in records:
        tables[record.table, record.url_env].append(record.row)
    return tables

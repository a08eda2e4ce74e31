"""The notes that LangChain's record manager keeps about points, which go and come back together with them."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import asdict, dataclass
from typing import Any

from psycopg.sql import SQL, Identifier

from stocktake.cleanup.actions.base import Context
from stocktake.config.mirror import MirrorSettings
from stocktake.detect.mirrors.mirror import surroundings_of
from stocktake.errors import Refused
from stocktake.frameworks.langchain import RECORD_KEY, RECORD_NAMESPACE, RECORDS_TABLE, record_tables
from stocktake.integrations.index import Field
from stocktake.integrations.index_writer import IndexWriter, SavedPoint, open_writer
from stocktake.integrations.table.read import TableIndex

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

    def __init__(self, context: Context, settings: MirrorSettings) -> None:
        self._context, self._options = context, settings.index_options

    def _open(self, table: str, url_env: str | None) -> closing[TableIndex]:
        options = {"table": table} | ({"url_env": url_env} if url_env else {})
        return closing(TableIndex(options, surroundings_of(self._context.site)))

    @contextmanager
    def _writer(self, table: str, url_env: str | None) -> Iterator[IndexWriter]:
        with self._open(table, url_env) as index, open_writer(index, self._context.writer) as writer:
            yield writer

    def tables(self) -> list[tuple[str, str | None]]:
        found: list[tuple[str, str | None]] = [(table, None) for table in record_tables(self._context.site.inventory)]
        if url_env := self._options.get("url_env"):
            with self._open(RECORDS_TABLE, url_env) as index:
                found += [(table, url_env) for table in record_tables(index.inventory)]
        return found

    def fetch(self, point_ids: Collection[str]) -> list[SavedRecord]:
        found = []
        of_these_points = SQL("{}::text = ANY ({}::text[])").format(Identifier(RECORD_KEY), list(point_ids))
        for table, url_env in self.tables():
            with self._open(table, url_env) as index:
                ids = [row.id for row in index.points((), any_of=[Field(of_these_points.as_string(), "filter")])]
                if ids and (objection := index.objection_to_deleting(())):
                    raise Refused(f"LangChain's records must go with their points, but {objection}")
            if ids:
                with self._writer(table, url_env) as writer:
                    rows = self._of_this_index(writer.fetch(ids, _FIELDS))
                found += [SavedRecord(table, url_env, str(row.values[RECORD_KEY][0]), row) for row in rows]
        return found

    def _of_this_index(self, rows: Sequence[SavedPoint]) -> Iterator[SavedPoint]:
        """An id is a hash of the chunk, so two indexes may hold it. A namespace usually ends in its index's name."""
        name = str(self._options.get("collection") or self._options.get("table"))
        by_point: defaultdict[object, list[SavedPoint]] = defaultdict(list)
        for row in rows:
            by_point[row.values[RECORD_KEY][0]].append(row)
        for alike in by_point.values():
            exact = [row for row in alike if _namespace_ends_in(row, name, after="/")]
            yield from exact or [row for row in alike if _namespace_ends_in(row, name, after=r"[\W_]")] or alike

    def remove(self, records: Sequence[SavedRecord]) -> None:
        for place, rows in _by_table(records).items():
            with self._writer(*place) as writer:
                writer.remove(rows)

    def restore(self, records: Sequence[SavedRecord]) -> None:
        for place, rows in _by_table(records).items():
            with self._writer(*place) as writer:
                writer.restore(rows)


def _namespace_ends_in(row: SavedPoint, name: str, *, after: str) -> bool:
    return bool(re.search(rf"(^|{after}){re.escape(name)}$", "".join(map(str, row.values[RECORD_NAMESPACE]))))


def _by_table(records: Sequence[SavedRecord]) -> dict[tuple[str, str | None], list[SavedPoint]]:
    tables = defaultdict(list)
    for record in records:
        tables[record.table, record.url_env].append(record.row)
    return tables

"""Lists the columns that may hold a file's name, and reads their text."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import NamedTuple

from psycopg.sql import SQL, Composable, Identifier, Literal

from stocktake.db.queries import Queries, configured
from stocktake.db.reader import Reader
from stocktake.db.snapshot import Row
from stocktake.db.tables import Table, TableName
from stocktake.packing import batches
from stocktake.references.mentions.names import SEPARATOR
from stocktake.site import Site
from stocktake.sources.own_rows import OwnRows

QUERIES = Queries(__file__)
_PAGE_BYTES = 64 * 10**6  # a larger table with a key is read in several transactions
_PIECE_CHARACTERS = 2**17  # about what a socket holds, so the server sends the next piece while one is searched
_ROWS_AT_ONCE, _LONG_ROWS_AT_ONCE = 1000, 16


class TextColumn(NamedTuple):
    name: str
    is_array: bool
    holds_plain_text: bool  # as opposed to JSON, XML or UUIDs
    holds_text: bool
    is_granted: bool
    skipped_rows: Composable | None = None  # true for the rows whose text keeps no file alive


@dataclass(frozen=True)
class TextSource:
    """A table, or one partition of it, and the columns to search there."""

    table: Table
    head: TableName  # the table that people know it by
    columns: Sequence[TextColumn]
    denied: str | None  # why the role cannot read all that there is to search
    key: Sequence[str]  # empty where the role may not read it
    without_children: bool
    size: int
    rows_at_once: int  # few where values may be long, so that little is held in memory


class _Stored(NamedTuple):
    oid: int
    head: int
    has_children: bool
    hides_rows: bool  # row-level security applies to the role
    size: int
    size_of_long_values: int


def text_sources(site: Site) -> list[TextSource]:
    """Everything to search, smallest first."""
    names = {table.oid: table for table in site.inventory.tables}
    own = OwnRows(site.config.store, site.inventory)
    families: defaultdict[int, list[_Stored]] = defaultdict(list)
    for stored in (_Stored(*row) for row in site.reader.rows(QUERIES["tables"])):
        head = names.get(stored.head)
        if head and stored.oid in names and not own.is_store_table(head.oid, head.schema):
            families[head.oid].append(stored)
    oids = {*families, *(stored.oid for family in families.values() for stored in family)}
    site.inventory.preload(names[oid].qualified for oid in oids)
    columns: defaultdict[int, list[TextColumn]] = defaultdict(list)
    for oid, *facts in site.reader.rows(QUERIES["columns"], list(oids)):
        columns[oid].append(TextColumn(*facts))
    sources: list[TextSource] = []
    for oid, family in families.items():
        parts = [_source(site, names[each.oid], names[oid], each, columns[each.oid]) for each in family]
        if names[oid].kind == "p" and any(part and part.denied for part in parts):
            # A grant on a partitioned table does not reach its partitions, which are then read through it.
            sizes = sum(each.size for each in family), sum(each.size_of_long_values for each in family)
            parts = [_source(site, names[oid], names[oid], _Stored(oid, oid, False, False, *sizes), columns[oid])]
        sources += filter(None, parts)
    return sorted(sources, key=lambda source: (source.size, source.table.qualified))


def _source(
    site: Site, name: TableName, head: TableName, stored: _Stored, columns: Sequence[TextColumn]
) -> TextSource | None:
    table = site.inventory.find(name.qualified)
    skipped = {c.name for c in columns for each in (name, head) if is_skipped(site, each.schema, each.name, c.name)}
    wanted = [column for column in columns if column.holds_text and column.name not in skipped]
    for log in (log for log in site.skipped_mentions if log.table == head.qualified):
        affected = [column for column in wanted if not log.columns or column.name in log.columns]
        wanted = [column for column in wanted if column not in affected]
        if log.where is not None:
            wanted += (_also_skipping(column, configured(log.where)) for column in affected)
    if table is None or not wanted:
        return None
    granted = {column.name for column in columns if column.is_granted}
    denied = [column.name for column in wanted if not column.is_granted]
    obstacle = f"the role may not read {', '.join(denied[:3])}" if denied else None
    return TextSource(
        table,
        head,
        columns=[column for column in wanted if column.is_granted and not stored.hides_rows],
        denied="row-level security hides rows from the role, which needs BYPASSRLS" if stored.hides_rows else obstacle,
        key=table.key if granted.issuperset(table.key) else (),
        without_children=stored.has_children,
        size=stored.size + stored.size_of_long_values,
        rows_at_once=_rows_at_once(table, stored),
    )


def _rows_at_once(table: Table, stored: _Stored) -> int:
    if stored.size_of_long_values:
        return _LONG_ROWS_AT_ONCE
    if not table.estimated_rows:  # it has never been analysed, so the width of its rows is unknown
        return _ROWS_AT_ONCE
    in_a_piece = table.estimated_rows * _PIECE_CHARACTERS // max(stored.size, 1)
    return min(max(in_a_piece, _LONG_ROWS_AT_ONCE), _ROWS_AT_ONCE)


def is_skipped(site: Site, schema: str, table: str, column: str) -> bool:
    """Whether a glob in `mentions.skip` names the column or its table. It does not reach across a dot that it lacks."""
    tables = [table], [schema, table]
    for parts in (*tables, *([*spelling, column] for spelling in tables)):
        for glob in site.config.mentions.skip:
            if glob == ".".join(parts) or _matches(parts, glob.split(".")):
                return True
    return False


def _matches(parts: Sequence[str], globs: Sequence[str]) -> bool:
    return len(parts) == len(globs) and all(map(fnmatchcase, parts, globs))


def _also_skipping(column: TextColumn, rows: Composable) -> TextColumn:
    earlier = column.skipped_rows
    return column._replace(skipped_rows=rows if earlier is None else SQL("({}) OR ({})").format(earlier, rows))


def pieces(reader: Reader, source: TextSource) -> Iterator[tuple[TextColumn, str]]:
    """The source's text, a little at a time. A piece holds whole values of one column."""
    waiting: list[list[str]] = [[] for _ in source.columns]
    length = 0
    for rows in batches(_rows(reader, source), source.rows_at_once):
        for texts, values in zip(waiting, zip(*rows, strict=True), strict=False):  # a page's rows end in their key
            texts.append(SEPARATOR.join(filter(None, values)))
            length += len(texts[-1])
        if length > _PIECE_CHARACTERS:
            yield from _by_column(source, waiting)
            waiting, length = [[] for _ in source.columns], 0
    yield from _by_column(source, waiting)


def _by_column(source: TextSource, waiting: Sequence[Sequence[str]]) -> Iterator[tuple[TextColumn, str]]:
    for column, texts in zip(source.columns, waiting, strict=True):
        if text := SEPARATOR.join(filter(None, texts)):
            yield column, text


def _rows(reader: Reader, source: TextSource) -> Iterator[Row]:
    table = SQL("ONLY {}").format(source.table.sql) if source.without_children else source.table.sql
    values = SQL(", ").join(_value(source.table, column) for column in source.columns)
    chunk = source.rows_at_once
    if source.size <= _PAGE_BYTES or not source.key:
        with reader.snapshot() as snapshot:
            yield from snapshot.stream(QUERIES["rows"].format(values=values, table=table), chunk_rows=chunk)
        return
    key = [source.table.columns[name] for name in source.key]
    page_rows = max(source.table.estimated_rows * _PAGE_BYTES // source.size, 1000)
    parts = {
        "values": values,
        "table": table,
        "key": SQL(", ").join(column.sql for column in key),
        "key_texts": SQL(", ").join(QUERIES["text"].format(column=column.sql) for column in key),
    }
    after: Composable = SQL("true")
    while True:
        count, row = 0, None
        with reader.snapshot() as snapshot:
            for row in snapshot.stream(QUERIES["page"].format(**parts, after=after, rows=page_rows), chunk_rows=chunk):
                count += 1
                yield row
        if row is None or count < page_rows:
            return
        last = (SQL("{}::{}").format(Literal(text), column.type_sql) for text, column in zip(row[-1], key, strict=True))
        after = QUERIES["after"].format(key=parts["key"], last=SQL(", ").join(last))


def _value(table: Table, column: TextColumn) -> Composable:
    name = Identifier(table.schema, table.name, column.name)
    value = QUERIES["elements" if column.is_array else "text"].format(column=name)
    return value if column.skipped_rows is None else QUERIES["unless"].format(skipped=column.skipped_rows, value=value)

"""Lists the places in a database that may hold a file's name, and reads their text.

They are the columns of every table, the large objects, and the definitions of views, functions and defaults.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from functools import cached_property
from itertools import compress
from typing import Any, Literal, NamedTuple

from psycopg.sql import SQL, Composable, Identifier

from stocktake.core.packing import batches
from stocktake.core.text import plural
from stocktake.db.inventory import LARGE_OBJECTS
from stocktake.db.queries import Queries, configured
from stocktake.db.reader import Reader
from stocktake.db.snapshot import Row
from stocktake.db.tables import Table, TableName
from stocktake.files.mentions.names import SEPARATOR, as_text, text_in_binary
from stocktake.site.registries import OwnRows
from stocktake.site.survey import Site

QUERIES = Queries(__file__)
UNLOGGED = "it is unlogged, so only the primary can read it"
_LARGEST_BINARY = 2**20  # a larger value is itself a file, and is not searched
_PAGE_BYTES = 64 * 10**6  # a larger table with a key is read in several transactions
_PIECE_CHARACTERS = 2**17  # about what a socket holds, so the server sends the next piece while one is searched
_ROWS_AT_ONCE, _LONG_ROWS_AT_ONCE = 1000, 16
_DEFINITIONS_AT_ONCE = 25  # each may lock several tables until its transaction ends

_MAY_READ_LARGE_OBJECT = SQL("""
    (SELECT current_setting('is_superuser')::bool OR current_setting('lo_compat_privileges')::bool) OR EXISTS (
        SELECT FROM aclexplode(coalesce(lomacl, acldefault('L', lomowner)))
        WHERE privilege_type = 'SELECT' AND (grantee = 0 OR pg_has_role(grantee, 'USAGE')))""")


# JSON, XML and UUIDs are structured. A number is one that may have enough digits to be a long key.
ColumnKind = Literal["plain", "structured", "binary", "number"]


class TextColumn(NamedTuple):
    name: str
    sql: Composable  # its value as text, or as bytes if `is_sent_as_bytes`
    kind: ColumnKind
    is_sent_as_bytes: bool


@dataclass(frozen=True)
class TextSource:
    """A table, or one partition of it, and the columns to search there."""

    table: Table
    head: str  # the qualified name of the table that people know it by
    columns: Sequence[TextColumn]
    denied: str | None  # why not all that there is to search can be read
    key: Sequence[str]  # empty where the role may not read it
    without_children: bool
    size: int
    rows_at_once: int  # few where values may be long, so that little is held in memory


@dataclass
class ColumnText:
    """Whole values of one column, and the names of their rows if those were asked for."""

    column: TextColumn
    values: list[str | None] = field(default_factory=list)
    rows: list[str] = field(default_factory=list)
    _place: tuple[str, int, int] = ("", 0, 0)  # the last layer asked about, a place in it, and the separators before

    @cached_property
    def text(self) -> str:
        return SEPARATOR.join(filter(None, self.values))

    @cached_property
    def _row_of_element(self) -> list[str]:
        """The row of each stretch of `text` between separators. An array has one stretch for each element."""
        rows = list(compress(self.rows, self.values))
        if len(rows) == self.text.count(SEPARATOR) + 1:
            return rows
        rows = []
        for row, value in zip(self.rows, self.values, strict=True):
            if value:
                rows += [row] * (value.count(SEPARATOR) + 1)
        return rows

    def row_at(self, layer: str, start: int) -> str | None:
        """The row whose value lies at this place in a layer of `text`, if known. Places come in ascending order."""
        if not self.rows:
            return None
        known, place, before = self._place
        if layer is not known:
            if layer.count(SEPARATOR) + 1 != len(self._row_of_element):  # decoding has made a separator
                return None
            place = before = 0
        before += layer.count(SEPARATOR, place, start)
        self._place = layer, start, before
        return self._row_of_element[before]


class _StoredTable(NamedTuple):
    oid: int
    head: int
    has_children: bool
    hides_rows: bool  # row-level security applies to the role
    is_unlogged_on_a_standby: bool
    size: int
    size_of_long_values: int


class _StoredColumn(NamedTuple):
    name: str
    is_array: bool
    kind: ColumnKind | None  # None if it holds no text
    is_granted: bool


class _DefinedObject(NamedTuple):
    kind: str
    oid: int
    schema: str
    name: str
    part: str  # a column's name, or "definition"


def text_sources(site: Site, *, with_numbers: bool = False) -> list[TextSource]:
    """Everything to search, smallest first. A column of numbers names no file, but may hold a row's key."""
    names = {table.oid: table for table in site.inventory.tables}
    own = OwnRows(site.config.store, site.inventory)
    families: defaultdict[int, list[_StoredTable]] = defaultdict(list)
    for stored in map(_StoredTable._make, site.reader.rows(QUERIES["tables"])):
        head = names.get(stored.head)
        if head and stored.oid in names and not own.is_store_table(head.oid, head.schema):
            families[head.oid].append(stored)
    oids = {*families, *(stored.oid for family in families.values() for stored in family)}
    site.inventory.preload(names[oid].qualified for oid in oids)
    maker = _SourceMaker(site, oids, with_numbers)
    sources = [_large_objects(site)]
    for oid, family in families.items():
        parts = [maker.source(each, names[oid]) for each in family]
        if names[oid].kind == "p" and any(part and part.denied not in (None, UNLOGGED) for part in parts):
            # A grant on a partitioned table does not reach its partitions, which are then read through it.
            sizes = sum(each.size for each in family), sum(each.size_of_long_values for each in family)
            parts = [maker.source(_StoredTable(oid, oid, False, False, False, *sizes), names[oid])]
        sources += parts
    return sorted(filter(None, sources), key=lambda source: (source.size, source.table.qualified))


class _SourceMaker:
    def __init__(self, site: Site, oids: Iterable[int], with_numbers: bool) -> None:
        self._site, self._logs, self._with_numbers = site, site.skipped_mentions, with_numbers
        # Such a database checks no text, and refuses to send as UTF-8 a value with one bad byte.
        self._is_sql_ascii = site.reader.rows(QUERIES["encoding"]) == [("SQL_ASCII",)]
        self._columns: defaultdict[int, list[_StoredColumn]] = defaultdict(list)
        for oid, *facts in site.reader.rows(QUERIES["columns"], list(oids)):
            self._columns[oid].append(_StoredColumn(*facts))

    def source(self, stored: _StoredTable, head: TableName) -> TextSource | None:
        table, columns = self._site.inventory.by_oid(stored.oid), self._columns[stored.oid]
        if table is None:
            return None
        readable, denied = [], []
        for column in columns:
            if wanted := self._text_column(table, head, column):
                if column.is_granted:
                    readable.append(wanted)
                else:
                    denied.append(column.name)
        if not readable and not denied:
            return None
        obstacle = f"the role may not read {', '.join(denied[:3])}" if denied else None
        if stored.hides_rows:
            readable, obstacle = [], "row-level security hides rows from the role, which needs BYPASSRLS"
        if stored.is_unlogged_on_a_standby:
            readable, obstacle = [], UNLOGGED
        granted = {column.name for column in columns if column.is_granted}
        return TextSource(
            table,
            head.qualified,
            readable,
            obstacle,
            key=table.key if granted.issuperset(table.key) else (),
            without_children=stored.has_children,
            size=stored.size + stored.size_of_long_values,
            rows_at_once=_rows_at_once(table, stored),
        )

    def _text_column(self, table: Table, head: TableName, column: _StoredColumn) -> TextColumn | None:
        """None if the column holds no text, or is skipped."""
        if not column.kind or (column.kind == "number" and not self._with_numbers):
            return None
        if any(is_skipped(self._site, each, column.name) for each in (table, head)):
            return None
        value = _value(Identifier(table.schema, table.name, column.name), column)
        for log in self._logs:
            if log.table == head.qualified and (not log.columns or column.name in log.columns):
                if log.where is None:
                    return None
                value = SQL("CASE WHEN {} IS NOT TRUE THEN {} END").format(configured(log.where), value)
        if self._is_sql_ascii and column.kind != "binary":
            value = SQL("convert_to({}, 'SQL_ASCII')").format(value)
        return TextColumn(column.name, value, column.kind, self._is_sql_ascii or column.kind == "binary")


def _value(name: Identifier, column: _StoredColumn) -> Composable:
    if column.kind != "binary":
        return SQL("array_to_string({}, chr(31))" if column.is_array else "{}::text").format(name)
    if column.is_array:
        elements = SQL("(SELECT string_agg(data, chr(10)::bytea) FROM unnest({}) data WHERE octet_length(data) <= {})")
        return elements.format(name, _LARGEST_BINARY)
    return SQL("CASE WHEN octet_length({0}) <= {1} THEN {0} END").format(name, _LARGEST_BINARY)


def _large_objects(site: Site) -> TextSource | None:
    """They are read like a table whose column `data` holds each one whole."""
    known_as = TableName(0, LARGE_OBJECTS.schema, "pg_largeobject", "r", False, False, 0)
    if is_skipped(site, known_as, "data"):
        return None
    [(count, denied, size)] = site.reader.rows(QUERIES["large_objects"].format(may_read=_MAY_READ_LARGE_OBJECT))
    table = site.inventory.find(LARGE_OBJECTS.qualified) if count else None
    if table is None:
        return None
    data = SQL("CASE WHEN NOT ({}) THEN NULL WHEN lo_get(oid, {}, 1) = '' THEN lo_get(oid) END")
    return TextSource(
        replace(table, estimated_rows=count),
        known_as.qualified,
        [TextColumn("data", data.format(_MAY_READ_LARGE_OBJECT, _LARGEST_BINARY), "binary", is_sent_as_bytes=True)],
        denied=f"the role may not read {plural(denied, 'large object')}" if denied else None,
        key=table.key,
        without_children=False,
        size=size,
        rows_at_once=_LONG_ROWS_AT_ONCE,
    )


def _rows_at_once(table: Table, stored: _StoredTable) -> int:
    if stored.size_of_long_values:
        return _LONG_ROWS_AT_ONCE
    if not table.estimated_rows:  # it has never been analysed, so the width of its rows is unknown
        return _ROWS_AT_ONCE
    in_a_piece = table.estimated_rows * _PIECE_CHARACTERS // max(stored.size, 1)
    return min(max(in_a_piece, _LONG_ROWS_AT_ONCE), _ROWS_AT_ONCE)


def is_skipped(site: Site, table: TableName | _DefinedObject, column: str) -> bool:
    """Whether a glob in `mentions.skip` names the column or its table. It does not reach across a dot that it lacks."""
    for glob in site.config.mentions.skip:
        for parts in ([table.name], [table.schema, table.name]):
            if _matches(parts, glob) or _matches([*parts, column], glob):
                return True
    return False


def _matches(parts: Sequence[str], glob: str) -> bool:
    globs = glob.split(".")
    return glob == ".".join(parts) or (len(parts) == len(globs) and all(map(fnmatchcase, parts, globs)))


def pieces(reader: Reader, source: TextSource, row_name: Composable | None = None) -> Iterator[ColumnText]:
    """The source's text, a little at a time. `row_name` is SQL for the name of a row."""
    expressions = [column.sql for column in source.columns]
    if row_name is not None:
        expressions.append(row_name)
    waiting, length = [ColumnText(column) for column in source.columns], 0
    for rows in _batches_of_rows(reader, source, expressions):
        by_column = list(zip(*rows, strict=True))
        for piece, sent in zip(waiting, by_column, strict=False):
            values = _decoded(piece.column, sent)
            piece.values += values
            length += sum(map(len, filter(None, values)))
            if row_name is not None:
                piece.rows += by_column[-1]
        if length > _PIECE_CHARACTERS or len(waiting[0].values) > _PIECE_CHARACTERS:
            yield from waiting
            waiting, length = [ColumnText(column) for column in source.columns], 0
    yield from waiting


def _decoded(column: TextColumn, values: Sequence[Any]) -> Sequence[str | None]:
    if not column.is_sent_as_bytes:
        return values
    decode = text_in_binary if column.kind == "binary" else as_text
    return [decode(value) if value else None for value in values]


def _batches_of_rows(reader: Reader, source: TextSource, expressions: Sequence[Composable]) -> Iterator[list[Row]]:
    table = SQL("ONLY {}").format(source.table.sql) if source.without_children else source.table.sql
    for page in _pages(reader, source, table):
        query = QUERIES["rows"].format(values=SQL(", ").join(expressions), table=table, within=page)
        with reader.snapshot() as snapshot:
            yield from batches(snapshot.stream(query, chunk_rows=source.rows_at_once), source.rows_at_once)


def _pages(reader: Reader, source: TextSource, table: Composable) -> Iterator[Composable]:
    """Conditions on the key, of which every row meets one."""
    after: Composable = SQL("true")
    if source.size > _PAGE_BYTES and source.key:
        columns = [source.table.columns[name] for name in source.key]
        key = SQL(", ").join(map(Identifier, source.key))
        to_bytes = SQL("convert_to({}::text, getdatabaseencoding())")
        from_bytes = SQL("convert_from({}, getdatabaseencoding())::{}")
        as_bytes = SQL(", ").join(to_bytes.format(Identifier(name)) for name in source.key)
        rows = max(source.table.estimated_rows * _PAGE_BYTES // source.size, 1000)
        query = QUERIES["end_of_page"]
        while found := reader.rows(query.format(as_bytes=as_bytes, key=key, table=table, after=after, rows=rows)):
            values = zip(found[0], columns, strict=True)
            last = SQL(", ").join(from_bytes.format(value, column.type_sql) for value, column in values)
            yield SQL("{} AND ({}) <= ({})").format(after, key, last)
            after = SQL("({}) > ({})").format(key, last)
    yield after


def definitions(site: Site) -> Iterator[tuple[str, str, str]]:
    """The qualified name, the part and the whole text of each view, function and default that may name a file."""
    listed = map(_DefinedObject._make, site.reader.rows(QUERIES["definitions"], site.config.store.schema_name))
    wanted = (each for each in listed if not is_skipped(site, each, each.part))
    for batch in batches(wanted, _DEFINITIONS_AT_ONCE):
        kinds, oids = [each.kind for each in batch], [each.oid for each in batch]
        for each, (data,) in zip(batch, site.reader.rows(QUERIES["definition_texts"], kinds, oids), strict=True):
            yield f"{each.schema}.{each.name}", each.part, SEPARATOR.join(_unquoted(as_text(data or b"")))


def _unquoted(text: str) -> Iterator[str]:
    """A constant doubles its apostrophes, and one inside dynamic SQL doubles them again."""
    yield text
    while "''" in text:
        text = text.replace("''", "'")
        yield text

"""Turns what a rule names into SQL: columns, paths into JSON and the columns of parent rows, and their paths."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

from psycopg.sql import SQL, Composable, Composed, Identifier, Literal

from stocktake.core.text import suggestion
from stocktake.db.inventory import ForeignKey, Inventory, foreign_keys
from stocktake.db.reader import Reader
from stocktake.db.tables import Column, Table
from stocktake.files.spellings import spelled
from stocktake.files.template import EACH, Source, Template, TemplateField
from stocktake.files.wildcards import ANY_FOLDERS, is_pattern

_AS_TEXT = SQL("coalesce({}::text, '')")
_JSON_AS_TEXT = SQL("coalesce({} #>> ARRAY[]::text[], '')")
_DATE_AS_TEXT = SQL("coalesce(to_json({}) #>> ARRAY[]::text[], '')")  # the same whatever the session's DateStyle
_BYTES_AS_TEXT = SQL("coalesce(encode({}, 'hex'), '')")
_TEXT_AS_JSON = SQL(r"(CASE WHEN ltrim({value}::text, E' \t\r\n') ~ '^[[{{]' THEN {value}::text::jsonb END)")
# The odd names keep a configured `where` from meeting a second column of the name that it uses.
_JOIN_MEMBERS = SQL("""
    LEFT JOIN LATERAL jsonb_path_query({value}::jsonb, 'strict $.**{{1}}') AS {alias} ("stocktake value") ON true""")
_JOIN_PARENT = SQL("""
    LEFT JOIN (SELECT {key} AS "stocktake key", {column} AS "stocktake value" FROM {table}) AS {alias}
    ON {alias}."stocktake key" = {value}""")
_JSON_TYPES = ("json", "jsonb")
# Passes over only ASCII paths that end in a name, whose base name is none of $1 and whose stem is none of $2. Whether
# any other value names a file is too subtle for SQL.
MAY_NAME = SQL(r"""
    lower(split_part({value}, '/', -1) COLLATE "C") = ANY ($1::text[])
    OR (cardinality($2::text[]) > 0
        AND regexp_replace(split_part({value}, '/', -1), '(.)[.][^.]*$', '\1') = ANY ($2::text[]))
    OR octet_length({value}) <> length({value}) OR getdatabaseencoding() <> 'UTF8'
    OR right({value}, 1) IN ('/', '.') OR strpos({value}, '://') > 0 OR ($3 AND {value} ~ '[%?#+]')""")
# Only such a value can lead out of a root that holds no link.
IS_ODD = SQL("left({value}, 1) = '/' OR strpos({value}, '//') > 0 OR strpos({value}, '..') > 0")


class BadSource(Exception):
    """A source that the table does not have. The caller knows where it was written."""


class Schema:
    """The watched database, as far as rules need it. Foreign keys are read only if a rule follows one."""

    def __init__(self, reader: Reader, inventory: Inventory) -> None:
        self.reader, self._inventory = reader, inventory

    @cached_property
    def _foreign_keys(self) -> list[ForeignKey]:
        with self.reader.snapshot() as snapshot:
            return foreign_keys(snapshot)

    def parent(self, table: Table, column: Column) -> tuple[Table, Column] | None:
        """The table and the column that a foreign key leads to."""
        for key in self._foreign_keys:
            is_the_columns = key.table_oid == table.oid and key.columns == [column.name]
            if is_the_columns and (parent := self._inventory.by_oid(key.target_oid)):
                return parent, parent.columns[key.target_columns[0]]
        return None


class _Place(NamedTuple):
    """A value that is reached on the way along a source."""

    sql: Composable
    table: Table
    column: Column | None  # None inside JSON


class RowValues:
    """One query over a table. Asking for a source adds the joins that it needs."""

    def __init__(self, table: Table, schema: Schema) -> None:
        self._table, self._schema = table, schema
        self._places: dict[Source, _Place] = {}
        self._joins: list[Composable] = []
        self.tables = [table]
        self.repeats_rows = False  # whether a row comes once for each member of a list

    def text(self, source: Source) -> Composable:
        """A source's value as text, which is empty for NULL."""
        if ".".join(source) in self._table.columns:
            source = (".".join(source),)
        value, _, column = self._place(source)
        if column is None or column.base_type in _JSON_TYPES:
            return _JSON_AS_TEXT.format(value)
        if column.category == "A":
            raise BadSource(f"'{column.name}' is an array; write {column.name}.* for each of its elements.")
        if column.category == "D":
            return _DATE_AS_TEXT.format(value)
        return (_BYTES_AS_TEXT if column.base_type == "bytea" else _AS_TEXT).format(value)

    def select(self, expressions: Sequence[Composable], part: Composable, condition: Composable) -> Composed:
        return SQL("SELECT {expressions} FROM {table} {joins} WHERE {condition}").format(
            expressions=SQL(", ").join(expressions), table=part, joins=Composed(self._joins), condition=condition
        )

    def _place(self, source: Source) -> _Place:
        if source not in self._places:
            if len(source) == 1:
                column = _column(self._table, source[0])
                self._places[source] = _Place(column.sql, self._table, column)
            else:
                self._places[source] = self._step(self._place(source[:-1]), source[-1])
        return self._places[source]

    def _step(self, place: _Place, name: str) -> _Place:
        value, table, column = place
        alias = Identifier(f"stocktake {len(self._joins)}")
        joined = SQL("{}.{}").format(alias, Identifier("stocktake value"))
        if column and column.base_type not in _JSON_TYPES:
            if column.category != "A" and (target := self._schema.parent(table, column)):
                parent, key = target
                wanted = _column(parent, name)
                names = {"key": Identifier(key.name), "column": Identifier(wanted.name), "table": parent.sql}
                self._joins.append(_JOIN_PARENT.format(alias=alias, value=value, **names))
                self.tables.append(parent)
                return _Place(joined, parent, wanted)
            if column.category not in ("A", "S"):
                raise BadSource(f"'{column.name}' holds no JSON and has no foreign key, so it has no '{name}'.")
            value = (SQL("to_jsonb({value})") if column.category == "A" else _TEXT_AS_JSON).format(value=value)
        if name != EACH:
            return _Place(SQL("({} #> ARRAY[{}]::text[])").format(value, name), table, None)
        self._joins.append(_JOIN_MEMBERS.format(value=value, alias=alias))
        self.repeats_rows = True
        return _Place(joined, table, None)


def _column(table: Table, name: str) -> Column:
    if name not in table.columns:
        raise BadSource(f"{table.qualified} has no column '{name}'.{suggestion(name, table.columns)}")
    return table.columns[name]


class Paths:
    """One way in which a row's values make paths: a column, an SQL expression, or a list of templates."""

    def __init__(self, values: RowValues, templates: Sequence[Template], single: Composable | None = None) -> None:
        self.values, self._templates = values, templates
        self._sources: dict[Source, Composable] = {}
        for template in templates:
            for field in template.fields:
                try:
                    self._sources[field.source] = values.text(field.source)
                except BadSource as error:
                    raise template.mistake(field, str(error)) from None
        self.expressions = [single] if single else list(self._sources.values())

    def ends(self) -> list[Composable] | None:
        """For each template, SQL for the end of its paths after its last slash. None if a step or wildcard is there."""
        ends: list[Composable] = []
        for template in self._templates:
            parts: list[Composable] = []
            for part in reversed(template.parts):
                if isinstance(part, TemplateField):
                    if part.steps:
                        return None
                    parts.insert(0, self._sources[part.source])
                    continue
                _, slash, text = part.replace(ANY_FOLDERS, "/").rpartition("/")
                if is_pattern(text):
                    return None
                parts.insert(0, Literal(text))
                if slash:
                    break
            ends.append(SQL("concat({})").format(SQL(", ").join(parts)))
        return ends

    def render(self, columns: Sequence[Sequence[str]], prefixes: Sequence[str]) -> list[Sequence[str]]:
        """A list of paths for each template, from a list of values for each of `expressions`."""
        if not self._templates:
            return [spelled(columns[0], prefixes)]
        by_source = dict(zip(self._sources, columns, strict=True))
        return [spelled(template.render_all(by_source), prefixes) for template in self._templates]


class Narrowing(NamedTuple):
    """Lets through only the rows for which `test` holds of one of `tested`, or else of their single value."""

    test: SQL
    tested: Sequence[Composable]
    parameters: Sequence[object]

    def query(self, paths: Paths, part: Composable) -> Composed:
        width, expressions = len(paths.expressions), [*paths.expressions, *self.tested]
        names = [Identifier(f"value{number}") for number in range(len(expressions))]
        return SQL("SELECT {kept} FROM ({values}) AS claims ({names}) WHERE {condition}").format(
            kept=SQL(", ").join(names[:width]),
            values=paths.values.select(expressions, part, SQL("true")),
            names=SQL(", ").join(names),
            condition=SQL(" OR ").join(self.test.format(value=name) for name in names[width:] or names),
        )

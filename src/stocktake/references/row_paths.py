"""The SQL that gives the values from which a rule makes paths, and that passes over rows which cannot matter."""

from collections.abc import Sequence
from typing import NamedTuple

from psycopg.sql import SQL, Composable, Composed, Identifier, Literal

from stocktake.references.row_values import BadSource, RowValues
from stocktake.references.spellings import spelled
from stocktake.references.template import Field, Source, Template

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
        """For each template, SQL for the end of its paths from a slash on. None if that takes a step or a wildcard."""
        ends: list[Composable] = []
        for template in self._templates:
            parts: list[Composable] = []
            for part in reversed(template.parts):
                if template.has_wildcards or (isinstance(part, Field) and part.steps):
                    return None
                parts.insert(0, Literal(part) if isinstance(part, str) else self._sources[part.source])
                if isinstance(part, str) and "/" in part:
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

"""The SQL that gives the values from which a rule makes paths, and that passes over rows which cannot matter."""

from collections.abc import Sequence
from typing import NamedTuple

from psycopg.sql import SQL, Composable, Composed, Identifier, Literal

from stocktake.db.queries import Queries
from stocktake.references.row_values import BadSource, RowValues
from stocktake.references.spellings import spelled
from stocktake.references.template import Field, Source, Template

QUERIES = Queries(__file__)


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
            ends.append(QUERIES["joined"].format(parts=SQL(", ").join(parts)))
        return ends

    def render(self, columns: Sequence[Sequence[str]], prefixes: Sequence[str]) -> list[Sequence[str]]:
        """A list of paths for each template, from a list of values for each of `expressions`."""
        if not self._templates:
            return [spelled(columns[0], prefixes)]
        by_source = dict(zip(self._sources, columns, strict=True))
        return [spelled(template.render_all(by_source), prefixes) for template in self._templates]


class Narrowing(NamedTuple):
    """Lets through only the rows for which `test` holds of one of `tested`, or else of their single value."""

    test: str  # the name of a statement
    tested: Sequence[Composable]
    parameters: Sequence[object]

    def query(self, paths: Paths, part: Composable) -> Composed:
        width, expressions = len(paths.expressions), [*paths.expressions, *self.tested]
        names = [Identifier(f"value{number}") for number in range(len(expressions))]
        return QUERIES["narrowed"].format(
            kept=SQL(", ").join(names[:width]),
            values=paths.values.select(expressions, part, SQL("true")),
            names=SQL(", ").join(names),
            condition=SQL(" OR ").join(QUERIES[self.test].format(value=name) for name in names[width:] or names),
        )

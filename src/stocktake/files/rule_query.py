"""Reads what the rows say under one file rule. It works on text alone, and never looks at a file."""

from collections.abc import Collection, Iterator, Sequence
from datetime import timedelta
from operator import itemgetter
from typing import NamedTuple

from psycopg.sql import SQL, Composable

from stocktake.core.config.files import FilesSettings
from stocktake.core.errors import ConfigError
from stocktake.core.packing import batches
from stocktake.db.queries import configured, text_array
from stocktake.db.rows import Rows, changed_within
from stocktake.db.snapshot import Row
from stocktake.files.row_values import IS_ODD, MAY_NAME, BadSource, Narrowing, Paths, RowValues, Schema
from stocktake.files.spellings import OR
from stocktake.files.template import Template, parse_source
from stocktake.site.registries import Registry

_BATCH = 5000
_EMPTY = SQL("''::text")


class Sought(NamedTuple):
    """The files that a caller asks about, so that PostgreSQL can pass over the rows that name none of them."""

    names: Collection[str]  # folded base names
    stems: Collection[str]


class RuleQuery:
    """Making one raises ConfigError for an option that does not fit the table."""

    def __init__(self, registry: Registry, settings: FilesSettings, schema: Schema, grace: timedelta) -> None:
        self._settings, self._schema, self._option = settings, schema, registry.option_of(settings)
        self.rows = _named_by_their_paths(registry)
        table = self.rows.table
        self._own = self._own_paths(RowValues(table, schema))
        self._owned = Paths(RowValues(table, schema), self._templates("owns"))
        self._size, self._checksum = self._text(self._own.values, "size"), self._text(self._own.values, "checksum")
        self._needs_a_file = [self.rows.filter, configured(settings.where)]
        for prefix in _prefixes_of_other_rules(registry, settings):
            self._needs_a_file.append(SQL("NOT starts_with({}, {})").format(self._own.expressions[0], prefix))
        self._is_recent: Composable = SQL("false")
        if settings.changed:
            option = f"{self._option}.changed"
            self._is_recent = changed_within(table.column(settings.changed, option), grace, option)

    @property
    def repeats_rows(self) -> bool:
        """Whether one row may expect several files."""
        return self._own.values.repeats_rows or bool(self._settings.path)

    def _own_paths(self, values: RowValues) -> Paths:
        if self._settings.template:
            return Paths(values, self._templates("template"))
        if not self._settings.path:
            return Paths(values, (), self._text(values, "column"))
        if self._settings.column:
            self.rows.table.column(self._settings.column, f"{self._option}.column")
        # concat, unlike coalesce, lets the expression return several rows.
        return Paths(values, (), SQL("concat({})").format(configured(self._settings.path)))

    def _templates(self, option: str) -> list[Template]:
        return [Template.parse(text, f"{self._option}.{option}") for text in getattr(self._settings, option)]

    def _text(self, values: RowValues, option: str) -> Composable:
        written = getattr(self._settings, option)
        try:
            return values.text(parse_source(written)) if written else _EMPTY
        except BadSource as error:
            raise ConfigError(f"{self._option}.{option}: {error}") from None

    def claims(self) -> Iterator[list[Row]]:
        """Batches of `Claim`s, for the rows that must have their file."""
        return self._claims((), SQL("true"), ())

    def claims_in_full(self, units: Sequence[str] | None) -> Iterator[list[Row]]:
        """Batches of `FullClaim`s: at least those of `units`, or all."""
        near, parameters = (SQL("true"), []) if units is None else self.rows.near(units)
        return self._claims((self._is_recent, self.rows.title), near, parameters)

    def _claims(
        self, extras: Sequence[Composable], near: Composable, parameters: Sequence[object]
    ) -> Iterator[list[Row]]:
        own, width = self._own, len(self._own.expressions)
        condition = SQL(" AND ").join(SQL("({})").format(each) for each in (*self._needs_a_file, near))
        expressions = [*own.expressions, self.rows.unit, self._size, self._checksum, *extras]
        with self._schema.reader.snapshot(*own.values.tables) as snapshot:
            query = own.values.select(expressions, self.rows.table.source, condition)
            for batch in batches(snapshot.read(query, *parameters), _BATCH):
                values = [_column(batch, place) for place in range(width)]
                wanted = _as_alternatives(own.render(values, self._settings.strip_prefix))
                rest = (_column(batch, place) for place in range(width, len(expressions)))
                yield batch if wanted is values[0] else list(zip(wanted, *rest, strict=True))

    def own_paths(self, sought: Sought | None = None, *, only_odd: bool = False) -> Iterator[Sequence[str]]:
        """Batches of what all rows name as their own file, whatever `where` says.

        The arguments allow rows to be passed over: those that name none of `sought`, or that stay within the root.
        """
        own, prefixes, ends = self._own, self._settings.strip_prefix, self._own.ends()
        if not self._settings.expects_a_file:
            return iter(())
        if only_odd and not (self._settings.template or prefixes):
            return self._paths(own, Narrowing(IS_ODD, (), ()))
        # A prefix that ends within a name changes the base name, and so may any prefix on a template's path.
        if sought and ends is not None and all(prefix[-1:] in ("", "/") and not ends for prefix in prefixes):
            names, stems = (text_array(list(filter(str.isascii, each))) for each in sought)
            return self._paths(own, Narrowing(MAY_NAME, ends, (names, stems, bool(prefixes or ends))))
        return self._paths(own)

    def owned_paths(self) -> Iterator[Sequence[str]]:
        """The same for `owns`."""
        return self._paths(self._owned) if self._settings.owns else iter(())

    def _paths(self, paths: Paths, narrowing: Narrowing | None = None) -> Iterator[Sequence[str]]:
        source = self.rows.table.source
        query, parameters = paths.values.select(paths.expressions, source, SQL("true")), []
        if narrowing:
            query, parameters = narrowing.query(paths, source), list(narrowing.parameters)
        with self._schema.reader.snapshot(*paths.values.tables) as snapshot:
            for batch in batches(snapshot.read(query, *parameters), _BATCH):
                for rendered in paths.render(list(zip(*batch, strict=True)), self._settings.strip_prefix):
                    yield list(filter(None, "\0".join(rendered).replace(OR, "\0").split("\0")))


def _prefixes_of_other_rules(registry: Registry, settings: FilesSettings) -> Iterator[str]:
    """Where two rules read one column for one root, a path is judged by the rule that has its prefix."""
    for other in registry.settings.files:
        if settings.column and not settings.path and (other.column, other.root) == (settings.column, settings.root):
            for prefix in other.strip_prefix:
                if not any(own.startswith(prefix) for own in settings.strip_prefix):
                    yield prefix


def _column(rows: Sequence[Row], place: int) -> list[str]:
    return list(map(itemgetter(place), rows))


def _as_alternatives(rendered: Sequence[Sequence[str]]) -> Sequence[str]:
    if len(rendered) == 1:
        return rendered[0]
    return [OR.join(filter(None, alternatives)) for alternatives in zip(*rendered, strict=True)]


def columns_named(settings: FilesSettings, columns: Collection[str], *, with_owns: bool = True) -> list[str]:
    """Those of a table's `columns` from which a rule makes paths, as far as it tells."""
    templates = (Template.parse(text) for text in settings.template + (settings.owns if with_owns else ()))
    sources = [source for template in templates for source in template.sources]
    sources += [parse_source(settings.column)] if settings.column else []
    names = (".".join(source) if ".".join(source) in columns else source[0] for source in sources)
    return [name for name in dict.fromkeys(names) if name in columns]


def _named_by_their_paths(registry: Registry) -> Rows:
    """Without a key, a row is named by the values that make its paths. They last while its other columns change."""
    rows = registry.rows
    if rows.key:
        return rows
    for settings in registry.settings.files:
        for text in settings.template:  # so that a mistake is reported with the name of its option
            Template.parse(text, f"{registry.option_of(settings)}.template")
    expecting = (settings for settings in registry.settings.files if settings.expects_a_file)
    names = [columns_named(settings, rows.table.columns, with_owns=False) for settings in expecting]
    distinct = dict.fromkeys(name for each in names for name in each)
    return rows.about(*(rows.table.columns[name].sql for name in distinct)) if all(names) else rows

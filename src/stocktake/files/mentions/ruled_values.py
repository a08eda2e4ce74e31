"""What the file rules say about the values that the search meets.

A value that a rule reads, in a row that has its file, stands for that file alone. In a row that lacks its file, it
may tell where the file went, so there it is a mention like any other.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain
from typing import NamedTuple

from psycopg.sql import Composable

from stocktake.core.config.files import FilesSettings
from stocktake.core.config.registry import LinkSettings
from stocktake.core.errors import ConfigError, unless_unreadable
from stocktake.core.packing import batches
from stocktake.db.rows import Rows
from stocktake.db.tables import Table
from stocktake.files.row_values import RowValues, Schema
from stocktake.files.rules import Expected, FileRule, LinkRule, Rule
from stocktake.files.template import Source, Template, parse_source
from stocktake.files.wildcards import Patterns
from stocktake.integrations.file_store import FileFacts, FileStore, open_roots
from stocktake.site.registries import Registry
from stocktake.site.survey import Site


class RuledValue(NamedTuple):
    """Text that was found in a row of a table that has rules."""

    row: str
    column: str
    text: str
    is_whole_value: bool


def site_rules(site: Site, known_stores: Iterable[FileStore] = ()) -> list[Rule]:
    """The site's rules and links that name files. A root that is among `known_stores` is not opened again."""
    written: list[tuple[Registry, str, FilesSettings | LinkSettings]] = []
    for registry in site.registries.values():
        if not registry.has_rows:
            continue
        for files in registry.settings.files:
            if files.names_files and (root := registry.root_of(files)):
                written.append((registry, root, files))
        written += [(registry, links.root, links) for links in registry.settings.links if links.root]
    by_location = {store.location: store for store in known_stores}
    stores = open_roots({root for _, root, _ in written}, site.config)
    schema, rules = Schema(site.reader, site.inventory), list[Rule]()
    for registry, root, settings in written:
        store = by_location.setdefault(stores[root].location, stores[root])
        if isinstance(settings, LinkSettings):
            rules.append(LinkRule(registry, root, store, schema, settings))
        else:
            rules.append(FileRule(registry, root, store, schema, settings, site.config.scan.grace))
    return rules


def for_all_rows(rule: FileRule) -> FileRule:
    """The same rule without its own `where` and its registry's."""
    registry = replace(rule.registry, _rows=replace(rule.registry.rows, where=None))
    return _with_settings(replace(rule, registry=registry), where=None)


def owns_as_rule(rule: FileRule) -> FileRule:
    """A rule whose rows expect what they own under this one."""
    return _with_settings(rule, template=rule.settings.owns, column=None, path=None, owns=(), where=None)


def _with_settings(rule: FileRule, **changes: object) -> FileRule:
    settings = rule.settings.replace(**changes)
    # A registry finds the name of a rule's option by looking for the rule among its own.
    files = (*rule.registry.settings.files, settings)
    registry = replace(rule.registry, settings=rule.registry.settings.replace(files=files))
    return replace(rule, registry=registry, settings=settings)


def files_fitting(rule: FileRule, patterns: Iterable[str]) -> dict[str, list[str]]:
    """The files in the rule's root that fit each pattern. Without any pattern, the root is not listed."""
    fitting: dict[str, list[str]] = {pattern: [] for pattern in patterns}
    if wanted := Patterns(fitting):
        for pattern, path in wanted.matching(rule.live_paths(wanted)):
            fitting[pattern].append(path)
    return fitting


def files_of(rule: FileRule, claims: Sequence[Expected]) -> Iterator[tuple[Expected, dict[str, FileFacts]]]:
    """Each claim with those of its files that exist."""
    fitting = files_fitting(rule, (pattern for claim in claims for pattern in claim.patterns))
    inspector = rule.store.inspector(len(claims))
    for batch in batches(claims, 5000):
        paths_of_each = [list(claim.paths) for claim in batch]
        for claim, paths in zip(batch, paths_of_each, strict=True):
            for pattern in claim.patterns:
                paths.extend(fitting[pattern])
        existing = dict(inspector.existing(chain.from_iterable(paths_of_each)))
        for claim, paths in zip(batch, paths_of_each, strict=True):
            yield claim, {path: existing[path] for path in paths if path in existing}


class RuledTable:
    """The rules of one table. They all name its rows alike, as the first does."""

    def __init__(self, rules: Sequence[FileRule]) -> None:
        self._rows: Rows = rules[0].query.rows
        self._rules = [each for each in rules if each.query.rows.unit == self._rows.unit]

    @classmethod
    def of_each_table(cls, rules: Iterable[FileRule]) -> dict[str, "RuledTable"]:
        """By qualified name. A rule that does not fit its table is left out, since its own check reports that."""
        by_table = defaultdict(list)
        for rule in rules:
            try:
                by_table[rule.query.rows.table.qualified].append(rule)
            except ConfigError:
                continue
        return {name: cls(own) for name, own in by_table.items()}

    def row_name(self, part: Table) -> Composable | None:
        """SQL for a row's name in this table or partition. None if the role may not read that."""
        rows = self._rows
        if not rows.key:
            return rows.unit if part == rows.table else None
        key = tuple(part.columns[column.name] for column in rows.key)
        if not all(column.readable for column in key):
            return None
        return replace(rows, table=part, key=key).unit

    def own_files(self, values: Collection[RuledValue]) -> dict[RuledValue, list[tuple[FileStore, str]]]:
        """Those of the values that a rule reads, in rows that have their files, each with those files."""
        with unless_unreadable():
            return self._own_files(values)
        return {}  # it cannot be told whether the rows have their files, so each value is a mention

    def _own_files(self, values: Collection[RuledValue]) -> dict[RuledValue, list[tuple[FileStore, str]]]:
        files: defaultdict[RuledValue, list[tuple[FileStore, str]]] = defaultdict(list)
        lacking = set()
        for rule in self._rules:
            read = self._read_by(rule, values)
            rows = {value.row for value in read}
            if not rows:
                continue
            present: defaultdict[str, list[str]] = defaultdict(list)
            absent = set()
            for claim, paths in files_of(rule, list(for_all_rows(rule).expected(rows))):
                present[claim.unit] += paths
                if not paths:
                    absent.add(claim.unit)
            # A row that `where` leaves out need not have a file under this rule.
            must_have = {claim.unit for claim in rule.expected(absent)} if absent else set()
            for value in read:
                files[value] += [(rule.store, path) for path in present[value.row]]
                if value.row in must_have:
                    lacking.add(value)
        return {value: own for value, own in files.items() if own and value not in lacking}

    def _read_by(self, rule: FileRule, values: Collection[RuledValue]) -> set[RuledValue]:
        settings, columns = rule.settings, self._rows.table.columns
        if settings.path:  # SQL may cut a path out of a longer text, whose other parts it does not read
            named = {settings.column, *re.findall(r"\w+", settings.path)}
            return {value for value in values if value.column in named and value.is_whole_value}
        sources = [source for text in settings.template for source in Template.parse(text).sources]
        if settings.column:
            sources.append(parse_source(settings.column))
        read = set()
        for source in sources:
            if ".".join(source) in columns:
                read |= {value for value in values if value.column == ".".join(source)}
            elif inside := [value for value in values if value.column == source[0]]:
                texts = self._texts_of(rule, source, {value.row for value in inside})
                read |= {value for value in inside if (value.row, value.text) in texts}
        return read

    def _texts_of(self, rule: FileRule, source: Source, units: Collection[str]) -> set[tuple[str, str]]:
        """What a rule reads inside some rows' JSON or arrays. The rest of such a column may mention any file."""
        rows, values = self._rows, RowValues(self._rows.table, rule.schema)
        near, parameters = rows.near(list(units))
        query = values.select([rows.unit, values.text(source)], rows.table.source, near)
        with rule.schema.reader.snapshot(*values.tables) as snapshot:
            return {(unit, text) for unit, text in snapshot.read(query, *parameters) if unit in units}

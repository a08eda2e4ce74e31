"""What refers to a registry's rows: foreign keys, relations, links, and what frameworks know."""

import copy
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property, partial
from itertools import chain
from typing import NamedTuple

from psycopg.sql import SQL, Composable, Identifier

from stocktake.core.config.registry import LinkSettings, RelationSettings, split_column
from stocktake.core.errors import Unreadable
from stocktake.core.fingerprints import Fingerprints
from stocktake.core.model import Note
from stocktake.core.packing import Packed, Text, batches
from stocktake.db.inventory import ForeignKey, foreign_keys, tables_with_same_rows
from stocktake.db.matching import Value, equalities
from stocktake.db.queries import configured, text_array
from stocktake.db.rows import Rows
from stocktake.db.tables import (
    INTEGER_TYPES,
    LOCK_SHARE,
    NUMBER_TYPES,
    Column,
    Table,
    fit_in_one_query,
    singulars,
    words,
)
from stocktake.detect.link_targets import keys_in_url
from stocktake.files.links import CHUNK_ROWS, content_column, content_sql, links_of, marker
from stocktake.files.mentions.columns import is_skipped
from stocktake.frameworks.base import Dependents, Embeds, TableRules, embeds_topic
from stocktake.site.registries import OwnRows
from stocktake.site.survey import Site

_VALUES_AT_ONCE = 50_000
_LOOKUPS_AT_ONCE = 20_000  # for more rows than this, it is quicker to ask about all
_SAMPLED_VALUES = 200
_USER = "stocktake_user"  # the alias of the rows that do the referring


class _Pointer(NamedTuple):
    """Columns of another table, or of the same one, that hold values of the rows."""

    table: Table
    columns: Sequence[Column]
    targets: Sequence[Column]
    where: Composable

    @property
    def name(self) -> str:
        return f"{self.table.qualified}.{self.columns[0].name}"


class RowReferences:
    """It raises `Unreadable` where anything that could refer to the rows cannot be read."""

    def __init__(self, site: Site, rows: Rows) -> None:
        self._site, self._rows, self._table = site, rows, rows.table
        self.dependents: list[Dependents] = [
            each for framework in site.frameworks for each in framework.dependents(rows.table)
        ]

    def reasons(self, units: Collection[str], *, with_content: bool = True) -> dict[str, str]:
        """Those of these rows that something refers to, each with what does. Content must be read whole for that."""
        found = self._pointed_to(self._pointers(), units)
        if with_content:
            found = chain(found, self._named_in_content())
        wanted = set(units)
        return {unit: f"{source} refers to it" for unit, source in found if unit in wanted}

    def _pointed_to(self, pointers: Iterable[_Pointer], units: Collection[str] | None) -> Iterator[tuple[str, str]]:
        """Each row that a pointer leads to, with the pointer's name. It covers at least `units`, or else all rows."""
        near: Composable = SQL("true")
        parameters: list[str] = []
        if units is not None and len(units) <= _LOOKUPS_AT_ONCE:
            near, parameters = self._rows.near(list(units))
        for pointer in pointers:
            where = SQL("{} AND {}").format(near, self._is_pointed_to(pointer))
            with self._site.reader.snapshot(self._table, pointer.table) as snapshot:
                for (unit,) in self._rows.stream(snapshot, self._rows.unit, where=where, parameters=parameters):
                    yield unit, pointer.name

    def _named_in_content(self) -> Iterator[tuple[str, str]]:
        for source, column, values in self._values_in_content():
            for unit in self._rows_with(self._rows, column, values):
                yield unit, source

    def not_found(self) -> Iterator[str]:
        """The rows that nothing refers to. The transaction is over when the first comes."""
        # PostgreSQL leaves out most rows itself, as far as one query can lock the tables that refer to them.
        joined, others, lock_share = [], [], self._table.lock_share
        for pointer in self._pointers():
            lock_share += pointer.table.lock_share
            if lock_share <= LOCK_SHARE and fit_in_one_query(pointer.table):
                joined.append(pointer)
            else:
                others.append(pointer)
        referred = Fingerprints(unit for unit, _ in chain(self._pointed_to(others, None), self._named_in_content()))
        conditions = [SQL("true"), *(SQL("NOT ") + self._is_pointed_to(pointer) for pointer in joined)]
        with self._site.reader.snapshot(self._table, *(pointer.table for pointer in joined)) as snapshot:
            units = Packed(Text, self._rows.stream(snapshot, self._rows.unit, where=SQL(" AND ").join(conditions)))
        return (unit for unit in units.column("text") if unit not in referred)

    def rendition_files(self, units: Sequence[str]) -> Iterator[tuple[str, str]]:
        """The row and the path of each rendition, for at least these rows."""
        for each in self.dependents:
            if each.file_column:
                near, parameters = self._rows.near(units)
                query = SQL(
                    "SELECT {unit}, rendition.file FROM {table}, (SELECT {column} AS owner, {file} AS file "
                    "FROM {renditions}) AS rendition WHERE rendition.owner = {key} AND {near}"
                ).format(
                    unit=self._rows.unit,
                    table=self._table.source,
                    column=Identifier(each.column),
                    file=Identifier(each.file_column),
                    renditions=each.table.source,
                    key=self._table.columns[self._table.key[0]].sql,
                    near=near,
                )
                with self._site.reader.snapshot(self._table, each.table) as snapshot:
                    yield from snapshot.read(query, *parameters)

    @cached_property
    def _foreign_keys(self) -> list[ForeignKey]:
        with self._site.reader.snapshot() as snapshot:
            return foreign_keys(snapshot)

    @cached_property
    def _same_rows(self) -> set[int]:
        """A reference to a partition of the table, say, or to a view of it, is one to its rows."""
        with self._site.reader.snapshot() as snapshot:
            return tables_with_same_rows(snapshot, self._table)

    def _is_own(self, table_name: str) -> bool:
        table = self._site.inventory.find(table_name)
        return table is not None and table.oid in self._same_rows

    @cached_property
    def _framework_rules(self) -> list[tuple[Table, TableRules]]:
        """Also those of tables that have no registry."""
        found = []
        for framework, rules in self._site.frameworks.items():
            if rules is None:
                continue
            for name, given in rules.tables.items():
                if table := framework.find(name):
                    found.append((table, given))
        return found

    @cached_property
    def _relations(self) -> list[tuple[Table, RelationSettings]]:
        relations = [(table, each) for table, given in self._framework_rules for each in given.relations]
        for registry in self._site.registries.values():
            for relation in registry.settings.relations:
                if (registry.rows.table, relation) not in relations:
                    relations.append((registry.rows.table, relation))
        return relations

    def _pointers(self) -> list[_Pointer]:
        if self._site.catalog_failure:  # a registry that is unknown may have a relation
            raise self._site.catalog_failure
        pointers = []
        for key in self._foreign_keys:
            if key.target_oid in self._same_rows:
                table = self._site.inventory.by_oid(key.table_oid)
                if table is None:
                    raise Unreadable(f"the table with the foreign key {key.name} was made a moment ago")
                if not self._table.columns.keys() >= set(key.target_columns):
                    raise Unreadable(f"the foreign key {key.name} leads to a column that only a child table has")
                columns = [table.columns[name] for name in key.columns]
                targets = [self._table.columns[name] for name in key.target_columns]
                pointers.append(_Pointer(table, columns, targets, SQL("true")))
        for table, relation in self._relations:
            if pointer := self._of_relation(table, relation):
                pointers.append(pointer)
        no_uses = {(each.table, each.column) for each in self.dependents}
        return [each for each in pointers if (each.table, each.columns[0].name) not in no_uses]

    def _of_relation(self, table: Table, relation: RelationSettings) -> _Pointer | None:
        column, where = table.column(relation.column, "relations"), configured(relation.where)
        if relation.to:
            target = self._own_column(relation.to)
            return _Pointer(table, [column], [target], where) if target else None
        names = relation.tables or {name: name for name in (self._table.name, self._table.qualified)}
        kinds = []
        for kind, name in names.items():
            if self._is_own(name) or self._is_own(f"{table.schema}.{name}"):
                kinds.append(kind)
        if not kinds or len(self._table.key) != 1:
            return None
        kind_column = table.column(relation.table_from or "", "relations")
        where = SQL("{} AND {}::text = ANY ({})").format(where, kind_column.sql, kinds)
        return _Pointer(table, [column], [self._table.columns[self._table.key[0]]], where)

    def _own_column(self, reference: str) -> Column | None:
        """The column that `table.column` names, if it is one of these rows'."""
        table, column = split_column(reference)
        return self._table.columns.get(column) if self._is_own(table) else None

    def _is_pointed_to(self, pointer: _Pointer) -> Composable:
        values, conditions = [], []
        for number, (column, target) in enumerate(zip(pointer.columns, pointer.targets, strict=True)):
            renamed = replace(column, name=f"value{number}")
            values.append(SQL("{} AS {}").format(column.sql, Identifier(renamed.name)))
            conditions.append(equalities(Value.of(renamed, _USER), Value.of(target))[-1])
        if pointer.table == self._table:  # a row is no use of itself
            values.append(SQL("{} AS unit").format(self._rows.unit))
            conditions.append(SQL("{} <> {}").format(Identifier(_USER, "unit"), self._rows.unit))
        users = SQL("SELECT {} FROM {} WHERE {}").format(SQL(", ").join(values), pointer.table.source, pointer.where)
        exists = SQL("EXISTS (SELECT FROM ({}) AS {} WHERE {})")
        return exists.format(users, Identifier(_USER), SQL(" AND ").join(conditions))

    def _rows_with(self, rows: Rows, column: Column, values: Iterable[str]) -> Iterator[str]:
        equal = equalities(Value(Identifier(_USER)), Value.of(column))[-1]
        is_named = SQL("EXISTS (SELECT FROM unnest($1::text[]) AS {} WHERE {})").format(Identifier(_USER), equal)
        # The values come out of a transaction, which is over before the next begins.
        for batch in batches(Packed(Text, zip(values)).column("text"), _VALUES_AT_ONCE):
            with self._site.reader.snapshot(self._table) as snapshot:
                given = [text_array(set(batch))]
                for (unit,) in rows.stream(snapshot, rows.unit, where=is_named, parameters=given):
                    yield unit

    def _values_in_content(self) -> Iterator[tuple[str, Column, Iterable[str]]]:
        """Each place whose content names rows, with the rows' column and the values that it names."""
        for registry in self._site.registries.values():
            for rule in registry.settings.links:
                if rule.to and (target := self._own_column(rule.to)):
                    table = registry.rows.table
                    column = content_column(table, rule, f"{registry.option}.links.column")
                    keys = self._read(table, column, [marker(rule)], partial(_linked_keys, rule, target))
                    yield f"{table.qualified}.{column.name}", target, keys
        if len(self._table.key) != 1:
            return
        key = self._table.columns[self._table.key[0]]
        for table, given in self._framework_rules:
            if given.embeds:
                embeds = self._prepared(given.embeds)
                for name in embeds.columns:
                    keys = self._read(table, table.columns[name], embeds.markers, partial(self._embedded, embeds, name))
                    yield f"{table.qualified}.{name}", key, keys
        for framework in self._site.frameworks:
            for source, keys_in_use in framework.uses(self._table).items():
                yield source, key, keys_in_use

    def _prepared(self, shared: Embeds) -> Embeds:
        """A copy, since the check of links may be at work on the original."""
        embeds, remembered = copy.copy(shared), list[Note]()
        for code, taken in self._site.framework_rules.items():
            for number, each in enumerate(given.embeds for given in taken if given.embeds):
                if each is shared:
                    remembered += self._site.memory.recall(embeds_topic(number, code))
        embeds.prepare(remembered)
        return embeds

    def _embedded(self, embeds: Embeds, column: str, text: str) -> Iterator[str]:
        for reference in embeds.references(column, text):
            if any(map(self._own_column, reference.targets)):
                yield reference.value

    def _read(
        self, table: Table, column: Column, markers: Sequence[str], values_in: Callable[[str], Iterable[str]]
    ) -> Iterator[str]:
        content = content_sql(column, markers)
        query = Rows(table).select(content, where=SQL("{} IS NOT NULL").format(content))
        with self._site.reader.snapshot(table) as snapshot:
            for (text,) in snapshot.read(query, chunk_rows=CHUNK_ROWS):
                yield from values_in(text)

    def look_alikes(self, units: Collection[str]) -> list[str]:
        """The columns that seem to hold keys of the table, although no foreign key, relation or link says so.

        Such a column is named after the table, as `media_id` is. Or it is named after no table and holds mostly keys
        of this one, as `cover_id` and `banner` may. `units` are the rows that seem unused.
        """
        if len(self._rows.key) != 1:
            return []
        key, nouns = self._rows.key[0], _nouns(self._table.name)
        tables = self._site_tables()
        other_nouns = {noun for table in tables for noun in _nouns(table.name)} - nouns
        found = []
        for table, column in self._undeclared_columns(tables):
            *start, last = words(column.name).split() or [""]
            is_id = last in ("id", "ids") and bool(start)
            names = singulars(start[-1] if is_id else last)
            if column == key or not _could_hold(column, key, is_id=is_id):
                continue
            if names & nouns:
                is_alike = True
            elif names & other_nouns:
                is_alike = False
            elif is_id:
                is_alike = not column.readable or self._are_mostly_keys(self._sample(table, column))
            else:
                is_alike = self._is_bare_reference(table, column, units)
            if is_alike:
                found.append(f"{self._site.inventory.spelling(table)}.{column.name}")
        return found

    def _is_bare_reference(self, table: Table, column: Column, units: Collection[str]) -> bool:
        """Whether a column of integers whose name tells nothing, such as `banner`, may refer to one of `units`.

        A quantity or a position is mostly a key too, where keys count up from 1. But it stays far below the last one.
        """
        is_tables_own_key = table.key == (column.name,) or column.name == "id"
        if column.base_type not in INTEGER_TYPES or not column.readable or is_tables_own_key or table == self._table:
            return False
        values, key = self._sample(table, column), self._rows.key[0]
        if not values or 10 * max(map(int, values)) < self._last_key or not self._are_mostly_keys(values):
            return False
        pointed_to = {unit for unit, _ in self._pointed_to([_Pointer(table, [column], [key], SQL("true"))], units)}
        return not pointed_to.isdisjoint(units)

    @cached_property
    def _last_key(self) -> int:
        last = SQL("coalesce(max({}), 0)").format(self._rows.key[0].sql)
        with self._site.reader.snapshot(self._table) as snapshot:
            return max(int(number) for (number,) in Rows(self._table).stream(snapshot, last))

    def _site_tables(self) -> list[Table]:
        """Without those of the store and of frameworks, whose references are known."""
        site, own = self._site, OwnRows(self._site.config.store, self._site.inventory)
        names = []
        for name in site.inventory.tables:
            is_plain = name.kind in "rp" and not (name.is_partition or name.in_extension)
            if is_plain and not own.is_store_table(name.oid, name.schema):
                names.append(name.qualified)
        site.inventory.preload(names)
        tables = filter(None, map(site.inventory.find, names))
        return [table for table in tables if not any(each.is_own_table(table) for each in site.frameworks)]

    def _undeclared_columns(self, tables: Iterable[Table]) -> Iterator[tuple[Table, Column]]:
        """Those of which neither the schema nor the configuration says what they hold."""
        declared = {(key.table_oid, name) for key in self._foreign_keys for name in key.columns}
        declared |= {(table.oid, relation.column) for table, relation in self._relations}
        for registry in self._site.registries.values():
            declared.update((registry.rows.table.oid, rule.column) for rule in registry.settings.links)
            declared.update((registry.rows.table.oid, rule.size) for rule in registry.settings.files if rule.size)
        for table, given in self._framework_rules:
            if given.embeds:
                declared.update((table.oid, name) for name in given.embeds.columns)
        for table in tables:
            for column in table.columns.values():
                if (table.oid, column.name) not in declared and not is_skipped(self._site, table, column.name):
                    yield table, column

    def _sample(self, table: Table, column: Column) -> set[str]:
        """Some of a column's values, or of the elements in them. Zero often stands for none, and is left out."""
        query = SQL("SELECT {0}::text FROM {1} WHERE {0} IS NOT NULL AND {0}::text NOT IN ('0', '') LIMIT {2}")
        with self._site.reader.snapshot(table) as snapshot:
            texts = list(snapshot.read_some(query.format(column.sql, table.source, _SAMPLED_VALUES), _SAMPLED_VALUES))
        return {value for (text,) in texts for value in re.findall(r"[\w-]+", text)}

    def _are_mostly_keys(self, values: Collection[str]) -> bool:
        every_row = replace(self._rows, where=None)
        return 2 * len(set(self._rows_with(every_row, self._rows.key[0], values))) > len(values)


def _linked_keys(rule: LinkSettings, target: Column, text: str) -> Iterator[str]:
    for _, rest in links_of(rule, text):
        yield from keys_in_url(rest, target)


def _nouns(table_name: str) -> set[str]:
    """What a row of `blog_images` may be called in a column's name."""
    return singulars(words(table_name).rpartition(" ")[2])


def _could_hold(column: Column, key: Column, *, is_id: bool) -> bool:
    """Text in a column such as `image` is more likely a path than a number."""
    if column.category == "A" or column.base_type in ("json", "jsonb"):
        return True
    if key.base_type in NUMBER_TYPES:
        return column.base_type in NUMBER_TYPES or (is_id and column.category == "S")
    return column.category == key.category

"""One mirror of one registry: its options, what its rows expect, and which other mirrors share its index."""

import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import cached_property
from typing import Any

from psycopg.sql import SQL, Composable

from stocktake.core.config.mirror import MirrorSettings
from stocktake.core.errors import ConfigError, Unreadable
from stocktake.db.queries import configured
from stocktake.db.reader import Reader
from stocktake.db.rows import Rows, changed_within
from stocktake.db.tables import NUMBER_TYPES, Column
from stocktake.detect.mirrors.keys import RowKeys
from stocktake.detect.outcome import Scope
from stocktake.integrations.index import Field, Index, Surroundings, kind_of, open_index
from stocktake.integrations.selectors import as_text, column_at
from stocktake.site.registries import Registry
from stocktake.site.survey import Site

_NOTHING = SQL("''::text")


def surroundings_of(site: Site) -> Surroundings:
    return Surroundings(site.config, site.reader, site.inventory)


def key_fields(settings: MirrorSettings) -> list[Field]:
    return [Field(source) for source in settings.key] or [Field(None)]


@dataclass(frozen=True, eq=False)
class Mirror:
    registry: Registry
    settings: MirrorSettings
    option: str
    index: Index
    reader: Reader

    @classmethod
    def all_of(cls, site: Site, registry: Registry, kind: str | None = None) -> list["Mirror"]:
        mirrors, written = [], registry.settings.mirror
        for number, settings in enumerate(written, 1):
            option = f"{registry.option}.mirror" + (f"[{number}]" if len(written) > 1 else "")
            if kind is None or kind == kind_of(settings.index_options, option):
                index = open_index(settings.index_options, surroundings_of(site), option)
                mirrors.append(cls(registry, settings, option, index, site.reader))
        return mirrors

    @cached_property
    def code(self) -> str:
        return self.settings.scope_code(self.registry.code)

    @property
    def scope(self) -> Scope:
        return Scope(self.code, part_of=self.registry.code if self.settings.name else None)

    def sharers(self, site: Site) -> list["Mirror"]:
        """The mirrors that see any point of this one's index, each as it is read there. This one is among them."""
        sharers = []
        for registry in site.registries.values():
            for other in Mirror.all_of(site, registry, self.index.kind):
                if other.code == self.code:
                    sharers.append(self)
                elif other.index.address == self.index.address:
                    sharers.append(other)
                else:
                    with closing(other.index):
                        part = other.index.as_part_of(self.index, other.key_fields)
                    if part:
                        # Only its keys say which points it wants, and its other fields may have other names here.
                        keys_only = other.settings.replace(version=None, text=None, vector=None)
                        sharers.append(replace(other, index=part, settings=keys_only))
        return sorted(sharers, key=lambda each: each.code)

    # What is read of each point.

    @cached_property
    def key_fields(self) -> list[Field]:
        return key_fields(self.settings)

    @property
    def version_field(self) -> Field | None:
        return Field(self.settings.version.mirror) if self.settings.version else None

    @property
    def vector_field(self) -> Field | None:
        return Field(self.settings.vector, "vector") if self.settings.vector else None

    @property
    def text_field(self) -> Field | None:
        return Field(self.settings.text.mirror, "text") if self.settings.text else None

    def validate_fields(self, index: Index) -> None:
        """`index` is this mirror's own, or that of a sharer."""
        if self.index.why_unreadable_as_part:
            raise Unreadable(self.index.why_unreadable_as_part)
        named = {"version.mirror": self.version_field, "vector": self.vector_field, "text.mirror": self.text_field}
        for name, field in (*(("key", field) for field in self.key_fields), *named.items()):
            if field:
                index.validate(field, f"{self.option}.{name}")
        if not self.settings.key:
            index.validate_ids_as_keys(self.registry.rows.table, f"{self.option}.key")

    # What is read of each row.

    def validate_columns(self) -> None:
        if not self.registry.rows.key:
            raise ConfigError(f"{self.option} needs a key, and the table has none. Set {self.registry.option}.key.")
        width, written = len(self.named_rows.key), len(self.settings.key)
        if written > 1 and self.settings.on:
            raise ConfigError(f"{self.option}.key must name one field, because `on` names one value of the row.")
        if written > 1 and written != width:
            columns = ", ".join(column.name for column in self.named_rows.key)
            raise ConfigError(f"{self.option}.key must name one field for each column of the row's key: {columns}.")
        self._row_values(titled=False)

    @cached_property
    def named_rows(self) -> Rows:
        """The registry's rows, with the key by which points name them."""
        rows = self.registry.rows
        if not self.settings.on:
            return rows
        return replace(rows, key=(column_at(rows.table, self.settings.on, f"{self.option}.on"),))

    @cached_property
    def keys(self) -> RowKeys:
        return RowKeys(self.settings.strip_prefix, self.named_rows.key)

    def keys_of(self, units: Collection[str]) -> dict[str, str]:
        """The key by which points name each of these rows."""
        if not self.settings.on or not units:
            return {unit: unit for unit in units}
        where, parameters = self.wanted_among(list(units))
        return dict(self.select(self.registry.rows.unit, self.named_rows.unit, where=where, parameters=parameters))

    @property
    def is_wanted(self) -> Composable:
        return SQL("(({} AND {}) IS TRUE)").format(self.registry.rows.filter, configured(self.settings.where))

    @property
    def is_recent(self) -> Composable:
        changed = self._column(self.settings.changed, "changed")
        return changed_within(changed, self.settings.grace, f"{self.option}.changed") if changed else SQL("false")

    @property
    def version(self) -> Composable:
        return _or_empty(self._version_column)

    @property
    def chunks(self) -> Composable:
        chunks = self._column(self.settings.chunks, "chunks")
        if chunks and chunks.base_type not in NUMBER_TYPES:
            raise ConfigError(f"{self.option}.chunks: '{chunks.name}' is not a column of numbers.")
        return _or_empty(chunks)

    @property
    def text(self) -> Composable:
        return _or_empty(self._column(self.settings.text.column if self.settings.text else None, "text.column"))

    @property
    def text_size(self) -> Composable:
        return SQL("octet_length({})").format(self.text)

    def _row_values(self, *, titled: bool) -> list[Composable]:
        """The SQL for each field of a `Row`."""
        rows = self.registry.rows
        title = rows.title if titled else _NOTHING
        names = [self.named_rows.unit, rows.unit]
        return [*names, self.is_wanted, self.is_recent, self.version, self.chunks, self.text_size, title]

    def _column(self, name: str | None, option: str) -> Column | None:
        return self.registry.rows.table.column(name, f"{self.option}.{option}") if name else None

    @cached_property
    def _version_column(self) -> Column | None:
        return self._column(self.settings.version.column if self.settings.version else None, "version.column")

    @cached_property
    def version_is_number(self) -> bool:
        return self._version_column is not None and self._version_column.base_type in NUMBER_TYPES

    @cached_property
    def version_step(self) -> Decimal:
        """The finest difference in time that the version column can hold, in seconds."""
        digits = re.match(r"timestamp\((\d)\)", self._version_column.declared_type if self._version_column else "")
        return Decimal(1).scaleb(-int(digits[1]) if digits else -6)

    def rows(self, forms: Collection[str] | None, *, titled: bool = False) -> Iterator[tuple[str, tuple[Any, ...]]]:
        """The form of each row's key, and its `Row`, whatever any `where` says. Only for `forms`, if given."""
        near, parameters = (None, []) if forms is None else self.keys.near(forms)
        form_of = self.keys.form
        for row in self.select(*self._row_values(titled=titled), where=near, parameters=parameters):
            form = form_of(row[0])
            if forms is None or form in forms:
                yield form, row

    def select(
        self, *values: Composable, where: Composable | None = None, parameters: Sequence[object] = ()
    ) -> Iterator[tuple[Any, ...]]:
        """Read the whole table, and not only the rows of the registry."""
        table = self.registry.rows.table
        with self.reader.snapshot(table) as snapshot:
            yield from Rows(table).stream(snapshot, *values, where=where, parameters=parameters)

    def wanted_among(self, units: Sequence[str]) -> tuple[Composable, list[str]]:
        """A condition that holds for those of these rows that should be indexed, and its parameters."""
        near, parameters = self.registry.rows.near(units)
        is_among = SQL("{} = ANY ({}::text[])").format(self.registry.rows.unit, list(units))
        return SQL("({} AND {} AND {})").format(near, self.is_wanted, is_among), parameters


def _or_empty(column: Column | None) -> Composable:
    return SQL("coalesce({}, '')").format(as_text(column)) if column else _NOTHING

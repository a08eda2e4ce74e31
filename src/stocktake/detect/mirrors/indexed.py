"""A registry that has a mirror: what its rows expect there, and which other registries share it."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from uuid import UUID

from psycopg.sql import SQL, Composable

from stocktake.config.mirror import MirrorSettings
from stocktake.db.queries import Queries, configured
from stocktake.db.reader import Reader
from stocktake.db.tables import NUMBER_TYPES, Column
from stocktake.detect.mirrors.values import canonical, has_one_spelling, is_uuid
from stocktake.errors import ConfigError
from stocktake.integrations.index import Mirror, open_mirror
from stocktake.integrations.table.read import as_text
from stocktake.site import Site
from stocktake.sources.registries import Registry

QUERIES = Queries(__file__)
WANTED, PENDING, UNWANTED = "+", "?", "-"
_INTEGER = re.compile("-?[0-9]{1,19}")


@dataclass(frozen=True, eq=False)
class Indexed:
    registry: Registry
    settings: MirrorSettings
    mirror: Mirror
    reader: Reader

    @classmethod
    def of(cls, site: Site, registry: Registry) -> "Indexed":
        settings = registry.settings.mirror
        if settings is None:
            raise ConfigError(f"{registry.option} has no mirror.")
        return cls(registry, settings, open_mirror(settings, site), site.reader)

    @property
    def code(self) -> str:
        return self.registry.code

    def sharers(self, site: Site) -> list["Indexed"]:
        """The registries whose points lie in the same collection, under any of its names, in the order of codes."""
        alike = [
            Indexed.of(site, registry)
            for registry in site.registries.values()
            if registry.settings.mirror and bool(registry.settings.mirror.table) == bool(self.settings.table)
        ]
        near = [other for other in alike if other.mirror.place == self.mirror.place]
        aliases = self.mirror.aliases() if any(other.mirror.name != self.mirror.name for other in near) else {}
        name = aliases.get(self.mirror.name, self.mirror.name)
        return [other for other in near if aliases.get(other.mirror.name, other.mirror.name) == name]

    def validate(self) -> None:
        option = f"{self.registry.option}.mirror"
        if not self.registry.rows.key:
            raise ConfigError(f"{option} needs a key, and the table has none. Set {self.registry.option}.key.")
        self.mirror.validate(self.settings.key, f"{option}.key")
        if self.settings.version:
            self.mirror.validate(self.settings.version.mirror, f"{option}.version.mirror")
        self.expectations()

    def expectations(self) -> tuple[Composable, Composable, Composable, Composable]:
        """SQL for a row's unit, its state, its version and its number of chunks. Empty text claims nothing."""
        rows, chunks = self.registry.rows, self._column(self.settings.chunks, "chunks")
        if chunks and chunks.base_type not in NUMBER_TYPES:
            raise ConfigError(f"{self.registry.option}.mirror.chunks: '{chunks.name}' is not a column of numbers.")
        state = QUERIES["state"].format(
            pending=self._pending(), filter=rows.filter, where=configured(self.settings.where)
        )
        return rows.unit, state, _or_empty(self._version_column), _or_empty(chunks)

    def _pending(self) -> Composable:
        changed = self._column(self.settings.changed, "changed")
        if changed is None:
            return SQL("false")
        if changed.base_type not in ("timestamptz", "timestamp", "date"):
            raise ConfigError(f"{self.registry.option}.mirror.changed: '{changed.name}' is not a timestamp column.")
        query = QUERIES["recent" if changed.base_type == "timestamptz" else "recent_in_either_zone"]
        return query.format(changed=changed.sql, grace=self.settings.grace)

    def _column(self, name: str | None, option: str) -> Column | None:
        return self.registry.rows.table.column(name, f"{self.registry.option}.mirror.{option}") if name else None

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

    @cached_property
    def key_type(self) -> str:
        key = self.registry.rows.key
        return key[0].base_type if len(key) == 1 else "text"

    def unit_for(self, key: str, form: str) -> str:
        """The name that a row with this key would have, so that two spellings of it make one ghost."""
        if self.key_type == "uuid" and is_uuid(form):
            return str(UUID(form))
        return form if self.key_type in NUMBER_TYPES and not is_uuid(form) else key

    def rows(self, forms: Collection[str] | None) -> Iterator[tuple[str, tuple[str, ...]]]:
        """Each row's canonical key and its `expectations`, whatever `where` says; only for `forms`, if given."""
        self.validate()
        table = self.registry.rows.table
        near, parameters = self._near(forms)
        query = QUERIES["rows"].format(values=SQL(", ").join(self.expectations()), table=table.sql, near=near)
        with self.reader.snapshot(table) as snapshot:
            for row in snapshot.stream(query, *parameters):
                form = canonical(row[0])
                if forms is None or form in forms:
                    yield form, row

    def _near(self, forms: Collection[str] | None) -> tuple[Composable, list[list[str]]]:
        """A condition that the key's index can serve, where a value has only one spelling in the table."""
        key = self.registry.rows.key[0].sql
        if forms is not None and self.key_type == "uuid":
            return QUERIES["among_uuids"].format(key=key), [list(filter(is_uuid, forms))]
        if forms is not None and self.key_type in ("int2", "int4", "int8"):
            integers = [form for form in forms if _INTEGER.fullmatch(form) and -(2**63) <= int(form) < 2**63]
            return QUERIES["among_integers"].format(key=key), [integers]
        is_text = len(self.registry.rows.key) == 1 and self.key_type in ("text", "varchar")
        if forms is not None and is_text and all(map(has_one_spelling, forms)):
            return QUERIES["among_texts"].format(key=key), [list(forms)]
        return SQL("true"), []


def _or_empty(column: Column | None) -> Composable:
    return SQL("coalesce({}, '')").format(as_text(column)) if column else SQL("''::text")

"""A site's birth table, and the codes by which its records and the rows of a registry know each other."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from psycopg.sql import SQL, Composable, Literal

from stocktake.core.config.settings import TABLE_PREFIX, BirthsSettings
from stocktake.core.errors import ConfigError, Unreadable
from stocktake.db.matching import Lookup, Value
from stocktake.db.rows import Rows
from stocktake.db.snapshot import Snapshot
from stocktake.db.tables import Column, Table
from stocktake.site.registries import Registry
from stocktake.site.survey import Site

_PLACEHOLDER = re.compile(r"(\{[^{}]*\})")


def names_of(table: Table) -> list[str]:
    """What a birth record's collection may say for a row of `table`."""
    return [table.name, table.qualified, TABLE_PREFIX + table.name]


@dataclass(frozen=True)
class BirthCodes:
    """The codes that a row's birth record may have. Either serves, and a table may have neither."""

    own: Value | None
    synthetic: Value | None
    own_is_only_an_id: bool = False  # such as a serial key, whose values other tables have too

    @property
    def values(self) -> list[Value]:
        return [value for value in (self.own, self.synthetic) if value]

    @property
    def for_a_new_record(self) -> Composable:
        """The row's own code, or the synthetic one if it has none."""
        if self.synthetic and self.own_is_only_an_id:
            return self.synthetic.text
        return SQL("coalesce(nullif({}, ''), {})").format(text_or_null(self.own), text_or_null(self.synthetic))


def text_or_null(value: Value | None) -> Composable:
    return value.text if value else SQL("NULL::text")


@dataclass(frozen=True)
class Births:
    settings: BirthsSettings
    table: Table
    code: Column
    collection: Column | None

    @classmethod
    def of(cls, site: Site) -> "Births | None":
        """Raises for a wrong option."""
        settings = site.config.births
        if settings is None:
            return None
        table = site.inventory.require(settings.table, "births.table")
        code = table.column(settings.code, "births.code")
        collection = table.column(settings.collection, "births.collection") if settings.collection else None
        for name in settings.values:
            if table.column(name, "births.values") in (code, collection):
                raise ConfigError(f"births.values: Stocktake fills '{name}' itself.")
        if settings.synthetic:
            _require_known_placeholders(settings.synthetic)
        return cls(settings, table, code, collection)

    def require_row_column(self, site: Site) -> None:
        """A column that no registry has is a misspelling, not many tables without codes."""
        column = self.settings.column
        if column is None or self.settings.synthetic:
            return
        registries = [each for each in site.registries.values() if self.apply_to(each)]
        if any(column in registry.rows.table.columns for registry in registries):
            return
        for registry in registries:
            if not (registry.entry and registry.entry.code_column):
                registry.rows.table.column(column, "births.column")

    def apply_to(self, registry: Registry) -> bool:
        if registry.problem or not registry.has_rows:
            return False
        return registry.settings.births and registry.rows.table.oid != self.table.oid

    def codes_of(self, registry: Registry) -> BirthCodes:
        table, usual = registry.rows.table, self.settings.column
        named = registry.entry.code_column if registry.entry else None
        # The usual column is often the default of code_column, and then says nothing about this table.
        if named and named not in table.columns and named != (usual or "code"):
            raise Unreadable(f"{table.qualified} has no column '{named}', which the catalog gives as its code_column")
        codes = self.codes_in(registry.rows, named)
        # The catalog says that its rows are managed, so one without any code lacks a birth record.
        if not codes.values and registry.entry is None:
            lack = f"no column '{usual}' for birth codes" if usual else "no key to serve as its birth code"
            raise Unreadable(f"{table.qualified} has {lack}; add one, or set births = false under [{registry.option}]")
        return codes

    def codes_in(self, rows: Rows, code_column: str | None = None) -> BirthCodes:
        synthetic = self._synthetic_code(rows)
        for name in (code_column, self.settings.column):
            if name and name in rows.table.columns:
                return BirthCodes(Value.of(rows.table.columns[name]), synthetic)
        if self.settings.column or not rows.key:
            return BirthCodes(None, synthetic)
        if len(rows.key) > 1:
            return BirthCodes(Value(rows.unit), synthetic, own_is_only_an_id=True)
        key = Value.of(rows.key[0])
        return BirthCodes(key, synthetic, own_is_only_an_id=not key.is_string)

    def _synthetic_code(self, rows: Rows) -> Value | None:
        table = rows.table
        if not self.settings.synthetic or not (rows.key or "id" in table.columns):
            return None
        row_id = Value.of(table.columns["id"]).text if "id" in table.columns else rows.unit
        meanings = {"{table}": Literal(table.name), "{schema}": Literal(table.schema), "{id}": row_id}
        pieces = [meanings.get(piece, Literal(piece)) for piece in _PLACEHOLDER.split(self.settings.synthetic) if piece]
        return Value(SQL("({})").format(SQL(" || ").join(pieces)))

    def has_no_record(self, snapshot: Snapshot, rows: Rows, codes: BirthCodes, names: Sequence[str] = ()) -> Composable:
        """True for the rows that no record of any collection has a code of. With `names`, ask it only of those."""
        near, parameters = rows.near(names) if names else (SQL("true"), [])
        tests: list[Composable] = [SQL("true")]
        for value in codes.values:
            tests.append(Lookup(value, self.table, self.code).fails_among(snapshot, rows, near, parameters))
        return SQL(" AND ").join(tests)


def _require_known_placeholders(template: str) -> None:
    placeholders = _PLACEHOLDER.findall(template)
    for placeholder in placeholders:
        if placeholder not in ("{table}", "{schema}", "{id}"):
            raise ConfigError(f"births.synthetic: {placeholder} is none of {{table}}, {{schema}} and {{id}}.")
    if "{id}" not in placeholders:
        raise ConfigError("births.synthetic must hold {id}, or all rows of a table would have the same code.")

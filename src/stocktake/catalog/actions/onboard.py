"""`onboard`: gives an unregistered table a catalog row, and its rows birth records."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace

from psycopg.sql import SQL, Composable, Identifier, Literal

from stocktake.catalog.actions.register_births import (
    advice_on_values,
    delete_births,
    insert_births,
    preview_births,
    preview_values,
    values_as_target,
)
from stocktake.catalog.checks.births import Births
from stocktake.catalog.table import Catalog
from stocktake.cleanup.actions.base import CHANGED_SINCE, NO_LONGER_HOLDS, DatabaseAction, Item, Proposal
from stocktake.core.config.settings import TABLE_PREFIX
from stocktake.core.errors import Refused
from stocktake.core.text import plural
from stocktake.db.queries import Queries, configured
from stocktake.db.rows import Rows
from stocktake.db.snapshot import Snapshot
from stocktake.db.tables import Table
from stocktake.db.write import Change
from stocktake.detect.coverage import registry_heading
from stocktake.site.registries import count_rows

QUERIES = Queries(__file__)
_NUMBERED_CODE = re.compile(r"(\D+-)(\d+)")


class Onboard(DatabaseAction):
    title = "Add to the catalog"
    removes_data = False

    @property
    def _table(self) -> Table:
        table = self.site.inventory.find(self.context.issue.entity_code)
        if table is None:
            raise Refused(f"The table {self.context.issue.entity_code} no longer exists.")
        return table

    @property
    def _name(self) -> str:
        return self.site.inventory.spelling(self._table)

    @property
    def _catalog(self) -> Catalog:
        catalog = self.site.catalog
        if catalog is None or not {"source_location", "registry_collection"} & catalog.table.columns.keys():
            section = registry_heading(self._name)
            raise Refused(f"There is no catalog that could name the table. Add this line to stocktake.toml: {section}")
        return catalog

    @property
    def _rows(self) -> Rows:
        return Rows.whole(self._table)

    def _unborn_codes(self, snapshot: Snapshot, births: Births, code_column: str | None = None) -> Composable:
        """A query for the codes that the table's rows need records under."""
        codes = births.codes_in(self._rows, code_column)
        return self._rows.select(codes.for_a_new_record, where=births.has_no_record(snapshot, self._rows, codes))

    def target(self) -> Mapping[str, str | None]:
        births = Births.of(self.site)
        target = {"catalog": self._catalog.table.qualified, "births": births.table.qualified if births else None}
        target |= values_as_target("catalog.values", self._catalog.values)
        return target | values_as_target("births.values", births.settings.values if births else {})

    def propose(self, units: Sequence[str]) -> Proposal:
        catalog, births, table = self._catalog, Births.of(self.site), self._table
        description = f"Add a row for {table.qualified} to the catalog {catalog.table.qualified}"
        with self.site.reader.snapshot(catalog.table, table) as snapshot:
            row = self._new_row(snapshot)
            if births and births.codes_in(self._rows).values:
                unborn = snapshot.value(QUERIES["count"].format(codes=self._unborn_codes(snapshot, births)))
                description += f", and {plural(unborn, 'birth record')} to {births.table.qualified}"
        shown = {name: "NULL" if value is None else value for name, value in self._as_written(row).items()}
        preview = preview_values(shown | catalog.values)
        preview.append("The counts, and the code if it has been taken, are worked out again when the plan is applied.")
        preview += advice_on_values(catalog.table, [*row, *catalog.values], "catalog.values")
        if births and births.codes_in(self._rows).values:
            preview += preview_births(births)
        elif births:
            preview.append(
                "Its rows have no birth code, so they will lack birth records until births.synthetic is set."
            )
        return Proposal(f"{description}.", [Item(unit, "register") for unit in units], preview=preview)

    def _new_row(self, snapshot: Snapshot) -> dict[str, str | None]:
        """A catalog row in the style of those that are there."""
        catalog, name = self._catalog, self._name
        everything = replace(catalog.rows, where=None)
        codes = [code for (code,) in snapshot.rows(everything.select(SQL("{}::text").format(catalog.code.sql))) if code]
        locations = [entry.source_location or "" for entry in catalog.entries(snapshot).values()]
        prefix = TABLE_PREFIX if any(location.startswith(TABLE_PREFIX) for location in locations) else ""
        rows = str(count_rows(snapshot, self._rows)[0])
        values: dict[str, str | None] = {
            "code": _free_code(name, {*codes, *self.site.registries}, codes, catalog.code.max_length),
            "name": name,
            "source_model": "A",
            "source_location": prefix + name,
            "registry_collection": name,
            "record_count": rows,
            "actual_count": rows,
        }
        values["code_column"] = self._code_column()
        values |= _demanded_by(catalog.rows.where)
        return {column: value for column, value in values.items() if column in catalog.table.columns}

    def _code_column(self) -> str | None:
        """It is always given, because the catalog's default may name a column that this table lacks."""
        births, column = self.site.config.births, self._catalog.table.columns.get("code_column")
        usual = births.column if births else "code"
        if usual in self._table.columns:
            return usual
        if column is None or not column.not_null:
            return None
        if usual is None and len(self._table.key) == 1:
            return self._table.key[0]
        return usual or "code"  # which a check takes to say nothing about this table

    def _as_written(self, row: Mapping[str, str | None]) -> Mapping[str, str | None]:
        """A site's functions take `registry_collection` for a bare name, and would fail on one with a schema.

        So a table outside the search path is named in `source_location` alone, where the catalog allows that.
        """
        catalog = self._catalog
        if self._name == self._table.name or not {"source_location", "registry_collection"} <= row.keys():
            return row
        if catalog.table.columns["registry_collection"].not_null or "registry_collection" in (catalog.rows.where or ""):
            return row
        return {**row, "registry_collection": None}

    def change(self, change: Change, items: Sequence[Item]) -> None:
        for item in items:
            if self._registered_as(change) is not None:
                item.skip(NO_LONGER_HOLDS)
                continue
            self._insert(change, self._new_row(change))
            if (code := self._registered_as(change)) is None:
                raise Refused("catalog.where would leave the new row out; give what it asks for in catalog.values")
            item.saved = {"code": code}
            if births := Births.of(self.site):
                entry = self._catalog.entry(change, code)
                item.saved["code_column"] = entry.code_column if entry else None  # `catalog.values` may have set it
                codes = self._unborn_codes(change, births, item.saved["code_column"])
                item.saved["births"] = insert_births(change, births, codes, self._name)

    def _insert(self, change: Change, row: Mapping[str, str | None]) -> None:
        """`catalog.values` may use the columns of `row`, and wins over them."""
        catalog = self._catalog
        known = [SQL("{} AS {}").format(Literal(value), Identifier(name)) for name, value in row.items()]
        values: dict[str, Composable] = {name: Literal(value) for name, value in self._as_written(row).items()}
        values |= {name: configured(expression) for name, expression in catalog.values.items()}
        statement = QUERIES["insert"].format(
            table=catalog.table.sql,
            columns=SQL(", ").join(map(Identifier, values)),
            values=SQL(", ").join(values.values()),
            known=SQL(", ").join(known),
            name=Identifier(catalog.table.name),
        )
        change.execute(statement)

    def _registered_as(self, snapshot: Snapshot) -> str | None:
        config, inventory = self.site.config, self.site.inventory
        names = {code: entry.table_name(inventory) for code, entry in self._catalog.entries(snapshot).items()}
        if not (config.coverage and config.coverage.needs_catalog_row):
            names |= {code: options.table for code, options in config.registry.items() if options.table}
        return next((code for code, name in names.items() if name and inventory.find(name) == self._table), None)

    def revert(self, change: Change, items: Sequence[Item]) -> None:
        catalog = self._catalog
        for item in items:
            parts = {"table": catalog.table.sql, "row": catalog.has_code(item.saved["code"])}
            change.execute(QUERIES["delete"].format(**parts, transaction=item.saved["transaction"]))
            if catalog.entry(change, item.saved["code"]):
                item.skip(CHANGED_SINCE)
            elif item.saved.get("births") and (births := Births.of(self.site)):
                codes = self._codes_born_here(births, item.saved.get("code_column"))
                delete_births(change, births, codes, item.saved["transaction"])

    def _codes_born_here(self, births: Births, code_column: str | None) -> Composable:
        """With a collection, an undo also reaches the records of rows that have been deleted since."""
        if births.collection is None:
            return self._rows.select(births.codes_in(self._rows, code_column).for_a_new_record)
        names_it = SQL("{}::text = {}").format(births.collection.sql, self._name)
        return Rows(births.table).select(SQL("{}::text").format(births.code.sql), where=names_it)


def _demanded_by(where: str | None) -> dict[str, str]:
    """The values that a filter such as `status = 'active'` asks of a new row."""
    tests = (re.fullmatch(r"\s*(\w+)\s*=\s*'([^']*)'\s*", test) for test in re.split(r"(?i)\bAND\b", where or ""))
    return {test[1].lower(): test[2] for test in tests if test}


def _free_code(name: str, taken: set[str], catalog_codes: Sequence[str], longest: int | None) -> str:
    """The next of a numbered series such as CAT-023, if the catalog has one; otherwise the table's name."""
    numbered = [found for found in map(_NUMBERED_CODE.fullmatch, catalog_codes) if found]
    if 2 * len(numbered) >= len(catalog_codes) > 0:
        [(prefix, _)] = Counter(found[1] for found in numbered).most_common(1)
        last = max((found[2] for found in numbered if found[1] == prefix), key=int)
        candidates = (f"{prefix}{int(last) + step:0{len(last)}}" for step in range(1, len(taken) + 2))
    else:
        suffixes = ("", *(f"_{number}" for number in range(2, len(taken) + 3)))
        candidates = (name[: (longest or 200) - len(suffix)] + suffix for suffix in suffixes)
    return next(code for code in candidates if code not in taken)

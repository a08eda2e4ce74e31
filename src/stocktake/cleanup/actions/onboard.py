"""`onboard`: gives an unregistered table a catalog row, and its rows birth records."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from psycopg.sql import SQL, Composable, Identifier, Literal

from stocktake.cleanup.actions.base import CHANGED_SINCE, NO_LONGER_HOLDS, DatabaseAction, Item, Proposal
from stocktake.cleanup.actions.register_births import delete_births, insert_births
from stocktake.config.registry import RegistrySettings
from stocktake.config.settings import TABLE_PREFIX
from stocktake.db.queries import Queries
from stocktake.db.snapshot import Snapshot
from stocktake.db.tables import Table
from stocktake.db.write import Change
from stocktake.detect.births import Births
from stocktake.detect.counts import count_rows
from stocktake.detect.coverage import registry_heading
from stocktake.errors import Refused, Unreadable
from stocktake.sources.catalog import Catalog
from stocktake.sources.registries import Registry, build_registries
from stocktake.text import plural

QUERIES = Queries(__file__)
_NUMBERED_CODE = re.compile(r"(\D+-)(\d+)")


class _Codes(NamedTuple):
    record: Births
    every: Composable  # a query for the codes of all rows
    unborn: Composable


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

    def _as_registry(self) -> Registry:
        declared = {self._name: RegistrySettings(table=self._table.qualified)}
        return build_registries(self.site.config, declared, {}, self.site.inventory, {})[self._name]

    def _births(self) -> _Codes | None:
        """None if there is no birth table, or the rows have no codes."""
        births, registry = Births.of(self.site), self._as_registry()
        if births is None:
            return None
        try:
            code = births.code_of(registry).text
        except Unreadable:
            return None
        return _Codes(
            births, registry.rows.select(code), registry.rows.select(code, where=births.unborn(registry).fault)
        )

    def target(self) -> Mapping[str, str | None]:
        births = Births.of(self.site)
        return {"catalog": self._catalog.table.qualified, "births": births.table.qualified if births else None}

    def propose(self, units: Sequence[str]) -> Proposal:
        catalog, births = self._catalog, self._births()
        with self.site.reader.snapshot(catalog.table, self._table) as snapshot:
            row = self._new_row(snapshot)
            unborn = snapshot.value(QUERIES["count"].format(codes=births.unborn)) if births else 0
        description = f"Add a row for {self._table.qualified} to the catalog {catalog.table.qualified}"
        description += f", and {plural(unborn, 'birth record')} to {births.record.table.qualified}." if births else "."
        preview = [f"{name} = {value}" for name, value in row.items()]
        preview.append("The counts, and the code if it has been taken, are worked out again when the plan is applied.")
        return Proposal(description, [Item(unit, "register") for unit in units], preview=preview)

    def _new_row(self, snapshot: Snapshot) -> dict[str, str]:
        """A catalog row in the style of those that are there."""
        catalog, name = self._catalog, self._name
        everything = replace(catalog.rows, where=None)
        codes = [code for (code,) in snapshot.rows(everything.select(SQL("{}::text").format(catalog.code.sql))) if code]
        locations = [entry.source_location or "" for entry in catalog.entries(snapshot).values()]
        prefix = TABLE_PREFIX if any(location.startswith(TABLE_PREFIX) for location in locations) else ""
        rows = str(count_rows(snapshot, self._as_registry().rows)[0])
        values = {
            "code": _free_code(name, {*codes, *self.site.registries}, codes, catalog.code.max_length),
            "name": name,
            "source_model": "A",
            "source_location": prefix + name,
            "registry_collection": name,
            "record_count": rows,
            "actual_count": rows,
            **_demanded_by(catalog.rows.where),
        }
        return {column: value for column, value in values.items() if column in catalog.table.columns}

    def change(self, change: Change, items: Sequence[Item]) -> None:
        catalog = self._catalog
        for item in items:
            if self._registered_as(change) is not None:
                item.skip(NO_LONGER_HOLDS)
                continue
            row = self._new_row(change)
            columns, values = SQL(", ").join(map(Identifier, row)), SQL(", ").join(map(Literal, row.values()))
            change.execute(QUERIES["insert"].format(table=catalog.table.sql, columns=columns, values=values))
            if (code := self._registered_as(change)) is None:
                raise Refused("catalog.where would leave the new row out; add the row by hand")
            item.saved = {"code": code}
            if births := self._births():
                item.saved["births"] = insert_births(change, births.record, births.unborn, self._name)

    def _registered_as(self, snapshot: Snapshot) -> str | None:
        inventory, table = self.site.inventory, self._table
        names = {code: entry.table_name(inventory) for code, entry in self._catalog.entries(snapshot).items()}
        names |= {code: options.table for code, options in self.site.config.registry.items() if options.table}
        return next((code for code, name in names.items() if name and inventory.find(name) == table), None)

    def revert(self, change: Change, items: Sequence[Item]) -> None:
        catalog = self._catalog
        for item in items:
            parts = {"table": catalog.table.sql, "row": catalog.has_code(item.saved["code"])}
            change.execute(QUERIES["delete"].format(**parts, transaction=item.saved["transaction"]))
            if catalog.entry(change, item.saved["code"]):
                item.skip(CHANGED_SINCE)
            elif item.saved.get("births") and (births := self._births()):
                delete_births(
                    change,
                    births.record,
                    self._codes_born_here(births.record) or births.every,
                    item.saved["transaction"],
                )

    def _codes_born_here(self, births: Births) -> Composable | None:
        """With these, an undo also reaches the records of rows that have been deleted since."""
        if births.collection is None:
            return None
        parts = {"code": births.code.sql, "table": births.table.sql, "collection": births.collection.sql}
        return QUERIES["born_here"].format(**parts, name=self._name)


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

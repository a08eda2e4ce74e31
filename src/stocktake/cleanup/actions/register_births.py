"""`register`, for rows without a birth record."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from psycopg.sql import SQL, Composable, Identifier, Literal

from stocktake.cleanup.actions.base import CHANGED_SINCE, NO_LONGER_HOLDS, DatabaseAction, Item, Proposal, live
from stocktake.db.queries import Queries
from stocktake.db.snapshot import Snapshot
from stocktake.db.write import Change
from stocktake.detect.births import Births
from stocktake.detect.relations import judged_rows
from stocktake.errors import Refused
from stocktake.packing import batches
from stocktake.site import Site
from stocktake.sources.registries import Registry
from stocktake.text import plural

QUERIES = Queries(__file__)


def insert_births(change: Change, births: Births, codes: Composable, collection: str, *parameters: object) -> int:
    """Write a birth record for each distinct value of the query `codes`."""
    # An explicit cast to varchar(n) would cut a long code short, where assignment refuses it.
    code = SQL("code") if births.code.category == "S" else SQL("code::{}").format(births.code.type_sql)
    values = {births.code.name: code} | ({births.collection.name: Literal(collection)} if births.collection else {})
    columns, expressions = SQL(", ").join(map(Identifier, values)), SQL(", ").join(values.values())
    statement = QUERIES["insert"].format(table=births.table.sql, columns=columns, values=expressions, codes=codes)
    return change.execute(statement, *parameters)


def delete_births(change: Change, births: Births, codes: Composable, transaction_id: str, *parameters: object) -> int:
    """Delete those records with these codes that the transaction wrote, and nobody has changed since."""
    parts = {"table": births.table.sql, "code": births.code.sql, "type": births.code.type_sql, "codes": codes}
    return change.execute(QUERIES["delete"].format(**parts, transaction=transaction_id), *parameters)


class RegisterBirths(DatabaseAction):
    title = "Add birth records"
    removes_data = False

    @property
    def _births(self) -> Births:
        births = Births.of(self.site)
        if births is None:
            raise Refused("There is no [births] section.")
        return births

    def target(self) -> Mapping[str, str | None]:
        return {"births": self._births.table.qualified, "table": self.context.registry.rows.table.qualified}

    def propose(self, units: Sequence[str]) -> Proposal:
        births, registry = self._births, self.context.registry
        codes: dict[str, str] = {}
        for batch in batches(units, 50_000):
            with self.site.reader.snapshot(registry.rows.table, births.table) as snapshot:
                codes |= _unborn_codes(snapshot, self.site, births, registry, batch)
        items = [
            Item(unit, f"add the birth record {codes[unit]}", {"code": codes[unit]}) for unit in units if unit in codes
        ]
        if not items:
            raise Refused("None of these rows has a code that a birth record could hold. Give them codes first.")
        return Proposal(f"Add birth records for {plural(len(items), 'row')} to {births.table.qualified}.", items)

    def change(self, change: Change, items: Sequence[Item]) -> None:
        births, registry = self._births, self.context.registry
        codes = _unborn_codes(change, self.site, births, registry, [item.unit for item in items])
        for item in items:
            if codes.get(item.unit) != item.detail["code"]:
                item.skip(NO_LONGER_HOLDS)
        collection = self.site.inventory.spelling(registry.rows.table)
        insert_births(change, births, QUERIES["given"], collection, [item.detail["code"] for item in live(items)])

    def revert(self, change: Change, items: Sequence[Item]) -> None:
        births = self._births
        for transaction_id in {item.saved["transaction"] for item in items}:
            codes = [item.detail["code"] for item in items if item.saved["transaction"] == transaction_id]
            delete_births(change, births, QUERIES["given"], transaction_id, codes)
        query = QUERIES["remaining"].format(table=births.table.sql, code=births.code.sql, type=births.code.type_sql)
        remaining = {code for (code,) in change.rows(query, [item.detail["code"] for item in items])}
        for item in items:
            if item.detail["code"] in remaining:
                item.skip(CHANGED_SINCE)


def _unborn_codes(
    snapshot: Snapshot, site: Site, births: Births, registry: Registry, units: Sequence[str]
) -> dict[str, str]:
    """The code of each of `units` that still has no birth record, and has a code that fits one."""
    probe = replace(births.unborn(registry), rows=judged_rows(site, registry))
    longest = births.code.max_length
    codes = {suspect.name: suspect.value for suspect in probe.find_among(snapshot, units)}
    return {unit: code for unit, code in codes.items() if code and len(code) <= (longest or len(code))}

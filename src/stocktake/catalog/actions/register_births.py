"""`register`, for rows without a birth record."""

from collections.abc import Collection, Mapping, Sequence

from psycopg.sql import SQL, Composable, Identifier, Literal

from stocktake.catalog.checks.births import Births
from stocktake.cleanup.actions.base import CHANGED_SINCE, NO_LONGER_HOLDS, DatabaseAction, Item, Proposal, live
from stocktake.core.errors import Refused
from stocktake.core.packing import batches
from stocktake.core.text import plural
from stocktake.db.queries import Queries, configured
from stocktake.db.snapshot import Snapshot
from stocktake.db.tables import Table
from stocktake.db.write import Change
from stocktake.detect.probes import Probe
from stocktake.detect.relations import judged_rows
from stocktake.site.registries import Registry
from stocktake.site.survey import Site

QUERIES = Queries(__file__)


def insert_births(change: Change, births: Births, codes: Composable, collection: str, *parameters: object) -> int:
    """Write a birth record for each distinct value of the query `codes`.

    `births.values` may use the record's code and collection.
    """
    code = Identifier(births.code.name)
    # An explicit cast to varchar(n) would cut a long code short, where assignment refuses it.
    typed = SQL("born.code") if births.code.category == "S" else SQL("born.code::{}").format(births.code.type_sql)
    known = [SQL("{} AS {}").format(typed, code)]
    values: dict[str, Composable] = {births.code.name: code}
    if births.collection:
        known.append(SQL("{} AS {}").format(collection, Identifier(births.collection.name)))
        values[births.collection.name] = Literal(collection)
    values |= {name: configured(expression) for name, expression in births.settings.values.items()}
    statement = QUERIES["register_births_insert"].format(
        table=births.table.sql,
        columns=SQL(", ").join(map(Identifier, values)),
        values=SQL(", ").join(values.values()),
        known=SQL(", ").join(known),
        codes=codes,
        name=Identifier(births.table.name),
    )
    return change.execute(statement, *parameters)


def preview_values(values: Mapping[str, str]) -> list[str]:
    return [f"{name} = {expression}" for name, expression in values.items()]


def advice_on_values(table: Table, written: Collection[str | None], option: str) -> list[str]:
    """A line for the approver, if a required column gets no value. It is no refusal, since a trigger may fill it."""
    lacking = [
        name
        for name, column in table.columns.items()
        if column.not_null and not column.has_default and name not in written
    ]
    if not lacking:
        return []
    return [f"{table.qualified} requires {', '.join(lacking)}. Unless a trigger fills that in, add it to `{option}`."]


def preview_births(births: Births) -> list[str]:
    settings = births.settings
    written = [settings.code, settings.collection, *settings.values]
    lines = [f"Each birth record gets {line}" for line in preview_values(settings.values)]
    return lines + advice_on_values(births.table, written, "births.values")


def values_as_target(option: str, values: Mapping[str, str]) -> dict[str, str | None]:
    """So that a plan is applied only with the values that were approved."""
    return {f"{option}.{name}": expression for name, expression in values.items()}


def delete_births(change: Change, births: Births, codes: Composable, transaction_id: str, *parameters: object) -> int:
    """Delete those records with these codes that the transaction wrote, and nobody has changed since."""
    parts = {"table": births.table.sql, "code": births.code.sql, "type": births.code.type_sql, "codes": codes}
    return change.execute(QUERIES["register_births_delete"].format(**parts, transaction=transaction_id), *parameters)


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
        births = self._births
        tables = {"births": births.table.qualified, "table": self.context.registry.rows.table.qualified}
        return tables | values_as_target("births.values", births.settings.values)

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
            remedy = (
                "Give them codes first." if births.settings.synthetic else "Give them codes, or set births.synthetic."
            )
            raise Refused(f"None of these rows has a code that a birth record could hold. {remedy}")
        description = f"Add birth records for {plural(len(items), 'row')} to {births.table.qualified}."
        return Proposal(description, items, preview=preview_births(births))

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
    rows, codes = judged_rows(site, registry), births.codes_of(registry)
    probe = Probe(rows, births.has_no_record(snapshot, rows, codes, units), shown=codes.for_a_new_record)
    fitting, longest = {}, births.code.max_length
    for unit, code, *_ in probe.find_among(snapshot, units):
        if code and (longest is None or len(code) <= longest):
            fitting[unit] = code
    return fitting
